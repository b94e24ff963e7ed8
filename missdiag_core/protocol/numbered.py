"""Edges as numbers, so that work on a large graph is done once for each term and not for each mention."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import chain, count
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from missdiag_core.protocol.graph import Edge, nodes_of

Positions = Sequence[int] | NDArray[np.integer]
_FEW = 100
"""Up to so many edges, NumPy takes longer to start than Python takes to finish."""


class Numbered(Sequence[Edge]):
    """Equal to the tuple of its edges, which is made only for a caller that goes through them."""

    def __init__(self, terms: list[str], numbers: NDArray[np.integer]) -> None:
        self.terms = terms
        """Nodes and relations, each once, in order of first appearance."""
        self.numbers = numbers.astype(np.intp, copy=False)
        """Each edge's head, relation and tail in turn, as positions in `terms`."""

    @staticmethod
    def of(edges: Sequence[Edge]) -> "Numbered":
        return edges if isinstance(edges, Numbered) else Numbered(*_numbering(chain.from_iterable(edges)))

    @staticmethod
    def unpacked(terms: list[str], numbers: bytes) -> "Numbered":
        """From `packed_numbers`."""
        return Numbered(terms, np.frombuffer(numbers, _smallest_type(terms)))

    def packed_numbers(self) -> bytes:
        return self.numbers.astype(_smallest_type(self.terms)).tobytes()

    def __len__(self) -> int:
        return len(self.numbers) // 3

    @overload
    def __getitem__(self, index: int) -> Edge: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Edge]: ...
    def __getitem__(self, index: int | slice) -> Edge | Sequence[Edge]:
        return self._edges[index]

    def __iter__(self) -> Iterator[Edge]:
        return iter(self._edges)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Numbered | tuple) and self._edges == tuple(other))

    def __hash__(self) -> int:
        return hash(self._edges)

    def __repr__(self) -> str:
        return repr(self._edges)

    def __reduce__(self) -> tuple[Any, ...]:
        return Numbered.unpacked, (self.terms, self.packed_numbers())

    def plus(self, edges: Sequence[Edge]) -> "Numbered":
        if not edges:
            return self
        terms, numbers = _numbering(chain.from_iterable(edges), self.terms)
        return Numbered(terms, np.concatenate([self.numbers, numbers]))

    def at(self, positions: Positions) -> Iterable[Edge]:
        if len(self) <= _FEW:
            return map(self._edges.__getitem__, positions)
        return _in_threes(self._spellings.take(self._numbers_at(positions)).tolist())

    def take(self, positions: Positions) -> Sequence[Edge]:
        """The edges at `positions`. They keep no trace of the others."""
        if len(self) <= _FEW:
            return tuple(self.at(positions))
        numbers = self._numbers_at(positions)
        used = _by_first_appearance(numbers, len(self.terms))
        new_number = np.empty(len(self.terms), self.numbers.dtype)
        new_number[used] = np.arange(len(used))
        return Numbered(self._spellings.take(used).tolist(), new_number.take(numbers))

    def distinct(self) -> Sequence[Edge]:
        if len(self) <= _FEW or len(self.terms) >= 2**21:
            return tuple(dict.fromkeys(self))
        keys = self.numbers.reshape(-1, 3) @ np.array([2**42, 2**21, 1])
        if np.diff(np.sort(keys)).all():
            return self
        return self.take(np.sort(np.unique(keys, return_index=True)[1]))

    def renamed(self, names: Sequence[str]) -> "Numbered":
        """With each of `terms` replaced by its name. Some may become one."""
        terms, new_number = _numbering(names)
        return Numbered(terms, new_number.take(self.numbers))

    def touching(self, nodes: Set[str]) -> Iterable[Edge]:
        is_wanted = np.fromiter(map(nodes.__contains__, self.terms), bool, len(self.terms)).take(self.numbers)
        return self.at(np.flatnonzero(is_wanted[0::3] | is_wanted[2::3]))

    def hops(self, start: str, goals: Sequence[str], without: Collection[int]) -> dict[str, int]:
        """The distance to each of `goals` that is reached, with direction ignored, and not over the edges `without`."""
        if start not in self.number_of:
            return {}
        goals = [goal for goal in goals if goal in self.number_of]
        wanted = np.array([self.number_of[goal] for goal in goals], np.intp)
        heads, tails = self.numbers[0::3].copy(), self.numbers[2::3].copy()
        # An edge that is not to be walked becomes a loop.
        gone = np.fromiter(without, np.intp, len(without))
        tails[gone] = heads[gone]
        found = np.zeros(len(self.terms), bool)
        found[self.number_of[start]] = True
        misses = np.zeros(len(goals), np.intp)
        while (missing := ~found.take(wanted)).any():
            leaving = (found.take(heads) != found.take(tails)).nonzero()[0]
            if not len(leaving):
                break
            found[heads.take(leaving)] = found[tails.take(leaving)] = True
            misses += missing
        return {goal: hops for goal, hops, lost in zip(goals, misses.tolist(), missing, strict=True) if not lost}

    def ends(self) -> NDArray[np.integer]:
        """Each edge's head and tail in turn."""
        return self.numbers.reshape(-1, 3)[:, ::2].ravel()

    def edges_json(self) -> str:
        """Equal to `json.dumps` of the edges."""
        quoted = self._spelled(map(json.encoder.encode_basestring_ascii, self.terms))
        return f"[[{'], ['.join(map(', '.join, _in_threes(quoted)))}]]" if self.terms else "[]"

    @cached_property
    def number_of(self) -> dict[str, int]:
        return dict(zip(self.terms, count()))

    @cached_property
    def _spellings(self) -> NDArray[np.object_]:
        return np.fromiter(self.terms, object, len(self.terms))

    @cached_property
    def _edges(self) -> tuple[Edge, ...]:
        return tuple(_in_threes(self._spellings.take(self.numbers).tolist()))

    def _numbers_at(self, positions: Positions) -> NDArray[np.integer]:
        return self.numbers.reshape(-1, 3).take(np.asarray(positions, np.intp), axis=0).ravel()

    def _spelled(self, spellings: Iterable[str]) -> list[str]:
        return np.fromiter(spellings, object, len(self.terms)).take(self.numbers).tolist()


