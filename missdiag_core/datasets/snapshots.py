"""`snapshot:FILE`: each question's graph as another real version of the whole graph has it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from hashlib import blake2b
from heapq import nsmallest
from typing import NamedTuple

from missdiag_core.datasets.dataset import Dataset, LabelledEdges
from missdiag_core.datasets.same_nodes import Terms, in_terms_of, terms_of
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.graph import EDGES_PER_NODE, Edge
from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.masks import Namer
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.operators.base import SNAPSHOT, Draw, Operator
from missdiag_core.protocol.version import Version, beyond_reach

_FEWEST_SHARED, _EXAMPLES = 0.1, 3
_ENOUGH_TWINS = 5
_DAY = re.compile(r"([0-9]{1,4})([-/.])([0-9]{1,2})\2([0-9]{1,4})")
_SORT_KEY = hasher("snapshot")


class _Changes(NamedTuple):
    """Of one instance, in real ids."""

    removed: frozenset[Edge]
    added: list[Edge]
    reached: list[Edge]
    lacking: list[Edge]


class Snapshot:
    def __init__(self, file: str, other: LabelledEdges, today: LabelledEdges, namer: Namer) -> None:
        self._file, self._namer = file, namer
        self._source = _fingerprint(other)
        edges, labels = other = in_terms_of(today, other)
        self._labels = {**labels, **today[1]}
        (our_nodes, our_relations), (their_nodes, their_relations) = terms_of(today), terms_of(other)
        self._require_shared("nodes", our_nodes, their_nodes)
        self._require_shared("relations", our_relations, their_relations)
        if lacking := set(our_relations.ids).difference(their_relations.ids):
            notify(
                f"Warning: {file} has no triple of {count(len(lacking), 'relation')} of today's, such as "
                f"{_examples(our_relations.labels, lacking)}. If it calls them otherwise, that will count as lag."
            )
        self._theirs, true = set(edges), set(today[0])
        self._gone, self._new = true - self._theirs, self._theirs - true
        if len(self._gone) == len(true) and any((tail, via, head) in true for head, via, tail in self._new):
            raise MissDiagError(
                f"{file}: its triples are today's the wrong way round. Check its head and tail columns."
            )
        self._refuse_respelled_relations(true)
        self._refuse_respelled_days()
        self._changes: dict[str, _Changes] = {}
        self._hops: int | None = None

    def operator(self, name: str, named: Dataset, graph: KnowledgeGraph | None) -> Operator:
        """With `graph`, which is today's, supports are cut again. Otherwise the rows' own edges are compared."""
        self._hops = named.identity["hops"]
        changes_of = self._cutting(graph.with_more(self._new, self._labels)) if graph else self._comparing()
        shares = 0.0
        for instance in named:
            changes = changes_of(instance)
            if edits := len(changes.removed) + len(changes.added):
                self._changes[instance.id] = changes
                shares += edits / max(1, len(instance.edges))
        touched = len(self._changes)
        reaches = f"touches {touched:,} of {count(len(named), 'question')}"
        summary = (*self._differences(), f"{reaches}, and removes or adds {shares / len(named):.1%} of a graph's edges")
        if not touched:
            notify(f"Warning: {self._file} changes no question's graph, so its Δ of 0 shows nothing about a system.")
        if not (graph or named.about["background"] or named.identity["background"] not in (None, "own")):
            self._refuse_additions()
        description = f"gives each graph as {self._file} has it"
        return Operator(name, description, self._apply, False, False, SNAPSHOT, summary, self._source)

    def _cutting(self, both: KnowledgeGraph) -> Callable[[Instance], _Changes]:
        """From both graphs at once, so that undoing any of the edits gives what would then be cut."""

        def changes(instance: Instance) -> _Changes:
            own, around = set(instance.edges), both.around(instance.sources, self._hops or 0)[0]
            added = [edge for edge in around if edge in self._new and edge not in own]
            behind = [edge for edge in around if added and edge not in own and edge not in self._new]
            reached = [edge for edge in behind if edge in self._theirs]
            return _Changes(frozenset(own & self._gone), added, reached, [*self._gone.intersection(behind)])

        return changes

    def _comparing(self) -> Callable[[Instance], _Changes]:
        by_end = defaultdict(list)
        for edge in self._new:
            by_end[0, edge[0], edge[1]].append(edge)
            by_end[2, edge[2], edge[1]].append(edge)
        # A hub would bring in all that is new about it.
        for key in (key for key, edges in by_end.items() if len(edges) > EDGES_PER_NODE):
            by_end[key] = nsmallest(EDGES_PER_NODE, by_end[key], key=lambda edge: _SORT_KEY(*edge))

        def changes(instance: Instance) -> _Changes:
            own = set(instance.edges)
            ends = {(end, edge[end], edge[1]) for edge in own for end in (0, 2)}
            added = {edge for key in ends for edge in by_end.get(key, ())} - own
            return _Changes(frozenset(own - self._theirs), sorted(added), [], [])

        return changes

    def _apply(self, draw: Draw, severity: float) -> Version:
        if self._hops and draw.instance.reach is None:
            raise MissDiagError(
                f"{self._file}: with --reach all, a graph cannot be cut from it as --kg cuts today's. Leave --reach "
                "out. If the data set is already stored that way, give this run another --name."
            )
        if not (changes := self._changes.get((instance := draw.instance).id)):
            return Version(instance)
        own = list(map(instance.unmasked_edge, range(len(instance.edges))))
        removed = tuple(position for position, edge in enumerate(own) if edge in changes.removed)
        labels: dict[str, str] = {}
        added, reached, lacking = (
            tuple(self._shown(instance, set(each).difference(own), labels)) for each in changes[1:]
        )
        if reached:
            # Any other is within reach today, and was left out only by the limit on a hub's edges.
            reached = beyond_reach(instance, reached)
        terms = {term for edge in (*added, *reached, *lacking) for term in edge}
        labels = {term: labels[term] for term in terms & labels.keys()}
        return Version(instance, removed, added, labels, reached=reached, lacking=lacking)

    def _shown(self, instance: Instance, edges: Iterable[Edge], labels: dict[str, str]) -> Iterator[Edge]:
        """In the instance's terms, which may be masked. The labels of new ones are put into `labels`."""
        known = {instance.unmasked.get(node, node): node for node in instance.nodes}

        def term(real: str, namer: Namer | None) -> str:
            shown, label = namer(real, self._labels.get(real)) if namer else (real, self._labels.get(real, real))
            if shown != label:
                labels[shown] = label
            return shown

        for head, relation, tail in sorted(edges):
            yield (
                known.get(head) or term(head, self._namer),
                term(relation, None),
                known.get(tail) or term(tail, self._namer),
            )

    def _require_shared(self, kind: str, ours: Terms, theirs: Terms) -> None:
        shared = sum(term in ours.ids for term in theirs.ids)
        if shared <= _FEWEST_SHARED * min(len(ours.ids), len(theirs.ids)):
            own, today = (_examples(each.labels, each.ids) for each in (theirs, ours))
            raise MissDiagError(
                f"{self._file}: only {shared:,} of its {len(theirs.ids):,} {kind} are in today's graph, so it is no "
                f"version of that, or spells them another way. It has {own}; today's has {today}."
            )

    def _refuse_additions(self) -> None:
        """The questions' own edges are only part of today's graph, so a fact that they lack may well be true."""
        if added := {edge for changes in self._changes.values() for edge in changes.added}:
            raise MissDiagError(
                f"{self._file}: no question has {len(added):,} of the triples that it would add, such as "
                f"{self._written(min(added))!r}, and nothing shows whether those are outdated or still true. Give "
                "today's whole graph as --kg or --background."
            )

    def _refuse_respelled_relations(self, true: set[Edge]) -> None:
        """One that shares no triple with today's, though most join the same nodes, would pass for lag."""
        kept = {relation for _, relation, _ in true - self._gone}
        gone = [edge for edge in self._gone if edge[1] not in kept]
        by_ends = {frozenset(edge[::2]): edge for edge in sorted(self._new)} if gone else {}
        twins = defaultdict(list)
        for edge in gone:
            if twin := by_ends.get(frozenset(edge[::2])):
                twins[edge[1]].append((edge, twin))
        sizes = Counter(relation for _, relation, _ in gone)
        for relation, pairs in sorted(twins.items()):
            if len(pairs) >= _ENOUGH_TWINS and 2 * len(pairs) > sizes[relation]:
                self._refuse("a relation under another name or the other way round", *min(pairs))

    def _refuse_respelled_days(self) -> None:
        """01/02/2024 names two days, so it matches none, and would pass for a changed value."""

        def days(edges: Iterable[Edge]) -> dict[tuple[object, ...], tuple[str, Edge]]:
            found = ((edge, _DAY.fullmatch(edge[2])) for edge in edges)
            return {(*edge[:2], *sorted(map(int, day.group(1, 3, 4)))): (day[2], edge) for edge, day in found if day}

        ours, theirs = days(self._gone), days(self._new)
        if pairs := [
            (ours[key][1], edge) for key, (mark, edge) in theirs.items() if key in ours and ours[key][0] != mark
        ]:
            self._refuse("days in another form", *min(pairs))

    def _refuse(self, what: str, ours: Edge, theirs: Edge) -> None:
        raise MissDiagError(
            f"{self._file}: has {what}, which would count as lag: {self._written(theirs)!r} is "
            f"{self._written(ours)!r} today. Write both alike."
        )

    def _written(self, edge: Edge) -> str:
        return " -> ".join(map(self._labels.get, edge, edge))

    def _differences(self) -> Iterator[str]:
        values: Mapping[tuple[str, str], str] = {(head, relation): tail for head, relation, tail in sorted(self._new)}
        changed = sorted(edge for edge in self._gone if edge[:2] in values)
        yield (
            f"has {count(len(self._theirs), 'triple')}: it lacks {len(self._gone):,} of today's, and has "
            f"{len(self._new):,} that today's lacks"
        )
        if changed:
            head, relation, now, then = (self._labels.get(term, term) for term in (*changed[0], values[changed[0][:2]]))
            number = count(len({edge[:2] for edge in changed}), "value")
            yield f"has {number} changed, such as {f'{head} -> {relation}'!r}: {then!r}, and today {now!r}"


def _fingerprint(graph: LabelledEdges) -> str:
    """Of its triples in labels, whatever their order."""
    edges, labels = graph
    lines = ("\t".join(map(labels.get, edge, edge)) for edge in edges) if labels else map("\t".join, edges)
    return blake2b("\n".join(sorted(set(lines))).encode(errors="replace"), digest_size=8).hexdigest()


def _examples(labels: Mapping[str, str], terms: Collection[str]) -> str:
    return ", ".join(repr(labels.get(term, term)[:60]) for term in nsmallest(_EXAMPLES, terms, key=_SORT_KEY))
