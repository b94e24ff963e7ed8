from typing import Any
from urllib.parse import urlencode

import streamlit as st

from missdiag_core.dashboard import navigation, url
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.loading import database_path, snapshot
from missdiag_core.dashboard.pinning import edit
from missdiag_core.dashboard.text import say
from missdiag_core.errors import MissDiagError
from missdiag_core.findings import locate_chart
from missdiag_core.findings.provenance import protocol_paragraph
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import EFFECTS, MOST_PINS, QUESTION, Pin, Story, question_pin, read_story, story_path
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View
from missdiag_core.viewer.edits import CUT
from missdiag_core.wording import title_of


def saved_text(widget: Any, label: str, key: str, value: str, save: Any, **look: Any) -> None:
    """A text box that shows `value`, and calls `save(story, text)` when it is changed."""
    st.session_state[key] = value
    widget(label, key=key, on_change=lambda: edit(save, st.session_state[key]), **look)


def describe(pin: Pin, view: View) -> None:
    """What a pin is, with a link to it that keeps the way back to this report."""
    folds: tuple[str, ...] = ()
    try:
        seen = pin.view_in(snapshot(database_path()).study(pin.dataset))
        if pin.what == QUESTION:
            question = seen.study.instances.set_index("instance_id").at[pin.options["instance"], "question"]
            graph = "Edge effects" if pin.options.get("graph") == EFFECTS else title_of(str(pin.options["operator"]))
            details = [graph, *([f"draw {pin.draw}"] if pin.draw else []), *(["edited"] if CUT in pin.options else [])]
            page, title = "instance", f"{question} ({', '.join(details)})"
        else:
            finding, _, chart, folds = locate_chart(pin.what, seen, pin.options)
            page, title = str(finding.page), f"Chart: {chart.title}"
    except MissDiagError as error:
        say(f"This pin cannot be shown. {error}", tone="warning")
        return
    say(title, f"{pin.dataset}: {seen.title}{seen.at_severity}, {pin.cohort} cohort", tone="pin")
    way_back = {url.REPORT_FILTERS: urlencode(url.query(navigation.filters_of(view)), doseq=True)}
    navigation.link(page, "Open", **navigation.filters_of(pin), **pin.options, **way_back, **dict.fromkeys(folds, True))


def show_pin(pin: Pin, view: View, first: bool, last: bool) -> None:
    with st.container(border=True, key=f"pinned_{pin.key}"):
        with st.container(horizontal=True, vertical_alignment="center"):
            describe(pin, view)
            for label, steps, at_end in (("Up", -1, first), ("Down", 1, last)):
                st.button(
                    label, key=f"{label}_{pin.key}", disabled=at_end, on_click=edit, args=(Story.move, pin, steps)
                )
            st.button("Unpin", key=f"unpin_{pin.key}", on_click=edit, args=(Story.remove, pin))
        look = {
            "placeholder": "Your note: what should the reader see here?",
            "label_visibility": "collapsed",
            "height": 68,
        }
        saved_text(
            st.text_area, "Note", f"note_{pin.key}", pin.note, lambda story, note: story.annotate(pin, note), **look
        )


def linked_pins(view: View) -> list[Pin]:
    """Those that the address names with `pin=`."""
    pins = {text: question_pin(view, text) for text in url.read_all("pin")[:MOST_PINS]}
    for text in (text for text, pin in pins.items() if pin is None):
        url.note_unknown("pin", text)
    return list(filter(None, pins.values()))


def download(view: View, story: Story, linked: list[Pin]) -> None:
    whole = story.model_copy(deep=True)
    for pin in linked:
        whole.add(pin)
    try:
        with st.spinner("Writing the report"):
            document = write_report(view, whole)
    except MissDiagError as error:
        say(str(error), tone="error")
        return
    with navigation.clicked_at_once():
        st.download_button(
            "Save", document, f"{Stamp.of(view).file_name('report')}.html", "text/html", on_click="ignore"
        )


def body(view: View) -> None:
    path, linked = database_path(), linked_pins(view)
    story = read_story(path)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        usual = "How systems break when facts go missing"
        saved_text(st.text_input, "Title", "title", story.title, Story.name, placeholder=usual)
        # A download button would fetch the report before a note that is still being typed has been saved.
        wanted = st.button("Download the report", type="primary", icon=":material/download:")
    if wanted:
        download(view, story, linked)

    st.subheader("Your story", anchor=False)
    if not (story.pins or linked):
        say("Nothing is pinned yet. Pin charts on any page, and questions on Instance.", tone="note")
    for position, pin in enumerate(story.pins):
        show_pin(pin, view, first=position == 0, last=position == len(story.pins) - 1)
    for pin in {pin.key: pin for pin in linked if story.position(pin) is None}.values():
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            describe(pin, view)
            keeping = "This pin came with the link. It is in the report, and is saved only if you keep it."
            st.button("Keep", key=f"keep_{pin.key}", help=keeping, on_click=edit, args=(Story.add, pin))
    if story.pins:
        say(f"Pins are saved in {story_path(path)}", tone="note")

    st.subheader("The protocol that it states", anchor=False)
    say(protocol_paragraph(view), tone="note")


show_page(
    "report",
    lambda: say(
        "One HTML file for someone who has nothing installed. It opens with your pins, each under its own filters, and "
        "goes on to the full results under the filters that you have set. It needs no network, and prints.",
        tone="lead",
    ),
    body,
)
