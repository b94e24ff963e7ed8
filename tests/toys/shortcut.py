"""A toy operator that adds an edge: from the question's entity to a node that is no answer."""

from missdiag_core.protocol.operators.base import Draw, Infeasible, Operator
from missdiag_core.protocol.version import Version


def _shortcut(draw: Draw, severity: float) -> Version:
    if not draw.instance.sources:
        raise Infeasible("no_sources")
    return Version(draw.instance, added=((draw.instance.sources[0], "see also", "Atlantis"),))


OPERATORS = (Operator("shortcut", "adds an edge to Atlantis", _shortcut, has_severity=False, has_draws=False),)
