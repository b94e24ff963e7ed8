"""Whether what is measured as the largest can be told from the rest."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from missdiag_core.stats.statistics import LEVEL, ROUNDING, Array, estimate_change
from missdiag_core.stats.view import View

Key = TypeVar("Key", bound=Hashable)


class Lead(NamedTuple, Generic[Key]):
    means: dict[Key, float]
    """Largest first."""
    rivals: list[Key]
    """Those that the first cannot be told from, largest first."""
    above_zero: bool
    """Whether the first is clearly above zero, after correcting for the number that could have come first."""
    untested: list[Key]
    """Those with too few instances for their test: against zero for the first, and against the first for the rest."""

    @property
    def best(self) -> Key:
        return next(iter(self.means))

    @property
    def tested(self) -> bool:
        return self.best not in self.untested


def lead(values: Mapping[Key, Array], groups: Array) -> Lead[Key]:
    """Test the largest mean against each other one, on the instances that both have.

    `values` has one value for each instance, NaN where there is none, and some key must have any. The first leads only
    if every two-sided test says so. To have been chosen for being first needs no further correction then: a false lead
    is likeliest when just two are level, and that is the single test.
    """
    found = {key: float(np.nanmean(each)) for key, each in values.items() if not np.isnan(each).all()}
    best, *others = means = dict(sorted(found.items(), key=lambda item: -round(item[1], 9)))
    differences = np.array([values[best], *(values[best] - values[key] for key in others)])
    p, ahead, known = np.empty(len(means)), np.empty(len(means), bool), ~np.isnan(differences)
    for rows in {row.tobytes(): row for row in known}.values():
        alike = (known == rows).all(1)
        table = estimate_change(differences[alike][:, rows], groups[rows])
        p[alike], ahead[alike] = table["p"], table["delta"] > ROUNDING
    rivals = [key for key, clear in zip(others, (ahead & (p < LEVEL))[1:], strict=True) if not clear]
    untested = [key for key, each in zip(means, p, strict=True) if np.isnan(each)]
    return Lead(means, rivals, bool(ahead[0] and p[0] * len(means) < LEVEL), untested)


def _cohort_delta(view: View, systems: list[str]) -> Array:
    """Systems × instances × operators, with NaN outside the cohort."""
    return np.where(view.included, view.delta[view.rows_of(systems)], np.nan)


def worst_operator(view: View) -> Lead[str]:
    """By the mean Δ of the systems under test."""
    return lead(
        dict(zip(view.study.operators, _cohort_delta(view, view.under_test).mean(0).T, strict=True)), view.groups
    )


def worst_cell(view: View) -> Lead[tuple[str, str]]:
    """Among all systems under test and all operators."""
    cells = {
        (system, operator): values
        for system, of_system in zip(view.under_test, _cohort_delta(view, view.under_test), strict=True)
        for operator, values in zip(view.study.operators, of_system.T, strict=True)
    }
    return lead(cells, view.groups)


def best_afterwards(view: View) -> dict[str, Lead[str]]:
    """For each operator that has instances: the systems under test, by the score that they have left."""
    left = view.complete[view.rows_of(view.under_test), :, None] - _cohort_delta(view, view.under_test)
    return {
        operator: lead(dict(zip(view.under_test, left[..., position], strict=True)), view.groups)
        for position, operator in enumerate(view.study.operators)
        if view.included[:, position].any()
    }


class Growth(NamedTuple):
    systems: list[str]
    lead: Lead[str]
    start: float
    """The leading operator's Δ at the lower severity."""


def steepest(view: View, low: float, high: float) -> Growth | None:
    """The operators by how much the mean Δ grows between two severities; None if nothing was run at both."""
    ends = [replace(view, severity=severity) for severity in (low, high)]
    if not (systems := [name for name in view.under_test if all(name in end.systems for end in ends)]):
        return None
    before, after = (_cohort_delta(end, systems).mean(0) for end in ends)
    if np.isnan(growth := after - before).all():
        return None
    found = lead(dict(zip(view.study.operators, growth.T, strict=True)), view.groups)
    position = view.study.operators.index(found.best)
    return Growth(systems, found, before[~np.isnan(growth[:, position]), position].mean())
