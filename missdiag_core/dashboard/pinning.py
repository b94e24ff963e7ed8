"""The buttons that keep a finding for the report, and the boxes for its notes."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import streamlit as st

from missdiag_core.dashboard.loading import database_path
from missdiag_core.dashboard.text import say
from missdiag_core.errors import MissDiagError
from missdiag_core.report.pins import MOST_PINS, Pin, Story, editing_story, read_story

PROBLEM = "problem"
"""Where the session holds a failure to save, until the frame has shown it."""
_TYPING = st.components.v2.component(
    "missdiag_typing",
    js=(files("missdiag_core.dashboard") / "typing.js").read_text(encoding="utf-8"),
    css='[class*="st-key-typing_"] {\n position: absolute; height: 0; }',
    isolate_styles=False,
)


def edit(change: Callable[..., None], *arguments: Any) -> None:
    """A widget's callback, which calls `change(story, *arguments)` and saves the story."""
    try:
        with editing_story(database_path()) as story:
            change(story, *arguments)
    except MissDiagError as error:
        st.session_state[PROBLEM] = str(error)


def pin_button(pin: Pin, label: str, **look: Any) -> None:
    """A button that pins something, or unpins it."""
    try:
        story = read_story(database_path())
    except MissDiagError:
        # The page is still worth seeing. A click, or the Report page, says what is wrong.
        story = Story()
    settings: dict[str, Any] = {"key": f"pin_{pin.what}", "on_click": edit, **look}
    if story.position(pin) is not None:
        st.button("Unpin", icon=":material/keep_off:", args=(Story.remove, pin), **settings)
    else:
        full = f"A report holds at most {MOST_PINS} pins." if len(story.pins) >= MOST_PINS else None
        st.button(label, icon=":material/keep:", args=(Story.add, pin), disabled=bool(full), help=full, **settings)


@st.fragment
def saved_text(widget: Callable[..., Any], label: str, pin: Pin | None, **look: Any) -> None:
    """A box for a pin's note, or with no `pin` for the title. What is typed is saved key by key."""
    key, story = f"note_{pin.key}" if pin else "title", read_story(database_path())
    saved = next((each.note for each in story.pins if each.key == pin.key), "") if pin else story.title

    def save() -> None:
        edit(lambda story, text: story.annotate(pin, text) if pin else story.name(text), st.session_state[key])

    # To set it on every redraw would undo what has been typed since.
    if st.session_state.get(key) != saved and PROBLEM not in st.session_state:
        st.session_state[key] = saved
    widget(label, key=key, on_change=save, **look)
    say(st.session_state.pop(PROBLEM, ""), tone="error")
    _TYPING(key=f"typing_{key}", data={"key": key, "saved": saved})
