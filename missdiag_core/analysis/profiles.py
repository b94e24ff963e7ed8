"""Each system's Δ under each operator, at one severity or at all."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from missdiag_core.analysis.statistics import Array, estimate, with_holm
from missdiag_core.analysis.study import Study
from missdiag_core.analysis.view import View

PUBLIC_COLUMNS = ["dataset", "system", "operator", "severity", "metric", "n", "complete", "delta", "ci_low", "ci_high"]
_ABOUT = ["system", "family", "keeps_orphans"]
# Pages and visitors ask for the same few profiles again and again. They are forgotten with their study.
_KNOWN: WeakKeyDictionary[Study, dict[object, pd.DataFrame]] = WeakKeyDictionary()
_MOST_KNOWN = 200


def mean_over(values: Array, chosen: Array) -> Array:
    """The mean over the chosen positions of the last axis; NaN if none is."""
    return values[..., chosen].mean(-1) if chosen.any() else np.full(values.shape[:-1], np.nan)


def profile(view: View) -> pd.DataFrame:
    """One row per system and operator, in points."""
    known = _KNOWN.setdefault(view.study, {})
    if len(known) > _MOST_KNOWN:
        known.clear()
    key = tuple(view.systems), view.metric, view.severity, view.cohort
    if (table := known.get(key)) is None:
        table = known[key] = _profile(view)
    return table.copy(deep=False)


def _profile(view: View) -> pd.DataFrame:
    edges = (view.study.instances["support_edges"] + view.study.instances["context_edges"]).to_numpy()
    removed = (view.removals.support + view.removals.context) / np.maximum(1, edges)[:, None]
    systems = view.study.systems.loc[view.systems].reset_index()[_ABOUT]
    parts = []
    for position, estimates in enumerate(_estimates_by_operator(view)):
        inside = view.included[:, position]
        outside = view.shared & ~inside
        about = {
            "operator": view.study.operators[position],
            "realised": float(mean_over(removed[:, position], inside)),
            "complete": mean_over(view.complete, inside),
            "n_outside": outside.sum(),
            "complete_outside": mean_over(view.complete, outside),
        }
        parts.append(pd.concat([systems, pd.DataFrame(about), estimates], axis=1))
    # In every part, a row's index is its system's position.
    table = pd.concat(parts).sort_index(kind="stable", ignore_index=True)
    return with_holm(table.assign(dataset=view.study.dataset, severity=view.severity, metric=view.metric))


def _estimates_by_operator(view: View) -> list[pd.DataFrame]:
    """For each operator, the `estimate` of every system's Δ."""
    deltas = [view.delta[:, rows, position] for position, rows in enumerate(view.included.T)]
    groups = [view.groups[rows] for rows in view.included.T]
    if view.cohort != "common":
        return list(map(estimate, deltas, groups))
    # The operators have the same instances, so one resampling serves them all.
    together, size = estimate(np.vstack(deltas), groups[0]), len(view.systems)
    return [together.iloc[n * size : (n + 1) * size].reset_index(drop=True) for n in range(len(deltas))]


def curves(view: View) -> pd.DataFrame:
    """The profile at every severity, so that each point is the figure that the profile shows there."""
    parts = [profile(replace(view, severity=severity)) for severity in view.study.severities]
    table = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    order = {system: position for position, system in enumerate(view.study.systems.index)}
    return with_holm(table.sort_values("system", key=lambda names: names.map(order), kind="stable", ignore_index=True))


def difference(view: View, first: str, second: str) -> pd.DataFrame:
    """Δ of `first` minus Δ of `second`, paired by instance, with how often only one of them loses."""
    ours, theirs = view.delta[view.rows_of([first, second])]
    parts = []
    for position, operator in enumerate(view.study.operators):
        rows = view.included[:, position]
        one, other = ours[rows, position], theirs[rows, position]
        columns = {
            "operator": operator,
            "first": float(mean_over(ours[:, position], rows)),
            "second": float(mean_over(theirs[:, position], rows)),
            "only_first": ((one > 0) & (other <= 0)).sum(),
            "only_second": ((other > 0) & (one <= 0)).sum(),
            "both": ((one > 0) & (other > 0)).sum(),
        }
        parts.append(estimate((one - other)[None], view.groups[rows]).assign(**columns))
    return with_holm(pd.concat(parts, ignore_index=True))
