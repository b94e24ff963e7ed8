"""The first graph, whose edges can be cut and restored, and the card beside it that says what came of that."""

import math
import shlex
from importlib.resources import files
from typing import Any

import streamlit as st

from missdiag_core.answers import OK
from missdiag_core.dashboard.components import go
from missdiag_core.dashboard.shown import Shown
from missdiag_core.dashboard.text import say
from missdiag_core.dashboard.traces import show_trace
from missdiag_core.live.messages import Question
from missdiag_core.live.worker import WORKERS
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.stats.study import Study
from missdiag_core.viewer.case import WHAT_IF
from missdiag_core.viewer.drawing import Drawing
from missdiag_core.viewer.edits import NO_EDIT
from missdiag_core.wording import listed

_ASSETS = files("missdiag_core.dashboard") / "instance_assets"
_EDITOR = st.components.v2.component(
    "missdiag_editor",
    html='<div class="viewer"></div>',
    js="\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in ("fill.js", "edits.js", "graphs.js")),
    isolate_styles=False,
)
_POLL_SECONDS = 0.3
_ARGUMENTS = {"python": "FILE.py:NAME", "nsm": "FOLDER", "rearev": "FOLDER", "nutrea": "FOLDER"}


def show_editor(shown: Shown, drawing: Drawing) -> None:
    """Draws the first graph. A click on an edge writes the edit to the address."""
    view, drawn = shown.case.view, frozenset(drawing.edges)

    def edited() -> None:
        if edit := st.session_state["first_graph"].get("edit"):
            absent = shown.case.absent(shown.graph) - drawn | drawn.intersection(edit["cut"])
            go(**shown.parameters_for(absent ^ shown.case.additions.edits))

    editing = [view.study.dataset, view.severity, view.metric, shown.case.instance.id, shown.system, shown.base]
    data = drawing.data([shown.graph], weighted=shown.base == COMPLETE) | {"leads": True, "editing": str(editing)}
    hint = "" if shown.edited else "Click an edge to cut or restore it, or use Tab, the arrow keys and Enter."
    _EDITOR(key="first_graph", data=data | {"hint": hint}, on_edit_change=edited)


def show_card(shown: Shown) -> None:
    """The way back, where the answer came from or why there is none, and its trace. Nothing, if there is no edit."""
    if not (shown.edited or shown.problem):
        return
    with st.container(key="what_if"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            say("What if", tone="question")
            st.button("Undo all", icon=":material/undo:", on_click=go, kwargs=NO_EDIT, key="undo_edits")
        if shown.problem:
            say(shown.problem, tone="warning")
        elif shown.job and shown.waiting:
            _await(shown.job.question)
        else:
            _show_source(shown)
            if (shown.system, WHAT_IF) in shown.case.answers:
                show_trace(shown.case, shown.system, WHAT_IF)


def _show_source(shown: Shown) -> None:
    answer, system = shown.case.answers.get((shown.system, WHAT_IF)), shown.system
    answered = answer is not None and answer.status == OK
    unscored = f"It has no {shown.case.view.title} score." * math.isnan(shown.case.score(system, WHAT_IF))
    if not shown.job:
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
        say(f"{shown.system} is a prediction file. It has no answer for this graph, and cannot be asked.")
        return
    say(f"The file has no answer of {shown.system} for this graph. To ask it, start the dashboard with:")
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


def live_command(study: Study, system: str) -> str | None:
    """The command that keeps `system` loaded, to be read and not run: parts of it may be placeholders.

    None for a prediction file, which cannot be asked.
    """
    kind, settings = study.systems.at[system, "kind"], study.systems.at[system, "settings"]
    if "file" in (kind, settings.get("kind")):
        return None
    command = ["missdiag", "dashboard", str(study.reader.path), "--live", _spec(system, str(kind), settings)]
    # What `run` takes as flags of its own. Any other setting that differs is named when the system is checked.
    for key in ("base_url", "seed", "instructions"):
        if settings.get(key):
            command += ["--set", f"{key}={settings[key]}"]
    return shlex.join(command)


def _spec(name: str, kind: str, settings: dict[str, Any]) -> str:
    wrappers, kind = "".join(f"{each['kind']}:" for each in settings.get("wrappers", ())), settings.get("kind", kind)
    if name == wrappers + kind or name.startswith(f"{wrappers}{kind}:"):
        return name
    argument = _ARGUMENTS.get(kind) or settings.get("model") or settings.get("argument")
    return f"{name}={wrappers}{kind}" + (f":{argument}" if argument else "")
