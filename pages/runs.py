from typing import Any

from missdiag_core.analysis import runs
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.figures.bars import feasibility_bars
from missdiag_core.narrative import notices, provenance
from missdiag_core.report import tabulate


def to_instances(point: dict[str, Any]) -> dict[str, Any]:
    which = {"cohort": "feasible"} if point["status"] == "feasible" else {"show": "infeasible"}
    return {"operator": point["operator"]} | which


def body(view: View) -> None:
    study = view.study
    say(*notices.run_status(study, view.severity), tone="finding")
    feasibility = runs.feasibility(study, view.severity)
    chart(feasibility_bars(feasibility), "feasibility", "Feasible instances for each operator", to_instances)

    with url.expander("Progress, replies and cost", "work", usually_open=True) as part:
        if part.open:
            work = runs.work(study)
            table(tabulate.headed(work), "work", by_row(work, "system", show="everything"))
            say(
                "Replies, calls and tokens count each distinct graph once, also where the call cache held the reply.",
                tone="note",
            )
    with url.expander("Failed and too long", "troubles") as part:
        if part.open:
            troubles = study.queries.troubles().rename(columns={"instance_id": "instance"})
            table(tabulate.headed(troubles), "troubles", by_row(troubles, "system", "instance", show="everything"))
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
            table(tabulate.headed(runs.settings(study, system)), "settings")


show_page(
    "runs",
    "What was run, and what is missing from it. An operator is infeasible for an instance that lacks what it needs, "
    "and such an instance counts in none of that operator's figures.",
    body,
    needs_cohort=False,
)
