"""Any edge, with equal chance."""

from random import Random

from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators.base import Operator, Ties


def _candidates(instance: Instance, ties: Ties, severity: float) -> list[int]:
    # Python keeps the stream of `random()` the same across versions, which it does not promise of `shuffle`.
    draw = Random(int(digest("random", instance.seed, instance.id, severity), 16)).random
    return sorted(range(len(instance.edges)), key=lambda _: draw())


OPERATOR = Operator("random", "any edge, with equal chance", _candidates, nested=False)
