"""Rules that hold in a graph: one step, or a chain of two, implies an edge. A rule names relations, and never a node.

Support and confidence are as in AMIE (Galárraga et al., 2013), and the confidence is its standard one: of the pairs of
nodes that the body joins, the share that the head joins too. Both are exact unless hubs give a chain too many paths.
They are then taken on a sample of the nodes where it starts.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from missdiag_core.protocol.graph import Edge
from missdiag_core.stats.statistics import Array

Atom = tuple[str, bool]
"""A relation, and whether it is walked backwards."""

# These bound the work, whatever the graph's size.
_HEADS_TRIED, _NEIGHBOURS_TRIED, _HEADS_AT_ONCE = 200_000, 100, 10_000
_MOST_CHAINS, _PATHS_IN_ALL, _MOST_PATHS = 10_000, 30_000_000, 1_000_000


class Rule(NamedTuple):
    body: tuple[Atom, ...]
    head: str
    label: str
    """Of the head."""
    text: str
    support: int
    confidence: float

    def __str__(self) -> str:
        return f"{self.text} ({self.confidence:.0%}, support {self.support:,})"

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"body": list(map(list, self.body))}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**{**fields, "body": tuple(map(tuple, fields["body"]))})


def mine(edges: Sequence[Edge], labels: Mapping[str, str], min_support: int) -> list[Rule]:
    """Every rule with that much support, the most confident first. The order of `edges` has no effect."""
    if not edges:
        return []
    graph, rules = _Steps(edges), []
    for body, head, support, pairs in chain(graph.single_steps(), graph.chains()):
        if support >= min_support:
            atoms, relation = (
                tuple((graph.relations[atom // 2], bool(atom % 2)) for atom in body),
                graph.relations[head],
            )
            label = labels.get(relation, relation)
            rules.append(
                Rule(atoms, relation, label, f"{_written(atoms, labels)} → {label}(x, y)", support, support / pairs)
            )
    return sorted(rules, key=lambda rule: (-rule.confidence, -rule.support, rule.body, rule.head))


def _written(body: Sequence[Atom], labels: Mapping[str, str]) -> str:
    ends = ["xy"] if len(body) == 1 else ["xz", "zy"]
    return " and ".join(
        f"{labels.get(relation, relation)}({', '.join(reversed(nodes) if backwards else nodes)})"
        for (relation, backwards), nodes in zip(body, ends, strict=True)
    )


Counted = tuple[tuple[int, ...], int, int, int]
"""A body's atoms, a head's relation, how many pairs both join, and how many the body does."""


class _Steps:
    """Each edge in both directions, as numbers. Relation r is the atom 2r, and 2r + 1 backwards."""

    def __init__(self, edges: Sequence[Edge]) -> None:
        terms = np.fromiter(chain.from_iterable(edges), object, 3 * len(edges)).reshape(-1, 3)
        nodes, names = pd.factorize(terms[:, ::2].ravel(), sort=True)
        relations, self.relations = pd.factorize(terms[:, 1], sort=True)
        self._size = len(names)
        # In a shuffled numbering, the first few nodes of anything are a random sample.
        heads, tails = np.random.default_rng(0).permutation(self._size)[nodes].reshape(-1, 2).T
        pairs = np.concatenate([heads * self._size + tails, tails * self._size + heads])
        steps = pd.DataFrame({"pair": pairs, "atom": np.concatenate([2 * relations, 2 * relations + 1])})
        steps = steps[np.tile(heads != tails, 2)].drop_duplicates().sort_values(["pair", "atom"])
        self._pairs, self._atoms = steps["pair"].to_numpy(), steps["atom"].to_numpy()
        self._starts, self._ends = np.divmod(self._pairs, self._size)
        self._first_step = np.searchsorted(self._starts, np.arange(self._size + 1))
        self._by_atom = np.argsort(self._atoms, kind="stable")
        self._first_of_atom = np.searchsorted(self._atoms[self._by_atom], np.arange(2 * len(self.relations) + 1))
        self._counts = np.diff(self._first_of_atom)
        self._starts_by_atom, self._ends_by_atom = self._starts[self._by_atom], self._ends[self._by_atom]

    def single_steps(self) -> Iterator[Counted]:
        which, others = self._atoms_of(self._pairs)
        for (body, head), support in _tally(self._atoms[which], others).items():
            if head % 2 == 0 and head != body:
                yield (body,), head // 2, support, int(self._counts[body])

    def chains(self) -> Iterator[Counted]:
        bodies = [body for body, _ in self._chains_that_close().most_common(_MOST_CHAINS)]
        most_paths = min(_MOST_PATHS, _PATHS_IN_ALL // max(1, len(bodies)))
        for first, second in bodies:
            # From the rarer end, so that a sample misses little.
            turned = self._counts[second] < self._counts[first]
            pairs = self._joined(*((second ^ 1, first ^ 1) if turned else (first, second)), most_paths)
            for head, support in zip(
                *np.unique(self._atoms_of(pairs)[1] ^ int(turned), return_counts=True), strict=True
            ):
                if head % 2 == 0:
                    yield (first, second), int(head) // 2, int(support), len(pairs)

    def _chains_that_close(self) -> Counter[tuple[int, int]]:
        """The pairs of atoms that lead from the head of some edge to its tail, for a sample of each relation."""
        each = max(1, _HEADS_TRIED // len(self.relations))
        heads = np.concatenate([self._by_atom[self._of_atom(atom)][:each] for atom in range(0, len(self._counts), 2)])
        degree, found = np.diff(self._first_step), Counter[tuple[int, int]]()
        for at in range(0, len(heads), _HEADS_AT_ONCE):
            start, end = (ends[heads[at : at + _HEADS_AT_ONCE]] for ends in (self._starts, self._ends))
            turned = degree[end] < degree[start]
            near, far = np.where(turned, end, start), np.where(turned, start, end)
            edge, step = _spread(self._first_step[near], np.minimum(degree[near], _NEIGHBOURS_TRIED))
            path, second = self._atoms_of(self._ends[step] * self._size + far[edge])
            first, back = self._atoms[step[path]], turned[edge[path]]
            found.update(_tally(np.where(back, second ^ 1, first), np.where(back, first ^ 1, second)))
        return found

    def _joined(self, first: int, second: int, most_paths: int) -> Array:
        """The distinct pairs that a step of `first` and then one of `second` join."""
        starts, middles = (
            ends[self._of_atom(first)][:most_paths] for ends in (self._starts_by_atom, self._ends_by_atom)
        )
        onward = self._of_atom(second)
        low, high = (np.searchsorted(self._starts_by_atom[onward], middles, side) for side in ("left", "right"))
        room = np.maximum(0, most_paths - (np.cumsum(high - low) - (high - low)))
        path, step = _spread(low, np.minimum(high - low, room))
        starts, ends = starts[path], self._ends_by_atom[onward][step]
        return np.unique((starts * self._size + ends)[starts != ends])

    def _of_atom(self, atom: int) -> slice:
        return slice(*self._first_of_atom[atom : atom + 2])

    def _atoms_of(self, pairs: Array) -> tuple[Array, Array]:
        """For each step that joins one of `pairs`: that pair's position, and the step's atom."""
        low, high = (np.searchsorted(self._pairs, pairs, side) for side in ("left", "right"))
        which, steps = _spread(low, high - low)
        return which, self._atoms[steps]


def _spread(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Many ranges, one after another: which range each item is of, and its value."""
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def _tally(first: Array, second: Array) -> dict[tuple[int, int], int]:
    packed, counts = np.unique(first << 32 | second, return_counts=True)
    return {divmod(pair, 2**32): number for pair, number in zip(packed.tolist(), counts.tolist(), strict=True)}
