from collections.abc import Callable
from dataclasses import replace
from functools import partial
from urllib.parse import urlencode

import streamlit as st

from missdiag_core.dashboard import navigation, url
from missdiag_core.dashboard.brief import show_brief
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.loading import database_path, snapshot
from missdiag_core.dashboard.pinning import edit, saved_text
from missdiag_core.dashboard.text import say
from missdiag_core.errors import MissDiagError
from missdiag_core.findings import locate_chart
from missdiag_core.findings.provenance import protocol_paragraph
from missdiag_core.report.choices import open_views
from missdiag_core.report.document import write_brief, write_report
from missdiag_core.report.pins import (
    MOST_PINS,
    QUESTION,
    Pin,
    Story,
    question_pin,
    read_story,
    story_path,
    systems_shown,
)
from missdiag_core.report.question import describe_pin, pin_parameters
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View, choose_view
from missdiag_core.wording import listed


def describe(pin: Pin, view: View) -> None:
    """What a pin is, with a link to it that keeps the way back to this report."""
    parameters = navigation.filters_of(pin)
    try:
        seen = pin.view_in(snapshot(database_path()).study(pin.dataset))
        if pin.what == QUESTION:
            page, title, parameters = "instance", describe_pin(seen, pin), parameters | pin_parameters(pin)
        else:
            finding, _, chart, folds = locate_chart(pin.what, seen, pin.options)
            page, title = str(finding.page), f"Chart: {chart.title}"
            # A page draws only a few of many systems, unless it is told otherwise.
            parameters |= {**chart.options, **pin.options} | dict.fromkeys(folds, True)
    except MissDiagError as error:
        say(f"This pin cannot be shown. {error}", tone="warning")
        return
    if seen.among and list(seen.among) != systems_shown(replace(seen, among=())):
        parameters["systems"] = seen.among
    systems = f"; {listed(parameters['systems'])}" if parameters["systems"] else ""
    scope = f"{pin.dataset}: {seen.title}{seen.at_severity}, {pin.cohort} cohort{systems}"
    say(title, scope, *pin.lacking_in(seen.study), tone="pin")
    way_back = {url.REPORT_FILTERS: urlencode(url.query(navigation.filters_of(view)), doseq=True)}
    navigation.link(page, "Open", **parameters | way_back)


def show_pin(pin: Pin, view: View, first: bool, last: bool) -> None:
    with st.container(border=True, key=f"pinned_{pin.key}"):
        with st.container(horizontal=True, vertical_alignment="center"):
            describe(pin, view)
            for label, steps, at_end in (("Up", -1, first), ("Down", 1, last)):
                st.button(
                    label, key=f"{label}_{pin.key}", disabled=at_end, on_click=edit, args=(Story.move, pin, steps)
                )
            st.button("Unpin", key=f"unpin_{pin.key}", on_click=edit, args=(Story.remove, pin))
        hint = "Your note: what should the reader see here?"
        saved_text(st.text_area, "Note", pin, placeholder=hint, label_visibility="collapsed", height=68)


def linked_pins(view: View) -> list[Pin]:
    """Those that the address names with `pin=`."""
    pins = {text: question_pin(view, text) for text in url.read_all("pin")[:MOST_PINS]}
    for text in (text for text, pin in pins.items() if pin is None):
        url.note_unknown("pin", text)
    return list(filter(None, pins.values()))


def download(view: View, name: str, write: Callable[[], str]) -> None:
    """After a plain button: a download button would fetch the file before the last thing typed has been saved."""
    with st.spinner(f"Writing the {name}"):
        try:
            document = write()
        except MissDiagError as error:
            say(str(error), tone="error")
            return
    with navigation.clicked_at_once():
        st.download_button("Save", document, f"{Stamp.of(view).file_name(name)}.html", "text/html", on_click="ignore")


def show_card(view: View, systems: list[str]) -> None:
    study = view.study
    operators = tuple(study.operators) if all(map(study.covers, systems)) else ()
    card = choose_view(
        study, systems, view.metric, view.severity if study.has_severity else None, view.cohort, operators
    )
    if card.included.any():
        show_brief(card)
    else:
        say(f"There are no results of {listed(systems)} under these filters.", tone="warning")
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Download the card", type="primary", icon=":material/download:", disabled=not card.included.any()):
            download(card, "card", partial(write_brief, card))
        navigation.link("instance", "The questions behind it", system=systems, systems=systems)
        navigation.link("report", "The whole report")


def body(view: View) -> None:
    if cards := list(dict.fromkeys(url.read_all("card"))):
        show_card(view, cards)
        return
    say(
        "One HTML file that needs nothing installed, and prints: a one-page brief, your pins, and then the results "
        "under the filters that you have set.",
        tone="lead",
    )
    path, linked = database_path(), linked_pins(view)
    story, beside = read_story(path), []
    if others := [name for name in snapshot(path).datasets if name != view.study.dataset]:
        beside = url.choose_several("Other data sets, side by side with this one", "beside", others, "None")

    def write(brief: bool) -> str:
        whole, severity = read_story(path), view.severity if view.study.has_severity else None
        for pin in linked:
            whole.add(pin)
        choices = [view.study.dataset, *beside], view.chosen, view.metric, severity, view.cohort
        more = open_views(path, *choices)[1:] if beside else []
        return write_brief(view, more, whole.title) if brief else write_report(view, whole, more)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        saved_text(st.text_input, "Title", None, placeholder="The brief's own")
        wanted = {
            "report": st.button("Download the report", type="primary", icon=":material/download:"),
            "brief": st.button("The brief alone", icon=":material/download:"),
        }
    for name in filter(wanted.get, wanted):
        download(view, name, partial(write, name == "brief"))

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

    with url.expander("The brief, which is its first page", "brief") as part:
        if part.open:
            show_brief(view)
    with url.expander("The protocol that it states", "protocol"):
        say(protocol_paragraph(view), tone="note")


# A card rests on its own system, whatever the others have finished.
is_card = bool(url.read_all("card"))
show_page("report", body, needs_cohort=not is_card, own_scope=is_card)
