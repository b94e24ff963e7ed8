import streamlit as st

from missdiag_core.analysis import profiles
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.checks import show_checks
from missdiag_core.dashboard.exhibits import by_row, chart, choose_measure, columns_with_lists, measure_in_link, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.primer import show_primer
from missdiag_core.dashboard.text import say
from missdiag_core.figures import heatmap
from missdiag_core.narrative import findings, notices, provenance
from missdiag_core.report import tabulate
from missdiag_core.report.charts import profile_stamp


def body(view: View) -> None:
    show_primer(view)
    said = st.container()
    profile = profiles.profile(view, measure := choose_measure())
    with said:
        say(*findings.findings(view, profile, measure), tone="finding")
        say(*notices.doubts(view), *findings.warnings(view), tone="warning")
    chart("profiles", view, measure=measure)
    say(findings.operator_meanings(view), provenance.backbones(view), tone="note")

    keys = ["system"] if tabulate.one_cohort(profile) else ["system", "operator"]
    by_system = profile.drop_duplicates(keys)
    stamp = profile_stamp(view, measure)
    only = columns_with_lists(measure)
    with url.expander("As the paper's table", "table") as part:
        if part.open:
            table(tabulate.profile_table(profile, measure), "profile", by_row(by_system, *keys, only=only), stamp=stamp)
    with url.expander("Every cell" + (", with its test" if measure == profiles.LOST else ""), "tests") as part:
        if part.open:
            leads_to = by_row(profile, "system", "operator", only=only)
            table(tabulate.profile_cells(profile, measure), "cells", leads_to, stamp=stamp)
    if measure == profiles.LOST:
        show_checks(view)


show_page("profiles", f"{heatmap.how_to_read(measure_in_link())} Click a cell for the instances behind it.", body)
