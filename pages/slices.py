from typing import Any

import streamlit as st

from missdiag_core.analysis import slices
from missdiag_core.analysis.slice_contrasts import contrasts
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.focus import parse_cuts
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.narrative import remarks
from missdiag_core.narrative.checks import how_draws_count
from missdiag_core.narrative.glossary import title_of
from missdiag_core.report import tabulate
from missdiag_core.report.charts import slices_stamp


def choose_slicing(view: View, by: str) -> slices.Slicing:
    if by in slices.USUAL_OPERATOR:
        usual_operator = slices.USUAL_OPERATOR[by]
        return slices.Slicing(
            by, url.choose("After removal by", "removal", view.study.operators, usual_operator, title_of)
        )
    if slices.numbers_of(view.study, by) is None:
        return slices.Slicing(by)
    usual = ", ".join(f"{cut:g}" for cut in slices.cuts_of(view, slices.Slicing(by)))
    cuts = parse_cuts(url.text("Cuts", "cuts", usual, help="The largest value of each slice but the last."))
    if cuts is None:
        say("Cuts are numbers with a space between them, such as 4, 7 or 1500. Using the usual ones.", tone="warning")
    return slices.Slicing(by, cuts=cuts or ())


def body(view: View) -> None:
    say(*how_draws_count(view), tone="note")
    dimensions = slices.dimensions(view.study)
    left, middle, right = st.columns([4, 4, 3])
    with left:
        by = url.choose("Slice by", "by", list(dimensions), shown=dimensions.__getitem__, resets=("cuts", "removal"))
    with middle:
        chosen = url.choose_several("Average over", "system", view.systems, "All but the controls")
    with right:
        slicing = choose_slicing(view, by)
    systems = chosen or view.under_test
    rows = slices.slice_table(view, slicing, systems)
    if rows.empty:
        say("No instance is feasible for all the operators that this table compares.", tone="warning")
        return
    say(*remarks.on_slices(contrasts(view, slicing, systems), systems), tone="finding")
    cuts = " ".join(map(str, slices.cuts_of(view, slicing)))
    place: dict[str, Any] = {"by": by, "cuts": cuts, "removal": slicing.operator, "system": chosen}
    chart("slices", view, lambda point: point | place, **place)
    listed = ("Slice", "N", "Complete", *view.study.operators)
    leads_to = by_row(rows.drop_duplicates("slice"), "slice", only=listed, **place)
    table(tabulate.slices_table(rows), "slices", leads_to, stamp=slices_stamp(view, systems))


show_page(
    "slices",
    "Δ within kinds of question, with 95% intervals. The gap is Answer-adjacent minus Random: how much worse it is to "
    "lose edges at the answer than any edges. Click a bar or a cell for its instances.",
    body,
)
