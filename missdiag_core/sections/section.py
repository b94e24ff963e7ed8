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
FEW, ALL = "few", "all"
"""The values of the option `shown`."""
_NOUNS = {"by": "way of slicing", "removal": "operator", "exit_under": "operator", "operators": "set of operators"}
_NOUNS |= dict.fromkeys(("dataset", "against"), "data set")
_NOUNS |= dict.fromkeys(("systems", "first", "second", "versus", "also", "trace", "fixes_for", "card"), "system")


@dataclass(frozen=True)
class Chart:
    title: str
    draw: Callable[..., Figure]
    """Takes `sheet=`, if the chart has `panels`."""
    stamp: Stamp
    key: Sequence[str] = ()
    """What its marks mean, in a line or two: only those that it shows. A download has it, so it names no flag."""
    panels: int = 0
    leads_to: Callable[[dict[str, Any]], Parameters | None] = dict
    """From the keys of a clicked point."""
    options: Parameters = field(default_factory=dict)
    """What a pin must keep, for its finding to give this chart again."""

    def caption(self) -> list[str]:
        """All that it must say once it has left its page."""
        title = self.title if self.title.endswith("?") else f"{self.title}."
        return list(dict.fromkeys(filter(None, [title, *self.stamp.sentences(), *self.key])))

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
    """It is laid out as: heading, `lead`, warnings, `opening`, `further`, `rest`, and then `small_print`.

    Any part may be missing, and empty sentences are passed over.
    """

    heading: str = ""
    about: str = ""
    """How to read it."""
    hint: str = ""
    """What a click does. On a page only."""
    finding: Sequence[str] = ()
    """The first entry is the answer, in one or two sentences. Any others follow the main chart."""
    warnings: Sequence[str] = ()
    exhibits: Sequence[Exhibit] = ()
    notes: Sequence[str] = ()
    """On scope and method."""
    is_blank: bool = False
    """It only says why there is nothing to show, and so is on a page only."""

    @property
    def lead(self) -> list[str]:
        said = [each for each in self.finding if each]
        return said[:1] if self.opening else said

    @property
    def further(self) -> list[str]:
        return [each for each in self.finding if each][len(self.lead) :]

    @property
    def opening(self) -> Sequence[Exhibit]:
        """The exhibits up to the main one, which is the first chart or table; none if there is no such."""
        main = (at for at, each in enumerate(self.exhibits, start=1) if isinstance(each, Chart | Table))
        return self.exhibits[: next(main, 0)]

    @property
    def rest(self) -> Sequence[Exhibit]:
        return self.exhibits[len(self.opening) :]

    @property
    def small_print(self) -> list[str]:
        """On a page, it is one quiet line that opens."""
        return [each for each in (self.about, *self.notes) if each]


def detail(label: str, key: str, content: Callable[[], Iterable[Section | Exhibit]]) -> Section:
    """Sections or exhibits that few readers need. Pages and the report fold them away, and the terminal omits them."""
    return Section(exhibits=[Folded(label, key, content, in_print="closed")])


@dataclass(frozen=True)
class Shown:
    """Which of many systems a chart draws. Figures, tests and sentences still rest on them all."""

    systems: tuple[str, ...]
    choice: Choice
    """For the chart's `Controls`. It is not drawn if there are too few systems to leave any out."""
    key: tuple[str, ...] = ()
    """The rule, if any are left out."""
    hidden: tuple[str, ...] = ()

    @property
    def options(self) -> Parameters:
        """For the chart's own."""
        return {self.choice.key: self.choice.value} if len(self.choice.values) > 1 else {}

    def of(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[~table["system"].isin(self.hidden)]


class Options:
    """A finding's own choices, from a page's address, a pin or a call. A value that is not on offer raises, unless
    `on_unknown` is given: that is told of its key and the value, and the default is used. `shown` is the default of
    the option of that name."""

    def __init__(
        self, given: Parameters | None = None, on_unknown: Callable[[str, str], None] | None = None, shown: str = ALL
    ) -> None:
        self._given, self._on_unknown, self._shown = given or {}, on_unknown, shown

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
        offered = list(measures)
        # The choice goes along from page to page, and not every page has every measure.
        lacking = self._on_unknown and set(self.all("measure")) & (MEASURES.keys() - offered)
        return (Options() if lacking else self).one(
            "measure", "Show", offered, look="buttons", title=lambda name: MEASURES[name].title
        )

    def operator(self, view: View) -> Choice:
        study = view.study
        look = "buttons" if study.is_paper else "list"
        return self.one("operator", "Operator", study.operators, study.usual_operator, look=look, title=title_of)

    def shown(self, view: View, most: int = 6, among: Sequence[str] | None = None) -> Shown:
        """The `most` systems that a chart draws first, of the view's or of those `among` them that it has."""
        every = tuple(name for name in view.systems if among is None or name in among)
        # To hide just one or two would save less room than the control takes.
        if len(every) <= most + 2 or not view.included.any():
            return Shown(every, Choice("shown", "Systems drawn", ALL, values=[ALL]))
        few = _best_of_each_family(view, every, most)
        titles = {FEW: f"{len(few)} system{'s' * (len(few) > 1)}", ALL: f"All {len(every)}"}
        choice = self.one("shown", "Systems drawn", titles, self._shown, look="buttons", title=titles.__getitem__)
        if choice.value == ALL:
            return Shown(every, choice)
        rule = f"Drawn: {len(few)} of {len(every)} systems, the best on complete graphs from each family in turn."
        return Shown(few, choice, (rule,), tuple(name for name in every if name not in few))

    def _among(self, key: str, named: Sequence[str], offered: Sequence[str]) -> list[str]:
        for name in named:
            if name not in offered:
                if not self._on_unknown:
                    raise unknown_name(noun_of(key), name, offered)
                self._on_unknown(key, name)
        return [name for name in dict.fromkeys(named) if name in offered]


def _best_of_each_family(view: View, systems: Sequence[str], most: int) -> tuple[str, ...]:
    """Each family's best, then each one's second best, and so on. Controls come only if there is nothing else."""
    names = [name for name in systems if name in view.under_test] or list(systems)
    scores = pd.Series(view.complete[view.rows_of(names)][:, view.included.any(1)].mean(1).round(9), names)
    scores = scores.sort_values(ascending=False, kind="stable")
    turns = scores.groupby(view.family).cumcount().sort_values(kind="stable")
    return tuple(name for name in names if name in turns.index[:most])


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
