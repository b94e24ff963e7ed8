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
    if (table := known.get(key := (tuple(view.systems), view.metric, view.severity, view.cohort))) is None:
        table = known[key] = _profile(view)
    return table.copy(deep=False)


def _profile(view: View) -> pd.DataFrame:
    study, systems = view.study, view.study.systems.loc[view.systems]
    cohorts = list(view.included.T)
    if view.cohort == "common":
        # One resampling serves all the operators.
        stacked = view.delta[:, cohorts[0]].transpose(2, 0, 1).reshape(len(cohorts) * len(systems), cohorts[0].sum())
        estimates = estimate(stacked, view.groups[cohorts[0]])
    else:
        parts = (estimate(view.delta[:, rows, at], view.groups[rows]) for at, rows in enumerate(cohorts))
        estimates = pd.concat(parts, ignore_index=True)
    edges = np.maximum(1, (study.instances["support_edges"] + study.instances["context_edges"]).to_numpy())
    removed = (view.removals.support + view.removals.context).T / edges
    of_system = {
        name: np.tile(values.to_numpy(), len(cohorts)) for name, values in systems.reset_index()[_ABOUT].items()
    }
    of_operator = {
        "operator": study.operators,
        "realised": [mean_over(shares, rows) for shares, rows in zip(removed, cohorts, strict=True)],
        "n_outside": [(view.shared & ~rows).sum() for rows in cohorts],
    }
    columns = of_system | {name: np.repeat(values, len(systems)) for name, values in of_operator.items()}
    columns["complete"] = np.concatenate([mean_over(view.complete, rows) for rows in cohorts])
    columns["complete_outside"] = np.concatenate([mean_over(view.complete, view.shared & ~rows) for rows in cohorts])
    table = pd.DataFrame(columns | {"dataset": study.dataset, "severity": view.severity, "metric": view.metric})
    by_system = np.arange(len(table)).reshape(len(cohorts), len(systems)).T.ravel()
    return with_holm(table.join(estimates).iloc[by_system].reset_index(drop=True))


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
