"""Edges, and distances over them with direction ignored."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import singledispatch
from itertools import chain

Edge = tuple[str, str, str]
"""Head, relation and tail, each by its id where it has one, else by its text."""

Adjacency = Mapping[str, Sequence[tuple[str, int]]]
"""For each node: the far end and the position of every edge that touches it."""

EDGES_PER_NODE = 100
"""The most edges followed out of one node by default, so that a hub such as `male` does not bring in half the graph."""


@singledispatch
def nodes_of(edges: Iterable[Edge]) -> list[str]:
    """The nodes, in order of first appearance."""
    terms = list(chain.from_iterable(edges))
    del terms[1::3]
    return list(dict.fromkeys(terms))


def adjacency_of(edges: Iterable[Edge]) -> Adjacency:
    touching: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for position, (head, _, tail) in enumerate(edges):
        touching[head].append((tail, position))
        if head != tail:
            touching[tail].append((head, position))
    return dict(touching)


def distances(adjacency: Adjacency, starts: Iterable[str], until: Collection[str] = ()) -> dict[str, int]:
    """Hops from the nearest of `starts` to each node that can be reached.

    The search may stop once it has reached all of `until`, and has then found every node that is nearer than the
    farthest of those.
    """
    found = dict.fromkeys(starts, 0)
    frontier, hops = list(found), 0

    def is_next(node: str) -> bool:
        return any(neighbour in found for neighbour, _ in adjacency.get(node, ()))

    while frontier:
        hops += 1
        # The last step is the widest, so it is taken backwards.
        if until and all(node in found or is_next(node) for node in until):
            return found | {node: hops for node in until if node not in found}
        reached = []
        for node in frontier:
            for neighbour, _ in adjacency.get(node, ()):
                if neighbour not in found:
                    found[neighbour] = hops
                    reached.append(neighbour)
        frontier = reached
    return found
