"""Support cut from one big graph, without looking at the answers."""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from missdiag_core.protocol.graph import EDGES_PER_NODE, Edge
from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.linking import Linker

EDGES_PER_QUESTION = 10_000
_SORT_KEY = hasher("neighbourhood")
_ANNOUNCED = 100


class Cut(NamedTuple):
    edges: tuple[Edge, ...]
    is_capped: bool
    """Whether a limit left any out."""


def far_end(edge: Edge, node: str) -> str:
    return edge[2] if edge[0] == node else edge[0]


class KnowledgeGraph:
    """A graph whose indexes are built when they are first needed."""

    is_whole = True
    """An endpoint's is known only around the questions."""
    spare = 1
    """How many of a node's edges are ranked beyond those that are followed."""

    def __init__(
        self,
        edges: Collection[Edge],
        labels: Mapping[str, str],
        max_degree: int = EDGES_PER_NODE,
        ids: Mapping[str, str] | None = None,
    ) -> None:
        """`ids` gives the node for each id of an export whose nodes are known by their names."""
        self.labels, self.ids = labels, ids or {}
        self.max_degree = max_degree
        # Otherwise a higher degree would only run into the other limit.
        self.max_edges = max(EDGES_PER_QUESTION, EDGES_PER_QUESTION * max_degree // EDGES_PER_NODE)
        self.capped: set[str] = set()
        """The ids of the rows whose support one of the two limits made smaller."""
        self._given = edges
        self._base: KnowledgeGraph | None = None
        self._followed: dict[str, list[Edge]] = {}
        self._crowded: set[str] = set()

    @cached_property
    def edges(self) -> list[Edge]:
        """The distinct edges, sorted."""
        return list(chain.from_iterable(sorted(set(self._leaving[head])) for head in sorted(self._leaving)))

    @cached_property
    def nodes(self) -> Collection[str]:
        return self._leaving.keys() | self._entering.keys()

    def named(self, name: str) -> list[str]:
        """The nodes that have `name` as their id or label."""
        return [node for node in self._linker.sources("", [name]) if node in self.nodes]

    def sources(self, row: Row) -> tuple[str, ...]:
        return self._linker.sources(row.question, row.sources)

    def support(self, row: Row, hops: int) -> Row:
        """`row` with the edges `around` its sources."""
        sources = self.sources(row)
        edges, is_capped = self.around(sources, hops)
        if is_capped:
            self.capped.add(row.id)
        labels = {term: self.labels[term] for edge in edges for term in edge if term in self.labels}
        return replace(row, edges=edges, labels=labels, sources=sources)

    def around(self, sources: Sequence[str], hops: int) -> Cut:
        """The edges on undirected walks of at most `hops` steps from `sources`."""
        walk = self.walk(sources, hops)
        while True:
            try:
                next(walk)
            except StopIteration as end:
                return end.value

    def walk(self, sources: Sequence[str], hops: int) -> Generator[list[str], None, Cut]:
        """Gives the nodes whose edges it is about to read, so that those of many walks can be fetched together."""
        taken: dict[Edge, None] = {}
        seen, frontier, is_capped = set(sources), list(sources), False
        for _ in range(hops):
            reached: list[str] = []
            for at, node in enumerate(frontier):
                if len(taken) == self.max_edges:
                    return Cut(tuple(taken), True)
                if node not in self._followed:
                    yield frontier[at : at + _ANNOUNCED]
                for position, edge in enumerate(self._edges_out_of(node)):
                    if position == self.max_degree or len(taken) == self.max_edges:
                        is_capped = True
                        break
                    taken[edge] = None
                    if (neighbour := far_end(edge, node)) not in seen and not self._is_literal(neighbour):
                        seen.add(neighbour)
                        (frontier if self._is_passed(neighbour, node) else reached).append(neighbour)
                is_capped |= node in self._crowded
            frontier = reached
        return Cut(tuple(taken), is_capped)

    def with_more(self, edges: Collection[Edge], labels: Mapping[str, str]) -> "KnowledgeGraph":
        """For `around`: this graph and `edges`, with no copy of its own. `labels` are those of both."""
        both = type(self)(edges, labels, self.max_degree)
        both._base = self
        return both

    def within(self, hops: int, sources: Iterable[str], targets: Iterable[str]) -> bool:
        """Whether some target is at most `hops` steps from some source, with no limit on the edges followed."""
        near, far = set(sources), set(targets)
        ends = near | far
        for _ in range(hops):
            if not near.isdisjoint(far):
                break
            # Growing the side with fewer edges keeps clear of the hubs for as long as can be.
            near, far = sorted((near, far), key=lambda side: sum(map(self._degree, side)))
            found = self._neighbours(near)
            found |= self._neighbours(filter(self._is_compound, found))
            near |= {node for node in found if node in ends or not self._is_literal(node)}
        return not near.isdisjoint(far)

    def _is_literal(self, node: str) -> bool:
        """A walk ends at one."""
        return False

    def _is_compound(self, node: str) -> bool:
        return False

    def _is_passed(self, node: str, before: str) -> bool:
        """The way into a compound node and out of it is one step."""
        return self._is_compound(node) and not self._is_compound(before)

    def _neighbours(self, nodes: Iterable[str]) -> set[str]:
        return {far_end(edge, node) for node in nodes for edge in self._touching(node)}

    @cached_property
    def _leaving(self) -> dict[str, list[Edge]]:
        return _grouped(self._given, 0)

    @cached_property
    def _entering(self) -> dict[str, list[Edge]]:
        return _grouped(self._given, 2)

    @cached_property
    def _linker(self) -> Linker:
        return Linker(self.nodes, self.labels)

    def _touching(self, node: str) -> Iterable[Edge]:
        below = self._base._touching(node) if self._base else ()
        return chain(self._leaving.get(node, ()), self._entering.get(node, ()), below)

    def _degree(self, node: str) -> int:
        return len(self._leaving.get(node, ())) + len(self._entering.get(node, ()))

    def _edges_out_of(self, node: str) -> list[Edge]:
        """The edges to follow, and the `spare` ones."""
        if node not in self._followed:
            self._followed[node] = self.ranked(node, self._touching(node))
        return self._followed[node]

    def ranked(self, node: str, edges: Iterable[Edge]) -> list[Edge]:
        """A node's relations take turns, so that its one birthplace survives beside a thousand films."""
        turns: dict[tuple[str, bool], int] = {}
        ranked: list[tuple[int, int, Edge]] = []
        for edge in sorted(self._to_choose_from(node, edges), key=lambda edge: _SORT_KEY(*edge)):
            role = edge[1], edge[0] == node
            turns[role] = turns.get(role, 0) + 1
            ranked.append((turns[role], len(ranked), edge))
        return [edge for *_, edge in sorted(ranked)[: self.max_degree + self.spare]]

    def _to_choose_from(self, node: str, edges: Iterable[Edge]) -> Collection[Edge]:
        return set(edges)


def _grouped(edges: Iterable[Edge], end: int) -> dict[str, list[Edge]]:
    groups = defaultdict(list)
    for edge in edges:
        groups[edge[end]].append(edge)
    return groups
