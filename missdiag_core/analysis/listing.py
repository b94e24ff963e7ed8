"""The instances behind a number."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from missdiag_core.analysis.causes import CAUSES, answer_gone, cause_codes, exits_taken
from missdiag_core.analysis.slices import TARGETED, Slicing, members
from missdiag_core.analysis.statistics import Array
from missdiag_core.analysis.view import View
from missdiag_core.protocol.conditions import REASONS
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.protocol.text import fold


@dataclass(frozen=True)
class Focus:
    systems: tuple[str, ...]
    """Several are averaged."""
    operator: str = TARGETED
    show: str = "cohort"
    search: str = ""
    cause: str | None = None
    slicing: Slicing | None = None
    slice: str | None = None
    versus: str | None = None
    """Keep only the instances on which this other system loses nothing."""
    also: str | None = None
    """Keep only the instances on which this other system loses too."""
    reason: str | None = None
    """Keep only the instances that are infeasible for this reason."""
    exit: str | None = None
    exit_under: str | None = None
    """The operator under which the exit was taken, or `complete`."""


def instances_behind(view: View, focus: Focus) -> pd.DataFrame:
    """Largest loss first. The mean of `delta` over the cohort's rows is the Δ that other pages show."""
    study, rows = view.study, view.rows_of(focus.systems)
    position = study.operators.index(focus.operator)
    complete, delta = view.complete[rows].mean(0), view.delta[rows, :, position].mean(0)
    included, feasible = view.included[:, position], view.removals.feasible[:, position]
    planned = view.removals.planned[:, position]
    keep = {
        "cohort": included,
        "loss": included & (delta > 0),
        "gain": included & (delta < 0),
        "same": included & (delta == 0),
        "unsupported": included & answer_gone(view)[:, position] & (complete - delta > 0),
        "feasible": feasible,
        "infeasible": planned & ~feasible,
        "everything": np.ones_like(included),
    }[focus.show] & _narrowed(view, focus)
    states = np.array(list(EVIDENCE_STATES))[view.removals.evidence[:, position]]
    table = study.instances[["instance_id", "question", "gold"]].assign(
        complete=complete,
        score=complete - delta,
        delta=delta,
        evidence=np.select([feasible, planned], [states, "(infeasible)"], "(not run)"),
    )[keep]
    if words := fold(focus.search).split():
        texts = (table["instance_id"] + " " + table["question"] + " " + table["gold"]).map(fold)
        table = table.loc[[all(word in text for word in words) for text in texts]]
    return table.sort_values("delta", ascending=focus.show == "gain", kind="stable", ignore_index=True)


def _narrowed(view: View, focus: Focus) -> Array:
    position = view.study.operators.index(focus.operator)
    keep = np.ones(len(view.study.instances), bool)
    if focus.cause:
        keep &= (cause_codes(view)[view.rows_of(focus.systems), :, position] == CAUSES.index(focus.cause)).any(0)
    if focus.slicing and focus.slice:
        keep &= members(view, focus.slicing).get(focus.slice, False)
    if focus.versus:
        keep &= view.delta[view.systems.index(focus.versus), :, position] <= 0
    if focus.also:
        keep &= view.delta[view.systems.index(focus.also), :, position] > 0
    if focus.reason:
        keep &= ~view.removals.feasible[:, position]
        keep &= view.removals.reason[:, position] == list(REASONS).index(focus.reason)
    if focus.exit:
        taken = exits_taken(view)
        under = taken["operator"] == (focus.exit_under or focus.operator)
        matching = taken[under & taken["system"].isin(focus.systems) & (taken["exit"] == focus.exit)]
        keep &= view.study.instances["instance_id"].isin(matching["instance_id"]).to_numpy()
    return keep


def most_telling(view: View, count: int) -> list[tuple[str, str]]:
    """Instances, each with an operator, where the fewest removed edges cost the systems most. Operators take turns."""
    if not view.systems:
        return []
    loss = np.where(view.included, view.delta[view.rows_of(view.under_test)].mean(0), 0)
    per_edge = loss / np.maximum(1, view.removals.support + view.removals.context)
    found: dict[str, str] = {}
    for position in np.resize(np.argsort(-loss.sum(0), kind="stable"), count * len(view.study.operators)):
        if len(found) < count and per_edge[best := per_edge[:, position].argmax(), position] > 0:
            found[view.study.instances.at[best, "instance_id"]] = view.study.operators[position]
            per_edge[best] = 0
    return list(found.items())
