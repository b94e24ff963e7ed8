"""One data set of a results file, as arrays. DuckDB numbers the rows, and each metric is read on first use."""

import json
from collections.abc import Callable, Collection, Hashable, Sequence
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from missdiag_core.errors import unknown_name
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.protocol.operators import OPERATORS, PAPER_OPERATORS, PLACEBO
from missdiag_core.protocol.operators.base import REASONS, SNAPSHOT
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.stats.answer_shares import Share, shares_by_graph
from missdiag_core.stats.memory import Memory
from missdiag_core.stats.statistics import Array
from missdiag_core.store.queries import Axes, Queries
from missdiag_core.store.reader import Reader
from missdiag_core.store.rows import OperatorRow

FAMILIES = ("trained", "prompting", "agent", "direct", "custom", "control")
Read = TypeVar("Read")
NEARLY_ALL = 0.8
"""Below this share of the instances, a system or a draw is too far behind to be counted in."""
_UNANSWERED = -1
_ROUNDING = 1e-12
Operators = tuple[str, ...]


class ScoreArrays(NamedTuple):
    """From 0 to 1, and NaN where there is none; or else the numbers of the graphs that were answered."""

    complete: Array
    """Systems × instances."""
    perturbed: Array
    """Severities × systems × instances × operators, after an axis of draws unless these are averaged."""


class Removals(NamedTuple):
    """Each is instances × operators, after any axes of draws and of severities."""

    planned: Array
    """Whether any run covered the instance at this severity. Where none did, all the rest are 0."""
    feasible: Array
    reason: Array
    """Why it is infeasible, as a position in `REASONS`. Meaningless where it is feasible."""
    support: Array
    """How many support edges went; over several draws, the mean. `context` and `added` are alike."""
    context: Array
    added: Array
    evidence: Array
    """Positions in `EVIDENCE_STATES`; over several draws, the gravest."""

    def at(self, *place: int | slice) -> "Removals":
        """A part, along the leading axes."""
        return Removals(*(array[place] for array in self))

    def together(self) -> "Removals":
        """From draw by draw to all the draws as one."""
        first, number = self.at(0), np.maximum(1, self.planned.sum(0))
        return first._replace(
            support=self.support.sum(0) / number,
            context=self.context.sum(0) / number,
            added=self.added.sum(0) / number,
            evidence=np.min(np.where(self.planned, self.evidence, first.evidence), axis=0),
        )


