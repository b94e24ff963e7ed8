"""Whole relations, the most frequent first."""

from collections import Counter

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators.base import Operator, Ties


def _candidates(instance: Instance, ties: Ties, severity: float) -> list[int]:
    counts = Counter(relation for _, relation, _ in instance.edges)
    order = sorted(counts, key=lambda relation: (-counts[relation], ties.key(relation)))
    block = {relation: rank for rank, relation in enumerate(order)}
    return ties.rising({position: block[relation] for position, (_, relation, _) in enumerate(instance.edges)})


OPERATOR = Operator("relation", "the edges of one relation after another, the most frequent first", _candidates)
