"""A version of an instance's graph: what was edited, and what a system is then given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.hashing import digest, hasher, shuffled
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.rdf_terms import local_name
from missdiag_core.protocol.text import normalise


@dataclass(frozen=True)
class Version:
    """With no edits, the complete graph. Its reach is the instance's, so that no probe or what-if can have another.

    An edge is known by its position in `extended.edges`: the instance's own come first, then those `added`, and last
    those `reached`.
    """

    instance: Instance = field(repr=False)
    removed: tuple[int, ...] = ()
    """Positions, in the order of removal."""
    added: tuple[Edge, ...] = ()
    """Edges that the instance lacks, in ids."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Of the ids in added edges. A term of the instance keeps its own."""
    shuffle: int | None = None
    """Numbers another order of the edges than the usual one."""
    reached: tuple[Edge, ...] = ()
    """True edges beyond the instance's reach, which added ones may bring within it. They are no edits."""
    lacking: tuple[Edge, ...] = ()
    """Others beyond it, which a snapshot lacks. They have no position, and only a service has to hide them."""

    def __getstate__(self) -> dict[str, Any]:
        """Without what is large and quick to work out again, since thousands of versions wait on disk."""
        return {name: value for name, value in vars(self).items() if name not in ("withheld", "given")}

    @property
    def beyond(self) -> tuple[Edge, ...]:
        """The edges that the instance lacks."""
        return self.added + self.reached

    @cached_property
    def extended(self) -> Instance:
        """The instance with the added and reached edges after its own."""
        if not self.beyond:
            return self.instance
        instance = self.instance
        own_terms = {*instance.numbered.terms, *instance.sources}
        new_labels = {term: label for term, label in self.labels.items() if term not in own_terms}
        return replace(instance, edges=instance.numbered.plus(self.beyond), labels={**new_labels, **instance.labels})

    @cached_property
    def out_of_reach(self) -> frozenset[int]:
        """The edges that were not removed, and that no walk of `reach` steps from a source would now find."""
        if self.instance.reach is None:
            return frozenset()
        terms, numbers = self.extended.numbered.terms, self.extended.numbered.numbers
        heads, tails = numbers[0::3], numbers[2::3]
        present, found = np.ones(len(heads), bool), np.zeros(len(heads), bool)
        present[list(self.removed)] = False
        reached = np.fromiter(map(set(self.instance.sources).__contains__, terms), bool, len(terms))
        literal, compound = self.extended.literals_and_compounds
        for _ in range(self.instance.reach):
            named = reached & ~compound
            reached[heads[present & named[tails] & compound[heads]]] = True
            reached[tails[present & named[heads] & compound[tails]]] = True
            found = present & (reached[heads] | reached[tails])
            reached[heads[found]] = reached[tails[found & ~literal[tails]]] = True
        return frozenset(np.flatnonzero(present & ~found).tolist())

    @cached_property
    def withheld(self) -> frozenset[int]:
        """The edges that a system is not given."""
        return self.out_of_reach.union(self.removed)

    @cached_property
    def given(self) -> list[int]:
        """The edges that a system is given, in their order. A trace counts along this list."""
        return self._in_order().tolist()

    @property
    def edges(self) -> Sequence[Edge]:
        """Those `given`, in ids."""
        return self.extended.numbered.take(self._in_order())

    def _in_order(self) -> NDArray[np.intp]:
        graph = self.extended
        is_given, order = np.ones(len(graph.edges), bool), np.arange(len(graph.edges))
        gone = (*self.removed, *self.out_of_reach)
        is_given[np.fromiter(gone, np.intp, len(gone))] = False
        if self.beyond:
            # By the hash that ordered the others, so that its place does not give an added edge away.
            order = order.take(hasher("order", graph.seed, graph.id).order(graph.unmasked_edges(range(len(order)))))
        if self.shuffle is not None and len(order):
            order = order.take(_shuffled(graph, self.shuffle))
        return order[is_given.take(order)]

    @property
    def given_additions(self) -> list[int]:
        """The added edges that are within reach."""
        return [edge for edge in self._additions if edge not in self.out_of_reach]

    @cached_property
    def key(self) -> str:
        """Equal for the versions of an instance that give a system the same edges in the same order."""
        instance, graph = self.instance, self.extended
        beyond = range(len(instance.edges), len(graph.edges))
        new = [edge for edge in beyond if edge not in self.out_of_reach]
        if self.shuffle is None and not new:
            gone = self.withheld.difference(beyond) if beyond else self.withheld
            return digest(instance.input_digest, sorted(gone))[:16]
        terms = (term for edge in new for term in graph.edges[edge])
        labels = {term: graph.label(term) for term in terms if graph.label(term) != term}
        return digest(replace(instance, edges=self.edges, labels={**labels, **instance.labels}).input_digest, [])[:16]

    @property
    def edits(self) -> frozenset[int]:
        """The edges that were removed or added."""
        return frozenset((*self.removed, *self._additions))

    def with_edits(self, edits: Iterable[int]) -> "Version":
        """The version in which just these edges are edited: removed if they are the instance's own, else added."""
        own, chosen = len(self.instance.edges), sorted(edits)
        added = tuple(self.added[edge - own] for edge in chosen if edge in self._additions)
        return replace(self, removed=tuple(edge for edge in chosen if edge < own), added=added)

    @property
    def _additions(self) -> range:
        return range(own := len(self.instance.edges), own + len(self.added))