class Study:
    """A data set under one of its `operator_sets`: at first the first, and through `under` any other.

    The paper's operators are one set, since they share a cohort and a correction for multiple tests. Each other
    operator is a set of its own, so that adding one changes no figure of another.
    """

    key = None
    """For `remembered`, which then gives one result for all the sets."""

    def __init__(self, reader: Reader, dataset: str) -> None:
        self.reader, self.dataset, self.queries = reader, dataset, Queries(reader, dataset)
        self.memory: Memory = {}
        self._read: dict[Hashable, Any] = {}
        with reader.together():
            if not (described := reader.dataset(dataset)):
                raise unknown_name("data set", dataset, reader.datasets())
            self.protocol, self.about = json.loads(described.protocol), json.loads(described.about)
            self.judge = json.loads(described.judge or "{}")
            self.instances = self.queries.instances()
            self.systems = self._read_systems()
            """By name, family by family."""
            self.reader_versions, self.readers = self.queries.reader_versions(), self.queries.readers()
            self._slots, scored = self.queries.slots(), self.queries.metrics()
            self.metrics = [name for name in METRICS if name in scored]
            self.all_operators = self._read_operators()
            """By name: the built-in ones, and then the user's own."""
            self.operator_sets = self._operator_sets()
            self.stored_draws, self._answered_graphs = self.queries.draws(), self.queries.graphs()
            self._arrange(next(iter(self.operator_sets), ()))

    # Sets of operators

    def under(self, operators: Operators) -> "Study":
        """The same data set under other operators."""
        if operators == tuple(self.operators):
            return self
        if operators not in self._others:
            other = copy(self)
            with self.reader.together():
                other._arrange(operators)
            self._others[operators] = other
        return self._others[operators]

    def sets_of(self, system: str) -> list[Operators]:
        """Those that a system was run under. The first may have only some of the paper's operators."""
        return self.sets_in(self.systems.at[system, "operators"])

    def sets_in(self, operators: Collection[str]) -> list[Operators]:
        """Some operators in sets, those with a severity first. The placebo is in none, unless it is all there is."""
        names = [name for name in self.all_operators if name in operators]
        paper = tuple(name for name in names if name in PAPER_OPERATORS)
        others = [name for name in names if name not in paper and (name != PLACEBO or len(self.all_operators) == 1)]
        others.sort(key=lambda name: not self.all_operators[name].has_severity)
        return [*([paper] if paper else []), *((name,) for name in others)]

    def covers(self, system: str) -> bool:
        """Whether a system was run under all of this study's operators."""
        return set(self.operators) <= set(self.systems.at[system, "operators"])

    def severities_of(self, operators: Collection[str]) -> list[float]:
        return sorted({severity for operator, severity in self._slots if operator in operators})

    def description(self, operator: str) -> str:
        return (OPERATORS.get(operator) or self.all_operators[operator]).description

    @property
    def label(self) -> str:
        """Names its set of operators, in a link or a pin."""
        return "+".join(self.operators)

    @property
    def is_paper(self) -> bool:
        return set(self.operators) <= set(PAPER_OPERATORS)

    @property
    def has_severity(self) -> bool:
        return all(self.all_operators[name].has_severity for name in self.operators)

    @property
    def usual_operator(self) -> str:
        """The one to show where only one can be: of the paper's, the one that aims at the answer."""
        return self.operators[-1]

    @property
    def snapshots(self) -> list[str]:
        """Those of all its operators that are snapshots."""
        return [name for name, row in self.all_operators.items() if row.kind == SNAPSHOT]

    @property
    def has_placebo(self) -> bool:
        return PLACEBO in self.all_operators and PLACEBO not in self.operators

    # Scores

    def scores(self, metric: str) -> ScoreArrays:
        """All scores under one metric, as means over each system's `draws`."""
        if metric not in self._scores:
            complete, by_draw = self.draw_scores(metric)
            means = by_draw[0]
            if self.draws.max(initial=1) > 1:
                means = np.empty_like(means)
                for (at, row), count in np.ndenumerate(self.draws):
                    means[at, row] = mean_score(by_draw[:count, at, row], complete[row, :, None])
            self._scores[metric] = ScoreArrays(complete, means)
        return self._scores[metric]

    def draw_scores(self, metric: str | Share) -> ScoreArrays:
        """All scores under one metric, or all shares of one kind, in every stored draw, read on first use."""
        return self._read_once(("scores", metric, self.label), lambda: self._read_scores(metric))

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
        """Draws × systems × instances × operators: whether the complete graph had other answers."""
        changed = self._read_once(
            "changed", lambda: self._by_graph(self.queries.changed_answers(self._axes), "changed", False)
        )
        return _of_graphs(changed, self._graphs.perturbed[:, self.severities.index(severity)], 1)

    @property
    def replies(self) -> pd.DataFrame:
        """By system: the counts of `Queries.replies`."""
        return self._read_once("replies", lambda: self.queries.replies().reindex(self.systems.index, fill_value=0))

    def finished(self, metric: str, severity: float) -> Array:
        """Systems × instances: whether the complete graph and every feasible one at this severity are scored."""
        if (metric, severity) not in self._finished:
            scores, at = self.scores(metric), self.severities.index(severity)
            missing = (np.isnan(scores.perturbed[at]) & self.removals.feasible[at]).any(2)
            self._finished[metric, severity] = ~np.isnan(scores.complete) & ~missing & self.removals.planned[at].any(1)
        return self._finished[metric, severity]

    def progress(self, metric: str, severity: float) -> Array:
        """For each system, how many instances it has finished, of those for which any operator is feasible."""
        feasible = self.removals.feasible[self.severities.index(severity)].any(1)
        return (self.finished(metric, severity) & (feasible | ~feasible.any())).sum(1)

    # Reading

    def _arrange(self, operators: Operators) -> None:
        self.operators, self.severities = list(operators), self.severities_of(operators)
        names = list(self.systems.index), list(self.instances["instance_id"])
        self._axes = Axes(range(self.stored_draws), self.severities, *names, self.operators, self._answered_graphs)
        self._graphs = ScoreArrays(
            self._read_graphs(["system", "instance_id"], [COMPLETE]),
            self._read_graphs(["draw", "severity", "system", "instance_id", "operator"], self.operators),
        )
        self.draw_removals = self._read_removals(self.operators)
        self.removals = self.draw_removals.at(0)
        """Those of draw 0, by severity. What is planned and feasible is the same in every draw."""
        self.common = (self.removals.feasible | ~self.removals.planned.any(1, keepdims=True)).all(2)
        """Severities × instances: feasible for all of its operators that were run there."""
        self.draws = self._count_draws()
        """Severities × systems: how many draws, from draw 0 on, a system's figures rest on."""
        self._others: dict[Operators, Study] = {}
        self._scores: dict[str, ScoreArrays] = {}
        self._finished: dict[tuple[str, float], Array] = {}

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
        has_orphans = not self.protocol.get("reach")
        systems["keeps_orphans"] = [has_orphans and bool(each.get("keeps_orphans")) for each in systems["settings"]]
        systems["running"] = systems["answered"] + systems["failed"] < systems["planned"]
        return systems

    def _read_operators(self) -> dict[str, OperatorRow]:
        """A sweep lists its operators before it has stored any of their conditions."""
        rows = {row.operator: row for row in self.queries.operators() if self.severities_of([row.operator])}
        return {name: rows[name] for name in (*OPERATORS, *rows) if name in rows}

    def _operator_sets(self) -> list[Operators]:
        """Those that any system was run under, the paper's first and the largest of those first."""
        own = {each for system in self.systems.index for each in self.sets_of(system)}
        paper = sorted((each for each in own if each[0] in PAPER_OPERATORS), key=lambda each: (-len(each), each))
        every = self.sets_in(self.all_operators)
        return [*paper, *(each for each in every if each in own and each not in paper)] or every

    def _read_removals(self, operators: Sequence[str]) -> Removals:
        axes, names = self._axes._replace(operator=operators), ["draw", "severity", "instance_id", "operator"]
        rows = self.queries.removals(axes, list(EVIDENCE_STATES), list(REASONS))
        return Removals(*(_placed(rows, column, axes, names, 0) for column in Removals._fields))

    def _count_draws(self) -> Array:
        if self.stored_draws == 1:
            return np.ones((len(self.severities), len(self.systems)), int)
        answered = self._graphs.perturbed != _UNANSWERED
        feasible = self.removals.feasible[:, None]
        done = (answered | ~feasible).all(-1) & feasible.any(-1)
        return np.maximum(1, draws_reached(done, done[0]))

    def _read_graphs(self, names: Sequence[str], operators: Sequence[str]) -> Array:
        return _placed(self.queries.answered(self._axes, names, operators), "graph", self._axes, names, _UNANSWERED)

    def _by_graph(self, rows: pd.DataFrame, column: str, missing: float) -> Array:
        """Systems × graphs, for `_of_graphs`."""
        placed = _placed(rows, column, self._axes, ["system", "graph"], missing)
        return np.pad(placed, [(0, 0), (0, 1)], constant_values=missing)

    def _scores_by_graph(self, metric: str | Share) -> Array:
        if isinstance(metric, str):
            return self._by_graph(self.queries.scores(self._axes, metric), "score", np.nan)
        return self._read_once(("shares", metric.semantic), lambda: self._read_shares(metric.semantic))[metric.part]

    def _read_shares(self, semantic: bool) -> dict[str, Array]:
        return shares_by_graph(self.queries, self._axes, self._scores_by_graph("precision"), semantic)

    def _read_scores(self, metric: str | Share) -> ScoreArrays:
        scores = self._scores_by_graph(metric)
        complete, perturbed = (
            _of_graphs(scores, self._graphs.complete, 0),
            _of_graphs(scores, self._graphs.perturbed, 2),
        )
        if self.systems["too_long"].any():
            # One prompt that did not fit drops the whole instance for that system.
            rows = self.queries.too_long(self._axes)
            complete[rows["system"], rows["instance_id"]] = np.nan
            perturbed[:, :, rows["system"], rows["instance_id"]] = np.nan
        return ScoreArrays(complete, perturbed)


