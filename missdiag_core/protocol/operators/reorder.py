"""The placebo: the complete graph with its edges in another order."""

from missdiag_core.protocol.operators.base import Draw, Operator
from missdiag_core.protocol.version import Version


def _reorder(draw: Draw, severity: float) -> Version:
    return Version(draw.instance, shuffle=draw.number)


OPERATORS = (Operator("reorder", "gives all the edges in another order", _reorder, has_severity=False),)
