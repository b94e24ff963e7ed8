"""Metrics that ask only whether an answer is right."""

from missdiag_core.scoring.metrics.base import Metric

METRICS = (
    Metric("hits_at_1", "Hits@1", lambda match: float(0 in match.exact)),
    Metric("hits_any", "any hit", lambda match: float(bool(match.exact))),
)
