from dataclasses import replace
from typing import Any

from missdiag_core.analysis import runs
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.narrative import notices, provenance
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.placebo import REORDER
from missdiag_core.report import tabulate
from missdiag_core.report.charts import severities_stamp

_EXAMPLE = ("System", "Status", "Error", "For example")


def to_instances(point: dict[str, Any]) -> dict[str, Any]:
    which = {"show": "feasible"} if point["status"] == "feasible" else {"show": "infeasible", "reason": point["status"]}
    return {"operator": point["operator"]} | which


def body(view: View) -> None:
    study = view.study
    of_all = replace(severities_stamp(view), systems=tuple(study.systems.index))
    say(*notices.run_status(view), tone="finding")
    feasibility = runs.feasibility(study, view.severity)
    chart("feasibility", view, to_instances)

    with url.expander("Progress, replies and cost", "work", usually_open=True) as part:
        if part.open:
            table(tabulate.headed(runs.work(study)), "work", stamp=of_all)
            say(
                "Replies, calls and tokens count each distinct graph once, also where the call cache held the reply. "
                "Seconds leave out what such a reply first took.",
                tone="note",
            )
    with url.expander("Failed and too long", "troubles") as part:
        if part.open:
            troubles = study.queries.troubles().rename(columns={"instance_id": "instance"})
            # The complete graph is shown beside any operator's, at any severity. The placebo has its edges.
            complete = troubles["operator"].isin([COMPLETE, REORDER])
            troubles.loc[complete, ["operator", "severity"]] = "", view.severity
            leads_to = by_row(troubles, "system", "instance", "operator", "severity", only=_EXAMPLE, show="everything")
            shown = troubles.drop(columns=["operator", "severity"]).rename(columns={"instance": "for example"})
            table(tabulate.headed(shown), "troubles", leads_to, stamp=of_all)
    with url.expander("Feasibility by reason, and graph sizes", "sizes") as part:
        if part.open:
            table(
                tabulate.headed(feasibility),
                "feasibility",
                lambda row, _: to_instances(feasibility.iloc[row].to_dict()),
            )
            table(tabulate.headed(runs.graph_sizes(study)), "sizes")
    with url.expander("Protocol, settings and versions", "settings") as part:
        if part.open:
            say(provenance.protocol_paragraph(view), tone="note")
            system = url.choose("System", "system", study.systems.index.tolist())
            table(tabulate.headed(runs.settings(study, system)), "settings", stamp=replace(of_all, systems=(system,)))


show_page(
    "runs",
    "What was run, and what is missing from it. An operator is infeasible for an instance that lacks what it needs, "
    "and such an instance counts in none of that operator's figures.",
    body,
    needs_cohort=False,
)
