"""Is it the seed, and is it noise? The spread between draws, and each operator beside the placebo."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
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

    @property
    def repeated(self) -> list[str]:
        """The systems that have several draws."""
        return [system for system, draws in self.view.draws.items() if draws > 1]

    @property
    @remembered
    def spread(self) -> pd.DataFrame:
        """One row per operator and system of `repeated`: the mean, `lowest`, `highest` and `sd` of its draws' Δ, the
        number of `draws`, and in how many of them it is `distinct` from zero."""
        cells = by_draw(self.view, self.repeated).dropna(subset="delta").groupby(["system", "operator"], sort=False)
        summaries = {"delta": "mean", "lowest": "min", "highest": "max", "sd": "std", "draws": "size"}
        table = cells["delta"].agg(**summaries).assign(n=cells["n"].first(), distinct=cells["distinct"].sum())
        return table.reset_index()

    @cached_property
    def placebo_draws(self) -> dict[str, int]:
        """The view's systems that have the placebo on nearly all of its instances, each with its number of orders."""
        reached = draws_reached(~np.isnan(self._placebo_scores[1]), self.view.included.any(1))
        return {
            system: min(draws, orders)
            for (system, draws), orders in zip(self.view.draws.items(), reached.tolist(), strict=True)
            if orders
        }

    @property
    @remembered
    def placebo(self) -> pd.DataFrame:
        """For each system of `placebo_draws`, a row for `reorder` and one for each operator. May be empty.

        `scores_changed` and `answers_changed` are percentages. `beyond` is an operator's Δ minus the placebo's, paired
        by instance. `p_holm` tests that against zero; in the placebo's own rows, it tests their Δ.
        """
        if not (systems := list(self.placebo_draws)):
            return pd.DataFrame(columns=PLACEBO_COLUMNS)
        view, rows = self.view, self.view.rows_of(systems)
        orders, draws = list(self.placebo_draws.values()), [view.draws[system] for system in systems]
        complete, reordered = (scores[..., rows, :] for scores in self._placebo_scores)
        means = [mean_score(reordered[:count, row], complete[row]) for row, count in enumerate(orders)]
        noise = 100 * (complete - np.array(means))
        answered = ~np.isnan(noise).any(0)
        changed = view.study.changed_answers(view.severity)[: view.most_draws, view.study.systems.index.isin(systems)]

        def part(operator: str, delta: Array, new_score: Array, new_answers: Array, chosen: Array) -> pd.DataFrame:
            counts = orders if operator == REORDER else draws
            return estimate_change(delta[:, chosen], view.groups[chosen]).assign(
                system=systems,
                operator=operator,
                scores_changed=_percent(new_score[..., chosen], counts),
                answers_changed=_percent((new_score | new_answers)[..., chosen], counts),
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
        return scores.complete[rows], scores.reordered[: self.view.most_draws, rows]


@remembered
def by_draw(view: View, systems: Sequence[str]) -> pd.DataFrame:
    """One row per system, operator and draw of its own: what that draw alone gives, on the view's instances."""
    parts = []
    for draw, deltas in enumerate(view.draw_delta):
        having = [system for system in systems if draw < view.draws[system]]
        rows, cells = view.rows_of(having), []
        for position, operator in enumerate(view.study.operators):
            inside = view.included[:, position]
            found = estimate_change(deltas[rows, :, position][:, inside], view.groups[inside])
            cells.append(found.assign(system=having, operator=operator, row=rows, position=position))
        parts.append(with_holm(pd.concat(cells)).assign(draw=draw))
    table = pd.concat(parts).sort_values(["row", "position", "draw"], ignore_index=True)
    return table.drop(columns=["row", "position"])


def _percent(changed: Array, draws: Sequence[int]) -> Array:
    """By system, from draws × systems × instances, of which each system has the first `draws`."""
    return [100 * changed[:count, row].mean() for row, count in enumerate(draws)] if changed.size else np.nan
