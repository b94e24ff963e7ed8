"""Context edges: true facts about a source that the benchmark's support leaves out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from itertools import filterfalse

from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.hashing import Hasher


class Background:
    """The edges of a background graph that touch one of the given anchors."""

    def __init__(self, anchors: Set[str]) -> None:
        self._anchors = anchors
        self.touching: defaultdict[str, set[Edge]] = defaultdict(set)
        self.labels: dict[str, str] = {}

    def add(self, edges: Iterable[Edge], labels: Mapping[str, str]) -> None:
        anchors = self._anchors
        for edge in filterfalse(anchors.isdisjoint, edges):
            if edge[0] not in anchors and edge[2] not in anchors:
                continue
            for end in (edge[0], edge[2]):
                if end in anchors:
                    self.touching[end].add(edge)
            for term in edge:
                if term in labels:
                    # Rows may label one id differently; the least label does not depend on their order.
                    self.labels[term] = min(labels[term], self.labels.get(term, labels[term]))


def choose_context(
    background: Background, anchors: Sequence[str], is_new: Callable[[str], bool], limit: int, sort_key: Hasher
) -> list[Edge]:
    """At most `limit` edges, each from an anchor to a different new node, the anchors taking turns."""
    touching = {anchor: list(background.touching.get(anchor, ())) for anchor in sorted(anchors, key=sort_key)}
    queues = {anchor: map(edges.__getitem__, sort_key.order(edges)) for anchor, edges in touching.items()}
    chosen: dict[str, Edge] = {}
    while queues and len(chosen) < limit:
        for anchor, queue in list(queues.items())[: limit - len(chosen)]:
            for edge in queue:
                far_end = edge[2] if edge[0] == anchor else edge[0]
                if far_end not in chosen and is_new(far_end):
                    chosen[far_end] = edge
                    break
            else:
                del queues[anchor]
    return list(chosen.values())
