"""Whole relations, the most frequent first."""

from collections import Counter

from missdiag_core.protocol.budget import budget
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators.base import Operator, Ties


def _candidates(instance: Instance, ties: Ties, severity: float) -> list[int]:
    relations = [relation for _, relation, _ in instance.edges]
    counts, to_go = Counter(relations), budget(len(relations), severity)
    block: dict[str, int] = {}
    for relation in sorted(counts, key=lambda name: (-counts[name], ties.key(instance.unmasked.get(name, name)))):
        if to_go <= 0:
            break
        block[relation] = len(block)
        to_go -= counts[relation]
    return ties.rising({position: block[relation] for position, relation in enumerate(relations) if relation in block})


OPERATOR = Operator("relation", "the edges of one relation after another, the most frequent first", _candidates)
