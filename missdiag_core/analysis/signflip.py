"""The sign-flip test: if nothing changed but by chance, each group's sum is as likely to have had the other sign."""

from itertools import product
from typing import Any

import numpy as np
from scipy import special

_ENUMERATED = 10
_SIGNS = np.array(list(product((1.0, -1.0), repeat=_ENUMERATED))).T
_ROUNDING = 1e-9


def sign_flip_p(sums: Any) -> Any:
    """For each row of `sums`, which has a column for each of ten or more groups: the two-sided p of its total.

    Every sign of the ten largest sums is tried, so p is exact for up to ten groups that changed, and a few large groups
    cannot mislead it. The smaller ones add up to a normal variable. Nothing is sampled, so p has no floor.
    """
    parts = np.partition(abs(sums), -_ENUMERATED, axis=1)
    largest, rest = parts[:, -_ENUMERATED:], parts[:, :-_ENUMERATED]
    variance, most = (rest**2).sum(1, keepdims=True), rest.sum(1, keepdims=True)
    # What the smaller ones must add, under each choice of signs, for the total to be reached.
    needed = abs(sums.sum(1, keepdims=True)) - largest @ _SIGNS - 1000 * _ROUNDING
    # The continuity correction. Equal sums move their total in steps of twice this.
    half_step = variance / np.maximum(most, _ROUNDING)
    chances = special.ndtr((half_step - needed) / np.maximum(np.sqrt(variance), _ROUNDING)) * (needed <= most)
    return np.minimum(1, 2 * chances.mean(1))
