"""One data set of a results file, as arrays. DuckDB numbers the rows, and each metric is read on first use."""

import json
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from missdiag_core.analysis.arrays import UNANSWERED, DrawGraphs, DrawScores, Removals, ScoreArrays, of_graphs
from missdiag_core.analysis.coverage import draws_reached
from missdiag_core.analysis.memory import Memory
from missdiag_core.analysis.statistics import Array
from missdiag_core.errors import unknown_name
from missdiag_core.protocol.conditions import COMPLETE, REASONS
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.protocol.placebo import REORDER
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.store.queries import Axes, Queries
from missdiag_core.store.reader import Reader

FAMILIES = ("trained", "prompting", "agent", "direct", "custom", "control")
Read = TypeVar("Read")


class Study:
    key = None
    """For `remembered`."""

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
            self.reader_versions, self.readers = self.queries.reader_versions(), self.queries.readers()
            slots, scored = self.queries.slots(), self.queries.metrics()
            self.operators = [name for name in OPERATORS if any(operator == name for operator, _ in slots)]
            self.severities = sorted({severity for operator, severity in slots if operator in OPERATORS})
            self.metrics = [name for name in METRICS if name in scored]
            self.has_placebo = any(operator == REORDER for operator, _ in slots)
            self.stored_draws = self.queries.draws()
            names = list(self.systems.index), list(self.instances["instance_id"])
            self._axes = Axes(range(self.stored_draws), self.severities, *names, self.operators, self.queries.graphs())
            self._graphs = self._read_graphs()
            self.draw_removals = self._read_removals()
        self.removals = self.draw_removals.at(0)
        """Those of draw 0, by severity. What is planned and feasible is the same in every draw."""
        self.draws = self._count_draws()
        """Severities × systems: how many draws, from draw 0 on, a system's figures rest on."""
        self.memory: Memory = {}
        self._read: dict[Hashable, Any] = {}
        self._scores: dict[str, ScoreArrays] = {}
        self._finished: dict[tuple[str, float], Array] = {}

    def scores(self, metric: str) -> ScoreArrays:
        """All scores under one metric, as means over each system's `draws`."""
        if metric not in self._scores:
            self._scores[metric] = self.draw_scores(metric).over(self.draws)
        return self._scores[metric]

    def draw_scores(self, metric: str) -> DrawScores:
        """All scores under one metric in every stored draw, read on first use."""
        return self._read_once(("scores", metric), lambda: self._read_scores(metric))

    def scores_of(self, instance_id: str, metric: str, severity: float, draw: int) -> dict[tuple[str, str], float]:
        """One instance's scores by system and operator, with `complete` among those."""
        scores, row = self.draw_scores(metric), self._axes.instance_id.index(instance_id)
        at, lacking = self.severities.index(severity), np.full((len(self.systems), len(self.operators)), np.nan)
        after = scores.perturbed[draw, at, :, row] if draw < self.stored_draws else lacking
        return {
            (system, operator): score
            for system, values in zip(self._axes.system, np.column_stack([scores.complete[:, row], after]), strict=True)
            for operator, score in zip([COMPLETE, *self.operators], values.tolist(), strict=True)
            if not np.isnan(score)
        }

    def changed_answers(self, severity: float) -> Array:
        """Draws × systems × instances × operators, the placebo last: whether the complete graph had other answers."""
        changed = self._read_once(
            "changed", lambda: self._by_graph(self.queries.changed_answers(self._axes), "changed", False)
        )
        removals = self._graphs.perturbed[:, self.severities.index(severity)]
        return of_graphs(changed, np.concatenate([removals, self._graphs.reordered[..., None]], -1), 1)

    @property
    def replies(self) -> pd.DataFrame:
        """By system: the counts of `Queries.replies`."""
        return self._read_once("replies", lambda: self.queries.replies().reindex(self.systems.index, fill_value=0))

    def finished(self, metric: str, severity: float) -> Array:
        """Systems × instances: whether the complete graph and every feasible one at this severity are scored."""
        if (metric, severity) not in self._finished:
            scores, at = self.scores(metric), self.severities.index(severity)
            feasible = self.removals.feasible[at]
            missing = (np.isnan(scores.perturbed[at]) & feasible).any(2)
            self._finished[metric, severity] = ~np.isnan(scores.complete) & ~missing & feasible.any(1)
        return self._finished[metric, severity]

    def _read_once(self, key: Hashable, read: Callable[[], Read]) -> Read:
        """One thread at a time has the file, so whoever asks meanwhile waits for the same result."""
        if key not in self._read:
            with self.reader.together():
                if key not in self._read:
                    self._read[key] = read()
        return self._read[key]

    def _read_systems(self) -> pd.DataFrame:
        systems = self.queries.systems(FAMILIES).set_index("system")
        for column in ("settings", "versions"):
            systems[column] = [json.loads(text) for text in systems[column]]
        systems["keeps_orphans"] = [bool(settings.get("keeps_orphans")) for settings in systems["settings"]]
        systems["running"] = systems["answered"] + systems["failed"] < systems["planned"]
        return systems

    def _read_removals(self) -> Removals:
        rows = self.queries.removals(self._axes, list(EVIDENCE_STATES), list(REASONS))
        names = ["draw", "severity", "instance_id", "operator"]
        return Removals(*(_placed(rows, column, self._axes, names, 0) for column in Removals._fields))

    def _count_draws(self) -> Array:
        if self.stored_draws == 1:
            return np.ones((len(self.severities), len(self.systems)), int)
        answered = self._graphs.perturbed != UNANSWERED
        feasible = self.removals.feasible[:, None]
        done = (answered | ~feasible).all(-1) & feasible.any(-1)
        return np.maximum(1, draws_reached(done, done[0]))

    def _read_graphs(self) -> DrawGraphs:
        def graphs(names: list[str], operators: list[str]) -> Array:
            return _placed(self.queries.answered(self._axes, names, operators), "graph", self._axes, names, UNANSWERED)

        pair = ["system", "instance_id"]
        return DrawGraphs(
            graphs(pair, [COMPLETE]),
            graphs(["draw", "severity", *pair, "operator"], self.operators),
            graphs(["draw", *pair], [REORDER]),
        )

    def _by_graph(self, rows: pd.DataFrame, column: str, missing: float) -> Array:
        """Systems × graphs, for `of_graphs`."""
        placed = _placed(rows, column, self._axes, ["system", "graph"], missing)
        return np.pad(placed, [(0, 0), (0, 1)], constant_values=missing)

    def _read_scores(self, metric: str) -> DrawScores:
        scores, graphs = self._by_graph(self.queries.scores(self._axes, metric), "score", np.nan), self._graphs
        complete, perturbed = of_graphs(scores, graphs.complete, 0), of_graphs(scores, graphs.perturbed, 2)
        if self.systems["too_long"].any():
            # One prompt that did not fit drops the whole instance for that system.
            rows = self.queries.too_long(self._axes)
            complete[rows["system"], rows["instance_id"]] = np.nan
            perturbed[:, :, rows["system"], rows["instance_id"]] = np.nan
        return DrawScores(complete, perturbed, of_graphs(scores, graphs.reordered, 1))


def _placed(rows: pd.DataFrame, column: str, axes: Axes, names: Sequence[str], missing: float) -> Array:
    """A column's values in an array with the axes `names`, along which `rows` gives their positions."""
    values = rows[column].to_numpy()
    array = np.full([len(getattr(axes, name)) for name in names], missing, values.dtype)
    array[tuple(rows[name] for name in names)] = values
    return array


def open_study(path: Path, dataset: str | None = None) -> Study:
    """The named data set of the results file at `path`, or its only one."""
    reader = Reader(path)
    return Study(reader, reader.dataset_named(dataset))
