"""Where the dashboard's scripts and the bundled data are, in a wheel or in a clone."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parent
DATA = ROOT / "data"
DEMO_CONFIG = DATA / "demo" / "sweep.toml"
DEMO_RESULTS = DATA / "demo" / "results.duckdb.gz"

DATABASE_VARIABLE = "MISSDIAG_DB"
"""Tells the dashboard's scripts which results file to show."""
PINS_VARIABLE = "MISSDIAG_PINS"
"""Names the file that holds the pins, where that is not beside the results file."""


def user_folder() -> Path:
    """For what a user made and has no other place for."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "missdiag"


def cache_folder() -> Path:
    if chosen := os.environ.get("MISSDIAG_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "missdiag"
