"""Means with their intervals and tests. Instances of one group are never taken as independent.

Each function takes one row for each figure and one column for each instance, and `groups`, which numbers the group of
each instance. `intervals.py` has the interval's method, and `benchmarks/error_rates.py` measures it and the test.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from missdiag_core.stats.intervals import Reweighting

Array: TypeAlias = Any
"""A NumPy array. NumPy's own types cannot tell what a reduction along an axis returns."""
LEVEL = 0.05
FEWEST_GROUPS = 10
TOO_FEW, NO_VARIATION, NOTHING_RIGHT = "too few questions", "no variation", "too few right"
ROUNDING = 1e-9
_WHOLE = 100
_ENUMERATED = 10
_SIGNS = np.array(list(product((1.0, -1.0), repeat=_ENUMERATED))).T


def mean_over(values: Array, chosen: Array) -> Array:
    """The mean over the chosen positions of the last axis; NaN if none is."""
    return values[..., chosen].mean(-1) if chosen.any() else np.full(values.shape[:-1], np.nan)


def estimate_change(differences: Array, groups: Array) -> pd.DataFrame:
    """For each row of paired differences: n, its mean `delta`, ci_low, ci_high, p and note.

    `p` tests the mean against zero. Where there is no interval, `note` says why. A whole loss or gain is allowed for
    even if none was seen.
    """
    sums, sizes = _by_group(differences, groups)
    means = _means(differences)
    if len(sizes) < FEWEST_GROUPS or not len(sums):
        return _table(means, sizes, TOO_FEW)
    reweighting = Reweighting(sums, sizes, sizes, _either_way(differences))
    # Signs alone mislead where a few whole losses balance many small gains. The interval allows for those.
    p = np.maximum(sign_flip_p(sums), reweighting.p(0))
    return _table(means, sizes, _variation(sums, sizes), reweighting.interval(LEVEL), p)


def estimate_score(scores: Array, groups: Array) -> pd.DataFrame:
    """As `estimate_change`, for values from 0 to 100. The interval stays within those, and nothing is tested."""
    sums, sizes = _by_group(scores, groups)
    if len(sizes) < FEWEST_GROUPS or not len(sums):
        return _table(_means(scores), sizes, TOO_FEW)
    ends = Reweighting(sums, sizes, sizes, np.array([[0], [_WHOLE]])).interval(LEVEL)
    return _table(_means(scores), sizes, _variation(sums, sizes), ends)


def estimate_kept(after: Array, before: Array, groups: Array) -> pd.DataFrame:
    """As `estimate_score`, for the mean of `after` as a percentage of the mean of `before`. It can exceed 100."""
    (left, sizes), (whole, _) = _by_group(after, groups), _by_group(before, groups)
    kept = 100 * left.sum(1) / np.where(whole.sum(1) > 0, whole.sum(1), np.nan)
    if len(sizes) < FEWEST_GROUPS or not len(left):
        return _table(kept, sizes, TOO_FEW)
    # left / (left + whole) lies between 0 and 1, where left / whole has no upper end.
    shares = Reweighting(left, left + whole, sizes, np.array([[0], [1]]), _WHOLE).interval(LEVEL)
    enough = ((whole > 0).sum(1) >= FEWEST_GROUPS) & (shares[1] < 1)
    notes = np.where(enough, _variation(left, whole), NOTHING_RIGHT)
    return _table(kept, sizes, notes, 100 * shares / np.maximum(1 - shares, ROUNDING))


def exceeds(differences: Array, groups: Array, parts: Sequence[Array], level: float) -> Array:
    """Parts × parts × rows: whether the mean in one part of the instances is clearly above that in another.

    Each of `parts` marks instances of `FEWEST_GROUPS` groups or more. Their intervals at `level` are combined as
    Newcombe combines those of two shares.
    """
    means, ends = [], []
    for part in parts:
        sums, sizes = _by_group(differences[:, part], groups[part])
        means.append(_means(differences[:, part]))
        ends.append(Reweighting(sums, sizes, sizes, _either_way(differences)).interval(level))
    mean = np.array(means)
    below, above = abs(np.array(ends).swapaxes(0, 1) - mean)
    return mean[:, None] - mean[None] > np.hypot(below[:, None], above[None]) + ROUNDING


def sign_flip_p(sums: Any) -> Any:
    """For each row of `sums`, which has a column for each of ten or more groups: the two-sided p of its total.

    If nothing changed but by chance, each group's sum is as likely to have had the other sign.

    Every sign of the ten largest sums is tried, so p is exact for up to ten groups that changed, and a few large groups
    cannot mislead it. The smaller ones add up to a normal variable. Nothing is sampled, so p has no floor.
    """
    parts = np.partition(abs(sums), -_ENUMERATED, axis=1)
    largest, rest = parts[:, -_ENUMERATED:], parts[:, :-_ENUMERATED]
    variance, most = (rest**2).sum(1, keepdims=True), rest.sum(1, keepdims=True)
    # What the smaller ones must add, under each choice of signs, for the total to be reached.
    needed = abs(sums.sum(1, keepdims=True)) - largest @ _SIGNS - 1000 * ROUNDING
    # The continuity correction. Equal sums move their total in steps of twice this.
    half_step = variance / np.maximum(most, ROUNDING)
    chances = special.ndtr((half_step - needed) / np.maximum(np.sqrt(variance), ROUNDING)) * (needed <= most)
    return np.minimum(1, 2 * chances.mean(1))


def with_holm(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `p_holm`, corrected over the table's rows, and `distinct`: whether a row can be told from zero."""
    adjusted = holm(table["p"].to_numpy(float))
    return table.assign(p_holm=adjusted, distinct=adjusted < LEVEL)


def holm(p_values: Array) -> Array:
    """Holm's step-down adjustment. A missing p-value stays missing, and is no test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return adjusted


def _by_group(values: Array, groups: Array) -> tuple[Array, Array]:
    """Each row's sum in each group, and the groups' sizes."""
    codes = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(codes).astype(float)
    return np.array([np.bincount(codes, row) for row in values], float).reshape(len(values), len(sizes)), sizes


def _means(values: Array) -> Array:
    means = values.mean(1) if values.shape[1] else np.full(len(values), np.nan)
    return np.where(abs(means) < ROUNDING, 0, means)


def _either_way(differences: Array) -> Array:
    """How much a group that was not seen may change, for better or for worse."""
    return np.array([[-1.0], [1.0]]) * np.maximum(_WHOLE, abs(differences).max(1))


def _variation(parts: Array, wholes: Array) -> Array:
    ratios = parts.sum(1, keepdims=True) / np.maximum(wholes.sum(-1, keepdims=True), ROUNDING)
    return np.where((abs(parts - ratios * wholes) > ROUNDING * (1 + wholes)).any(1), "", NO_VARIATION)


def _table(means: Array, sizes: Array, notes: Array, ends: Array = (np.nan, np.nan), p: Array = np.nan) -> pd.DataFrame:
    low, high = (np.where(notes == "", end, np.nan) for end in ends)
    columns = {"n": int(sizes.sum()), "delta": means, "ci_low": low, "ci_high": high, "p": p, "note": notes}
    return pd.DataFrame(columns)
