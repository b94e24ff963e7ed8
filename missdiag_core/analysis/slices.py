"""Δ within kinds of instance, with the gap between answer-adjacent and random removal."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.profiles import mean_over
from missdiag_core.analysis.statistics import Array, estimate_change, with_holm
from missdiag_core.analysis.study import Study
from missdiag_core.analysis.view import View
from missdiag_core.protocol.evidence import EVIDENCE_STATES

BASELINE, TARGETED, GAP = "random", "answer_adjacent", "gap"
PAPER, METADATA = "paper", "metadata:"
DIMENSIONS = {
    PAPER: "Answers and size, as in the paper",
    "answers": "Answer cardinality",
    "size": "Support size",
    "hops": "Hop count",
    "evidence": "Evidence state",
    "removed": "Support or only context removed",
}
USUAL_OPERATOR = {"evidence": TARGETED, "removed": "source_context"}
"""The dimensions that describe a removal, and so need an operator."""
_PAPER_SHARES = (0.34, 0.50, 0.16)
_MOST_SLICES = 12
_CARDINALITIES = ("single answer", "multi-answer")


@dataclass(frozen=True)
class Slicing:
    by: str = PAPER
    operator: str | None = None
    """For `evidence` and `removed`: whose removal sorts the instances."""
    cuts: tuple[float, ...] = ()
    """For numbers: the largest value of each slice but the last."""

    @property
    def sorting_operator(self) -> str | None:
        return (self.operator or USUAL_OPERATOR[self.by]) if self.by in USUAL_OPERATOR else None


@remembered
def _metadata(study: Study) -> pd.DataFrame:
    return pd.DataFrame([json.loads(text) for text in study.instances["metadata"]], index=study.instances.index)


def dimensions(study: Study) -> dict[str, str]:
    return DIMENSIONS | {f"{METADATA}{column}": f"Column: {column}" for column in _metadata(study)}


def _operators(view: View, slicing: Slicing) -> list[str]:
    return [name for name in view.study.operators if name in (BASELINE, TARGETED, slicing.sorting_operator)]


def _population(view: View, slicing: Slicing) -> Array:
    """One set of instances for all columns, so that the gap is the difference of two of them."""
    return view.included[:, [view.study.operators.index(name) for name in _operators(view, slicing)]].all(1)


def paper_cuts(sizes: Array) -> tuple[float, ...]:
    """The two whole numbers that split `sizes` closest to the paper's shares."""
    values, counts = np.unique(sizes, return_counts=True)
    if len(values) < 3:
        return tuple(values[:-1].tolist())
    up_to = counts.cumsum()[:-1] / counts.sum()
    low, high = np.triu_indices(len(up_to), 1)
    shares = np.stack([up_to[low], up_to[high] - up_to[low], 1 - up_to[high]], 1)
    best = abs(shares - _PAPER_SHARES).sum(1).round(12).argmin()
    return values[low[best]].item(), values[high[best]].item()


def numbers_of(study: Study, by: str) -> Array | None:
    """Each instance's value, if the dimension is a number; NaN where it has none."""
    if by.startswith(METADATA):
        texts = _metadata(study)[by.removeprefix(METADATA)]
        # 007 is a code, not a number.
        is_number = texts.dropna().str.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?").all()
        return texts.astype(float).to_numpy() if is_number else None
    column = {PAPER: "support_edges", "size": "support_edges", "hops": "hops"}.get(by)
    return study.instances[column].to_numpy(float, na_value=np.nan) if column else None


def cuts_of(view: View, slicing: Slicing) -> tuple[float, ...]:
    """The cuts in force: the user's, else the paper's shares for sizes, else each value or the thirds."""
    numbers = numbers_of(view.study, slicing.by)
    if slicing.cuts or numbers is None:
        return tuple(sorted(set(slicing.cuts)))
    known = numbers[_population(view, slicing) & ~np.isnan(numbers)]
    if slicing.by in (PAPER, "size"):
        return paper_cuts(known)
    if len(values := np.unique(known)) <= _MOST_SLICES // 2:
        return tuple(values[:-1].tolist())
    return tuple(np.unique(np.quantile(known, [1 / 3, 2 / 3], method="lower")).tolist())