def beyond_reach(instance: Instance, edges: Sequence[Edge]) -> tuple[Edge, ...]:
    """Those of some edges that the instance lacks which its complete graph would not reach."""
    unreached = Version(instance, reached=tuple(edges)).out_of_reach
    return tuple(edge for position, edge in enumerate(edges, len(instance.edges)) if position in unreached)


def all_additions(instance: Instance, versions: Iterable[Version]) -> Version:
    """The version that adds all that any of `versions` does. Its positions serve to speak of them together."""
    added: dict[Edge, None] = {}
    reached: dict[Edge, None] = {}
    lacking: dict[Edge, None] = {}
    labels: dict[str, str] = {}
    for version in versions:
        added |= dict.fromkeys(version.added)
        reached |= dict.fromkeys(version.reached)
        lacking |= dict.fromkeys(version.lacking)
        labels |= version.labels
    only_reached = tuple(edge for edge in reached if edge not in added)
    return Version(instance, added=tuple(added), labels=labels, reached=only_reached, lacking=tuple(lacking))


def positions_in(other: Version, version: Version, edges: Iterable[int]) -> list[int]:
    """Some `edges` of `version`, by their positions in `other`, which must add those that are added."""
    own, beyond = len(version.instance.edges), version.beyond
    position_of = {edge: position for position, edge in enumerate(other.beyond, own)}
    return [edge if edge < own else position_of[beyond[edge - own]] for edge in edges]


class EdgeIndex:
    """Finds an instance's edges by label, by id, or by label as another program may have respelled it."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self._triples = list(map(instance.triple, instance.edges))
        self._by_id, self._by_label = _positions(instance.edges), _positions(self._triples)

    def exactly(self, triple: Edge) -> list[int]:
        """The positions of the edges with these labels or ids."""
        return self._by_label.get(triple) or self._by_id.get(triple, [])

    def loosely(self, triple: Edge) -> list[int]:
        """As `exactly`; or else those that differ only in case and the like, or that mix labels and ids."""
        found = self.exactly(triple) or self._by_spelling.get(_respelled(triple))
        return found or self._by_id.get(self.in_ids(triple), [])

    def in_ids(self, triple: Edge) -> Edge:
        """A new edge. A name is taken for the instance's node or relation that has it as its label or short id."""
        (head, relation, tail), (nodes, relations) = triple, self._ids
        return nodes.get(head, head), relations.get(relation, relation), nodes.get(tail, tail)

    @cached_property
    def _ids(self) -> tuple[dict[str, str], dict[str, str]]:
        def by_name(terms: Sequence[str]) -> dict[str, str]:
            """A benchmark writes m.0abc or P19 for the IRI that ends so."""
            short = {local_name(term): term for term in terms if "://" in term and term in self.instance.labels}
            return short | {self.instance.label(term): term for term in terms}

        return by_name(self.instance.nodes[::-1]), by_name([relation for _, relation, _ in self.instance.edges])

    @cached_property
    def _by_spelling(self) -> dict[Edge, list[int]]:
        return _positions(map(_respelled, self._triples))


def _positions(triples: Iterable[Edge]) -> dict[Edge, list[int]]:
    found: dict[Edge, list[int]] = {}
    for position, triple in enumerate(triples):
        found.setdefault(triple, []).append(position)
    return found


def _respelled(triple: Edge) -> Edge:
    head, relation, tail = map(normalise, triple)
    return head, relation, tail


def _shuffled(instance: Instance, number: int) -> list[int]:
    """The positions of all the edges in another order, if there is another."""
    own = list(range(len(instance.edges)))
    orders = (shuffled(len(own), "reorder", instance.seed, instance.id, number, attempt) for attempt in count())
    return next(order for order in orders if order != own or len(own) < 2)
