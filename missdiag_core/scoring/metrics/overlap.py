"""Metrics of the predicted set against the gold set."""

from missdiag_core.scoring.matching import Match
from missdiag_core.scoring.metrics.base import Metric


def _f1(match: Match, right: int) -> float:
    # One division, so that equal ratios are equal floats and δ is exactly 0.
    return 2 * right / (len(match.predicted) + len(match.gold))


METRICS = (
    Metric("exact_f1", "exact F1", lambda match: _f1(match, len(match.exact))),
    Metric(
        "semantic_f1",
        "semantic F1",
        lambda match: _f1(match, len(match.exact) + len(match.equivalent or ())),
        semantic=True,
    ),
    Metric("precision", "precision", lambda match: len(match.exact) / max(1, len(match.predicted))),
    Metric("recall", "recall", lambda match: len(match.exact) / len(match.gold)),
)
