"""Widgets whose state is the URL and nothing else, so that any view's address restores it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import streamlit as st

Option = TypeVar("Option")
CARRIED = ("dataset", "systems", "metric", "severity", "cohort", "pin")
_HELD = "held"


def read_all(key: str) -> list[str]:
    return st.query_params.get_all(key)


def read(key: str, options: Sequence[Option], default: Any = None) -> Any:
    """The option that the URL names; `default` if it names none."""
    named = st.query_params.get(key)
    return next((option for option in options if str(option) == named), default)


def write(**values: Any) -> None:
    """All at once, since each write is a step of the Back button. An empty value removes its key."""
    merged = {key: read_all(key) for key in st.query_params} | {key: _texts(value) for key, value in values.items()}
    st.query_params.from_dict({key: texts for key, texts in merged.items() if texts})


def hold(**values: Any) -> None:
    """Defaults to write down with the next change. Writing them at once would add a step to the Back button."""
    st.session_state[_HELD] = values


def carried(more: Mapping[str, Any] | None = None) -> dict[str, list[str]]:
    """The parameters that go along to another page."""
    values = {key: read_all(key) for key in CARRIED} | {key: _texts(value) for key, value in (more or {}).items()}
    return {key: texts for key, texts in values.items() if texts}


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) for each in values if each is not None and each != ""]


def _bound(key: str, value: Any, resets: Sequence[str] = ()) -> dict[str, Any]:
    """The arguments that make a widget show `value`, and write its changes to the URL."""
    st.session_state[name := f"url_{key}"] = value

    def changed() -> None:
        write(**st.session_state.get(_HELD, {}) | dict.fromkeys(resets) | {key: st.session_state[name]})

    return {"key": name, "on_change": changed}


def choose(
    label: str,
    key: str,
    options: Sequence[Option],
    default: Option | None = None,
    shown: Callable[[Option], str] = str,
    *,
    look: Literal["list", "buttons"] = "list",
    resets: Sequence[str] = (),
    **more: Any,
) -> Option:
    """Buttons read their options as Markdown, so they are for our own words only."""
    value = read(key, options, default if default in options else options[0])
    if look == "buttons":
        st.segmented_control(label, options, required=True, format_func=shown, **_bound(key, value, resets), **more)
    else:
        st.selectbox(label, options, format_func=shown, **_bound(key, value, resets), **more)
    return value


def choose_several(
    label: str, key: str, options: Sequence[str], placeholder: str, resets: Sequence[str] = ()
) -> list[str]:
    values = [name for name in dict.fromkeys(read_all(key)) if name in options]
    st.multiselect(label, options, placeholder=placeholder, **_bound(key, values, resets))
    return values


def text(label: str, key: str, placeholder: str = "", resets: Sequence[str] = (), **more: Any) -> str:
    value = st.query_params.get(key, "")
    st.text_input(label, placeholder=placeholder, **_bound(key, value, resets), **more)
    return value


def expander(label: str, key: str, usually_open: bool = False) -> Any:
    """An expander. Check its `open`, so that what is folded away is not computed."""
    is_open = read(key, ["True", "False"], str(usually_open)) == "True"
    return st.expander(label, **_bound(key, is_open))
