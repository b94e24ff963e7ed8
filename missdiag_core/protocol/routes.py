"""The edges that are evidence for an instance's answers."""

from missdiag_core.protocol.graph import distances
from missdiag_core.protocol.instance import Instance


def evidence_edges(instance: Instance) -> frozenset[int]:
    """The positions of the edges that touch a gold node, or lie on a shortest path from a source to one."""
    adjacency, gold = instance.adjacency, instance.answer_nodes
    evidence = {position for node in gold for _, position in adjacency.get(node, ())}
    for source in instance.sources if gold else ():
        hops = distances(adjacency, [source], until=gold)
        on_a_path = {node for node in gold if node in hops}
        unwalked = list(on_a_path)
        while unwalked:
            node = unwalked.pop()
            for neighbour, position in adjacency.get(node, ()):
                if hops.get(neighbour) == hops[node] - 1:
                    evidence.add(position)
                    if neighbour not in on_a_path:
                        on_a_path.add(neighbour)
                        unwalked.append(neighbour)
    return frozenset(evidence)
