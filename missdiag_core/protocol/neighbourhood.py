"""Support cut from one big graph, without looking at the answers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from missdiag_core.protocol.graph import Edge, adjacency_of
from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.linking import Linker

EDGES_PER_NODE = 100
"""The most edges followed out of one node, so that a hub such as `male` does not bring in half the graph."""
EDGES_PER_QUESTION = 10_000


class KnowledgeGraph:
    def __init__(self, edges: Iterable[Edge], labels: Mapping[str, str]) -> None:
        self.edges = sorted(set(edges))
        self.labels = labels
        self._adjacency = adjacency_of(self.edges)
        self._linker = Linker(self._adjacency, labels)
        self._followed: dict[str, list[tuple[str, int]]] = {}
        self._sort_key = hasher("neighbourhood")

    def support(self, row: Row, hops: int) -> Row:
        """`row` with the edges on undirected walks of at most `hops` steps from its sources."""
        sources = self._linker.sources(row.question, row.sources)
        taken: dict[int, None] = {}
        seen, frontier = set(sources), list(sources)
        for _ in range(hops):
            reached = []
            for node in frontier:
                for neighbour, position in self._edges_out_of(node):
                    if len(taken) == EDGES_PER_QUESTION:
                        break
                    taken[position] = None
                    if neighbour not in seen:
                        seen.add(neighbour)
                        reached.append(neighbour)
            frontier = reached
        edges = tuple(self.edges[position] for position in taken)
        labels = {term: self.labels[term] for edge in edges for term in edge if term in self.labels}
        return replace(row, edges=edges, labels=labels, sources=sources)

    def _edges_out_of(self, node: str) -> list[tuple[str, int]]:
        """A node's relations take turns, so that its one birthplace survives beside a thousand films."""
        if node not in self._followed:
            turns: dict[tuple[str, bool], int] = {}
            ranked: list[tuple[int, int, tuple[str, int]]] = []
            for step in sorted(self._adjacency.get(node, ()), key=lambda step: self._sort_key(*self.edges[step[1]])):
                head, relation, _ = self.edges[step[1]]
                role = relation, head == node
                turns[role] = turns.get(role, 0) + 1
                ranked.append((turns[role], len(ranked), step))
            self._followed[node] = [step for *_, step in sorted(ranked)[:EDGES_PER_NODE]]
        return self._followed[node]
