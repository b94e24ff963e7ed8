"""From a row to an instance: link, align, add context, fix the order."""

from missdiag_core.protocol.context import Background, choose_context
from missdiag_core.protocol.gold import Alignment, Gold
from missdiag_core.protocol.graph import nodes_of
from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.instance import Instance, Row
from missdiag_core.protocol.linking import Linker


def link_sources(row: Row) -> tuple[str, ...]:
    """The nodes that the question mentions: those that the row gives, else those found in its text."""
    return Linker(nodes_of(row.edges), row.labels).sources(row.question, row.sources)


def build_instance(row: Row, seed: int = 0, context: int = 0, background: Background | None = None) -> Instance:
    """The instance of `row`, with up to `context` edges from `background` that lead to no gold answer."""
    sources = link_sources(row)
    nodes = {*sources, *nodes_of(row.edges)}
    labels = dict(row.labels)
    gold = Gold(row.answers, row.aliases, {node: labels[node] for node in nodes if node in labels})
    answers_at = Alignment(gold, nodes).answers_at
    answer_nodes = {node for node in nodes if answers_at(node)}

    added = []
    if background is not None:

        def is_new(node: str) -> bool:
            return not (node in nodes or answers_at(node) or answers_at(background.labels.get(node, node)))

        anchors = [source for source in sources if source not in answer_nodes]
        added = choose_context(background, anchors, is_new, context, hasher("context", seed, row.id))
        own_terms = nodes | {relation for _, relation, _ in row.edges} if added else nodes
        for edge in added:
            labels |= {term: background.labels[term] for term in set(edge) - own_terms if term in background.labels}

    position = hasher("order", seed, row.id)
    edges = tuple(sorted({*row.edges, *added}, key=lambda edge: position(*edge)))
    return Instance(
        id=row.id,
        question=row.question,
        answers=row.answers,
        aliases=row.aliases,
        edges=edges,
        context=frozenset(edges.index(edge) for edge in added),
        labels=labels,
        sources=sources,
        answer_nodes=tuple(sorted(answer_nodes)),
        seed=seed,
        group=row.group,
        metadata=row.metadata,
    )
