"""The buttons that keep a finding for the report."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from missdiag_core.dashboard.loading import database_path
from missdiag_core.errors import MissDiagError
from missdiag_core.report.pins import MOST_PINS, Pin, Story, editing_story, read_story

PROBLEM = "problem"
"""Where the session holds a failure to save, until the frame has shown it."""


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
