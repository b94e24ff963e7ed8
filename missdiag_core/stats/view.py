"""A choice of operators, systems, metric, severity and cohort, and the paired scores that it selects."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.scoring.metrics import DEFAULT_METRIC, metric_named
from missdiag_core.stats.answer_shares import NO_EVIDENCE, Share
from missdiag_core.stats.memory import Memory
from missdiag_core.stats.scoring_versions import require_same_scoring, rescore_command, stale_systems
from missdiag_core.stats.statistics import Array
from missdiag_core.stats.study import NEARLY_ALL, Operators, Removals, ScoreArrays, Study, mean_score
from missdiag_core.wording import RIGHT, UNSUPPORTED

COHORTS = {"common": "feasible for every operator", "feasible": "each operator's own feasible questions"}
HEADLINE_SEVERITY = 0.3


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
        return self.study.label, self.chosen, self.metric, self.severity, self.cohort, self.among

    @cached_property
    def wanted(self) -> Sequence[str]:
        """The systems that it would show if all had finished."""
        return list(filter(self.study.covers, self.asked))

    @cached_property
    def others(self) -> list["View"]:
        """The same choices under each other set of operators, where that was run at this severity.

        A system is in the set that it was run under, and not in those that are only part of it.
        """
        views = []
        for operators in self.study.operator_sets:
            names = tuple(name for name in self.asked if operators in self.study.sets_of(name))
            if names and operators != tuple(self.study.operators):
                study = self.study.under(operators)
                if (severity := self.severity_in(study)) in study.severities:
                    cohort = self.cohort if study.is_paper else "feasible"
                    views.append(View(study, names if self.chosen else (), self.metric, severity, cohort, names))
        return views

    def under(self, operator: str, systems: Sequence[str] = ()) -> "View":
        """This view or another that has `operator`: if there is a choice, one that covers `systems`."""
        if operator in self.study.operators and all(map(self.study.covers, systems)):
            return self
        if not (views := [view for view in (self, *self.others) if operator in view.study.operators]):
            raise unknown_name("operator", operator, self.every_operator)
        return next((view for view in views if all(map(view.study.covers, systems))), views[0])

    @property
    def every_operator(self) -> list[str]:
        """Its own and those of `others`."""
        names = {name for view in (self, *self.others) for name in view.study.operators}
        return [name for name in self.study.all_operators if name in names]

    def severity_in(self, study: Study) -> float:
        """What its severity comes to under other operators. One that has no severity is shown at every one."""
        return self.severity if self.study.has_severity and study.has_severity else default_severity(study.severities)

    @property
    def at_severity(self) -> str:
        """To follow what is said of its figures."""
        return f" at α = {self.severity:g}" if self.study.has_severity else ""

    @cached_property
    def stale(self) -> dict[str, str]:
        """Those of `wanted` that were scored by another version than the rest, each with what that is a version of."""
        return stale_systems(self.study, self.wanted, self.metric)

    @cached_property
    def systems(self) -> list[str]:
        """Those chosen that have finished anything under this metric and severity, family by family."""
        have_any = self.study.systems.index[self.study.progress(self.metric, self.severity) > 0]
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
        cohort = self.shared & self.study.common[self._at] if self.cohort == "common" else self.shared
        return self.removals.feasible & cohort[:, None]

    @property
    def included_pairs(self) -> pd.DataFrame:
        """`included` as rows of `instance_id` and `operator`, with a row of `complete` for each of its instances."""
        instances, operators = np.nonzero(np.column_stack([self.included, self.included.any(1)]))
        names = pd.array([*self.study.operators, COMPLETE], dtype="str")
        return pd.DataFrame(
            {"instance_id": self.study.instances["instance_id"].array[instances], "operator": names[operators]}
        )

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
        complete, after = self._by_draw(metric)
        return 100 * (complete[..., None] - after)

    def draw_shares(self, part: str) -> ScoreArrays:
        """One of `SHARES`, `UNSUPPORTED` or `MISLED`, in percent: in the shapes of `complete` and of `draw_delta`."""
        share = Share(RIGHT if part == UNSUPPORTED else part, metric_named(self.metric).semantic)
        complete, after = self._by_draw(share)
        if part != UNSUPPORTED:
            return ScoreArrays(100 * complete, 100 * after)
        cut_off = np.isin(self.draw_removals.evidence, [list(EVIDENCE_STATES).index(state) for state in NO_EVIDENCE])
        return ScoreArrays(0 * complete, 100 * after * cut_off[:, None])

    def measured(self, part: str | None = None) -> ScoreArrays:
        """The score, or one of `draw_shares`: on complete graphs, and after each removal as the mean over the draws."""
        if part is None:
            return ScoreArrays(self.complete, self.complete[..., None] - self.delta)
        complete, by_draw = self.draw_shares(part)
        means = [
            mean_score(by_draw[:draws, row], complete[row, :, None]) for row, draws in enumerate(self.draws.values())
        ]
        return ScoreArrays(complete, np.reshape(means, by_draw.shape[1:]))

    def _by_draw(self, metric: str | Share) -> ScoreArrays:
        scores = self.study.draw_scores(metric)
        after = scores.perturbed[: self.most_draws, self._at][:, self._rows]
        after[np.greater_equal.outer(np.arange(self.most_draws), list(self.draws.values()))] = np.nan
        return ScoreArrays(scores.complete[self._rows], after)

    @cached_property
    def groups(self) -> Array:
        return self.study.instances["cluster"].to_numpy()

    def rows_of(self, systems: Sequence[str]) -> list[int]:
        return [self.systems.index(system) for system in systems]

    def family(self, system: str) -> str:
        return str(self.study.systems.at[system, "family"])

    @cached_property
    def under_test(self) -> list[str]:
        return self.without_controls(self.systems)

    def without_controls(self, systems: Sequence[str]) -> list[str]:
        """Those other than controls, unless there are none."""
        return [system for system in systems if self.family(system) != "control"] or list(systems)

    @property
    def asked(self) -> Sequence[str]:
        """The systems that were asked for, under whatever operators they were run."""
        return self.chosen or self.among or list(self.study.systems.index)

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


def default_severity(severities: Sequence[float], wanted: float = HEADLINE_SEVERITY) -> float:
    return min(severities, key=lambda severity: round(abs(severity - wanted), 9))


def set_apart(study: Study, metric: str, severity: float, among: Sequence[str]) -> list[str]:
    """The systems that would shrink the cohort of the others `among` which they are."""
    table = study.systems.assign(done=study.progress(metric, severity)).loc[list(among)]
    done, most = table["done"], table["done"].max()
    behind = (done == 0) | (done < NEARLY_ALL * most) | (table["running"] & (done < most))
    return list(table.index[behind])


def usual_study(study: Study, systems: Sequence[str] = (), severity: float | None = None) -> Study:
    """`study` under the first set of operators that any of `systems` was run under, if possible with `severity`."""
    own = {each for system in systems or study.systems.index for each in study.sets_of(system)}
    sets = [each for each in study.operator_sets if each in own] or [tuple(study.operators)]
    graded = (each for each in sets if study.all_operators[each[0]].has_severity)
    return study.under(next((each for each in graded if severity in study.severities_of(each)), sets[0]))


def choose_view(
    study: Study,
    systems: Sequence[str] = (),
    metric: str | None = None,
    severity: float | None = None,
    cohort: str = "common",
    operators: Operators = (),
) -> View:
    """A view from a user's choices, checked, with defaults for the rest."""
    where = f"{study.reader.path}: {study.dataset!r}"
    if not study.metrics or not study.severities:
        raise MissDiagError(f"{where} has no scored answers yet.")
    if metric is not None and metric_named(metric).name not in study.metrics:
        raise MissDiagError(f"{where} has no {metric} scores. Add them with: {rescore_command(study)}")
    if cohort not in COHORTS:
        raise unknown_name("cohort", cohort, COHORTS)
    for system in systems:
        if system not in study.systems.index:
            raise unknown_name("system", system, study.systems.index)
    study = study.under(operators) if operators else usual_study(study, systems, severity)
    if severity is None or not study.has_severity:
        severity = default_severity(study.severities)
    if severity not in study.severities:
        raise MissDiagError(f"{where} has no severity {severity:g}. It has: {', '.join(map(str, study.severities))}.")
    view = View(
        study, tuple(systems), metric or default_metric(study), severity, cohort if study.is_paper else "feasible"
    )
    if view.stale and not view.systems:
        require_same_scoring([(study, view.wanted)], view.metric)
    return view
