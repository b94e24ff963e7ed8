"""What an operator is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.instance import Instance


class Ties:
    """Breaks ties by a hash that is unrelated to an edge's position and the same at every severity."""

    def __init__(self, instance: Instance, draw: int = 0) -> None:
        self.scope = (instance.seed, instance.id, draw) if draw else (instance.seed, instance.id)
        """What seeds every chance of this draw."""
        self.key = hasher("tie", *self.scope)
        self._edge_at = instance.unmasked_edge if instance.unmasked else instance.edges.__getitem__

    def rising(self, ranks: Mapping[int, int]) -> list[int]:
        """The edge positions that `ranks` holds, lowest rank first."""
        positions = list(ranks)
        by_chance = map(positions.__getitem__, self.key.order(map(self._edge_at, positions)))
        return sorted(by_chance, key=ranks.__getitem__)


@dataclass(frozen=True)
class Operator:
    name: str
    description: str
    candidates: Callable[[Instance, Ties, float], list[int]]
    """The positions of the edges that may be removed at a severity, first to go first.

    Those beyond the severity's budget may be left out.
    """
    needs_sources: bool = False
    needs_answers: bool = False
    nested: bool = True
    """Whether the order is the same at every severity, so that removed sets only grow."""
