"""One system against another: their scores and their Δ, paired by instance."""

import pandas as pd

from missdiag_core.findings.outcomes.numbers import PARTS
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.statistics import ROUNDING, Array, estimate_change, mean_over, with_holm
from missdiag_core.wording import WRONG

BREAKS = ("both", "only_first", "first_never", "only_second", "second_never")
"""Who loses: both; one, while the other keeps an answer that was right at least in part; one, the other never right."""


def score_differences(pair: Pair) -> pd.DataFrame:
    """On complete graphs and after each removal: the scores `first` and `second`, and their difference as `delta`."""
    return share_differences(pair, None)


@remembered
def share_differences(pair: Pair, part: str | None) -> pd.DataFrame:
    """As `score_differences`, for a share of the answers."""
    complete, after = pair.measured(part)
    conditions = {COMPLETE: (complete, pair.included.any(1))}
    for position, operator in enumerate(pair.first.study.operators):
        conditions[operator] = after[..., position], pair.included[:, position]
    return _differences(pair, conditions)


@remembered
def delta_differences(pair: Pair) -> pd.DataFrame:
    """For each operator: the Δ `first` and `second`, their difference as `delta`, and the counts of `BREAKS`."""
    operators = list(enumerate(pair.first.study.operators))
    table = _differences(pair, {name: (pair.delta[..., at], pair.included[:, at]) for at, name in operators})
    return table.assign(**{kind: chosen.sum(0) for kind, chosen in breaks(pair).items()})


def _differences(pair: Pair, conditions: dict[str, tuple[Array, Array]]) -> pd.DataFrame:
    parts = []
    for operator, (values, rows) in conditions.items():
        first, second = mean_over(values, rows)
        found = estimate_change((values[0] - values[1])[None, rows], pair.groups[rows])
        parts.append(found.assign(operator=operator, first=first, second=second))
    return with_holm(pd.concat(parts, ignore_index=True))


def breaks(pair: Pair) -> dict[str, Array]:
    """For each of `BREAKS`, paired instances × operators."""
    loses = (pair.delta > ROUNDING) & pair.included
    alone, was_right = loses & ~loses[::-1], (pair.complete > 0)[::-1, :, None]
    held, never = alone & was_right, alone & ~was_right
    return dict(zip(BREAKS, (loses.all(0), held[0], never[0], held[1], never[1]), strict=True))


def lone_breaks(pair: Pair, side: int, operator: str) -> pd.DataFrame:
    """The questions on which only the system `side`, 0 or 1, loses. Those that the other had right come first."""
    position, kinds = pair.first.study.operators.index(operator), breaks(pair)
    held, never = (kinds[kind][:, position] for kind in BREAKS[1 + 2 * side : 3 + 2 * side])
    instances = pair.views[side].study.instances.iloc[pair.matching[side]]
    table = instances[["instance_id", "question", "gold"]].assign(
        delta=pair.delta[side, :, position], complete=pair.complete[side], held=held
    )
    return table[held | never].sort_values(["held", "delta"], ascending=False, kind="stable", ignore_index=True)


def public_table(pair: Pair) -> pd.DataFrame:
    """The rows and columns of `missdiag compare --format json`, under every operator. The complete graph has no Δ."""
    return pd.concat([_public_rows(pair), *(_public_rows(each)[1:] for each in pair.others)], ignore_index=True)


def _public_rows(pair: Pair) -> pd.DataFrame:
    tested = {"delta": "difference", "ci_low": "ci_low", "ci_high": "ci_high", "p_holm": "p_holm"}
    of_scores = {"operator": "operator", "n": "n", "first": "score", "second": "baseline_score"} | tested
    of_deltas = {"operator": "operator"} | {column: f"delta_{name}" for column, name in tested.items()}
    scores = score_differences(pair)[list(of_scores)].rename(columns=of_scores)
    deltas = delta_differences(pair)[list(of_deltas)].rename(columns=of_deltas)
    table = scores.merge(deltas, "left", "operator").assign(n_all=pair.shared.sum())
    for side, prefix in (("first", ""), ("second", "baseline_")):
        table = table.assign(**{f"{prefix}{part}": share_differences(pair, part)[side] for part in PARTS})
    return table.assign(**{f"wrong_{name}": share_differences(pair, WRONG)[column] for column, name in tested.items()})
