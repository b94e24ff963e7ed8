"""Intervals and tests for the mean of paired differences. Instances of one group are never taken as independent."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

Array: TypeAlias = Any
"""A NumPy array. NumPy's own types cannot tell what a reduction along an axis returns."""

LEVEL = 0.05
RESAMPLES = 2000
FEWEST_GROUPS = 10
TOO_FEW, NO_VARIATION = "too few instances", "no variation"
_ROUNDING = 1e-9
_RESAMPLES_AT_ONCE = 250


def estimate(differences: Array, groups: Array) -> pd.DataFrame:
    """For each row of `differences` (one column per instance): n, delta, ci_low, ci_high, p and note.

    The interval is Hesterberg's expanded percentile bootstrap (2015) over whole groups. The test is the paired t-test
    with cluster-robust errors. Where there is no interval, `note` says why.
    """
    rows, count = differences.shape
    codes = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(codes)
    means = differences.mean(1) if count else np.full(rows, np.nan)
    table = {"n": count, "delta": np.where(abs(means) < _ROUNDING, 0, means), "ci_low": np.nan, "ci_high": np.nan}
    if len(sizes) < FEWEST_GROUPS or not rows:
        return pd.DataFrame(table | {"p": np.nan, "note": TOO_FEW})
    sums = np.array([np.bincount(codes, row) for row in differences])
    low, high = _bootstrap(sums, sizes)
    varies = high - low > _ROUNDING
    table |= {"ci_low": np.where(varies, low, np.nan), "ci_high": np.where(varies, high, np.nan)}
    return pd.DataFrame(table | {"p": _p_values(sums, sizes), "note": np.where(varies, "", NO_VARIATION)})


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


def _p_values(sums: Array, sizes: Array) -> Array:
    groups, means = len(sizes), sums.sum(1) / sizes.sum()
    errors = np.sqrt(((sums - np.outer(means, sizes)) ** 2).sum(1) * groups / (groups - 1)) / sizes.sum()
    by_t = 2 * special.stdtr(groups - 1, -abs(means) / np.maximum(errors, _ROUNDING))
    # However alike they are, k changed groups all point one way by chance once in 2^(k−1) times.
    by_signs = 2.0 ** (1 - (abs(sums) > _ROUNDING).sum(1))
    return np.minimum(1, np.maximum(by_t, by_signs))


def _bootstrap(sums: Array, sizes: Array) -> Array:
    groups = len(sizes)
    columns = np.vstack([sums, sizes]).T
    totals = np.vstack([draws.astype(float) @ columns for draws in _draws(groups)])
    # Plain percentiles are too narrow for few groups; these are as wide as Student's t would be.
    tail = special.ndtr(np.sqrt(groups / (groups - 1)) * special.stdtrit(groups - 1, LEVEL / 2))
    return np.quantile(totals[:, :-1] / totals[:, -1:], [tail, 1 - tail], axis=0)


@lru_cache(maxsize=8)
def _draws(groups: int) -> list[Array]:
    """How often each resample draws each group. The seed is fixed, so a figure is the same wherever it is shown."""
    random = np.random.default_rng(0)
    counts = np.empty((RESAMPLES, groups), np.uint8)
    for resample in counts:
        resample[:] = np.bincount(random.integers(groups, size=groups), minlength=groups)
    return np.split(counts, RESAMPLES // _RESAMPLES_AT_ONCE)
