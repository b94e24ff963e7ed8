"""The arrays of a study: draw by draw, and with the draws taken together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from missdiag_core.analysis.statistics import Array

UNANSWERED = -1
_ROUNDING = 1e-12


class ScoreArrays(NamedTuple):
    """From 0 to 1; NaN where there is none."""

    complete: Array
    """Systems × instances."""
    perturbed: Array
    """Severities × systems × instances × operators: the mean over the draws, if all of them are scored."""


class DrawScores(NamedTuple):
    """As `ScoreArrays`, for every stored draw."""

    complete: Array
    perturbed: Array
    """Draws × severities × systems × instances × operators."""
    reordered: Array
    """Draws × systems × instances: the placebo."""

    def over(self, draws: Sequence[int]) -> ScoreArrays:
        """The means over as many draws as `draws` gives for each severity."""
        if max(draws, default=1) == 1:
            return ScoreArrays(self.complete, self.perturbed[0])
        means = [mean_score(self.perturbed[:count, at], self.complete[..., None]) for at, count in enumerate(draws)]
        return ScoreArrays(self.complete, np.array(means))


class DrawGraphs(NamedTuple):
    """Shaped as `DrawScores`: the number of the graph that was answered there, or `UNANSWERED`."""

    complete: Array
    perturbed: Array
    reordered: Array


def of_graphs(values: Array, graphs: Array, system_axis: int) -> Array:
    """From systems × graphs to the shape of `graphs`. The last column of `values` is for `UNANSWERED`."""
    systems = np.arange(len(values)).reshape(-1, *[1] * (graphs.ndim - system_axis - 1))
    return values[systems, graphs]


def mean_score(by_draw: Array, complete: Array) -> Array:
    """The mean over the first axis. Where that is `complete` but for rounding, it is exactly so: δ is then 0."""
    mean = by_draw.mean(0)
    return np.where(abs(mean - complete) < _ROUNDING, complete, mean)


class Removals(NamedTuple):
    """Each is severities × instances × operators, after an axis of draws if it is draw by draw."""

    planned: Array
    """Whether any run covered the instance at this severity. Where none did, all the rest are 0."""
    feasible: Array
    reason: Array
    """Why it is infeasible, as a position in `REASONS`. Meaningless where it is feasible."""
    support: Array
    """How many support edges went; over several draws, the mean. `context` is alike."""
    context: Array
    evidence: Array
    """Positions in `EVIDENCE_STATES`; over several draws, the gravest."""
    answer_present: Array
    """Over several draws: in all of them."""

    def of_draw(self, draw: int) -> "Removals":
        return Removals(*(array[draw] for array in self))

    def over(self, draws: Sequence[int]) -> "Removals":
        """From draw by draw to as many draws together as `draws` gives for each severity."""
        first = self.of_draw(0)
        if max(draws, default=1) == 1:
            return first
        counted: Array = self.planned & np.less.outer(np.arange(len(self.planned)), draws)[..., None, None]
        number = np.maximum(1, counted.sum(0))
        return first._replace(
            support=(self.support * counted).sum(0) / number,
            context=(self.context * counted).sum(0) / number,
            evidence=np.min(np.where(counted, self.evidence, first.evidence), axis=0),
            answer_present=first.answer_present & (self.answer_present | ~counted).all(0),
        )
