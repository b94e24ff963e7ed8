import streamlit as st

from missdiag_core.analysis import profiles
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, choose_measure, columns_with_lists, measure_in_link, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.figures.curves import how_to_read
from missdiag_core.narrative import remarks
from missdiag_core.report import tabulate
from missdiag_core.report.charts import curves_stamp

AXES = {"severity": "Severity α", "realised": "Share really removed"}


def body(view: View) -> None:
    said = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        measure = choose_measure()
        axis = url.choose("Plot against", "axis", list(AXES), shown=AXES.__getitem__, look="buttons")
    curves = profiles.curves(view, measure)
    with said:
        say(*remarks.on_severity(view, curves, measure), tone="finding")
        say(*remarks.gaps_in_curves(view, curves), tone="warning")
    if curves["delta"].isna().all():
        return
    chart("severity", view, axis=axis, measure=measure)
    with url.expander("Every point", "table") as part:
        if part.open:
            only = columns_with_lists(measure)
            leads_to = by_row(curves, "system", "operator", "severity", only=only)
            stamp = curves_stamp(view, curves, measure)
            table(tabulate.curve_points(curves, measure), "severity", leads_to, stamp=stamp)


show_page("severity", f"{how_to_read(measure_in_link())} Click a point for its instances.", body)
