"""Each system's Δ under each operator, at one severity or at all."""

from dataclasses import replace

import numpy as np
import pandas as pd

from missdiag_core.analysis.statistics import Array, estimate, with_holm
from missdiag_core.analysis.view import View

PUBLIC_COLUMNS = ["dataset", "system", "operator", "severity", "metric", "n", "complete", "delta", "ci_low", "ci_high"]


def mean_over(values: Array, chosen: Array) -> Array:
    """The mean over the chosen positions of the last axis; NaN if none is."""
    return values[..., chosen].mean(-1) if chosen.any() else np.full(values.shape[:-1], np.nan)


def profile(view: View) -> pd.DataFrame:
    """One row per system and operator, in points."""
    study, parts = view.study, []
    edges = (study.instances["support_edges"] + study.instances["context_edges"]).to_numpy()
    for position, operator in enumerate(study.operators):
        rows = view.included[:, position]
        removed = view.removals.support[:, position] + view.removals.context[:, position]
        outside = view.shared & ~rows
        columns = {
            "system": view.systems,
            "family": list(map(view.family, view.systems)),
            "keeps_orphans": study.systems.loc[view.systems, "keeps_orphans"].to_numpy(),
            "operator": operator,
            "complete": mean_over(view.complete, rows),
            "realised": float(mean_over(removed / np.maximum(edges, 1), rows)),
            "n_outside": outside.sum(),
            "complete_outside": mean_over(view.complete, outside),
        }
        parts.append(pd.DataFrame(columns).join(estimate(view.delta[:, rows, position], view.groups[rows])))
    table = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    return with_holm(table.assign(dataset=study.dataset, severity=view.severity, metric=view.metric))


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
