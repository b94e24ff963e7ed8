import numpy as np
import pytest
from scipy import stats

from benchmarks import error_rates
from missdiag_core.stats.ranking import lead
from missdiag_core.stats.statistics import (
    NO_VARIATION,
    NOTHING_RIGHT,
    TOO_FEW,
    estimate_change,
    estimate_kept,
    estimate_score,
    exceeds,
    holm,
    sign_flip_p,
)

AWKWARD = ["10 groups of 5", "20 groups of 1", "one of 60, 39 of 2", "40, Zipf from 60", "200 groups of 1"]


def alone(function, *values):
    """The estimate of one figure, with each instance a group of its own."""
    return function(*(np.array([each], float) for each in values), np.arange(len(values[0]))).iloc[0]


def drops(random, shape):
    """Like real δ: mostly 0, often a whole loss, sometimes a gain. The mean is 11."""
    return random.choice([0.0, 100, 50, -100], shape, p=[0.76, 0.14, 0.04, 0.06]) * 1.1


@pytest.mark.parametrize(("losses", "gains"), [(4, 0), (9, 1), (13, 0), (12, 4), (60, 35)])
def test_for_whole_changes_the_test_is_the_sign_test(losses, gains):
    found = alone(estimate_change, [100] * losses + [-100] * gains + [0] * 50)
    tolerance = 1e-9 if losses + gains <= 10 else 0.15
    assert found["p"] == pytest.approx(stats.binomtest(losses, losses + gains).pvalue, rel=tolerance)


def test_the_test_agrees_with_flipping_every_sign_of_unequal_groups():
    sums = np.array([900.0, 100, 150, 200, -50, 100, 33, 200, 67, 100, -100, 50, 200, 100, 20])
    exact = stats.permutation_test((sums,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert exact.pvalue <= sign_flip_p(sums[None])[0] <= 1.5 * exact.pvalue


def test_the_smallest_p_survives_holm_over_200_cells():
    p = alone(estimate_change, [100] * 14 + [0] * 6)["p"]
    assert holm(np.array([p] + [1] * 199))[0] < 0.05


def test_intervals_agree_with_scipys_bootstrap_on_many_instances():
    random = np.random.default_rng(1)
    before = random.choice([0.0, 50, 100], 1500)
    after = np.where(random.random(1500) < 0.3, random.choice([0.0, 0, 100], 1500), before)
    for found, figure in (
        (alone(estimate_change, before - after), lambda a, b, axis: (b - a).mean(axis)),
        (alone(estimate_score, after), lambda a, _, axis: a.mean(axis)),
        (alone(estimate_kept, after, before), lambda a, b, axis: 100 * a.sum(axis) / b.sum(axis)),
    ):
        expected = stats.bootstrap((after, before), figure, paired=True, n_resamples=3000, method="percentile", rng=0)
        assert found["delta"] == pytest.approx(figure(after, before, 0))
        assert (found["ci_low"], found["ci_high"]) == pytest.approx(tuple(expected.confidence_interval), abs=0.25)


@pytest.mark.parametrize("right", [1, 5, 50, 99])
def test_the_interval_of_a_share_is_a_beta_interval_and_stays_in_range(right):
    found = alone(estimate_score, [100] * right + [0] * (100 - right))
    expected = 100 * stats.beta([right, right + 0.5], [100 - right + 0.5, 100 - right]).ppf([0.025, 0.975])
    assert [found["ci_low"], found["ci_high"]] == pytest.approx(expected, abs=0.25)


def test_the_order_of_the_instances_does_not_matter():
    random = np.random.default_rng(5)
    values, groups = drops(random, (3, 90)), random.zipf(1.5, 90)
    order = random.permutation(90)
    columns = ["ci_low", "ci_high", "p"]
    shuffled = estimate_change(values[:, order], -groups[order])[columns].to_numpy()
    assert shuffled == pytest.approx(estimate_change(values, groups)[columns].to_numpy(), abs=1e-4)


def test_paraphrases_add_no_certainty():
    values = drops(np.random.default_rng(2), (1, 60))
    once, thrice = (
        estimate_change(values, np.arange(60)),
        estimate_change(np.tile(values, 3), np.tile(np.arange(60), 3)),
    )
    columns = ["delta", "ci_low", "ci_high", "p"]
    assert thrice[columns].to_numpy() == pytest.approx(once[columns].to_numpy())


@pytest.mark.parametrize("sizes", AWKWARD)
def test_the_test_and_the_intervals_hold_their_level(sizes):
    random, sizes = np.random.default_rng(3), error_rates.SIZES[sizes]
    for law in error_rates.NO_EFFECT.values():
        cells, profiles = error_rates.false_alarms(random, law, sizes, 640)
        assert cells <= 0.06
        assert profiles <= 0.1
    for law in error_rates.EFFECTS.values():
        assert min(error_rates.coverage(random, law, sizes, 640)) >= 0.93


def test_the_level_is_not_bought_with_width():
    before, after, groups = error_rates.simulate(np.random.default_rng(4), error_rates.EFFECTS["usual"], [1] * 200, 400)
    found, values = estimate_change(before - after, groups), before - after
    assert (found["ci_high"] - found["ci_low"]).mean() < 1.06 * 2 * 1.97 * stats.sem(values, axis=1).mean()
    assert (found["p"] < 0.05).mean() > (stats.ttest_1samp(values, 0, axis=1).pvalue < 0.05).mean() - 0.06
    assert not ((found["p"] < 0.05) & (found["ci_low"] <= 0) & (found["ci_high"] >= 0)).any()


def test_one_of_several_that_are_level_is_seldom_named_first():
    random, groups = np.random.default_rng(6), np.arange(120)
    named = [not lead(dict(enumerate(drops(random, (2 + run % 3, 120)))), groups).rivals for run in range(90)]
    assert np.mean(named) <= 0.05
    assert lead({"a": drops(random, 120), "b": drops(random, 120) + 30}, groups)[1:] == ([], True, [])


def test_a_small_slice_seldom_differs_from_a_large_one_by_chance():
    values, groups = drops(np.random.default_rng(7), (1000, 212)), np.arange(212)
    parts = [groups < 12, groups >= 12]
    assert exceeds(values, groups, parts, 0.05).any((0, 1)).mean() <= 0.06
    assert exceeds(values + 80 * parts[0], groups, parts, 0.05)[0, 1].mean() > 0.9


@pytest.mark.parametrize(
    ("values", "note"),
    [([100, 0, 50], TOO_FEW), ([], TOO_FEW), ([0] * 40, NO_VARIATION), ([100 / 3] * 40, NO_VARIATION)],
)
def test_no_interval_has_zero_width(values, note):
    found = estimate_change(np.array([values], float), np.arange(len(values))).iloc[0]
    assert found["note"] == note
    assert np.isnan(found["ci_low"])


def test_a_share_of_next_to_nothing_has_no_interval():
    few = alone(estimate_kept, [100] * 6 + [0] * 34, [100] * 3 + [0] * 37)
    assert (few["delta"], few["note"], np.isnan(few["ci_low"])) == (200, NOTHING_RIGHT, True)
    assert np.isnan(alone(estimate_kept, [100] * 40, [0] * 40)["delta"])


def test_holm():
    assert holm(np.array([0.01, np.nan, 0.04, 0.03, 0.6])) == pytest.approx(
        [0.04, np.nan, 0.09, 0.09, 0.6], nan_ok=True
    )
