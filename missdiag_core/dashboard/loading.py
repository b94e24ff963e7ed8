"""The results file, read again only when it has changed."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

import streamlit as st

from missdiag_core.resources import DATABASE_VARIABLE
from missdiag_core.stats.study import Study
from missdiag_core.store.connection import FileState, file_state
from missdiag_core.store.reader import Reader

_DEFAULT_FILE = "results.duckdb"
_STUDIES_KEPT = 3


@dataclass
class Snapshot:
    reader: Reader
    datasets: list[str]
    _studies: dict[str, Study] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def study(self, dataset: str) -> Study:
        with self._lock:
            if dataset not in self._studies:
                self._studies = dict(list(self._studies.items())[1 - _STUDIES_KEPT :])
                self._studies[dataset] = Study(self.reader, dataset)
            return self._studies[dataset]


def database_path() -> Path:
    return Path(os.environ.get(DATABASE_VARIABLE) or _DEFAULT_FILE)


def snapshot(path: Path) -> Snapshot:
    return _snapshot(path, file_state(path))


@st.cache_resource(max_entries=1, show_spinner=False)
def _snapshot(path: Path, state: FileState) -> Snapshot:
    """`state` is only the cache's key."""
    reader = Reader(path)
    return Snapshot(reader, reader.datasets())
