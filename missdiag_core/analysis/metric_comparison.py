"""Exact beside semantic matching, on the same instances."""

from dataclasses import replace

import pandas as pd

from missdiag_core.analysis.causes import EXACT, SEMANTIC
from missdiag_core.analysis.profiles import profile
from missdiag_core.analysis.statistics import with_holm
from missdiag_core.analysis.view import View


def both_metrics(view: View) -> pd.DataFrame:
    """The two profiles, for the systems that have both metrics on all that they have finished. May be empty."""
    study = view.study
    if not {EXACT, SEMANTIC} <= set(study.metrics):
        return pd.DataFrame()
    same = (study.finished(EXACT, view.severity) == study.finished(SEMANTIC, view.severity)).all(1)
    chosen = tuple(name for name in study.systems.index[same] if name in view.systems)
    if not chosen:
        return pd.DataFrame()
    parts = [profile(replace(view, chosen=chosen, metric=metric)) for metric in (EXACT, SEMANTIC)]
    return with_holm(pd.concat(parts, ignore_index=True)).dropna(subset="delta")


def operator_order(table: pd.DataFrame) -> pd.DataFrame:
    """For each system of `both_metrics`: its operators from most to least harmful under each, and if those agree."""

    def ranking(rows: pd.DataFrame) -> list[list[str]]:
        """Each place holds the operators that tie for it."""
        return [tied.tolist() for _, tied in rows.groupby(-rows["delta"].round(9))["operator"]]

    rows = [
        (system, *(ranking(rows[rows["metric"] == metric]) for metric in (EXACT, SEMANTIC)))
        for system, rows in table.groupby("system", sort=False)
    ]
    orders = pd.DataFrame(rows, columns=["system", "exact", "semantic"])
    return orders.assign(holds=orders["exact"] == orders["semantic"])


def disagreements(view: View) -> pd.DataFrame:
    """The answers that only semantic matching accepts, on the instances of the view."""
    included = view.study.instances.loc[view.included.any(1), ["instance_id"]]
    return view.study.queries.equivalents(view.severity, view.systems, included)
