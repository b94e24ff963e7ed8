"""Edges as numbers, so that work on a large graph is done once for each term and not for each mention."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from missdiag_core.protocol.graph import Edge, nodes_of


class Numbered(NamedTuple):
    terms: list[str]
    """Nodes and relations, in order of first appearance."""
    numbers: NDArray[np.unsignedinteger]
    """Each edge's head, relation and tail in turn, as positions in `terms`."""

    @classmethod
    def of(cls, edges: Sequence[Edge]) -> Self:
        number_of: defaultdict[str, int] = defaultdict(count().__next__)
        numbers = np.fromiter(map(number_of.__getitem__, chain.from_iterable(edges)), np.int64, 3 * len(edges))
        return cls(list(number_of), numbers.astype(np.min_scalar_type(len(number_of))))

    def edges(self) -> tuple[Edge, ...]:
        return tuple(self._edges_in(self.terms))

    def edges_json(self) -> str:
        """Equal to `json.dumps` of the edges."""
        quoted = list(map(json.encoder.encode_basestring_ascii, self.terms))
        return f"[[{'], ['.join(map(', '.join, self._edges_in(quoted)))}]]" if self.terms else "[]"

    def numbers_json(self) -> str:
        """Equal to `json.dumps` of the numbers, without spaces."""
        return f"[{','.join(self._spelled(list(map(str, range(len(self.terms))))))}]"

    def _spelled(self, spellings: list[str]) -> list[str]:
        return np.array(spellings, object).take(self.numbers).tolist()

    def _edges_in(self, spellings: list[str]) -> Iterator[Edge]:
        parts = iter(self._spelled(spellings))
        return zip(parts, parts, parts, strict=True)


class LazyAdjacency(Mapping[str, list[tuple[str, int]]]):
    """Equal to `adjacency_of` the edges. A node's list is made when it is first asked for, which most never are."""

    def __init__(self, graph: Numbered) -> None:
        self._graph = graph
        # The ends of the edge at position p are at 2p and 2p + 1. A loop counts once.
        ends = graph.numbers.reshape(-1, 3)[:, ::2].ravel()
        counted = np.ones(len(ends), bool)
        counted[1::2] = ends[::2] != ends[1::2]
        places = counted.nonzero()[0]
        places = places[ends[places].argsort(kind="stable")]
        self._far_ends: list[str] = np.array(graph.terms, object).take(ends[places ^ 1]).tolist()
        self._positions: list[int] = (places // 2).tolist()
        self._starts: list[int] = [0, *np.bincount(ends[places], minlength=len(graph.terms)).cumsum().tolist()]
        self._number_of = dict(zip(graph.terms, count()))
        self._made: dict[str, list[tuple[str, int]]] = {}

    def __getitem__(self, node: str) -> list[tuple[str, int]]:
        if node not in self._made:
            number = self._number_of[node]
            start, end = self._starts[number], self._starts[number + 1]
            if start == end:
                raise KeyError(node)  # It is only a relation.
            self._made[node] = list(zip(self._far_ends[start:end], self._positions[start:end], strict=True))
        return self._made[node]

    def __iter__(self) -> Iterator[str]:
        return iter(nodes_of(self._graph.edges()))

    def __len__(self) -> int:
        return sum(1 for _ in self)
