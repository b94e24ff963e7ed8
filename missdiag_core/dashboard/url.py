"""Widgets whose state is the URL and nothing else, so that any view's address restores it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

import streamlit as st

from missdiag_core.sections.section import Choice, noun_of

Option = TypeVar("Option")
Query = dict[str, list[str]]
REPORT_FILTERS = "report"
"""Holds the report's own filters while one of its pins is open."""
FILTERS = ("dataset", "systems", "operators", "metric", "severity", "cohort")
DISPLAY = ("measure", "shown", "axis")
"""The choices on a page that suit any data set."""
CHOICES = (*DISPLAY, "by", "cuts", "removal", "first", "second", "against")
"""Those that stay as they are through any move to another page and back."""
CARRIED = (*FILTERS, *CHOICES, "pin", REPORT_FILTERS)
_HELD, _UNKNOWN = "held", "unknown"
_LIST_PIXELS, _TEXT_PIXELS = 310, 220


def begin() -> None:
    """Forget what the last redraw held and noticed."""
    st.session_state[_HELD], st.session_state[_UNKNOWN] = {}, {}


def read_all(key: str) -> list[str]:
    return st.query_params.get_all(key)


def read(key: str, options: Sequence[Option], default: Any = None, quietly: bool = False) -> Any:
    """The option that the URL names; else `default`. Unless `quietly`, a name that is no option is pointed out."""
    if not (named := st.query_params.get(key)):
        return default
    for option in options:
        if str(option) == named or (isinstance(option, float) and option == _number(named)):
            return option
    if not quietly:
        note_unknown(key, named)
    return default


def note_unknown(key: str, named: str) -> None:
    """Have the page say that it does not show what its link names."""
    st.session_state[_UNKNOWN][key, named] = None


def unknown() -> list[str]:
    """A sentence for each thing that the link names, and that the page does not show."""
    return [
        f"The link names the {noun_of(key)} “{named}”, which is not among those here. The page ignores it."
        for key, named in st.session_state[_UNKNOWN]
    ]


def changed(values: Mapping[str, Any]) -> Query:
    """The URL's parameters, with these in their place. An empty value removes its key."""
    return query({key: read_all(key) for key in st.query_params} | dict(values))


def write(**values: Any) -> None:
    """All at once, since each write is a step of the Back button."""
    st.query_params.from_dict(changed(values))


def hold(**values: Any) -> None:
    """Defaults to write down with the next change. Writing them at once would add a step to the Back button."""
    st.session_state[_HELD] = values


def held() -> dict[str, Any]:
    return st.session_state.get(_HELD, {})


def carried(more: Mapping[str, Any] | None = None) -> Query:
    """The parameters that go along to another page."""
    return query({key: read_all(key) for key in CARRIED} | dict(more or {}))


def query(values: Mapping[str, Any]) -> Query:
    """Values of any type as parameters, less the empty ones."""
    return {key: texts for key, value in values.items() if (texts := _texts(value))}


def address(page: str, parameters: Query) -> str:
    """A relative link to a page; with no `page`, to this one."""
    return f"{page}?{urlencode(parameters, doseq=True)}"


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) for each in values if each is not None and each != ""]


def _bound(key: str, value: Any, resets: Sequence[str] = ()) -> dict[str, Any]:
    """The arguments that make a widget show `value`, and write its changes to the URL."""
    st.session_state[name := f"url_{key}"] = value

    def on_change() -> None:
        write(**held() | dict.fromkeys(resets) | {key: st.session_state[name]})

    return {"key": name, "on_change": on_change}


def choose(
    label: str,
    key: str,
    options: Sequence[Option],
    default: Option | None = None,
    shown: Callable[[Option], str] = str,
    *,
    look: Literal["list", "buttons"] = "list",
    resets: Sequence[str] = (),
    quietly: bool = False,
    **more: Any,
) -> Option:
    """Buttons read their options as Markdown, so they are for our own words only."""
    value = read(key, options, default if default in options else options[0], quietly)
    if look == "buttons":
        st.segmented_control(label, options, required=True, format_func=shown, **_bound(key, value, resets), **more)
    else:
        st.selectbox(label, options, format_func=shown, **_bound(key, value, resets), **more)
    return value


def choose_several(
    label: str, key: str, options: Sequence[str], placeholder: str, resets: Sequence[str] = ()
) -> list[str]:
    values = [name for name in dict.fromkeys(read_all(key)) if name in options]
    for name in set(read_all(key)) - set(options):
        note_unknown(key, name)
    st.multiselect(label, options, placeholder=placeholder, **_bound(key, values, resets))
    return values


def text(label: str, key: str, placeholder: str = "", resets: Sequence[str] = ()) -> str:
    value = st.query_params.get(key, "")
    st.text_input(label, placeholder=placeholder, **_bound(key, value, resets))
    return value


def show_choice(choice: Choice) -> None:
    """The control of a finding's option."""
    label, bound = choice.label, _bound(choice.key, choice.value, choice.resets)
    bound["help"] = choice.help
    if choice.look == "buttons":
        visibility: Any = "collapsed" if choice.key in DISPLAY else "visible"
        st.segmented_control(
            label, choice.values, required=True, format_func=choice.title, label_visibility=visibility, **bound
        )
    elif choice.look == "list":
        st.selectbox(label, choice.values, format_func=choice.title, width=_LIST_PIXELS, **bound)
    elif choice.look == "several":
        st.multiselect(label, choice.values, placeholder=choice.placeholder, width=_LIST_PIXELS, **bound)
    else:
        st.text_input(label, placeholder=choice.placeholder, width=_TEXT_PIXELS, **bound)


def expander(label: str, key: str, usually_open: bool = False) -> Any:
    """An expander. Check its `open`, so that what is folded away is not computed."""
    is_open = read(key, ["True", "False"], str(usually_open), quietly=True) == "True"
    return st.expander(label, **_bound(key, is_open))
