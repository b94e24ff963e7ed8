"""A benchmark's row, and the instance that the protocol makes of it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from missdiag_core.protocol.gold import Alignment, Gold
from missdiag_core.protocol.graph import Adjacency, Edge, nodes_of
from missdiag_core.protocol.hashing import digest, digest_of_json
from missdiag_core.protocol.numbered import LazyAdjacency, Numbered
from missdiag_core.protocol.rdf_terms import is_compound
from missdiag_core.protocol.text import normalise


@dataclass(frozen=True)
class Row:
    """A question as its file gives it."""

    id: str
    question: str
    answers: tuple[str, ...]
    edges: Sequence[Edge] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    """The label of each node and relation that has an id."""
    sources: tuple[str, ...] = ()
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    group: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Instance:
    """All that is the same in every condition of one question."""

    id: str
    question: str
    answers: tuple[str, ...]
    aliases: Mapping[str, tuple[str, ...]]
    edges: Sequence[Edge]
    """E, in the order in which systems get it. Elsewhere an edge is known by its position here."""
    context: frozenset[int]
    labels: Mapping[str, str]
    sources: tuple[str, ...]
    answer_nodes: tuple[str, ...]
    seed: int
    group: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    unmasked: Mapping[str, str] = field(default_factory=dict)
    """With masked names: what each node and relation was before. Ties go by these, so the same edges go."""
    reach: int | None = None
    """A system is given only the edges within so many steps of a source. None is all. It is part of no digest."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled with its edges as numbers and without its indexes, since thousands of instances wait on disk."""
        held = vars(self)
        fields = {name: held[name] for name in self.__dataclass_fields__} | {"edges": self.numbered}
        return _unpickled, (fields, {name: held[name] for name in ("input_digest", "source_to_gold") if name in held})

    def unmasked_edge(self, position: int) -> Edge:
        head, relation, tail = self.edges[position]
        return self.unmasked.get(head, head), self.unmasked.get(relation, relation), self.unmasked.get(tail, tail)

    def unmasked_edges(self, positions: Sequence[int]) -> Iterable[Edge]:
        return map(self.unmasked_edge, positions) if self.unmasked else self.numbered.at(positions)

    def label(self, term: str) -> str:
        return self.labels.get(term, term)

    def triple(self, edge: Edge) -> Edge:
        """The edge in labels."""
        return self.label(edge[0]), self.label(edge[1]), self.label(edge[2])

    @cached_property
    def numbered(self) -> Numbered:
        return Numbered.of(self.edges)

    @cached_property
    def literals_and_compounds(self) -> NDArray[np.bool_]:
        """For each of `numbered.terms`, whether it is either. Only RDF has them, where every resource has a label."""
        terms, labels = self.numbered.terms, self.labels
        if not (self.edges and (relation := terms[self.numbered.numbers[1]]) in labels and "://" in relation):
            return np.zeros((2, len(terms)), bool)
        real = self.unmasked.get
        return np.array([(term not in labels, is_compound(real(term, term), labels.get(term, ""))) for term in terms]).T

    @cached_property
    def nodes(self) -> list[str]:
        return list(dict.fromkeys([*self.sources, *nodes_of(self.edges)]))

    def has_node_named(self, name: str) -> bool:
        # Most are spelled as in the graph, which spares normalising all of a large one's labels.
        return (name not in self.labels and name in self.nodes) or normalise(name) in self._node_names

    @cached_property
    def _node_names(self) -> set[str]:
        return {normalise(self.label(node)) for node in self.nodes}

    @cached_property
    def gold(self) -> Gold:
        labels = {node: self.labels[node] for node in self.nodes if node in self.labels} if self.labels else {}
        return Gold(self.answers, self.aliases, labels)

    @cached_property
    def alignment(self) -> Alignment:
        """Which gold answers each of `answer_nodes` stands for."""
        return Alignment(self.gold, self.answer_nodes)

    @cached_property
    def adjacency(self) -> Adjacency:
        return LazyAdjacency(self.numbered)

    @cached_property
    def hops(self) -> int | None:
        """How far the farthest gold node is from its nearest other source; None if no source reaches one."""
        nearest: dict[str, int] = {}
        for reached in self.source_to_gold.values():
            for node, hops in reached.items():
                nearest[node] = min(hops, nearest.get(node, hops))
        return max(nearest.values(), default=None)

    @cached_property
    def source_to_gold(self) -> dict[str, dict[str, int]]:
        return self.gold_distances(frozenset())

    def gold_distances(self, removed: frozenset[int]) -> dict[str, dict[str, int]]:
        """For each source, its distance to every other gold node that it reaches once `removed` are gone."""
        return {
            source: self.numbered.hops(source, [node for node in self.answer_nodes if node != source], removed)
            for source in (self.sources if self.answer_nodes else ())
        }

    @cached_property
    def input_digest(self) -> str:
        """A fingerprint of what systems can see of the complete graph."""
        asked = map(json.dumps, (self.id, self.question, self.sources))
        return digest_of_json(*asked, self.numbered.edges_json(), json.dumps(dict(self.labels), sort_keys=True))

    @cached_property
    def row_digest(self) -> str:
        """As `digest`, but of the row alone: blind to the context edges and gold nodes that it was given."""
        support = tuple(edge for position, edge in enumerate(self.edges) if position not in self.context)
        terms = {*self.sources, *(term for edge in support for term in edge)}
        labels = {term: label for term, label in self.labels.items() if term in terms}
        return replace(self, edges=support, context=frozenset(), labels=labels, answer_nodes=()).digest

    @cached_property
    def digest(self) -> str:
        """A fingerprint of everything, by which a changed row is noticed."""
        gold = sorted(self.answers), {answer: sorted(names) for answer, names in self.aliases.items()}
        parts: list[object] = [self.input_digest, gold, sorted(self.context), self.group, dict(self.metadata)]
        # Nodes found by value decide what is removed, so a row that was stored without them counts as changed.
        if by_value := [node for node in self.answer_nodes if not self.gold.named_by(node)]:
            parts.append(by_value)
        return digest(*parts)


def _unpickled(fields: dict[str, Any], cached: dict[str, Any]) -> Instance:
    instance = Instance(**fields)
    vars(instance).update(cached)
    return instance
