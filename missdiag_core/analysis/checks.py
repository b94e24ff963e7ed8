"""Is it the seed, and is it noise? The spread between draws, and each operator beside the placebo."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from missdiag_core.analysis.arrays import mean_score
from missdiag_core.analysis.coverage import draws_reached
from missdiag_core.analysis.memory import Memory, remembered
from missdiag_core.analysis.statistics import Array, estimate_change, with_holm
from missdiag_core.analysis.view import View
from missdiag_core.protocol.placebo import REORDER

DRAW_COLUMNS = ["system", "operator", "draw", "n", "delta", "ci_low", "ci_high", "p_holm"]
PLACEBO_COLUMNS = ["system", "operator", "n", "delta", "ci_low", "ci_high", "scores_changed", "answers_changed"]
PLACEBO_COLUMNS += ["beyond", "beyond_low", "beyond_high", "p_holm"]
_BEYOND = {"delta": "beyond", "ci_low": "beyond_low", "ci_high": "beyond_high", "note": "beyond_note"}


@dataclass(frozen=True)
class Checks:
    """What a view's draws and placebo show, in points."""

    view: View

    @property
    def memory(self) -> Memory:
        return self.view.memory

    @property
    def key(self) -> Hashable:
        return self.view.key

    @cached_property
    def repeated(self) -> View:
        """The view whose draws are compared. If some systems hold it to one draw, that of the other systems."""
        view, study = self.view, self.view.study
        done = dict(zip(study.systems.index, study.draws_done[study.severities.index(view.severity)], strict=True))
        ahead = tuple(system for system in view.systems if done[system] > 1)
        return replace(view, chosen=ahead) if view.draws == 1 and ahead else view

    @property
    def draws(self) -> pd.DataFrame:
        """One row per system, operator and draw: what that draw alone gives, on the view's instances."""
        return _by_draw(self.view, self.view.included)

    @property
    @remembered
    def repeated_draws(self) -> pd.DataFrame:
        """As `draws`, for the systems of `repeated`."""
        return _by_draw(self.repeated, self.repeated.included & self.view.included)

    @property
    @remembered
    def spread(self) -> pd.DataFrame:
        """From `repeated_draws`, one row per system and operator: the mean, `lowest`, `highest` and `sd` of the draws'
        Δ, and in how many draws it is `distinct` from zero."""
        cells = self.repeated_draws.dropna(subset="delta").groupby(["system", "operator"], sort=False)
        summaries = {"delta": "mean", "lowest": "min", "highest": "max", "sd": "std"}
        table = cells["delta"].agg(**summaries).assign(n=cells["n"].first(), distinct=cells["distinct"].sum())
        return table.reset_index()

    @cached_property
    def placebo_systems(self) -> list[str]:
        """The view's systems that have the placebo on nearly all of its instances."""
        return [system for system, draws in zip(self.view.systems, self._placebo_reach, strict=True) if draws]

    @cached_property
    def placebo_draws(self) -> int:
        """How many orders those systems all have."""
        return int(min(filter(None, self._placebo_reach), default=0))

    @property
    @remembered
    def placebo(self) -> pd.DataFrame:
        """For each of `placebo_systems`, a row for `reorder` and one for each operator. May be empty.

        `scores_changed` and `answers_changed` are percentages. `beyond` is an operator's Δ minus the placebo's, paired
        by instance. `p_holm` tests that against zero; in the placebo's own rows, it tests their Δ.
        """
        if not self.placebo_systems:
            return pd.DataFrame(columns=PLACEBO_COLUMNS)
        view, rows = self.view, self.view.rows_of(self.placebo_systems)
        complete, reordered = (scores[..., rows, :] for scores in self._placebo_scores)
        reordered = reordered[: self.placebo_draws]
        noise = 100 * (complete - mean_score(reordered, complete))
        answered = ~np.isnan(noise).any(0)
        changed = view.study.changed_answers(view.severity)[:, view.study.systems.index.isin(self.placebo_systems)]

        def part(operator: str, delta: Array, new_score: Array, new_answers: Array, chosen: Array) -> pd.DataFrame:
            return estimate_change(delta[:, chosen], view.groups[chosen]).assign(
                system=self.placebo_systems,
                operator=operator,
                scores_changed=_percent(new_score[..., chosen]),
                answers_changed=_percent((new_score | new_answers[: len(new_score)])[..., chosen]),
            )

        own = part(REORDER, noise, reordered != complete, changed[..., -1], answered & view.included.any(1))
        parts = []
        for position, operator in enumerate(view.study.operators):
            delta, chosen = view.delta[rows, :, position], answered & view.included[:, position]
            new_score = view.draw_delta[..., position][:, rows] != 0
            beyond = estimate_change((delta - noise)[:, chosen], view.groups[chosen]).rename(columns=_BEYOND)
            tested = {name: beyond[name] for name in [*_BEYOND.values(), "p"]}
            parts.append(part(operator, delta, new_score, changed[..., position], chosen).assign(**tested))
        # In every part, a row's index is its system's position.
        return pd.concat([with_holm(own), with_holm(pd.concat(parts))]).sort_index(kind="stable", ignore_index=True)

    @cached_property
    def _placebo_scores(self) -> tuple[Array, Array]:
        """Of the view's systems: on complete graphs, and on reordered ones draw by draw."""
        study = self.view.study
        scores, rows = study.draw_scores(self.view.metric), study.systems.index.isin(self.view.systems)
        return scores.complete[rows], scores.reordered[: self.view.draws, rows]

    @cached_property
    def _placebo_reach(self) -> Array:
        return draws_reached(~np.isnan(self._placebo_scores[1]), self.view.included.any(1))


def _by_draw(view: View, included: Array) -> pd.DataFrame:
    parts = []
    for draw, deltas in enumerate(view.draw_delta):
        cells = [
            estimate_change(deltas[:, rows, position], view.groups[rows]).assign(system=view.systems, operator=operator)
            for position, (operator, rows) in enumerate(zip(view.study.operators, included.T, strict=True))
        ]
        parts.append(with_holm(pd.concat(cells, keys=range(len(cells)))).assign(draw=draw))
    # A row's index is its operator's position and its system's.
    return pd.concat(parts).swaplevel().sort_index(kind="stable", ignore_index=True)


def _percent(changed: Array) -> Array:
    """By system, from draws × systems × instances."""
    return 100 * changed.mean((0, 2)) if changed.size else np.nan
