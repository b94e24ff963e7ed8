"""The arrays of a study: draw by draw, and with the draws taken together."""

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
    """Severities × systems × instances × operators: the mean over a system's draws, if all are scored."""


class DrawScores(NamedTuple):
    """As `ScoreArrays`, for every stored draw."""

    complete: Array
    perturbed: Array
    """Draws × severities × systems × instances × operators."""
    reordered: Array
    """Draws × systems × instances: the placebo."""

    def over(self, draws: Array) -> ScoreArrays:
        """The means over the first `draws`, which is severities × systems."""
        if draws.max(initial=1) == 1:
            return ScoreArrays(self.complete, self.perturbed[0])
        means = np.empty_like(self.perturbed[0])
        for (at, row), count in np.ndenumerate(draws):
            means[at, row] = mean_score(self.perturbed[:count, at, row], self.complete[row, :, None])
        return ScoreArrays(self.complete, means)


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
    """Each is instances × operators, after any axes of draws and of severities."""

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

    def at(self, *place: int | slice) -> "Removals":
        """A part, along the leading axes."""
        return Removals(*(array[place] for array in self))

    def together(self) -> "Removals":
        """From draw by draw to all the draws as one."""
        first, number = self.at(0), np.maximum(1, self.planned.sum(0))
        return first._replace(
            support=self.support.sum(0) / number,
            context=self.context.sum(0) / number,
            evidence=np.min(np.where(self.planned, self.evidence, first.evidence), axis=0),
            answer_present=first.answer_present & (self.answer_present | ~self.planned).all(0),
        )
