"""The pages, and links between them that carry the filters along."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qs
from uuid import uuid4

import streamlit as st
from streamlit.navigation.page import Page

from missdiag_core.dashboard import url
from missdiag_core.protocol.operators import PAPER_OPERATORS
from missdiag_core.report.pins import Pin
from missdiag_core.stats.view import View

MENU = {
    "Start here": {"profiles": "Profiles", "instance": "Instance"},
    "Dig deeper": {
        "severity": "Severity",
        "slices": "Slices",
        "causes": "Causes",
        "critical": "Critical facts",
        "metrics": "Metrics",
        "compare": "Compare",
    },
    "Check and share": {"runs": "Data and runs", "published": "Published", "report": "Report"},
}
TITLES = {name: title for pages in MENU.values() for name, title in pages.items()}
_LANDING = "profiles"
_NAVIGATED = "navigated"


def _script(page: str) -> str:
    return f"pages/{page}.py"


def navigate() -> Page:
    """Streamlit's own menu is hidden, since its links drop the URL's filters."""
    st.session_state[_NAVIGATED] = True
    pages = [st.Page(_script(name), title=title, default=name == _LANDING) for name, title in TITLES.items()]
    return st.navigation(pages, position="hidden")


def ensure_navigation() -> None:
    """On a fresh server, a deep link runs its page without app.py. Navigating once puts that right."""
    if not st.session_state.get(_NAVIGATED):
        navigate()
        st.rerun()


def menu() -> None:
    carried = url.carried()
    with st.container(gap=None, key="menu"):
        for section, pages in MENU.items():
            st.html(f'<div class="section">{section}</div>')
            for name, title in pages.items():
                parameters = _report_parameters() if name == "report" else carried
                st.page_link(_script(name), label=title, query_params=parameters, width="stretch")


def _report_parameters() -> url.Query:
    """From an open pin, the way back leads to the report as it was, and not under that pin's filters."""
    if (own := st.query_params.get(url.REPORT_FILTERS)) is None:
        return url.carried()
    return url.carried(dict.fromkeys((*url.FILTERS, url.REPORT_FILTERS)) | parse_qs(own))


def filters_of(view: View | Pin) -> dict[str, Any]:
    """The parameters that set the sidebar to a view, or to a pin's."""
    dataset, systems = (view.dataset, view.systems) if isinstance(view, Pin) else (view.study.dataset, view.chosen)
    operators = view.operators if isinstance(view, Pin) else view.study.operators
    return {
        "dataset": dataset,
        "systems": systems,
        "operators": None if tuple(operators) == PAPER_OPERATORS else "+".join(operators),
        "metric": view.metric,
        "severity": view.severity,
        "cohort": view.cohort,
    }


def link(page: str, label: str, **parameters: Any) -> None:
    if url.REPORT_FILTERS in parameters:
        # It opens a pin, which names no choice that was at its default.
        parameters = dict.fromkeys(url.CHOICES) | parameters
    st.page_link(_script(page), label=label, query_params=url.carried(parameters), icon=":material/arrow_forward:")


def cards(systems: Iterable[str]) -> dict[str, str]:
    """The address of each system's card."""
    carried = url.carried({url.REPORT_FILTERS: None})
    return {name: url.address("report", carried | {"card": [name]}) for name in systems}


@contextmanager
def clicked_at_once() -> Iterator[None]:
    """The link or button that the block draws is hidden, and the browser clicks it."""
    name = f"jump_{uuid4().hex}"
    with st.container(key=name):
        yield
        st.html(f"<script>window.clickHidden('{name}')</script>", unsafe_allow_javascript=True)


def open_instances(parameters: Mapping[str, Any]) -> None:
    """Go to the Instance page. `st.switch_page` would take two steps of the Back button, not one."""
    with clicked_at_once():
        link("instance", "Instances", **parameters)
