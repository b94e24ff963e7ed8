"""Any edge, with equal chance."""

from missdiag_core.protocol.hashing import shuffled
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators.base import Operator, Ties


def _candidates(instance: Instance, ties: Ties, severity: float) -> list[int]:
    return shuffled(len(instance.edges), "random", *ties.scope, severity)


OPERATOR = Operator("random", "any edge, with equal chance", _candidates, nested=False)
