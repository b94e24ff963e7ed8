"""A Section and its parts, and the Finding that gives Sections."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.errors import unknown_name
from missdiag_core.sections.cells import COMPLETE_ALL
from missdiag_core.sections.plots import PER_SHEET
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View
from missdiag_core.wording import MEASURES, title_of

Parameters = Mapping[str, Any]
"""Those of a page's address. Where a click leads, they are the Instance page's."""
LeadsTo = Callable[[int, str], Parameters | None]
"""From a cell's row number and column to where it leads; None if no list of instances is behind that cell."""
_NOUNS = {"by": "way of slicing", "removal": "operator", "exit_under": "operator", "operators": "set of operators"}
_NOUNS |= dict.fromkeys(("dataset", "against"), "data set")
_NOUNS |= dict.fromkeys(("systems", "first", "second", "versus", "also", "trace", "fixes_for"), "system")


@dataclass(frozen=True)
class Chart:
    title: str
    draw: Callable[..., Figure]
    """Takes `sheet=`, if the chart has `panels`."""
    stamp: Stamp
    key: Sequence[str] = ()
    """What its marks mean."""
    panels: int = 0
    leads_to: Callable[[dict[str, Any]], Parameters | None] = dict
    """From the keys of a clicked point."""
    options: Parameters = field(default_factory=dict)
    """What a pin must keep, for its finding to give this chart again."""

    def sheets(self) -> list[Figure]:
        """The chart in pieces that each fit on a printed page."""
        if self.panels <= PER_SHEET:
            return [self.draw()]
        return [self.draw(sheet=sheet) for sheet in range(math.ceil(self.panels / PER_SHEET))]


@dataclass(frozen=True)
class Table:
    name: str
    """For its downloads and its sorting. No two on a page share one."""
    frame: pd.DataFrame
    """Of plain values or `Cell`s."""
    stamp: Stamp
    leads_to: LeadsTo | None = None
    rows_in_view: int = 18
    """On a page, any more are scrolled to."""
    rows_in_print: int | None = None
    """In the report and the terminal, any more are left out."""


@dataclass(frozen=True)
class Choice:
    """A control on a page, with the value that it has. `Options` makes these."""

    key: str
    label: str
    value: Any
    look: Literal["list", "buttons", "several", "text"] = "list"
    """Buttons read their titles as Markdown, so they are for our own words only."""
    values: Sequence[str] = ()
    title: Callable[[str], str] = str
    placeholder: str = ""
    help: str | None = None
    resets: Sequence[str] = ()


class Controls(NamedTuple):
    """On a page only, in one row."""

    choices: Sequence[Choice]


class Command(NamedTuple):
    """On a page only: something to run."""

    text: str


class Link(NamedTuple):
    """On a page only: to the same page, with other options."""

    label: str
    parameters: Parameters


@dataclass(frozen=True)
class Folded:
    """What is worked out only once a reader opens it."""

    label: str
    key: str
    """In the page's address."""
    content: Callable[[], "Iterable[Section | Exhibit]"]
    is_open: bool = False
    in_print: Literal["no", "open", "closed"] = "no"
    """For the report and the terminal."""

    def sections(self) -> "Iterator[Section]":
        return (each if isinstance(each, Section) else Section(exhibits=[each]) for each in self.content())


Exhibit = Chart | Table | Controls | Command | Link | Folded


@dataclass(frozen=True)
class Section:
    """Its parts are shown in this order. Any may be missing, and empty sentences are passed over."""

    heading: str = ""
    about: str = ""
    """How to read it."""
    hint: str = ""
    """What a click does. On a page only."""
    finding: Sequence[str] = ()
    warnings: Sequence[str] = ()
    exhibits: Sequence[Exhibit] = ()
    notes: Sequence[str] = ()
    is_blank: bool = False
    """It only says why there is nothing to show, and so is on a page only."""


class Options:
    """A finding's own choices, from a page's address, a pin or a call. A value that is not on offer raises, unless
    `on_unknown` is given: that is told of its key and the value, and the default is used."""

    def __init__(self, given: Parameters | None = None, on_unknown: Callable[[str, str], None] | None = None) -> None:
        self._given, self._on_unknown = given or {}, on_unknown

    def all(self, key: str) -> list[str]:
        value = self._given.get(key) or []
        return [value] if isinstance(value, str) else list(value)

    def one(self, key: str, label: str, values: Iterable[str], default: str | None = None, **look: Any) -> Choice:
        offered = list(values)
        named = self._among(key, self.all(key)[-1:], offered)
        return Choice(
            key, label, named[0] if named else default if default in offered else offered[0], values=offered, **look
        )

    def several(self, key: str, label: str, values: Sequence[str], placeholder: str) -> Choice:
        return Choice(key, label, self._among(key, self.all(key), values), "several", values, placeholder=placeholder)

    def text(self, key: str, label: str, **look: Any) -> Choice:
        return Choice(key, label, "".join(self.all(key)[-1:]), "text", **look)

    def measure(self, measures: Iterable[str] = MEASURES) -> Choice:
        return self.one("measure", "Show", measures, look="buttons", title=lambda name: MEASURES[name].title)

    def operator(self, view: View) -> Choice:
        study = view.study
        look = "buttons" if study.is_paper else "list"
        return self.one("operator", "Operator", study.operators, study.usual_operator, look=look, title=title_of)

    def _among(self, key: str, named: Sequence[str], offered: Sequence[str]) -> list[str]:
        for name in named:
            if name not in offered:
                if not self._on_unknown:
                    raise unknown_name(noun_of(key), name, offered)
                self._on_unknown(key, name)
        return [name for name in dict.fromkeys(named) if name in offered]


@dataclass(frozen=True)
class Finding:
    """The answer to one of a user's questions. It has at most one chart, which a pin knows by the finding's name."""

    name: str
    page: str | None
    sections: Callable[[View, Options], Iterable[Section]]
    """They are drawn as they come, so what is slow should come last."""
    in_report: Callable[[View], Sequence[Parameters]] = lambda _: [{}]
    """The options under which the report shows it, each in turn."""
    in_terminal: bool = False
    """Whether it follows the profile that `run` and `profile` print."""
    needs_cohort: bool = True
    """If not, it has something to show even where no instance is in the cohort."""
    why_nothing: str = "These systems have nothing for this chart."
    """For whoever asks for its chart where it gives no section."""


def nowhere(_: View) -> Sequence[Parameters]:
    """For `Finding.in_report`."""
    return []


def noun_of(key: str) -> str:
    """What a parameter's value names, for a message."""
    return _NOUNS.get(key, key)


def by_row(
    rows: pd.DataFrame,
    *columns: str,
    only: Collection[str] | None = None,
    operators: Mapping[str, str] | None = None,
    **fixed: Any,
) -> LeadsTo:
    """For a table with the rows of `rows`, whose `columns` are named like the Instance page's parameters.

    `operators` has the table's columns that each lead to one operator. With `only`, no other columns lead anywhere: a
    number is a link only if the list behind it gives that number.
    """
    values = {column: rows[column].tolist() for column in columns}

    def parameters(row: int, clicked: str) -> Parameters | None:
        own = {column: each[row] for column, each in values.items()} | fixed
        if operators and clicked in operators:
            return own | {"operator": operators[clicked]}
        return None if clicked == COMPLETE_ALL or (only is not None and clicked not in only) else own

    return parameters