def members(view: View, slicing: Slicing, systems: Sequence[str]) -> dict[str, Array]:
    """The instances of each slice that has any. What a removal did is judged by the draws that `systems` have."""
    population = _population(view, slicing)
    parts = _partition(view, slicing, systems, population)
    return {name: chosen for name, part in parts.items() if (chosen := part & population).any()}


def _partition(view: View, slicing: Slicing, systems: Sequence[str], population: Array) -> dict[str, Array]:
    parts: dict[str, Array] = {}
    if slicing.by in (PAPER, "answers"):
        several = view.study.instances["answer_count"].to_numpy() > 1
        parts = dict(zip(_CARDINALITIES, (~several, several), strict=True))
    if (numbers := numbers_of(view.study, slicing.by)) is not None:
        return parts | _ranges(slicing.by, np.where(population, numbers, np.nan), cuts_of(view, slicing))
    if operator := slicing.sorting_operator:
        position, removals = view.study.operators.index(operator), view.removals_of(systems)
        if slicing.by == "evidence":
            return {state: removals.evidence[:, position] == code for code, state in enumerate(EVIDENCE_STATES)}
        support, context = removals.support[:, position] > 0, removals.context[:, position] > 0
        return {
            "a support edge was removed": support,
            "only context edges were removed": context & ~support,
            "nothing was removed": ~context & ~support,
        }
    if slicing.by.startswith(METADATA):
        texts = _metadata(view.study)[slicing.by.removeprefix(METADATA)].fillna("(no value)")
        counts = texts[population].value_counts().sort_index()
        common = counts.nlargest(_MOST_SLICES - 1).index if len(counts) > _MOST_SLICES else counts.index
        parts = {value: (texts == value).to_numpy() for value in sorted(common)}
        parts[f"({len(counts) - len(common)} rarer values)"] = ~texts.isin(common).to_numpy()
    return parts


def _ranges(by: str, numbers: Array, cuts: Sequence[float]) -> dict[str, Array]:
    sizes = {2: ("small", "large"), 3: ("small", "medium", "large")}.get(len(cuts) + 1)
    parts = {}
    for position, (above, up_to) in enumerate(pairwise([-np.inf, *cuts, np.inf])):
        if (inside := (numbers > above) & (numbers <= up_to)).any():
            span = " to ".join(f"{value:.15g}" for value in np.unique([numbers[inside].min(), numbers[inside].max()]))
            plural = "" if span == "1" else "s"
            if by in (PAPER, "size"):
                span = f"{sizes[position]} support ({span} edge{plural})" if sizes else f"{span} edge{plural}"
            parts[f"{span} hop{plural}" if by == "hops" else span] = inside
    return parts | {"no path to an answer" if by == "hops" else "(no value)": np.isnan(numbers)}


def partition_of(name: str) -> str:
    """Which of the paper's two ways of splitting the instances a slice belongs to."""
    return "answers" if name in _CARDINALITIES else "size"


def slice_values(view: View, slicing: Slicing, systems: Sequence[str]) -> dict[str, Array]:
    """Each instance's δ under each of the table's operators, and its gap. Systems are averaged."""
    by_operator = view.delta[view.rows_of(systems)].mean(0)
    deltas = {name: by_operator[:, view.study.operators.index(name)] for name in _operators(view, slicing)}
    return deltas | {GAP: deltas[TARGETED] - deltas[BASELINE]}


@remembered
def slice_table(view: View, slicing: Slicing, systems: Sequence[str]) -> pd.DataFrame:
    """One row per slice and operator, and one for its gap. Systems are averaged per instance, before any interval."""
    values, complete = slice_values(view, slicing, systems), view.complete[view.rows_of(systems)].mean(0)
    stacked = np.array(list(values.values()))
    parts = [
        estimate_change(stacked[:, chosen], view.groups[chosen]).assign(
            slice=name,
            partition=partition_of(name) if slicing.by == PAPER else "",
            operator=list(values),
            complete=float(mean_over(complete, chosen)),
        )
        for name, chosen in members(view, slicing, systems).items()
    ]
    return with_holm(pd.concat(parts, ignore_index=True)) if parts else pd.DataFrame()
