"""What an operator is, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.version import Version

REASONS = {
    "no_sources": "no source entity is known for the question",
    "no_answer_node": "no node matches a gold answer",
    "no_candidates": "the graph has no edge of the kind that this operator removes",
    "no_row": "the operator's file has no row for the question",
    "no_stand_in": "the background has no other node that could take a gold node's place",
}
SNAPSHOT = "snapshot"


class Infeasible(Exception):
    """An operator cannot be applied to an instance. The argument is a key of `REASONS`."""


def budget(edge_count: int, severity: float) -> int:
    """κ: at least one edge and never all. α·n is exact decimal arithmetic, and halves round to even."""
    if edge_count <= 1 or severity == 0:
        return 0
    return min(edge_count - 1, max(1, round(Decimal(str(severity)) * edge_count)))


class Draw:
    """One instance, with the chance of one draw. `highest` is the greatest severity that will be asked for."""

    def __init__(self, instance: Instance, number: int = 0, highest: float = 1) -> None:
        self.instance, self.number, self.highest = instance, number, highest
        self.scope = (instance.seed, instance.id, number) if number else (instance.seed, instance.id)
        """What seeds every chance of this draw."""
        self.tie_breaker = hasher("tie", *self.scope)
        """A hash that is unrelated to an edge's position, and the same at every severity."""

    def budget(self, severity: float) -> int:
        return budget(len(self.instance.edges), severity)

    def rising(self, ranks: Mapping[int, int]) -> list[int]:
        """The edge positions that `ranks` holds, lowest rank first."""
        edges = self.instance.unmasked_edges(positions := list(ranks))
        return sorted(map(positions.__getitem__, self.tie_breaker.order(edges)), key=ranks.__getitem__)


@dataclass(frozen=True)
class Operator:
    name: str
    description: str
    """What it does, to follow its name in a sentence."""
    apply: Callable[[Draw, float], Version]
    """The version of the draw's instance at a severity. It may raise `Infeasible`."""
    has_severity: bool = True
    """Without one, it is stored at 0 and shown at every severity."""
    has_draws: bool = True
    kind: str = ""
    """For one that is made from the data or from a file, whatever its name."""
    summary: tuple[str, ...] = ()
    """For `validate`: clauses that follow its name."""
    source: str = ""
    """A fingerprint of what it must always be made from. Without one, it is checked by its graphs alone."""
