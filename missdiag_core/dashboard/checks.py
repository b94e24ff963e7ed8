"""The draws and the placebo, on the Profiles page."""

import streamlit as st

from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import chart, table
from missdiag_core.dashboard.text import say
from missdiag_core.report import checks


def show_checks(view: View) -> None:
    """Draws nothing for a view with one draw and no placebo."""
    if not (sections := checks.sections(view)):
        return
    st.subheader(checks.TITLE, anchor=False)
    say(*(sentence for section in sections for sentence in section.findings), tone="finding")
    say(*(sentence for section in sections for sentence in section.gaps), tone="warning")
    if checks.has_chart(view):
        # A panel for each system costs the browser more than all the rest of the page.
        with url.expander("The draws and the placebo as a chart", "chart") as part:
            if part.open:
                chart("checks", view)
    for section in sections:
        with url.expander(section.title, section.name) as part:
            if part.open:
                say(section.key, tone="note")
                table(section.table, section.name, stamp=section.stamp)
