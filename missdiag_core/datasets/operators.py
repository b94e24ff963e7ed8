"""What `--operator` names: built-in operators, false facts, a snapshot, the edits in a file, and a user's function."""

import re
import traceback
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse, product
from pathlib import Path, PureWindowsPath
from random import Random
from typing import Any, NamedTuple

from missdiag_core.datasets.big_graph import without_skipped
from missdiag_core.datasets.dataset import Dataset, ReadBackground
from missdiag_core.datasets.false_facts import CONFLICTING_FACT, WRONG_FACT, FalseFacts
from missdiag_core.datasets.formats.detect import read_records
from missdiag_core.datasets.formats.record import Record, is_blank
from missdiag_core.datasets.graph_formats.collector import NoSuchColumn
from missdiag_core.datasets.graphs import read_graph_file
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.locate import graph_path
from missdiag_core.datasets.options import Protocol
from missdiag_core.datasets.same_nodes import without_renaming
from missdiag_core.datasets.snapshots import Snapshot
from missdiag_core.datasets.terms import GraphBuilder, text_of
from missdiag_core.errors import MissDiagError, first_line, unknown_name
from missdiag_core.notices import count, notify
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.operators import OPERATORS, PAPER_OPERATORS, PLACEBO
from missdiag_core.protocol.operators.base import SNAPSHOT, Draw, Infeasible, Operator
from missdiag_core.protocol.text import fold
from missdiag_core.protocol.version import EdgeIndex, Version
from missdiag_core.stdout import prints_to_stderr
from missdiag_core.user_modules import load

_PAPER = "paper"
_NAME = re.compile(r"[\w .:,=()-]{1,80}")
_RESERVED = (COMPLETE, _PAPER, "placebo", "gap", "what_if")
_FROM_THE_DATA = (WRONG_FACT, CONFLICTING_FACT)


@dataclass(frozen=True)
class Known:
    """What an operator is made from."""

    named: Dataset
    shown: Dataset
    """As systems see it, which may be with masks."""
    graph: KnowledgeGraph | None
    """That of --kg."""
    background: ReadBackground

    @cached_property
    def false_facts(self) -> FalseFacts:
        return FalseFacts(self.background(), self.shown.namer)


Maker = Callable[[Known], Operator]
"""It checks all that can go wrong."""


class _Spec(NamedTuple):
    name: str
    kind: str
    argument: str = ""


def _parse(text: str) -> _Spec:
    """`[NAME=]KIND[:ARG]`. The name defaults to the whole text, less any folders."""
    name, equals, rest = text.strip().partition("=")
    if not equals or (":" in name and name.partition(":")[0] in _WITH_ARGUMENT):
        name, rest = "", text.strip()
    elif not name.strip():
        raise MissDiagError(f"The operator {text!r} has an empty name. Write [NAME=]KIND[:ARG].")
    kind, _, argument = rest.strip().partition(":")
    kind = PLACEBO if kind == "placebo" else kind
    if kind not in (known := [_PAPER, *OPERATORS, *_FROM_THE_DATA, *_WITH_ARGUMENT]):
        raise unknown_name("operator", kind, known)
    if kind in _WITH_ARGUMENT and not argument:
        raise MissDiagError(f"The operator {kind} needs an argument: write {kind}:{_WITH_ARGUMENT[kind][0]}.")
    if kind not in _WITH_ARGUMENT and argument:
        raise MissDiagError(f"The operator {kind} takes no argument.")
    if kind == _PAPER and name:
        raise MissDiagError(f"The operator {text!r}: paper stands for four operators, and so takes no name.")
    return _Spec(name.strip() or (f"{kind}:{PureWindowsPath(argument).name}" if argument else kind), kind, argument)


def files_of(texts: Iterable[str]) -> list[str]:
    """The files that these operators read."""
    specs = map(_parse, texts)
    return [
        each.argument.rpartition(":")[0] if each.kind == "python" else each.argument for each in specs if each.argument
    ]


