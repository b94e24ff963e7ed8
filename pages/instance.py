import streamlit as st

from missdiag_core.dashboard import components, url
from missdiag_core.dashboard.focus import Listing, choose_focus, choose_ranking
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.inspector import show_answer, show_details
from missdiag_core.dashboard.instance_list import show_list
from missdiag_core.dashboard.sections import show_table
from missdiag_core.dashboard.text import say
from missdiag_core.findings.instances import instances_behind, instances_table
from missdiag_core.sections.section import Table
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View
from missdiag_core.wording import label_of, title_of


def show_download(choice: Listing) -> None:
    with url.expander("The list as a table, to download", "rows") as part:
        if part.open:
            listed = instances_behind(choice.view, choice.focus)
            states = [label_of(state.strip("()")) for state in listed["evidence"]]
            focus, stamp = choice.focus, Stamp.of(choice.view, systems=choice.focus.systems)
            mean = ", as the mean of these systems" if len(focus.systems) > 1 else ""
            removal = "with one edge alone" if focus.by_single_edges else f"under {title_of(focus.operator)}"
            figures = f"δ is the points lost {removal}{mean}."
            show_table(Table("instances", instances_table(listed.assign(evidence=states)), stamp.saying(figures)))


def body(view: View) -> None:
    components.load_styles()
    components.load_viewer()
    # One container, so that a warning that comes or goes does not rebuild the list below it.
    with st.container():
        choice = choose_focus(view)
    view, focus, system = choice.filters, choice.focus, choice.system
    current = choice.instance_id
    shown = None
    left, right = st.container(key="stage").columns([2.9, 7.3])
    with left:
        beside = st.container()
        with st.container():
            choose_ranking(view, choice)
        show_list(choice.view, focus, system)
    with right:
        if current is None:
            say("No question matches. Change the search, or choose another list.", tone="warning")
        elif not (view.study.instances["instance_id"] == current).any():
            say(f"This data set has no question “{current}”. Choose one from the list.", tone="warning")
        else:
            shown = show_answer(view, current, system, focus.operator, choice.draw, beside)
    if shown:
        show_details(*shown)
    show_download(choice)


show_page("instance", body, needs_cohort=False)