@nodes_of.register
def _nodes_of_numbered(edges: Numbered) -> list[str]:
    return edges._spellings.take(_by_first_appearance(edges.ends(), len(edges.terms))).tolist()


def _numbering(terms: Iterable[str], known: Sequence[str] = ()) -> tuple[list[str], NDArray[np.integer]]:
    number_of = defaultdict(count(len(known)).__next__, zip(known, count()))
    numbers = np.fromiter(map(number_of.__getitem__, terms), np.int64)
    return list(number_of), numbers


def _by_first_appearance(numbers: NDArray[np.integer], below: int) -> NDArray[np.integer]:
    """The distinct numbers, each of which is `below` that."""
    first = np.full(below, len(numbers))
    np.minimum.at(first, numbers, np.arange(len(numbers)))
    first.sort()
    return numbers.take(first[: first.searchsorted(len(numbers))])


def _in_threes(terms: Iterable[str]) -> Iterator[Edge]:
    parts = iter(terms)
    return zip(parts, parts, parts, strict=True)


def _smallest_type(terms: Sequence[str]) -> np.dtype[Any]:
    return np.min_scalar_type(len(terms)).newbyteorder("<")


class LazyAdjacency(Mapping[str, list[tuple[str, int]]]):
    """Equal to `adjacency_of` the edges. A node's list is made when it is first asked for, which most never are."""

    def __init__(self, graph: Numbered) -> None:
        self._graph = graph
        # The ends of the edge at position p are at 2p and 2p + 1. A loop counts once.
        self._ends = ends = graph.ends()
        counted = np.ones(len(ends), bool)
        counted[1::2] = ends[::2] != ends[1::2]
        places = counted.nonzero()[0]
        nodes = ends.take(places).astype(_smallest_type(graph.terms))  # which NumPy sorts by radix
        self._places = places.take(nodes.argsort(kind="stable"))
        self._starts: list[int] = [0, *np.bincount(nodes, minlength=len(graph.terms)).cumsum().tolist()]
        self._made: dict[str, list[tuple[str, int]]] = {}

    def __getitem__(self, node: str) -> list[tuple[str, int]]:
        if node not in self._made:
            number = self._graph.number_of[node]
            if not len(places := self._places[self._starts[number] : self._starts[number + 1]]):
                raise KeyError(node)  # It is only a relation.
            far_ends = self._graph._spellings.take(self._ends.take(places ^ 1))
            self._made[node] = list(zip(far_ends.tolist(), (places // 2).tolist(), strict=True))
        return self._made[node]

    def __iter__(self) -> Iterator[str]:
        return iter(nodes_of(self._graph))

    def __len__(self) -> int:
        return sum(1 for _ in self)