def open_study(path: Path, dataset: str | None = None) -> Study:
    """The named data set of the results file at `path`, or its only one."""
    reader = Reader(path)
    return Study(reader, reader.dataset_named(dataset))


def mean_score(by_draw: Array, complete: Array) -> Array:
    """The mean over the first axis. Where that is `complete` but for rounding, it is exactly so: δ is then 0."""
    mean = by_draw.mean(0)
    return np.where(abs(mean - complete) < _ROUNDING, complete, mean)


def draws_reached(done: Array, due: Array) -> Array:
    """How many draws, from draw 0 on, are all done on nearly all of the `due` instances; 0 where none is due.

    `done` has draws as its first axis and instances as its last. `due` and the result lack the first, and the result
    the last too. A few failures thus cost their instances, while a draw that has only been begun costs none.
    """
    whole = (np.logical_and.accumulate(done) & due).sum(-1)
    return ((whole > 0) & (whole >= NEARLY_ALL * due.sum(-1))).sum(0)


def _placed(rows: pd.DataFrame, column: str, axes: Axes, names: Sequence[str], missing: float) -> Array:
    """A column's values in an array with the axes `names`, along which `rows` gives their positions."""
    values = rows[column].to_numpy()
    array = np.full([len(getattr(axes, name)) for name in names], missing, values.dtype)
    array[tuple(rows[name] for name in names)] = values
    return array


def _of_graphs(values: Array, graphs: Array, system_axis: int) -> Array:
    """From systems × graphs to the shape of `graphs`. The last column of `values` is for `_UNANSWERED`."""
    systems = np.arange(len(values)).reshape(-1, *[1] * (graphs.ndim - system_axis - 1))
    return values[systems, graphs]
