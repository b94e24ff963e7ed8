"""What a removal did to the evidence for the gold answers."""

from missdiag_core.protocol.instance import Instance

EVIDENCE_STATES = {
    "answer_removed": "a gold node lost its last edge",
    "disconnected": "a gold node no longer reaches any other source",
    "weakened": "an edge at a gold node went, or a source is now farther from it",
    "peripheral": "only other support edges went",
    "intact": "only context edges went, or none",
    "unaligned": "no node matches a gold answer",
}


def evidence_state(instance: Instance, removed: frozenset[int]) -> str:
    """The first of `EVIDENCE_STATES` that holds."""
    if not instance.answer_nodes:
        return "unaligned"
    if removed <= instance.context:
        return "intact"
    at_gold = [[position for _, position in instance.adjacency.get(node, ())] for node in instance.answer_nodes]
    if any(positions and removed.issuperset(positions) for positions in at_gold):
        return "answer_removed"
    before, after = instance.source_to_gold, instance.gold_distances(removed)
    if set().union(*before.values()) != set().union(*after.values()):
        return "disconnected"
    if before != after or any(not removed.isdisjoint(positions) for positions in at_gold):
        return "weakened"
    return "peripheral"


def gold_with_an_edge(instance: Instance, removed: frozenset[int]) -> list[str]:
    """The gold nodes that a retained edge still names."""
    return [
        node
        for node in instance.answer_nodes
        if any(position not in removed for _, position in instance.adjacency.get(node, ()))
    ]
