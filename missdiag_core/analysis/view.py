"""A choice of systems, metric, severity and cohort, and the paired scores that it selects."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from missdiag_core.analysis.arrays import Removals
from missdiag_core.analysis.coverage import NEARLY_ALL
from missdiag_core.analysis.memory import Memory
from missdiag_core.analysis.statistics import Array
from missdiag_core.analysis.study import Study
from missdiag_core.analysis.versions import require_same_scoring, rescore_command, stale_systems
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.protocol.budget import HEADLINE_SEVERITY
from missdiag_core.scoring.metrics import DEFAULT_METRIC, metric_named

COHORTS = ("common", "feasible")


@dataclass(frozen=True)
class View:
    study: Study
    chosen: tuple[str, ...]
    """The systems asked for by name. If there are none, all but the `stale` ones and those `set_apart`."""
    metric: str
    severity: float
    cohort: str = "common"
    among: tuple[str, ...] = ()
    """With none chosen: the systems to decide among, if not all."""

    def __post_init__(self) -> None:
        require_same_scoring([(self.study, self.chosen)], self.metric)

    @property
    def memory(self) -> Memory:
        return self.study.memory

    @property
    def key(self) -> Hashable:
        """For `remembered`."""
        return self.chosen, self.metric, self.severity, self.cohort, self.among

    @cached_property
    def wanted(self) -> Sequence[str]:
        """The systems that it would show if all had finished."""
        return self.chosen or self.among or list(self.study.systems.index)

    @cached_property
    def stale(self) -> dict[str, str]:
        """Those of `wanted` that were scored by another version than the rest, each with what that is a version of."""
        return stale_systems(self.study, self.wanted, self.metric)

    @cached_property
    def systems(self) -> list[str]:
        """Those chosen that have finished anything under this metric and severity, family by family."""
        have_any = self.study.systems.index[self._finished.any(1)]
        alike = [name for name in self.wanted if name not in self.stale]
        apart = [] if self.chosen else set_apart(self.study, self.metric, self.severity, alike)
        return [name for name in have_any if name in alike and name not in apart]

    @property
    def title(self) -> str:
        return metric_named(self.metric).title

    @cached_property
    def draws(self) -> dict[str, int]:
        """For each of `systems`: how many draws, from draw 0 on, its figures rest on. No other system has a say."""
        return dict(zip(self.systems, self.study.draws[self._at, self._rows].tolist(), strict=True))

    @property
    def most_draws(self) -> int:
        return max(self.draws.values(), default=1)

    @cached_property
    def draw_removals(self) -> Removals:
        """Each is draws × instances × operators."""
        return self.study.draw_removals.at(slice(self.most_draws), self._at)

    @property
    def removals(self) -> Removals:
        """Those of draw 0. Each is instances × operators."""
        return self.study.removals.at(self._at)

    def removals_of(self, systems: Sequence[str]) -> Removals:
        """As `removals`, with all the draws that enter these systems' δ taken together."""
        draws = max((self.draws.get(system, 1) for system in systems), default=1)
        return self.draw_removals.at(slice(draws)).together()

    @cached_property
    def shared(self) -> Array:
        """The instances that all the systems have finished."""
        return self._finished[self._rows].all(0) & bool(self.systems)

    @cached_property
    def included(self) -> Array:
        """Instances × operators: the pairs that every figure of this view rests on."""
        feasible = self.removals.feasible
        return feasible & (self.shared & feasible.all(1) if self.cohort == "common" else self.shared)[:, None]

    @cached_property
    def complete(self) -> Array:
        """Systems × instances, in points."""
        return 100 * self.study.scores(self.metric).complete[self._rows]

    @cached_property
    def delta(self) -> Array:
        """Systems × instances × operators, in points: the mean over a system's draws. Positive is a loss."""
        scores = self.study.scores(self.metric)
        return 100 * (scores.complete[self._rows, :, None] - scores.perturbed[self._at, self._rows])

    @cached_property
    def draw_delta(self) -> Array:
        """Draws × systems × instances × operators, in points. NaN beyond a system's own draws."""
        return self.draw_delta_under(self.metric)

    def draw_delta_under(self, metric: str) -> Array:
        scores = self.study.draw_scores(metric)
        after = scores.perturbed[: self.most_draws, self._at][:, self._rows]
        after[np.greater_equal.outer(np.arange(self.most_draws), list(self.draws.values()))] = np.nan
        return 100 * (scores.complete[self._rows, :, None] - after)

    @cached_property
    def groups(self) -> Array:
        return self.study.instances["cluster"].to_numpy()

    def rows_of(self, systems: Sequence[str]) -> list[int]:
        return [self.systems.index(system) for system in systems]

    def family(self, system: str) -> str:
        return str(self.study.systems.at[system, "family"])

    @cached_property
    def under_test(self) -> list[str]:
        """The systems other than controls, unless there are none."""
        return [system for system in self.systems if self.family(system) != "control"] or self.systems

    @cached_property
    def _at(self) -> int:
        return self.study.severities.index(self.severity)

    @property
    def _finished(self) -> Array:
        return self.study.finished(self.metric, self.severity)

    @cached_property
    def _rows(self) -> Array:
        return np.flatnonzero(self.study.systems.index.isin(self.systems))


def default_metric(study: Study) -> str:
    return DEFAULT_METRIC if DEFAULT_METRIC in study.metrics else study.metrics[0]


def default_severity(severities: Sequence[float]) -> float:
    return min(severities, key=lambda severity: round(abs(severity - HEADLINE_SEVERITY), 9))


def set_apart(study: Study, metric: str, severity: float, among: Sequence[str]) -> list[str]:
    """The systems that would shrink the cohort of the others `among` which they are."""
    table = study.systems.assign(done=study.finished(metric, severity).sum(1)).loc[list(among)]
    done, most = table["done"], table["done"].max()
    behind = (done == 0) | (done < NEARLY_ALL * most) | (table["running"] & (done < most))
    return list(table.index[behind])


def choose_view(
    study: Study,
    systems: Sequence[str] = (),
    metric: str | None = None,
    severity: float | None = None,
    cohort: str = "common",
) -> View:
    """A view from a user's choices, checked, with defaults for the rest."""
    where = f"{study.reader.path}: {study.dataset!r}"
    if not study.metrics or not study.severities:
        raise MissDiagError(f"{where} has no scored answers yet.")
    if metric is not None and metric_named(metric).name not in study.metrics:
        raise MissDiagError(f"{where} has no {metric} scores. Add them with: {rescore_command(study)}")
    if severity is not None and severity not in study.severities:
        raise MissDiagError(f"{where} has no severity {severity:g}. It has: {', '.join(map(str, study.severities))}.")
    if cohort not in COHORTS:
        raise unknown_name("cohort", cohort, COHORTS)
    for system in systems:
        if system not in study.systems.index:
            raise unknown_name("system", system, study.systems.index)
    metric, severity = (
        metric or default_metric(study),
        default_severity(study.severities) if severity is None else severity,
    )
    view = View(study, tuple(systems), metric, severity, cohort)
    if view.stale and not view.systems:
        require_same_scoring([(study, view.wanted)], metric)
    return view
