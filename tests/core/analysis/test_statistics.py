import numpy as np
import pytest
from scipy import stats

from missdiag_core.analysis.statistics import NO_VARIATION, TOO_FEW, estimate, holm


def drops(random, shape):
    """Like real δ: mostly 0, often a whole loss, sometimes a gain. The mean is 11."""
    return random.choice([0.0, 100, 50, -100], shape, p=[0.76, 0.14, 0.04, 0.06]) * 1.1


def test_the_test_and_the_interval_agree_with_scipy():
    values = drops(np.random.default_rng(1), 400)
    found = estimate(values[None], np.arange(400)).iloc[0]
    assert found["p"] == pytest.approx(stats.ttest_rel(values, np.zeros(400)).pvalue)
    expected = stats.bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(tuple(expected), abs=0.4)


def test_paraphrases_add_no_certainty():
    values = drops(np.random.default_rng(2), (1, 60))
    once, thrice = estimate(values, np.arange(60)), estimate(np.tile(values, 3), np.tile(np.arange(60), 3))
    columns = ["delta", "ci_low", "ci_high", "p"]
    assert thrice[columns].to_numpy() == pytest.approx(once[columns].to_numpy())


@pytest.mark.parametrize("groups", [40, 130])
def test_coverage_with_correlated_groups_of_unequal_size(groups):
    random = np.random.default_rng(3)
    owners = np.repeat(np.arange(groups), random.integers(1, 5, groups))
    shared, own = drops(random, (2000, groups))[:, owners], drops(random, (2000, len(owners)))
    values = np.where(random.random(own.shape) < 0.8, shared, own)
    found = estimate(values, owners)
    assert 0.93 <= ((found["ci_low"] <= 11) & (found["ci_high"] >= 11)).mean() <= 0.97
    assert (estimate(values - 11, owners)["p"] < 0.05).mean() <= 0.075


@pytest.mark.parametrize(
    ("values", "note"),
    [([100, 0, 50], TOO_FEW), ([], TOO_FEW), ([0] * 40, NO_VARIATION), ([100 / 3] * 40, NO_VARIATION)],
)
def test_no_interval_has_zero_width(values, note):
    found = estimate(np.array([values], float), np.arange(len(values))).iloc[0]
    assert found["note"] == note
    assert np.isnan(found["ci_low"])


def test_four_changed_instances_prove_nothing():
    assert estimate(np.array([[100.0] * 4 + [0] * 8]), np.arange(12))["p"][0] == 0.125


def test_holm():
    assert holm(np.array([0.01, np.nan, 0.04, 0.03, 0.6])) == pytest.approx(
        [0.04, np.nan, 0.09, 0.09, 0.6], nan_ok=True
    )
