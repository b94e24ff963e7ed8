"""The evidence for an instance's gold answers, and what a version did to it."""

from missdiag_core.protocol.graph import distances
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.version import Version

EVIDENCE_STATES = {
    "answer_removed": "a gold node lost its last edge",
    "disconnected": "a gold node no longer reaches any other source",
    "weakened": "an edge at a gold node went, or a source is now farther from it",
    "peripheral": "only other support edges went",
    "added": "edges were added, and no support edge went",
    "intact": "only context edges went, or none",
    "unaligned": "no node matches a gold answer",
}


def evidence_state(version: Version) -> str:
    """The first of `EVIDENCE_STATES` that holds. A gold node that has gone out of reach is `disconnected`."""
    instance, removed = version.instance, frozenset(version.removed)
    if not instance.answer_nodes:
        return "unaligned"
    if removed <= instance.context:
        return "added" if version.added else "intact"
    at_gold = [[position for _, position in instance.adjacency.get(node, ())] for node in instance.answer_nodes]
    if any(positions and removed.issuperset(positions) for positions in at_gold):
        return "answer_removed"
    # Without the added edges, since one that leads to a gold node is no evidence for it.
    cut = Version(instance, version.removed) if version.beyond else version
    before, after = distances_to_gold(Version(instance)), distances_to_gold(cut)
    if set().union(*before.values()) != set().union(*after.values()):
        return "disconnected"
    if before != after or any(not removed.isdisjoint(positions) for positions in at_gold):
        return "weakened"
    return "peripheral"


def distances_to_gold(version: Version) -> dict[str, dict[str, int]]:
    """For each source, its distance to every other gold node that the given edges join it to."""
    withheld = version.withheld
    return version.extended.gold_distances(withheld) if withheld else version.extended.source_to_gold


def gold_with_an_edge(instance: Instance, without: frozenset[int]) -> list[str]:
    """The gold nodes that some edge names, other than those at the positions `without`."""
    return [
        node
        for node in instance.answer_nodes
        if any(position not in without for _, position in instance.adjacency.get(node, ()))
    ]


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
