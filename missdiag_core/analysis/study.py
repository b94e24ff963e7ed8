"""One data set of a results file, as arrays. DuckDB joins and numbers the rows, once for each metric."""

import json
import threading
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from missdiag_core.analysis.statistics import Array
from missdiag_core.errors import unknown_name
from missdiag_core.protocol.conditions import REASONS
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.store.queries import Axes, Queries
from missdiag_core.store.reader import Reader

FAMILIES = ("trained", "prompting", "agent", "direct", "custom", "control")


class ScoreArrays(NamedTuple):
    """From 0 to 1; NaN where there is none."""

    complete: Array
    """Systems × instances."""
    perturbed: Array
    """Severities × systems × instances × operators."""


class Removals(NamedTuple):
    """Each is severities × instances × operators."""

    planned: Array
    """Whether any run covered the instance at this severity. Where none did, all the rest are 0."""
    feasible: Array
    reason: Array
    """Why it is infeasible, as a position in `REASONS`. Meaningless where it is feasible."""
    support: Array
    context: Array
    evidence: Array
    """Positions in `EVIDENCE_STATES`."""
    answer_present: Array


class Study:
    def __init__(self, reader: Reader, dataset: str) -> None:
        self.reader, self.dataset, self.queries = reader, dataset, Queries(reader, dataset)
        with reader.together():
            if not (described := reader.dataset(dataset)):
                raise unknown_name("data set", dataset, reader.datasets())
            self.protocol, self.about = json.loads(described.protocol), json.loads(described.about)
            self.judge = json.loads(described.judge or "{}")
            self.instances = self.queries.instances()
            self.systems = self._read_systems()
            """By name, family by family."""
            slots, scored = self.queries.slots(), self.queries.metrics()
            self.operators = [name for name in OPERATORS if any(operator == name for operator, _ in slots)]
            self.severities = sorted({severity for operator, severity in slots if operator in OPERATORS})
            self.metrics = [name for name in METRICS if name in scored]
            self._axes = Axes(
                self.severities, list(self.systems.index), list(self.instances["instance_id"]), self.operators
            )
            self.removals = self._read_removals()
        self._scores: dict[str, ScoreArrays] = {}
        self._loading = threading.Lock()

    def scores(self, metric: str) -> ScoreArrays:
        """All scores under one metric, read on first use."""
        with self._loading:
            if metric not in self._scores:
                with self.reader.together():
                    self._scores[metric] = self._read_scores(metric)
        return self._scores[metric]

    @cached_property
    def replies(self) -> pd.DataFrame:
        """By system: the counts of `Queries.replies`."""
        return self.queries.replies().reindex(self.systems.index, fill_value=0)

    def finished(self, metric: str, severity: float) -> Array:
        """Systems × instances: whether the complete graph and every feasible one at this severity are scored."""
        scores, at = self.scores(metric), self.severities.index(severity)
        feasible = self.removals.feasible[at]
        missing = (np.isnan(scores.perturbed[at]) & feasible).any(2)
        return ~np.isnan(scores.complete) & ~missing & feasible.any(1)

    def _read_systems(self) -> pd.DataFrame:
        systems = self.queries.systems(FAMILIES).set_index("system")
        for column in ("settings", "versions"):
            systems[column] = [json.loads(text) for text in systems[column]]
        systems["keeps_orphans"] = [bool(settings.get("keeps_orphans")) for settings in systems["settings"]]
        systems["running"] = systems["answered"] + systems["failed"] < systems["planned"]
        return systems

    def _read_removals(self) -> Removals:
        rows = self.queries.removals(self._axes, list(EVIDENCE_STATES), list(REASONS))
        arrays = {}
        for name in Removals._fields:
            values = rows[name].to_numpy()
            arrays[name] = np.zeros((len(self.severities), len(self.instances), len(self.operators)), values.dtype)
            arrays[name][rows["severity"], rows["instance_id"], rows["operator"]] = values
        return Removals(**arrays)

    def _read_scores(self, metric: str) -> ScoreArrays:
        complete = np.full((len(self.systems), len(self.instances)), np.nan)
        rows = self.queries.complete_scores(self._axes, metric)
        complete[rows["system"], rows["instance_id"]] = rows["score"]

        perturbed = np.full([len(names) for names in self._axes], np.nan)
        rows = self.queries.perturbed_scores(self._axes, metric)
        perturbed[rows["severity"], rows["system"], rows["instance_id"], rows["operator"]] = rows["score"]

        if self.systems["too_long"].any():
            # One prompt that did not fit drops the whole instance for that system.
            rows = self.queries.too_long(self._axes)
            complete[rows["system"], rows["instance_id"]] = np.nan
            perturbed[:, rows["system"], rows["instance_id"]] = np.nan
        return ScoreArrays(complete, perturbed)


def open_study(path: Path, dataset: str | None = None) -> Study:
    """The named data set of the results file at `path`, or its only one."""
    reader = Reader(path)
    return Study(reader, reader.dataset_named(dataset))
