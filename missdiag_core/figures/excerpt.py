"""The part of a large graph that is worth drawing."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from missdiag_core.protocol.graph import distances
from missdiag_core.protocol.instance import Instance

DRAWN_WHOLE = 30
USUAL_EDGES = 14
"""How much is drawn at first of a graph with more edges than `DRAWN_WHOLE`."""


def excerpt(instance: Instance, removals: Iterable[Sequence[int]], most: int) -> list[int]:
    """Paths from sources to answers; then, by turns, the nearest edges of each removal, and of the whole graph."""
    if len(instance.edges) <= max(most, DRAWN_WHOLE):
        return list(range(len(instance.edges)))
    nearness = distances(instance.adjacency, [*instance.sources, *instance.answer_nodes])

    def near(position: int) -> int:
        head, _, tail = instance.edges[position]
        return min(nearness.get(head, len(nearness)), nearness.get(tail, len(nearness)))

    queues = [sorted(edges, key=near) for edges in (*removals, range(len(instance.edges)))]
    by_turns = (edge for turn in zip_longest(*queues) for edge in turn if edge is not None)
    chosen: dict[int, None] = {}
    for edge in chain(islice(_paths(instance), most // 2), by_turns):
        chosen[edge] = None
        if len(chosen) == most:
            break
    return sorted(chosen)


def _paths(instance: Instance) -> Iterator[int]:
    """The edges of one shortest path from each source to each answer."""
    for source in instance.sources:
        hops = distances(instance.adjacency, [source], until=instance.answer_nodes)
        for node in instance.answer_nodes:
            while hops.get(node):
                node, edge = next(step for step in instance.adjacency[node] if hops.get(step[0]) == hops[node] - 1)
                yield edge
