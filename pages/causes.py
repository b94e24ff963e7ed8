from typing import Any

from missdiag_core.analysis import causes
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.narrative import remarks
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.report import tabulate


def to_exit(point: dict[str, Any]) -> dict[str, Any]:
    return point | ({"operator": None, "exit_under": COMPLETE} if point["operator"] == COMPLETE else {})


def show_exits(view: View) -> None:
    exits = causes.exits(view)
    if exits.empty:
        say("None of these systems is a pipeline.", tone="note")
        return
    chart("exits", view, to_exit)
    table(
        tabulate.headed(exits),
        "exits",
        lambda row, _: to_exit(exits[["system", "operator", "exit"]].iloc[row].to_dict()),
    )


def body(view: View) -> None:
    parts = causes.causes(view).assign(show=lambda rows: rows["direction"])
    say(remarks.on_causes(view, parts), tone="finding")
    chart("causes", view, lambda point: {"show": point.pop("direction", None)} | point)

    with url.expander("Still right after the answer left the graph", "unsupported") as part:
        if part.open:
            say(
                "No retained edge names any gold answer, yet the system scores: from memory, or from orphaned nodes.",
                tone="note",
            )
            rows = causes.without_evidence(view)
            leads_to = by_row(
                rows, "system", "operator", only=("System", "Operator", "Still right"), show="unsupported"
            )
            table(tabulate.headed(rows), "without_evidence", leads_to)
    with url.expander("The exits that pipelines took", "exits") as part:
        if part.open:
            show_exits(view)
    with url.expander("Every part", "table") as part:
        if part.open:
            table(
                tabulate.causes_table(parts.drop(columns="show")),
                "causes",
                by_row(parts, "system", "operator", "cause", "show", only=("Cause", "Direction", "Instances")),
            )


show_page(
    "causes",
    "Each Δ is split by what the removal did to the evidence: losses stack above the line and gains below, and the "
    "diamond is their sum. Click a part for its instances.",
    body,
)
