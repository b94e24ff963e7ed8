"""The interval of a ratio of two sums over groups, such as a mean: how far it moves when the groups are weighted anew.

It is Rubin's Bayesian bootstrap (1981), worked out from moments and not by sampling, with two additions:

- Half a group that was not seen is added, at the extreme that lies on the side being sought. For a share this is close
  to Jeffreys' interval, and it is what keeps few groups and rare changes from looking certain.
- Each of the few largest groups is left out or counted twice, in every combination, as in the sign-flip test. A smooth
  weight is too seldom near zero to show how much rests on one such group.
"""

from itertools import product
from typing import Any

import numpy as np
from scipy import special

_UNSEEN_WEIGHT = 0.5
_MOST_LARGE = 6
_HALVINGS = 22
_TINY = 1e-12


class Reweighting:
    """Ratios of `parts` to `wholes`, each rows × groups, where the groups have `sizes` instances.

    `extremes` is 2 × rows: the least and the greatest ratio that an unseen group could have. `unit` is what one of its
    instances would add to the whole.
    """

    def __init__(self, parts: Any, wholes: Any, sizes: Any, extremes: Any, unit: Any = 1) -> None:
        wholes = np.broadcast_to(wholes, parts.shape)
        self._ratio = parts.sum(1) / np.maximum(wholes.sum(1), _TINY)
        residuals = parts - self._ratio[:, None] * wholes
        large = sizes > 2 * np.sort(sizes)[-_MOST_LARGE - 1]
        weights = np.array(list(product((0.0, 2.0), repeat=large.sum()))).T
        self._large = residuals[:, large] @ weights, wholes[:, large] @ weights
        left, whole = residuals[:, ~large], wholes[:, ~large]
        # Sums of powers, from which the moments at any other ratio follow without another pass over the groups.
        self._first = left.sum(1), whole.sum(1)
        squares = left * left, left * whole, whole * whole
        self._second = [each.sum(1) for each in squares]
        self._third = [*((each * left).sum(1) for each in squares), (squares[2] * whole).sum(1)]
        self._reach = extremes - self._ratio
        self._unseen = unit * _usual_size(sizes)

    def interval(self, level: float) -> Any:
        """2 × rows: the ends, beyond each of which lies half of `level`."""
        inside, outside = np.zeros_like(self._reach), self._reach
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            reached = self._beyond(middle) > level / 2
            inside, outside = np.where(reached, middle, inside), np.where(reached, outside, middle)
        return self._ratio + outside

    def p(self, ratio: float) -> Any:
        """For each row, the level at which its interval would end at `ratio`."""
        return np.minimum(1, 2 * self._beyond(np.tile(ratio - self._ratio, (2, 1))).min(0))

    def _beyond(self, shift: Any) -> Any:
        """2 × rows: how often the ratio falls below its value plus `shift[0]`, and above its value plus `shift[1]`."""
        side, unseen = np.array([[-1], [1]]), self._unseen * (self._reach - shift)
        first, second, third = self._first, self._second, self._third
        # The cumulants of the weighted sum of parts − (ratio + shift) × wholes, under exponential weights.
        mean = first[0] - shift * first[1] + _UNSEEN_WEIGHT * unseen
        variance = second[0] - shift * (2 * second[1] - shift * second[2]) + _UNSEEN_WEIGHT * unseen**2
        cubes = third[0] - shift * (3 * third[1] - shift * (3 * third[2] - shift * third[3]))
        deviation = np.sqrt(np.maximum(variance, _TINY))
        skew = side * 2 * (cubes + _UNSEEN_WEIGHT * unseen**3) / deviation**3
        means = mean[..., None] + self._large[0] - shift[..., None] * self._large[1]
        return _skewed_tail(-means * (side / deviation)[..., None], skew[..., None]).mean(-1)


def _usual_size(sizes: Any) -> float:
    """Midway between the size of the average group and that of the average instance's group, the largest aside."""
    others = np.sort(sizes)[:-1]
    return (sizes.mean() + np.average(others, weights=others)) / 2


def _skewed_tail(distance: Any, skew: Any) -> Any:
    """The chance of lying `distance` deviations or more above the mean, by Wilson and Hilferty's cube root."""
    root = np.cbrt(1 + skew * distance / 2)
    normal = 3 * distance / (root * root + root + 1) + skew / 6
    # A skewed variable has an end on its short side.
    return np.where(root > 0, special.ndtr(-normal), distance < 0)
