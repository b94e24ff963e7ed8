"""Edges around the question's entities that do not touch an answer."""

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators.base import Operator, Ties


def _candidates(instance: Instance, ties: Ties, severity: float) -> list[int]:
    sources, answers = set(instance.sources), set(instance.answer_nodes)
    # One end is a source, so τ is 0 if the other is too, and otherwise 1.
    tau = {
        position: int(neighbour not in sources)
        for source in sources - answers
        for neighbour, position in instance.adjacency.get(source, ())
        if neighbour not in answers
    }
    return ties.rising(tau)


OPERATOR = Operator(
    "source_context",
    "edges at a question entity that do not touch an answer",
    _candidates,
    needs_sources=True,
    needs_answers=True,
)
