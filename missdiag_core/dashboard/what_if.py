"""The first graph, whose edges can be cut and restored, and the card beside it that says what came of that."""

import math

import streamlit as st

from missdiag_core.answers import OK
from missdiag_core.dashboard import url
from missdiag_core.dashboard.components import go, show_viewer
from missdiag_core.dashboard.live_command import PLACEHOLDERS, live_command
from missdiag_core.dashboard.shown import Shown
from missdiag_core.dashboard.text import say
from missdiag_core.dashboard.traces import show_trace
from missdiag_core.live.messages import Question
from missdiag_core.live.worker import WORKERS
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.viewer.case import WHAT_IF
from missdiag_core.viewer.drawing import Drawing
from missdiag_core.viewer.edits import CUT, NO_EDIT
from missdiag_core.viewer.excerpt import EDITS_DRAWN
from missdiag_core.viewer.sentences import changes_of, named
from missdiag_core.wording import isolated, listed

_POLL_SECONDS = 0.3


def show_editor(shown: Shown, drawing: Drawing) -> None:
    """Draws the first graph. A click on an edge writes the edit to the address."""
    case, drawn, held = shown.case, frozenset(drawing.edges), url.held()

    def place() -> list[str | None]:
        """What the address now says of the graph that edits start from."""
        return [st.query_params.get(key, held.get(key)) for key in ("dataset", "instance", "operator", "graph", "draw")]

    here = place()
    editing = str([case.view.severity, case.view.metric, shown.system, *here])

    def edited() -> None:
        # A click can reach the old graph while the next is on its way. Its edges mean nothing in that one.
        if (edit := st.session_state["first_graph"].get("edit")) and edit["editing"] == editing and place() == here:
            absent = case.absent(shown.graph) - drawn | drawn.intersection(edit["cut"])
            url.write(**held | shown.parameters_for(absent ^ case.additions.edits))

    data = drawing.data([shown.graph], weighted=shown.base == COMPLETE) | {"leads": True, "editing": editing}
    data["subject"] = str([case.instance.id, shown.system, url.read_all(CUT)])
    data["hint"] = "" if shown.edited else "Click an edge to cut or restore it."
    show_viewer(data, "first_graph", edited)


def show_card(shown: Shown) -> None:
    """The edit, the way back, where the answer came from or why there is none, and its trace."""
    if not (shown.edited or shown.problem):
        return
    with st.container(key="what_if"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            say("What if", tone="question")
            st.button("Undo all", icon=":material/undo:", on_click=go, kwargs=NO_EDIT, key="undo_edits")
        if shown.problem:
            say(shown.problem, tone="warning")
            return
        _show_changes(shown)
        if shown.job and shown.waiting:
            _await(shown.job.question)
        else:
            _show_source(shown)
            if (shown.system, WHAT_IF) in shown.case.answers:
                show_trace(shown.case, shown.system, WHAT_IF)


def _show_changes(shown: Shown) -> None:
    lines = []
    for verb, edges in changes_of(shown.case, shown.base).items():
        parts = [[edge] for edge in edges] if len(edges) <= EDITS_DRAWN else [edges]
        lines += [f"<li>{verb.capitalize()} {named(shown.case, part)}</li>" for part in parts]
    st.html(f'<ul class="changes">{"".join(lines)}</ul>')


def _show_source(shown: Shown) -> None:
    answer, system = shown.case.answers.get((shown.system, WHAT_IF)), shown.system
    answered = answer is not None and answer.status == OK
    unscored = f"It has no {shown.case.view.title} score." * math.isnan(shown.case.score(system, WHAT_IF))
    if shown.from_pin:
        say(f"Answered live earlier, and kept by a pin. {unscored}", tone="note")
    elif not shown.job:
        if answer:
            say(f"From the results file. {unscored * answered}", tone="note")
        if not answered:
            _offer_live(shown)
    elif answered:
        say(f"Answered live, and not stored. {unscored and f'{unscored} {shown.job.reply.problem}'}", tone="note")
    else:
        say(shown.job.reply.problem, tone="error")
        st.button("Ask again", on_click=WORKERS[system].forget, args=[shown.job.question])


def _offer_live(shown: Shown) -> None:
    study = shown.case.view.study
    if not (command := live_command(study, shown.system)):
        say(f"{isolated(shown.system)} is a prediction file. It has no answer for this graph, and cannot be asked.")
        return
    say(f"The file has no answer of {isolated(shown.system)} for this graph. To ask it, start the dashboard with:")
    st.code(command, language=None, wrap_lines=True)
    live = [name for name in WORKERS if name in study.systems.index]
    blanks = f"Fill in {listed(words)}. " if (words := [word for word in PLACEHOLDERS if word in command]) else ""
    say(f"{blanks}If it was run from a sweep.toml, give --config FILE instead.", tone="note")
    say(f"Live now, under System: {listed(live)}." if live else "", tone="note")


@st.fragment(run_every=_POLL_SECONDS)
def _await(question: Question) -> None:
    worker = WORKERS[question.system]
    if worker.ask(question).done.is_set():
        st.rerun()
    say(f"{'Loading' if worker.loading else 'Asking'} {question.system}…", tone="note")
