from missdiag_core.analysis import profiles
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.figures.curves import HOW_TO_READ
from missdiag_core.narrative import remarks
from missdiag_core.report import tabulate
from missdiag_core.report.charts import severities_stamp

AXES = {"severity": "Severity α", "realised": "Share really removed"}


def body(view: View) -> None:
    curves = profiles.curves(view)
    say(*remarks.on_severity(view, curves), tone="finding")
    say(*remarks.gaps_in_curves(view, curves), tone="warning")
    axis = url.choose("Plot against", "axis", list(AXES), shown=AXES.__getitem__, look="buttons")
    chart("severity", view, axis=axis)
    with url.expander("Every point", "table") as part:
        if part.open:
            leads_to = by_row(curves, "system", "operator", "severity")
            table(tabulate.curve_points(curves), "severity", leads_to, stamp=severities_stamp(view))


show_page("severity", f"{HOW_TO_READ} Click a point for its instances.", body)
