from typing import Any

import streamlit as st

from missdiag_core.analysis import profiles
from missdiag_core.analysis.listing import Focus, instances_behind
from missdiag_core.analysis.slices import TARGETED
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.figures.bars import difference_bars
from missdiag_core.narrative import remarks
from missdiag_core.report import tabulate


def only_one_breaks(view: View, pair: tuple[str, str]) -> None:
    operator = url.choose("Operator", "operator", view.study.operators, TARGETED, look="buttons")
    for name, (system, other) in {"only_first": pair, "only_second": pair[::-1]}.items():
        rows = instances_behind(view, Focus((system,), operator, "loss", versus=other))
        say(f"{system} loses and {other} does not: {len(rows):,}")
        place = {"system": system, "versus": other, "operator": operator, "show": "loss"}
        table(
            tabulate.instances_table(rows), name, by_row(rows.assign(instance=rows["instance_id"]), "instance", **place)
        )


def body(view: View) -> None:
    if len(view.systems) < 2:
        say("Choose at least two systems to compare.", tone="finding")
        return
    left, right = st.columns(2)
    with left:
        first = url.choose("First system", "first", view.systems)
    with right:
        second = url.choose("Second system", "second", [system for system in view.systems if system != first])
    difference = profiles.difference(view, first, second)
    say(*remarks.on_comparison(view, difference, first, second), tone="finding")

    def leads_to(operator: str, column: str) -> dict[str, Any]:
        system, other = (second, first) if "second" in column else (first, second)
        return {"system": system, "operator": operator} | (
            {"versus": other, "show": "loss"} if "Only" in column else {}
        )

    def from_bar(point: dict[str, Any]) -> dict[str, Any]:
        ahead = difference.set_index("operator").at[point["operator"], "delta"] >= 0
        return leads_to(point["operator"], "Only first" if ahead else "Only second")

    chart(difference_bars(difference, view.title), "difference", "The difference of the two profiles", from_bar)
    table(
        tabulate.difference_table(difference),
        "difference",
        lambda row, column: leads_to(view.study.operators[row], column),
    )
    with url.expander("The questions where only one of them breaks", "questions") as part:
        if part.open:
            only_one_breaks(view, (first, second))


show_page(
    "compare",
    "The first system's Δ minus the second's, paired by instance, with 95% intervals. Above zero, the first is the "
    "more fragile. Click a bar for the questions where only that one breaks.",
    body,
)
