"""One data set of a results file, as arrays. DuckDB joins and numbers the rows, once for each metric."""

import json
import threading
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from missdiag_core.analysis.arrays import DrawScores, Removals, ScoreArrays
from missdiag_core.analysis.coverage import NEARLY_ALL, draws_reached
from missdiag_core.analysis.statistics import Array
from missdiag_core.errors import unknown_name
from missdiag_core.protocol.conditions import REASONS
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.protocol.placebo import REORDER
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.store.queries import Axes, Queries
from missdiag_core.store.reader import Reader

FAMILIES = ("trained", "prompting", "agent", "direct", "custom", "control")


class Study:
    """Its `scores` and `removals` cover the first `draws` of each severity, the same for every system."""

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
            self.has_placebo = any(operator == REORDER for operator, _ in slots)
            self.stored_draws = self.queries.draws()
            names = list(self.systems.index), list(self.instances["instance_id"])
            self._axes = Axes(range(self.stored_draws), self.severities, *names, self.operators)
            self.draw_removals = self._read_removals()
            self._begun, self.draws_done = self._read_progress()
            """Severities × systems: the instances with draw 0 answered, and the draws that are done on nearly all."""
        self._draw_scores: dict[str, DrawScores] = {}
        self._loading = threading.Lock()
        self._cover(self.shared_draws(names[0]))
        self._twins = {self.draws: self} if self.stored_draws > 1 else {}

    def _cover(self, draws: tuple[int, ...]) -> None:
        self.draws, self.removals = draws, self.draw_removals.over(draws)
        self.queries = Queries(self.reader, self.dataset, dict(zip(self.severities, draws, strict=True)))
        self._scores: dict[str, ScoreArrays] = {}

    def shared_draws(self, systems: Sequence[str], wait_for_all: bool = False) -> tuple[int, ...]:
        """For each severity, the draws that `systems` all have. Those far behind count only with `wait_for_all`."""
        columns = self.systems.index.isin(systems)
        begun, done = self._begun[:, columns], self.draws_done[:, columns]
        counted = (begun > 0) & (wait_for_all | (begun >= NEARLY_ALL * begun.max(1, initial=0, keepdims=True)))
        return tuple(int(min(each[chosen], default=1)) for each, chosen in zip(done, counted, strict=True))

    def over(self, draws: tuple[int, ...]) -> "Study":
        """This study, covering other numbers of draws. The two share all that is read from the file."""
        if draws == self.draws:
            return self
        with self._loading:
            if draws not in self._twins:
                self._twins[draws] = copy(self)
                self._twins[draws]._cover(draws)
        return self._twins[draws]

    def scores(self, metric: str) -> ScoreArrays:
        """All scores under one metric, as means over `draws`."""
        if metric not in self._scores:
            self._scores[metric] = self.draw_scores(metric).over(self.draws)
        return self._scores[metric]

    def draw_scores(self, metric: str) -> DrawScores:
        """All scores under one metric in every stored draw, read on first use."""
        with self._loading:
            if metric not in self._draw_scores:
                with self.reader.together():
                    self._draw_scores[metric] = self._read_scores(metric)
        return self._draw_scores[metric]

    def changed_answers(self, severity: float) -> Array:
        """Draws × systems × instances × operators, the placebo last: whether the complete graph had other answers."""
        axes = self._axes._replace(operator=[*self.operators, REORDER])
        rows = self.queries.changed_answers(axes, severity)
        return _placed(rows, "changed", axes, ["draw", "system", "instance_id", "operator"], False)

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
        names = ["draw", "severity", "instance_id", "operator"]
        return Removals(*(_placed(rows, column, self._axes, names, 0) for column in Removals._fields))

    def _read_progress(self) -> tuple[Array, Array]:
        if self.stored_draws == 1:
            ones = np.ones((len(self.severities), len(self.systems)), int)
            return ones, ones
        answered = _placed(self.queries.answered(self._axes), "answered", self._axes, Axes._fields, False)
        feasible = self.draw_removals.feasible[0][:, None]
        done = (answered | ~feasible).all(-1) & feasible.any(-1)
        return done[0].sum(-1), draws_reached(done, done[0])

    def _read_scores(self, metric: str) -> DrawScores:
        queries, axes, pair = self.queries, self._axes, ["system", "instance_id"]
        complete = _placed(queries.complete_scores(axes, metric), "score", axes, pair, np.nan)
        perturbed = _placed(queries.perturbed_scores(axes, metric), "score", axes, Axes._fields, np.nan)
        reordered = np.full((self.stored_draws, *complete.shape), np.nan)
        if self.has_placebo:
            reordered = _placed(queries.placebo_scores(axes, metric), "score", axes, ["draw", *pair], np.nan)

        if self.systems["too_long"].any():
            # One prompt that did not fit drops the whole instance for that system.
            rows = queries.too_long(axes)
            complete[rows["system"], rows["instance_id"]] = np.nan
            perturbed[:, :, rows["system"], rows["instance_id"]] = np.nan
        return DrawScores(complete, perturbed, reordered)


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
