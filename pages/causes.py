from typing import Any

import pandas as pd
import streamlit as st

from missdiag_core.analysis import causes, reactions, retrieval
from missdiag_core.analysis.slices import TARGETED
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.narrative import behaviour, remarks
from missdiag_core.narrative.checks import how_draws_count
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.report import share_tables, tabulate
from missdiag_core.report.cause_charts import retrieval_stamp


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
        figures="Percent is the share of a system's answers that took the exit.",
    )


def show_shares(shares: pd.DataFrame, name: str, heading: str, figures: str, stamp: Stamp | None = None) -> None:
    rows = shares[shares["instances"] > 0]
    points = rows[["system", "operator", "part"]].to_dict("records")
    table(
        share_tables.shares_table(rows, heading),
        name,
        lambda row, column: to_exit(points[row]) if column == "Instances" else None,
        stamp=stamp,
        figures=figures,
    )


def show_reactions(view: View) -> None:
    st.subheader("Does it know that it doesn't know?", anchor=False)
    operator = url.choose("Operator", "operator", view.study.operators, TARGETED, title_of, look="buttons")
    abstention = reactions.abstention(view, operator)
    say(" ".join(behaviour.on_abstention(view, operator, abstention)), tone="finding")
    if abstention.empty:
        return
    chart("reactions", view, to_exit, operator=operator)
    with url.expander("Every reaction, and the rise in abstention", "unsupported") as part:
        if part.open:
            gone = f"The percentages are of the N instances from which {title_of(operator)} removed every gold answer."
            table(share_tables.abstention_table(abstention), "abstention", figures=gone)
            show_shares(reactions.reactions(view, operator), "reactions", "Reaction", gone)


def show_retrieval(view: View) -> None:
    if (fates := retrieval.retrieval(view)).empty:
        return
    st.subheader("Removed, not retrieved, or not used?", anchor=False)
    say(*behaviour.on_retrieval(fates), tone="finding")
    chart("retrieval", view, to_exit)
    with url.expander("Every share", "fates") as part:
        if part.open:
            figures = "The percentages are of an instance's gold answers, as the mean over N instances."
            show_shares(fates, "fates", "Gold answer", figures, retrieval_stamp(view, fates))


def body(view: View) -> None:
    say(*how_draws_count(view), tone="note")
    parts = causes.causes(view).assign(show=lambda rows: rows["direction"])
    say(remarks.on_causes(view, parts), tone="finding")
    chart("causes", view, lambda point: {"show": point.pop("direction", None)} | point)

    with url.expander("The exits that pipelines took", "exits") as part:
        if part.open:
            show_exits(view)
    with url.expander("Every part", "table") as part:
        if part.open:
            table(
                tabulate.causes_table(parts.drop(columns="show")),
                "causes",
                by_row(parts, "system", "operator", "cause", "show", only=("Cause", "Direction", "Instances")),
                stamp=Stamp.measuring(view, figures="A system's parts under an operator add up to its Δ."),
            )
    show_reactions(view)
    show_retrieval(view)


show_page(
    "causes",
    "Each Δ is split by what the removal did to the evidence: losses stack above the line and gains below, and the "
    "diamond is their sum. Click a part for its instances.",
    body,
)
