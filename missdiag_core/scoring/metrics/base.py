"""What a metric is."""

from collections.abc import Callable
from dataclasses import dataclass

from missdiag_core.scoring.matching import Match


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    score: Callable[[Match], float]
    """From 0 to 1; higher is better."""
    semantic: bool = False
    """Whether it needs `Match.equivalent`, and so a model."""