def operator_makers(protocol: Protocol) -> dict[str, Maker]:
    """By name. A mistyped operator, or a file that cannot be read, is refused here, before the data is read."""
    chosen: dict[str, Any] = {}
    for item in (*protocol.operators, *([PLACEBO] if protocol.placebo else [])):
        for name, what in _named(item):
            # Pages show a name with a capital, and with spaces for underscores.
            alike = [other for other in (*_RESERVED, *OPERATORS, *chosen) if _spelled(other) == _spelled(name)]
            if (
                name in _RESERVED
                or (name in (*OPERATORS, *_FROM_THE_DATA) and what != (name, ""))
                or set(alike) - {name}
            ):
                raise MissDiagError(f"The operator's name {name!r} is taken. Give it another, with NAME=KIND:ARG.")
            if not _NAME.fullmatch(name):
                raise MissDiagError(
                    f"The operator's name {name!r} has a sign that ids and charts cannot hold. Give it one of letters, "
                    "digits, spaces and _.:-, with NAME=KIND:ARG."
                )
            if chosen.setdefault(name, what) != what:
                raise MissDiagError(f"Two operators are named {name!r}. Tell them apart with NAME=KIND:ARG.")
    in_order = [*(name for name in OPERATORS if name in chosen), *(name for name in chosen if name not in OPERATORS)]
    return {name: _maker(name, chosen[name], protocol) for name in in_order}


def _spelled(name: str) -> str:
    return fold(name.replace("-", " "))


def _named(item: Any) -> list[tuple[str, Any]]:
    """Each name that an item of `operators` stands for, with its function, or with its kind and argument."""
    name, what = item if isinstance(item, tuple) and len(item) == 2 else ("", item)
    if callable(what):
        return [(str(name) or getattr(what, "__name__", type(what).__name__).strip("<>"), what)]
    if not isinstance(what, str):
        raise MissDiagError(f"An operator is text such as 'file:cuts.jsonl', or a function, and not {item!r}.")
    spec = _parse(f"{name}={what}" if name else what)
    return [(each, (each, "")) for each in PAPER_OPERATORS] if spec.kind == _PAPER else [(spec.name, spec[1:])]


def _maker(name: str, what: Any, protocol: Protocol) -> Maker:
    if callable(what):
        return _Function(name, what, f"The operator {name!r}").operator
    kind, argument = what
    if kind in _WITH_ARGUMENT:
        return _WITH_ARGUMENT[kind][1](name, argument, protocol)
    if kind in _FROM_THE_DATA:
        return lambda known: known.false_facts.operator(name, kind)
    return lambda _: replace(OPERATORS[kind], name=name)


class _Edits(NamedTuple):
    """One row of a file."""

    place: str
    remove: list[Edge]
    add: list[Edge]


