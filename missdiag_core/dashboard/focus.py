"""The URL's account of which instances to list. Other pages write it, and the Instance page reads it."""

import math

import streamlit as st

from missdiag_core.analysis.causes import CAUSES
from missdiag_core.analysis.listing import Focus
from missdiag_core.analysis.slices import TARGETED, Slicing, dimensions
from missdiag_core.analysis.view import View
from missdiag_core.answers import EXITS
from missdiag_core.dashboard import url
from missdiag_core.dashboard.text import say
from missdiag_core.narrative.glossary import LISTS
from missdiag_core.protocol.conditions import COMPLETE, REASONS

_PLACE = ("instance", "instances_page")
_NARROWING = ("cause", "by", "slice", "cuts", "removal", "versus", "also", "reason", "exit", "exit_under")


def parse_cuts(text: str) -> tuple[float, ...] | None:
    """None if `text` is not a list of numbers."""
    try:
        cuts = tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        return None
    return cuts if all(map(math.isfinite, cuts)) else None


def choose_focus(view: View) -> Focus:
    operators = view.study.operators
    columns = st.columns([3, 3, 2.3, 2.7])
    with columns[0]:
        search = url.text("Search", "search", "question, answer or id", resets=_PLACE)
    with columns[1]:
        systems = url.choose_several("Rank by", "system", view.systems, "Mean of the systems", resets=_PLACE)
    with columns[2]:
        operator = url.choose("Operator", "operator", operators, TARGETED)
    with columns[3]:
        show = url.choose(
            "List",
            "show",
            list(LISTS),
            "cohort" if view.included.any() else "everything",
            LISTS.__getitem__,
            resets=_PLACE,
        )
    by = url.read("by", list(dimensions(view.study))) if "by" in st.query_params else None
    cuts = parse_cuts(st.query_params.get("cuts", "")) or ()
    focus = Focus(
        tuple(systems or view.under_test),
        operator,
        show,
        search,
        cause=url.read("cause", list(CAUSES)),
        slicing=Slicing(by, url.read("removal", operators), cuts) if by else None,
        slice=st.query_params.get("slice") if by else None,
        versus=url.read("versus", view.systems),
        also=url.read("also", view.systems),
        reason=url.read("reason", list(REASONS)),
        exit=url.read("exit", list(EXITS)),
        exit_under=url.read("exit_under", [COMPLETE, *operators]),
    )
    _show_narrowing(focus)
    return focus


def _show_narrowing(focus: Focus) -> None:
    terms = [
        focus.cause and f"the cause is {focus.cause}",
        focus.slice and f"the slice is “{focus.slice}”",
        focus.versus and f"{focus.versus} loses nothing",
        focus.also and f"{focus.also} loses too",
        focus.reason and REASONS[focus.reason],
        focus.exit and f"the exit under {focus.exit_under or focus.operator} is {focus.exit}",
    ]
    if any(terms):
        with st.container(horizontal=True, vertical_alignment="center"):
            say(f"Only instances where {' and '.join(filter(None, terms))}.", tone="finding")
            st.button("Clear", on_click=lambda: url.write(**dict.fromkeys(_NARROWING + _PLACE)))
