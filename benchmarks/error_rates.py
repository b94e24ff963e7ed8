"""How often the test raises a false alarm, and how often an interval holds the truth: python -m benchmarks.error_rates

The method was chosen on other seeds than `SEED`, whose figures are those in docs/results.md.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from missdiag_core.stats import statistics
from missdiag_core.stats.statistics import LEVEL, Array

SEED, RUNS, CELLS = 7000, 8000, 16
_ALIKE = 0.8
"""How often an instance has its group's outcome, and not one of its own."""


class Law(NamedTuple):
    """The chances of each pair of scores, before and after a removal."""

    before: Sequence[float]
    after: Sequence[float]
    chances: Sequence[float]

    def mean(self, scores: Sequence[float]) -> float:
        return float(np.dot(scores, self.chances))


def _law(loss: float, gain: float, half_loss: float = 0) -> Law:
    same = (1 - loss - gain - half_loss) / 2
    return Law((100, 0, 100, 100, 0), (0, 100, 50, 100, 0), (loss, gain, half_loss, same, same))


NO_EFFECT = {
    "common": _law(0.15, 0.15),
    "rare": _law(0.015, 0.015),
    # A few whole losses balance many small gains.
    "lopsided": Law((100, 50, 100), (0, 60, 100), (0.03, 0.3, 0.67)),
}
EFFECTS = {"usual": _law(0.14, 0.06, 0.04), "large": _law(0.5, 0), "rare": _law(0.02, 0.005)}
SIZES = {
    "10 groups of 1": [1] * 10,
    "10 groups of 5": [5] * 10,
    "20 groups of 1": [1] * 20,
    "40 groups of 1 to 4": [1, 2, 3, 4] * 10,
    "one of 60, 39 of 2": [60] + [2] * 39,
    "five of 20, 60 of 1": [20] * 5 + [1] * 60,
    "40, Zipf from 60": [60 // rank for rank in range(1, 41)],
    "150, Zipf from 150": [150 // rank for rank in range(1, 151)],
    "200 groups of 1": [1] * 200,
    "1,000 groups of 1": [1] * 1000,
}


def simulate(random: Generator, law: Law, sizes: Sequence[int], runs: int) -> tuple[Array, Array, Array]:
    """The scores before and after, each runs × instances, and each instance's group."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    shared = random.choice(len(law.chances), (runs, len(sizes)), p=law.chances)[:, groups]
    own = random.choice(len(law.chances), shared.shape, p=law.chances)
    outcomes = np.where(random.random(shared.shape) < _ALIKE, shared, own)
    return np.array(law.before, float)[outcomes], np.array(law.after, float)[outcomes], groups


def false_alarms(random: Generator, law: Law, sizes: Sequence[int], runs: int) -> tuple[float, float]:
    """The share of cells with p < 0.05, and the share of profiles of `CELLS` cells with any after Holm's correction."""
    before, after, groups = simulate(random, law, sizes, runs)
    p = statistics.estimate_change(before - after, groups)["p"].to_numpy()
    profiles = p[: runs - runs % CELLS].reshape(-1, CELLS)
    return (p < LEVEL).mean(), float(np.mean([(statistics.holm(cells) < LEVEL).any() for cells in profiles]))


def coverage(random: Generator, law: Law, sizes: Sequence[int], runs: int) -> list[float]:
    """Of the intervals that are shown, the share that hold the true Δ, score left and share kept."""
    before, after, groups = simulate(random, law, sizes, runs)
    complete, left = law.mean(law.before), law.mean(law.after)
    found = [
        (statistics.estimate_change(before - after, groups), complete - left),
        (statistics.estimate_score(after, groups), left),
        (statistics.estimate_kept(after, before, groups), 100 * left / complete),
    ]
    shown = [(table.dropna(subset="ci_low"), truth) for table, truth in found]
    # A share of very few intervals would be noise.
    return [
        ((table["ci_low"] <= truth) & (truth <= table["ci_high"])).mean() if len(table) >= runs / 10 else np.nan
        for table, truth in shown
    ]


def main() -> None:
    random = np.random.default_rng(SEED)
    headings = [*(f"Alarms, {name}" for name in NO_EFFECT), "After Holm, most", *(f"Δ, {name}" for name in EFFECTS)]
    headings += ["Score left, least", "Share kept, least"]
    print(f"| Groups | {' | '.join(headings)} |\n|---|{'---:|' * len(headings)}")
    for name, sizes in SIZES.items():
        cells, profiles = zip(*(false_alarms(random, law, sizes, RUNS) for law in NO_EFFECT.values()), strict=True)
        lost, left, kept = np.array([coverage(random, law, sizes, RUNS) for law in EFFECTS.values()]).T
        shares = [*cells, max(profiles), *lost, np.fmin.reduce(left), np.fmin.reduce(kept)]
        print(f"| {name} | {' | '.join('withheld' if np.isnan(each) else f'{100 * each:.1f}' for each in shares)} |")


if __name__ == "__main__":
    main()