class _EditFile:
    """`file:`: for each question, the triples to remove and to add."""

    def __init__(self, name: str, argument: str) -> None:
        self._name, self._path = name, Path(argument).expanduser()
        self._rows: dict[str, _Edits] = {}
        self._removed: dict[str, list[Edge]] = {}
        """By instance, in ids: a stored twin with other context edges has other positions."""
        self._added: dict[str, tuple[Edge, ...]] = {}
        self._labels: dict[str, str] = {}
        if not (
            found := read_records(self._path, lambda names: "id" in names and bool({"remove", "add"} & set(names)))
        ):
            raise MissDiagError(f'{argument}: expected rows with an "id", and triples to "remove" or to "add".')
        for record in found[1]:
            try:
                self._read(record)
            except BadRow as problem:
                raise MissDiagError(f"{argument}, {record.place}: {problem}.") from None

    def _read(self, record: Record) -> None:
        fields = record.fields
        if record.problem:
            raise BadRow(record.problem)
        if is_blank(fields.get("id")):
            raise BadRow("the field 'id' is missing")
        if not {"remove", "add"} & set(fields):
            raise BadRow("the field 'remove' is missing, and so is 'add' (for no edit, write an empty list)")
        edits = _Edits(
            record.place,
            *(_triples_in(fields.get(key), f"the field {key!r}", self._labels) for key in ("remove", "add")),
        )
        earlier = self._rows.setdefault(identifier := text_of(fields["id"], "the id"), edits)
        if earlier[1:] != edits[1:]:
            raise BadRow(f"the id {identifier!r} has other edits at {earlier.place}")

    def operator(self, known: Known) -> Operator:
        named, shown = known.named, known.shown
        lacking: list[tuple[str, Edge]] = []
        for instance in named:
            if row := self._rows.get(instance.id):
                lacking += [(row.place, triple) for triple in self._match(instance, row)]
                if self._added[instance.id] and shown.identity.get("mask_names"):
                    raise MissDiagError(
                        f"{self._path}, {row.place}: adds an edge, whose names --mask-names cannot mask."
                    )
        if not self._removed:
            example = f"Its first is {next(iter(self._rows))!r}" if self._rows else "It has no rows"
            raise MissDiagError(
                f"{self._path}: none of its ids is a question of {named.name!r}. {example}, and the data's first is "
                f"{named.instances[0].id!r}."
            )
        self._report(lacking, named.name)
        _count_changed((self._apply(Draw(each, 0), 0) for each in shown if self._added.get(each.id)), str(self._path))
        does = "edits the graph" if any(self._added.values()) else "removes edges"
        return Operator(
            self._name, f"{does} as {self._path.name} says", self._apply, has_severity=False, has_draws=False
        )

    def _match(self, instance: Instance, row: _Edits) -> list[Edge]:
        """Notes the row's edits in the instance's ids. Returns the triples to remove that it lacks."""
        index = EdgeIndex(instance)
        found = {triple: index.loosely(triple) for triple in row.remove}
        put_back = {position for triple in row.add for position in index.exactly(triple)}
        positions = dict.fromkeys(position for each in found.values() for position in each if position not in put_back)
        self._removed[instance.id] = [instance.edges[position] for position in positions]
        self._added[instance.id] = _new_edges(index, row.add)
        return [triple for triple in found if not found[triple]]

    def _report(self, lacking: Sequence[tuple[str, Edge]], dataset: str) -> None:
        listed = sum(len(set(self._rows[identifier].remove)) for identifier in self._removed)
        if lacking:
            place, triple = lacking[0]
            example = f"such as {' -> '.join(triple)!r} at {place}"
            # Its Δ of 0 would pass for robustness.
            if len(lacking) == listed and not any(self._added.values()):
                raise MissDiagError(
                    f"{self._path}: none of its triples to remove is in its question's graph, {example}. Write them "
                    "as the data does: head, relation and tail, in labels or in ids."
                )
            notify(
                f"Warning: {self._path}: {len(lacking):,} of its {count(listed, 'triple')} to remove "
                f"{'is' if len(lacking) == 1 else 'are'} not in the question's graph, {example}."
            )
        if unused := [identifier for identifier in self._rows if identifier not in self._removed]:
            notify(
                f"{self._path}: {count(len(unused), 'id')} not among those read of {dataset!r}, such as {unused[0]!r}."
            )

    def _apply(self, draw: Draw, severity: float) -> Version:
        if (instance := draw.instance).id not in self._removed:
            raise Infeasible("no_row")
        positions = {instance.unmasked_edge(position): position for position in range(len(instance.edges))}
        removed = tuple(positions[edge] for edge in self._removed[instance.id] if edge in positions)
        added = tuple(edge for edge in self._added[instance.id] if edge not in positions)
        labels = {term: self._labels[term] for edge in added for term in edge if term in self._labels}
        return Version(instance, removed, added, labels)


class _Function:
    """`python:`: a function from a graph to the graph as it should be. It is called once for each condition."""

    def __init__(self, name: str, function: Any, where: str) -> None:
        if not callable(function):
            raise MissDiagError(f"{where}: is no function (question, sources, answers, triples, budget, rng).")
        self._name, self._function, self._where = name, function, where
        self._edits: dict[tuple[str, float, int], tuple[Sequence[int], tuple[Edge, ...]]] = {}

    def operator(self, known: Known) -> Operator:
        shown = known.shown
        called = getattr(self._function, "__name__", type(self._function).__name__)
        operator = Operator(self._name, f"edits the graph by the function {called}", self._apply)
        # All now, so that one that raises does so before anything is written.
        places = list(product(range(shown.draws), shown.severities))
        versions = (self._apply(Draw(instance, number), severity) for instance in shown for number, severity in places)
        if not _count_changed(versions, self._where) and any(shown.severities):
            notify(f"Warning: {self._where} changed no graph, so its Δ of 0 shows nothing about a system.")
        return operator

    def _apply(self, draw: Draw, severity: float) -> Version:
        if (key := (draw.instance.input_digest, severity, draw.number)) not in self._edits:
            self._edits[key] = _edits_to(draw.instance, self._call(draw, severity))
        removed, added = self._edits[key]
        return Version(draw.instance, tuple(removed), added)

    def _call(self, draw: Draw, severity: float) -> list[Edge]:
        instance, rng = draw.instance, Random(int(digest("operator", *draw.scope), 16))
        sources, triples = list(map(instance.label, instance.sources)), list(map(instance.triple, instance.edges))
        answers = list(dict.fromkeys([*instance.gold.answers, *map(instance.label, instance.answer_nodes)]))
        own, where = set(triples), f"{self._where}, on the question {instance.id!r} at α = {severity:g}"
        try:
            with prints_to_stderr():
                result = self._function(instance.question, sources, answers, triples, draw.budget(severity), rng)
                is_list = isinstance(result, Iterable) and not isinstance(result, str | Mapping)
                returned = list(result) if is_list else None
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)[1:]
            line = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
            raise MissDiagError(f"{where}: raised {type(error).__name__}: {first_line(error)}{line}.") from error
        try:
            if returned is None:
                raise BadRow(f"it must return the graph's triples, not {type(result).__name__}")
            return [_as_returned(item, own) for item in returned]
        except BadRow as problem:
            raise MissDiagError(f"{where}: {problem}.") from None


