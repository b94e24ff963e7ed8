from dataclasses import replace
from typing import Any

import pandas as pd

from missdiag_core.analysis import runs
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.narrative import notices, provenance
from missdiag_core.narrative.wording import listed
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.placebo import REORDER
from missdiag_core.report import tabulate
from missdiag_core.report.cells import Cell
from missdiag_core.report.charts import severities_stamp

_EXAMPLE = ("System", "Status", "Error", "For example")
_UNKNOWN = "unknown"
_PER_ANSWER = "What one answer costs. A call counts at what it first took, also where the cache held its reply."
_SPENT = "What each run really spent, with explaining and asking again. Times are UTC."


def to_instances(point: dict[str, Any]) -> dict[str, Any]:
    which = {"show": "feasible"} if point["status"] == "feasible" else {"show": "infeasible", "reason": point["status"]}
    return {"operator": point["operator"]} | which


def cost_table(costs: pd.DataFrame, per: str) -> pd.DataFrame:
    def cell(value: float) -> Cell:
        if pd.isna(value):
            return Cell(_UNKNOWN, {"": value})
        digits = 0 if value >= 100 or value.is_integer() else 1 if value >= 1 else 3
        return Cell(f"{value:,.{digits}f}" if value >= 0.001 or not value else "<0.001", {"": value})

    numbers = costs.select_dtypes("number")
    cells = numbers.map(cell).add_suffix(per)
    return tabulate.headed(costs.drop(columns=numbers.columns).join(cells))


def body(view: View) -> None:
    study = view.study
    of_all = replace(severities_stamp(view), systems=tuple(study.systems.index))
    say(*notices.run_status(view), tone="finding")
    feasibility = runs.feasibility(study, view.severity)
    chart("feasibility", view, to_instances)

    with url.expander("Progress and replies", "work", usually_open=True) as part:
        if part.open:
            table(tabulate.headed(runs.work(study)), "work", stamp=of_all)
            say(
                "Replies count each distinct graph once. “Asked again” is what a function, a service or a served model "
                "did when a run last gave it some of its stored graphs.",
                tone="note",
            )
    with url.expander("Cost", "cost", usually_open=True) as part:
        if part.open:
            say(_PER_ANSWER)
            table(cost_table(runs.cost_per_answer(study), " per answer"), "cost", stamp=of_all, figures=_PER_ANSWER)
            if len(spending := runs.spending(study)):
                say(_SPENT)
                table(cost_table(spending, ""), "spent", stamp=of_all, figures=_SPENT)
            if unknown := runs.unknown_spending(study):
                say(f"What an earlier release spent on {listed(unknown)} is unknown.", tone="note")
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
