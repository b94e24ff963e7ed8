"""From a row to an instance: link, align, add context, fix the order."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from itertools import filterfalse

from missdiag_core.protocol.gold import Alignment, Gold
from missdiag_core.protocol.graph import Edge, nodes_of
from missdiag_core.protocol.hashing import Hasher, hasher
from missdiag_core.protocol.instance import Instance, Row
from missdiag_core.protocol.linking import Linker
from missdiag_core.protocol.neighbourhood import far_end
from missdiag_core.protocol.numbered import Numbered


class Background:
    """Where context edges come from: the edges of a background graph that touch one of the given anchors."""

    def __init__(self, anchors: Set[str]) -> None:
        self._anchors = anchors
        self.touching: defaultdict[str, set[Edge]] = defaultdict(set)
        self.labels: dict[str, str] = {}

    def add(self, edges: Iterable[Edge], labels: Mapping[str, str], unwanted: Set[str] = frozenset()) -> None:
        """`unwanted` are anchors at which these edges are of no use."""
        anchors = self._anchors
        for edge in edges.touching(anchors) if isinstance(edges, Numbered) else filterfalse(anchors.isdisjoint, edges):
            if edge[0] not in anchors and edge[2] not in anchors:
                continue
            for end in (edge[0], edge[2]):
                if end in anchors and end not in unwanted:
                    self.touching[end].add(edge)
            for term in edge:
                if term in labels:
                    # Rows may label one id differently; the least label does not depend on their order.
                    self.labels[term] = min(labels[term], self.labels.get(term, labels[term]))


def link_sources(row: Row) -> tuple[str, ...]:
    """The nodes that the question mentions: those that the row gives, else those found in its text."""
    nodes = nodes_of(row.edges)
    if row.sources and all(source in nodes for source in row.sources):
        return tuple(dict.fromkeys(row.sources))
    return Linker(nodes, row.labels).sources(row.question, row.sources)


def build_instance(
    row: Row, seed: int = 0, context: int = 0, background: Background | None = None, reach: int | None = None
) -> Instance:
    """The instance of `row`, with up to `context` edges from `background` that lead to no gold answer."""
    sources = link_sources(row)
    nodes = {*sources, *nodes_of(row.edges)}
    labels = dict(row.labels)
    gold = Gold(row.answers, row.aliases, {node: labels[node] for node in nodes if node in labels})
    answer_nodes = set(filter(gold.named_by, nodes))
    alignment = Alignment(gold, answer_nodes)
    answers_at = alignment.answers_at
    if alignment.seeks_values:
        answer_nodes.update(filter(answers_at, nodes))

    added = []
    if background is not None:

        def is_new(node: str) -> bool:
            return not (node in nodes or answers_at(node) or answers_at(background.labels.get(node, node)))

        anchors = [source for source in sources if source not in answer_nodes]
        added = choose_context(background, anchors, is_new, context, hasher("context", seed, row.id))
        if added and background.labels:
            own_terms = nodes | {relation for _, relation, _ in row.edges}
            for edge in added:
                labels |= {term: background.labels[term] for term in set(edge) - own_terms if term in background.labels}

    # Context edges lead to new nodes, so they repeat none, and stay last.
    distinct = Numbered.of(Numbered.of(row.edges).plus(added).distinct())
    order = hasher("order", seed, row.id).order(distinct)
    return Instance(
        id=row.id,
        question=row.question,
        answers=row.answers,
        aliases=row.aliases,
        edges=distinct.take(order),
        context=frozenset(map(order.index, range(len(order) - len(added), len(order)))),
        labels=labels,
        sources=sources,
        answer_nodes=tuple(sorted(answer_nodes)),
        seed=seed,
        group=row.group,
        metadata=row.metadata,
        reach=reach,
    )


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
                if (end := far_end(edge, anchor)) not in chosen and is_new(end):
                    chosen[end] = edge
                    break
            else:
                del queues[anchor]
    return list(chosen.values())
