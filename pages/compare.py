from dataclasses import replace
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
from missdiag_core.narrative import remarks
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.report import tabulate


def lists_behind(first: str, second: str) -> dict[str, dict[str, Any]]:
    """For each column of `profiles.difference` that a list gives: that list."""
    return {
        "n": {"system": first},
        "first": {"system": first},
        "second": {"system": second},
        "only_first": {"system": first, "versus": second, "show": "loss"},
        "only_second": {"system": second, "versus": first, "show": "loss"},
        "both": {"system": first, "also": second, "show": "loss"},
    }


def only_one_breaks(view: View, pair: tuple[str, str]) -> None:
    operator = url.choose("Operator", "operator", view.study.operators, TARGETED, title_of, look="buttons")
    for name, (system, other) in {"only_first": pair, "only_second": pair[::-1]}.items():
        rows = instances_behind(view, Focus((system,), operator, "loss", versus=other))
        say(f"{system} loses and {other} does not: {len(rows):,}")
        place = lists_behind(*pair)[name] | {"operator": operator}
        leads_to = by_row(rows.assign(instance=rows["instance_id"]), "instance", **place)
        stamp = Stamp.of(view, systems=(system, other))
        stamp = replace(
            stamp, notes=(f"Under {title_of(operator)}, {system} loses and {other} does not.", *stamp.notes)
        )
        table(tabulate.instances_table(rows), f"only_one_breaks_{pair.index(system) + 1}", leads_to, stamp=stamp)


def body(view: View) -> None:
    if len(view.systems) < 2:
        say("Choose at least two systems to compare.", tone="finding")
        return
    left, right = st.columns(2)
    with left:
        first = url.choose("First system", "first", view.systems)
    with right:
        second = url.choose(
            "Second system",
            "second",
            [system for system in view.systems if system != first],
            quietly=url.read_all("second") == [first],
        )
    difference = profiles.difference(view, first, second)
    say(*remarks.on_comparison(view, difference, first, second), tone="finding")

    lists = lists_behind(first, second)
    columns = {heading: column for column, heading in tabulate.difference_headings(first, second).items()}

    def from_bar(point: dict[str, Any]) -> dict[str, Any]:
        ahead = difference.set_index("operator").at[point["operator"], "delta"] >= 0
        return point | lists["only_first" if ahead else "only_second"]

    def from_cell(row: int, heading: str) -> dict[str, Any] | None:
        found = lists.get(columns[heading])
        return found and found | {"operator": view.study.operators[row]}

    chart("difference", view, from_bar, first=first, second=second)
    stamp = Stamp.of(view, systems=(first, second))
    table(tabulate.difference_table(difference, first, second), "difference", from_cell, stamp=stamp)
    with url.expander("The questions where only one of them breaks", "questions") as part:
        if part.open:
            only_one_breaks(view, (first, second))


show_page(
    "compare",
    "The first system's Δ minus the second's, paired by instance, with 95% intervals. Above zero, the first is the "
    "more fragile. Click a bar for the questions where only that one breaks.",
    body,
)
