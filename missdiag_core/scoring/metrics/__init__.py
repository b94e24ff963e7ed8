"""The metrics, by name."""

from importlib import import_module

from missdiag_core.errors import unknown_name
from missdiag_core.scoring.metrics.base import Metric

_MODULES = ("overlap", "hits")

METRICS: dict[str, Metric] = {
    metric.name: metric for module in _MODULES for metric in import_module(f"{__name__}.{module}").METRICS
}
DEFAULT_METRIC = "exact_f1"


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise unknown_name("metric", name, METRICS)
    return METRICS[name]
