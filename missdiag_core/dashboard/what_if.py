"""The first graph, whose edges can be cut and restored, and the card beside it that says what came of that."""

import math
from importlib.resources import files

import streamlit as st

from missdiag_core.analysis.case import WHAT_IF
from missdiag_core.analysis.edits import NO_EDIT
from missdiag_core.answers import OK
from missdiag_core.dashboard.components import go
from missdiag_core.dashboard.scene import Scene
from missdiag_core.dashboard.text import say
from missdiag_core.dashboard.traces import show_trace
from missdiag_core.figures.viewer import Drawing
from missdiag_core.live.messages import Question
from missdiag_core.live.worker import WORKERS
from missdiag_core.narrative.live import live_command
from missdiag_core.narrative.wording import listed
from missdiag_core.protocol.conditions import COMPLETE

_ASSETS = files("missdiag_core.dashboard") / "instance_assets"
_EDITOR = st.components.v2.component(
    "missdiag_editor",
    html='<div class="viewer"></div>',
    js="\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in ("fill.js", "edits.js", "graphs.js")),
    isolate_styles=False,
)
_POLL_SECONDS = 0.3


def show_editor(scene: Scene, drawing: Drawing) -> None:
    """Draws the scene's graph. A click on an edge writes the edit to the address."""
    view, drawn = scene.case.view, frozenset(drawing.edges)

    def edited() -> None:
        if edit := st.session_state["first_graph"].get("edit"):
            go(**scene.parameters_for(scene.removed - drawn | drawn.intersection(edit["cut"])))

    editing = [view.study.dataset, view.severity, view.metric, scene.case.instance.id, scene.system, scene.base]
    data = drawing.data([scene.graph], weighted=scene.base == COMPLETE) | {"leads": True, "editing": str(editing)}
    hint = "" if scene.edited else "Click an edge to cut or restore it, or use Tab, the arrow keys and Enter."
    _EDITOR(key="first_graph", data=data | {"hint": hint}, on_edit_change=edited)


def show_card(scene: Scene) -> None:
    """The way back, where the answer came from or why there is none, and its trace. Nothing, if there is no edit."""
    if not (scene.edited or scene.problem):
        return
    with st.container(key="what_if"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            say("What if", tone="question")
            st.button("Undo all", icon=":material/undo:", on_click=go, kwargs=NO_EDIT, key="undo_edits")
        if scene.problem:
            say(scene.problem, tone="warning")
        elif scene.ticket and scene.waiting:
            _await(scene.ticket.question)
        else:
            _show_source(scene)
            if (scene.system, WHAT_IF) in scene.case.answers:
                show_trace(scene.case, scene.system, WHAT_IF)


def _show_source(scene: Scene) -> None:
    answer, system = scene.case.answers.get((scene.system, WHAT_IF)), scene.system
    answered = answer is not None and answer.status == OK
    unscored = f"It has no {scene.case.view.title} score." * math.isnan(scene.case.score(system, WHAT_IF))
    if not scene.ticket:
        if answer:
            say(f"From the results file. {unscored * answered}", tone="note")
        if not answered:
            _offer_live(scene)
    elif answered:
        say(f"Answered live, and not stored. {unscored and f'{unscored} {scene.ticket.reply.problem}'}", tone="note")
    else:
        say(scene.ticket.reply.problem, tone="error")
        st.button("Ask again", on_click=WORKERS[system].forget, args=[scene.ticket.question])


def _offer_live(scene: Scene) -> None:
    study = scene.case.view.study
    if not (command := live_command(study, scene.system)):
        say(f"{scene.system} is a prediction file. It has no answer for this graph, and cannot be asked.")
        return
    say(f"The file has no answer of {scene.system} for this graph. To ask it, start the dashboard with:")
    st.code(command, language="bash", wrap_lines=True)
    live = [name for name in WORKERS if name in study.systems.index]
    say("If it was run from a sweep.toml, give --config FILE instead.", tone="note")
    say(f"Live now, under System: {listed(live)}." if live else "", tone="note")


@st.fragment(run_every=_POLL_SECONDS)
def _await(question: Question) -> None:
    worker = WORKERS[question.system]
    if worker.ask(question).done.is_set():
        st.rerun()
    say(f"{'Loading' if worker.loading else 'Asking'} {question.system}…", tone="note")