def _count_changed(versions: Iterable[Version], where: str) -> int:
    """Warns of added edges that no system gets, since a Δ of 0 would pass for robustness."""
    changed = added = unreached = 0
    for version in versions:
        given = len(version.given_additions)
        changed += bool(version.removed or given)
        added, unreached = added + len(version.added), unreached + len(version.added) - given
    if unreached:
        notify(f"Warning: {where}: {unreached:,} of its {count(added, 'added edge')} are out of reach. See --reach.")
    return changed


def _as_returned(item: Any, own: Set[Edge]) -> Edge:
    """`own` are the triples that the function was given."""
    if not isinstance(item, list | tuple) or len(item) != 3:
        raise BadRow(f"it returned {item!r:.80}, which is no triple of head, relation and tail")
    if all(isinstance(term, str) for term in item) and tuple(item) in own:
        return tuple(item)
    head, relation, tail = (text_of(term, "each part of a triple") for term in item)
    if not (head and relation and tail):
        raise BadRow(f"it returned {item!r:.80}, which has an empty part")
    return head, relation, tail


def _edits_to(instance: Instance, triples: Sequence[Edge]) -> tuple[Sequence[int], tuple[Edge, ...]]:
    """What to remove and to add, for the instance to have these triples. Their order does not count."""
    index = EdgeIndex(instance)
    kept = {position for triple, copies in Counter(triples).items() for position in index.exactly(triple)[:copies]}
    return array("I", filterfalse(kept.__contains__, range(len(instance.edges)))), _new_edges(index, triples)


def _new_edges(index: EdgeIndex, triples: Iterable[Edge]) -> tuple[Edge, ...]:
    edges = (index.in_ids(triple) for triple in triples if not index.exactly(triple))
    return tuple(sorted({edge for edge in edges if not index.exactly(edge)}))


def _triples_in(cell: Any, what: str, labels: dict[str, str]) -> list[Edge]:
    """In any form that a question's own triples may have. The labels of any ids are put into `labels`."""
    graph = GraphBuilder()
    edges = graph.evidence([] if is_blank(cell) else cell, what)
    labels |= graph.labels
    return list(edges)


def _snapshot(name: str, argument: str, protocol: Protocol) -> Maker:
    if not (path := graph_path(argument)).exists():
        raise MissDiagError(f"{argument}: no such file. A snapshot is a graph, in any format that --kg reads.")
    if protocol.at_endpoint:
        raise MissDiagError(f"{argument}: a snapshot is compared with all of today's graph, so --kg must be a file.")

    def make(known: Known) -> Operator:
        if known.shown.identity.get("mask_names") not in (None, True):
            raise MissDiagError(
                f"{argument}: this graph's relations hold names, which a snapshot would leave unmasked."
            )
        try:
            file = read_graph_file(path, protocol.kg_columns)
        except NoSuchColumn:
            file = read_graph_file(path, {})  # the columns were meant for today's export
        today = (known.graph.edges, known.graph.labels) if known.graph else known.background()
        other = without_renaming(today, known.graph.ids if known.graph else {}, without_skipped(file, protocol))
        snapshot = Snapshot(PureWindowsPath(argument).name, other, today, known.shown.namer)
        return snapshot.operator(name, known.named, known.graph)

    return make


_WITH_ARGUMENT: dict[str, tuple[str, Callable[[str, str, Protocol], Maker]]] = {
    SNAPSHOT: ("FILE", _snapshot),
    "file": ("FILE", lambda name, argument, _: _EditFile(name, argument).operator),
    "python": (
        "FILE.py:NAME",
        lambda name, argument, _: _Function(name, load(argument).target, f"python:{argument}").operator,
    ),
}
"""For each kind: what goes after the colon, and how to get its maker from a name and that."""
