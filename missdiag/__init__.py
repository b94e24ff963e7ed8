"""MissDiag: how a knowledge-graph QA system breaks once facts go missing. These names are the public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from missdiag._api import load, perturb, run
    from missdiag._results import Results, compare
    from missdiag_core.datasets.dataset import Dataset
    from missdiag_core.errors import MissDiagError
    from precompute.contract import System, SystemInput

__all__ = ["Dataset", "MissDiagError", "Results", "System", "SystemInput", "compare", "load", "perturb", "run"]

_HOMES = {
    "Dataset": "missdiag_core.datasets.dataset",
    "MissDiagError": "missdiag_core.errors",
    "Results": "missdiag._results",
    "System": "precompute.contract",
    "SystemInput": "precompute.contract",
    "compare": "missdiag._results",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'missdiag' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "missdiag._api")), name)


def __dir__() -> list[str]:
    return __all__
