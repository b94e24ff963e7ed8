"""Exact beside semantic matching, on the same instances."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from missdiag_core.analysis.causes import EXACT, SEMANTIC
from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.profiles import profile
from missdiag_core.analysis.statistics import LEVEL, estimate_change, holm, with_holm
from missdiag_core.analysis.versions import stale_systems
from missdiag_core.analysis.view import View


@remembered
def both_metrics(view: View) -> pd.DataFrame:
    """The two profiles, for the systems that have both metrics, by the same rules, on all that they finished."""
    study = view.study
    if not {EXACT, SEMANTIC} <= set(study.metrics):
        return pd.DataFrame()
    same = (study.finished(EXACT, view.severity) == study.finished(SEMANTIC, view.severity)).all(1)
    scored = [name for name in study.systems.index[same] if name in view.systems]
    stale = stale_systems(study, scored, SEMANTIC)
    chosen = tuple(name for name in scored if name not in stale)
    if not chosen:
        return pd.DataFrame()
    parts = [profile(replace(view, chosen=chosen, metric=metric)) for metric in (EXACT, SEMANTIC)]
    return with_holm(pd.concat(parts, ignore_index=True)).dropna(subset="delta")


def operator_order(view: View, table: pd.DataFrame) -> pd.DataFrame:
    """For each system of `both_metrics`: its operators from most to least harmful under each metric, as measured.

    `holds` says whether the two agree. `exact_clear` and `semantic_clear` hold each pair of operators whose first
    clearly hurts more than its second, and `reversed` says whether the metrics clearly disagree about any.
    """

    def ranking(rows: pd.DataFrame) -> list[list[str]]:
        """Each place holds the operators that tie for it."""
        return [tied.tolist() for _, tied in rows.groupby(-rows["delta"].round(9))["operator"]]

    rows = [
        (system, *(ranking(rows[rows["metric"] == metric]) for metric in (EXACT, SEMANTIC)))
        for system, rows in table.groupby("system", sort=False)
    ]
    orders = pd.DataFrame(rows, columns=["system", "exact", "semantic"])
    view = replace(view, chosen=tuple(orders["system"]))
    exact, semantic = (_clear_pairs(replace(view, metric=metric)) for metric in (EXACT, SEMANTIC))
    return orders.assign(
        holds=orders["exact"] == orders["semantic"],
        exact_clear=exact,
        semantic_clear=semantic,
        reversed=[any(pair[::-1] in other for pair in one) for one, other in zip(exact, semantic, strict=True)],
    )


def _clear_pairs(view: View) -> list[set[tuple[str, str]]]:
    """For each system, after Holm's correction over its pairs of operators."""
    pairs, tests = [], []
    for (one, first), (other, second) in combinations(enumerate(view.study.operators), 2):
        rows = view.included[:, one] & view.included[:, other]
        pairs.append((first, second))
        found = estimate_change(view.delta[:, rows, one] - view.delta[:, rows, other], view.groups[rows])
        tests.append(found[["delta", "p"]].to_numpy().T)
    return [
        {pair if lead > 0 else pair[::-1] for pair, lead, p in zip(pairs, leads, holm(ps), strict=True) if p < LEVEL}
        for leads, ps in np.array(tests).T
    ]


def disagreements(view: View) -> pd.DataFrame:
    """The answers that only semantic matching accepts, on the instances of the view."""
    included = view.study.instances.loc[view.included.any(1), ["instance_id"]]
    return view.study.queries.equivalents(view.severity, view.draws, included)
