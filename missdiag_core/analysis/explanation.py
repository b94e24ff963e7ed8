"""What `--explain` found out about one system on one instance."""

from dataclasses import dataclass
from typing import Self

from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.store.dossier import Dossier


@dataclass(frozen=True)
class Culprits:
    """Edges whose removal alone was shown to cost as much as a condition's whole removal did."""

    edges: tuple[int, ...]
    verified: bool
    """Whether it was also shown that none of them can be left in."""


@dataclass(frozen=True)
class Explanation:
    metric: str
    """The only one under which it holds."""
    culprits: dict[tuple[str, float], Culprits]
    """By operator and severity, for the losses of draw 0 that were searched."""
    effects: dict[int, float]
    """δ in points of each edge that was tested alone. The others are unknown, and not 0."""
    unconfirmed: frozenset[tuple[str, float]] = frozenset()
    """The operators and severities whose loss could not be told from the system's own variation."""

    @classmethod
    def of(cls, dossier: Dossier) -> Self | None:
        """None if the instance was not explained."""
        with dossier.reader.together():
            if not (searches := dossier.searches()):
                return None
            effects = {edge: 100 * delta for edge, delta in dossier.edge_effects().items()}
        losses = {(row.operator, row.severity): row for row in searches if row.operator != COMPLETE}
        culprits = {place: Culprits(tuple(row.culprits), row.verified) for place, row in losses.items() if row.culprits}
        return cls(searches[0].metric, culprits, effects, frozenset(losses.keys() - culprits.keys()))

    @property
    def weightiest(self) -> list[int]:
        """The edges that have an effect, the largest first, and a loss before an equal gain."""
        effects = self.effects
        return sorted(filter(effects.get, effects), key=lambda edge: (-abs(effects[edge]), -effects[edge], edge))
