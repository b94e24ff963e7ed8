"""The Instance page's own elements in the browser: its viewers, its list and its address."""

from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any
from uuid import uuid4

import streamlit as st

from missdiag_core.dashboard import url
from missdiag_core.viewer.drawing import viewer_script, viewer_styles

_ASSETS = files("missdiag_core.dashboard") / "instance_assets"
# Out of the flow, so that an element with nothing to show leaves no gap.
_UNSEEN = ".st-key-viewer_library, .st-key-instance_address { position: absolute; height: 0; }"


def _asset(*names: str) -> str:
    return "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in names)


def _component(name: str, **parts: Any) -> Any:
    return st.components.v2.component(f"missdiag_{name}", isolate_styles=False, **parts)


# Apart from the viewers, so that the browser gets it once, and not with every graph.
_LIBRARY = _component(
    "viewer_library",
    js=f"{viewer_script()}\nexport default () => void dispatchEvent(new Event('missdiag:viewer'));",
    css=f"{viewer_styles()}\n{_UNSEEN}",
)
_VIEWER = _component("viewer", html='<div class="viewer"></div>', js=_asset("fill.js", "edits.js", "graphs.js"))
_LIST = _component("list", html='<div class="instances"></div>', js=_asset("fill.js", "list.js"))
_ADDRESS = _component("address", js=_asset("address.js"))
_STYLES = f"<style>{_asset('page.css')}</style>"


def load_styles() -> None:
    """The CSS of the list, the answers and the traces."""
    st.html(_STYLES)


def load_viewer() -> None:
    """Once on each page that calls `show_viewer`."""
    _LIBRARY(key="viewer_library")


def show_viewer(data: dict[str, Any], key: str, on_edit: Callable[[], None] | None = None) -> None:
    """Draws what `Drawing.data` describes. `viewer.js` explains the flags that may be added to it.

    `on_edit` is called after a click on an edge, which it finds in the session under `key`.
    """
    _VIEWER(key=key, data=data, **({"on_edit_change": on_edit} if on_edit else {}))


def show_rows(data: dict[str, Any], on_open: Callable[[str], None]) -> None:
    """The list that `list.js` describes. `on_open` gets the id of a row that is chosen."""

    def opened() -> None:
        if instance_id := st.session_state["instance_list"].get("open"):
            on_open(instance_id)

    _LIST(key="instance_list", data=data, on_open_change=opened)


def hold(values: Mapping[str, str | None], operators: str | None = None) -> None:
    """Keeps what the page chose by itself: in the address at once, and through the next change of any control.

    `operators` is the set that it shows, if the sidebar has another. The page is then drawn again under that.
    """
    held = {key: value for key, value in values.items() if value is not None}
    url.hold(**held)
    # Any redraw may follow a new address, so the data differs each time.
    _ADDRESS(key="instance_address", data={"held": held, "operators": operators, "redraw": uuid4().hex})


def go(**changes: Any) -> None:
    """Writes `changes` to the URL, together with what is held."""
    url.write(**url.held() | changes)
