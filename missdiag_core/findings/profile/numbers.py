"""Each system's Δ under each operator, at one severity or at all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from missdiag_core.errors import unknown_name
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.statistics import estimate_change, estimate_kept, estimate_score, mean_over, with_holm
from missdiag_core.stats.view import View
from missdiag_core.wording import KEPT, LOST, MEASURES, SHARES

PUBLIC_COLUMNS = ["dataset", "system", "operator", "severity", "metric", "n", "complete", "delta", "ci_low", "ci_high"]
_ABOUT = ["system", "family", "keeps_orphans"]


def profile(view: View, measure: str = LOST) -> pd.DataFrame:
    """One row per system and operator. `delta` and its interval are of the `measure`; only Δ is tested.

    `complete` is the score on the cohort's `n` instances, and `complete_all` that on all `n_all` that are finished.
    Where the measure is a share of the answers, those two are that share.
    """
    if measure not in MEASURES:
        raise unknown_name("measure", measure, MEASURES)
    return _profile(view, measure)


@remembered
def _profile(view: View, measure: str) -> pd.DataFrame:
    edges = (view.study.instances["support_edges"] + view.study.instances["context_edges"]).to_numpy()
    by_draw = (view.draw_removals.support + view.draw_removals.context + view.draw_removals.added) / np.maximum(
        1, edges
    )[:, None]
    last_draws = np.array(list(view.draws.values()), int) - 1
    systems = view.study.systems.loc[view.systems].reset_index()[_ABOUT]
    complete, parts = view.measured(measure).complete if measure in SHARES else view.complete, []
    for position, estimates in enumerate(_estimates_by_operator(view, measure)):
        inside = view.included[:, position]
        about = {
            "operator": view.study.operators[position],
            "realised": mean_over(by_draw[..., position], inside).cumsum()[last_draws] / (last_draws + 1),
            "complete": mean_over(complete, inside),
            "n_all": view.shared.sum(),
            "complete_all": mean_over(complete, view.shared),
        }
        parts.append(pd.concat([systems, pd.DataFrame(about), estimates], axis=1))
    # In every part, a row's index is its system's position.
    table = pd.concat(parts).sort_index(kind="stable", ignore_index=True)
    return with_holm(table.assign(dataset=view.study.dataset, severity=view.severity, metric=view.metric))


def _estimates_by_operator(view: View, measure: str) -> list[pd.DataFrame]:
    """For each operator, the estimate of every system's figure."""
    values = view.delta if measure == LOST else view.measured(measure if measure in SHARES else None).perturbed

    def estimates(positions: Sequence[int]) -> pd.DataFrame:
        rows = view.included[:, positions[0]]
        figures, groups = np.vstack([values[:, rows, position] for position in positions]), view.groups[rows]
        if measure == KEPT:
            return estimate_kept(figures, np.tile(view.complete[:, rows], (len(positions), 1)), groups)
        return estimate_change(figures, groups) if measure == LOST else estimate_score(figures, groups)

    every, size = range(len(view.study.operators)), len(view.systems)
    if view.cohort != "common" or (view.included != view.included[:, :1]).any():
        return [estimates([position]) for position in every]
    # The operators have the same instances, so one call serves them all.
    together = estimates(every)
    return [together.iloc[n * size : (n + 1) * size].reset_index(drop=True) for n in every]


@remembered
def curves(view: View, measure: str = LOST) -> pd.DataFrame:
    """The profile at every severity, so that each point is the figure that the profile shows there."""
    parts = [profile(replace(view, severity=severity), measure) for severity in view.study.severities]
    return with_holm(in_system_order(view, parts))


def in_system_order(view: View, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows of several tables, system by system."""
    table = pd.concat([each for each in tables if len(each)] or tables, ignore_index=True)
    order = {system: position for position, system in enumerate(view.study.systems.index)}
    return table.sort_values("system", key=lambda names: names.map(order), kind="stable", ignore_index=True)


def leaves_out_instances(table: pd.DataFrame) -> bool:
    """Whether any figure of a profile rests on fewer instances than were finished."""
    return bool((table["n"] < table["n_all"]).any())


def public_table(table: pd.DataFrame, measure: str, *more: str) -> pd.DataFrame:
    """The public columns of a profile, and `more`. Where the figure is not Δ, it has the measure's name, and no p."""
    chosen = table[[*PUBLIC_COLUMNS, *more, "n_all", "complete_all"]]
    if measure == LOST:
        return chosen
    return chosen.rename(columns={"delta": measure}).drop(columns="p_holm", errors="ignore")
