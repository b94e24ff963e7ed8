"""A brief on a page."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from missdiag_core.dashboard import navigation, url
from missdiag_core.dashboard.loading import database_path, snapshot
from missdiag_core.dashboard.sections import as_text, show_section
from missdiag_core.dashboard.text import say
from missdiag_core.findings.brief.numbers import remedied_system
from missdiag_core.findings.brief.sections import CHECKS, EXAMPLE, brief_sections
from missdiag_core.notices import count
from missdiag_core.stats.view import View

_MOST_LINKS = 2


def show_brief(view: View, other_datasets: Sequence[str] = ()) -> None:
    """The finding and its figure, and beside them what follows from it. What bears it out comes last."""
    opening, *sections, scope = brief_sections(view)
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        st.subheader(as_text(opening.heading), anchor=False, width="content")
        for name in other_datasets:
            systems = count(len(snapshot(database_path()).reader.systems(name)), "system")
            afresh = dict.fromkeys(url.CARRIED) | {"dataset": name}
            navigation.link("profiles", f"See {systems} on {as_text(name)}", **afresh)
    say(*opening.finding)
    say(*opening.warnings, tone="warning")
    main, beside = st.columns(2, gap="large")
    finding = main.container()
    for section in sorted(sections, key=lambda each: each.heading == CHECKS):
        if section.exhibits:
            with finding:
                show_section(replace(section, heading=""), "brief", None)
        else:
            with (main if section.heading == EXAMPLE else beside).container(gap=None):
                st.html(f"<b>{section.heading}</b>")
                say(*section.finding)
    say(*scope.notes, tone="note")


def show_decision(view: View) -> bool:
    """The card of a system that was run with nothing but its remedies, since the question is then what to do about it.

    False, with nothing drawn, for any other view.
    """
    if not remedied_system(view):
        return False
    others = [name for name in snapshot(database_path()).datasets if name != view.study.dataset]
    show_brief(view, others[:_MOST_LINKS])
    return True
