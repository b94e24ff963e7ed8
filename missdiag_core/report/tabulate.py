"""The analyses' long tables, laid out for reading. The dashboard, the report and the command line share these."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any

import pandas as pd

from missdiag_core.analysis.case import Case
from missdiag_core.analysis.causes import EXACT
from missdiag_core.analysis.profiles import LOST
from missdiag_core.analysis.slices import GAP
from missdiag_core.narrative.answers import answers_of, why_no_answer
from missdiag_core.narrative.glossary import MEASURES, title_of
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.report.cells import Cell, estimate_cell, interval_cell, number_cell, p_cell, system_cell

ORDER_KEY = "> hurts clearly more than the next, after Holm's correction; ≈ cannot be told from it; = is the same."


def _each(table: pd.DataFrame, make: Callable[[Any], Cell]) -> list[Cell]:
    return [make(row) for row in table.itertuples()]


def _systems(table: pd.DataFrame) -> dict[str, Any]:
    return {"System": _each(table, system_cell), "Family": table["family"].tolist()}


def profile_cells(profile: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """One row per system and operator."""
    names = {"operator": "Operator", "n": "N", "complete": "Complete", "delta": MEASURES[measure].symbol}
    numbers = {heading: profile[column].array for column, heading in names.items()}
    test = {"p (Holm)": _each(profile, p_cell)} if measure == LOST else {}
    return pd.DataFrame(_systems(profile) | numbers | {"95% interval": _each(profile, interval_cell)} | test)


def curve_points(curves: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """One row per system, operator and severity."""
    table = profile_cells(curves, measure)
    table.insert(3, "α", [number_cell(severity) for severity in curves["severity"]])
    table.insert(4, "Removed, %", 100 * curves["realised"].to_numpy())
    return table


def _by_operator(table: pd.DataFrame, key: str, leading: dict[str, Any]) -> pd.DataFrame:
    """A row for each value of `key`: the `leading` columns, N, the complete score, and each operator's estimate."""
    first = table.drop_duplicates(key)
    cells = {(getattr(row, key), row.operator): estimate_cell(row) for row in table.itertuples()}
    estimates = {name: [cells.get((each, name)) for each in first[key]] for name in table["operator"].unique()}
    return pd.DataFrame(leading | {"N": first["n"].array, "Complete": first["complete"].array} | estimates)


def one_cohort(profile: pd.DataFrame) -> bool:
    """Whether a system's operators share their N and complete score."""
    return len(profile.drop_duplicates(["system", "n", "complete"])) == profile["system"].nunique()


def profile_table(profile: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """As the paper's main table, unless each operator has its own instances."""
    if not one_cohort(profile):
        return profile_cells(profile, measure)
    return _by_operator(profile, "system", _systems(profile.drop_duplicates("system")))


def profiles_table(profiles: Sequence[pd.DataFrame], measure: str = LOST) -> pd.DataFrame:
    """The profiles of several data sets, one below the other."""
    lay_out = profile_table if all(map(one_cohort, profiles)) else profile_cells
    parts = {profile["dataset"].iloc[0]: lay_out(profile, measure) for profile in profiles}
    return pd.concat(parts, names=["Data set"]).reset_index(level=0).reset_index(drop=True)


def outside_cohort(profile: pd.DataFrame) -> pd.DataFrame:
    """Complete scores on the cohort's instances, and on the rest."""
    names = {"system": "System", "operator": "Operator", "n": "N inside", "complete": "Complete inside"}
    names |= {"n_outside": "N outside", "complete_outside": "Complete outside"}
    table = profile[list(names)].rename(columns=names)
    return table.drop(columns="Operator").drop_duplicates("System") if one_cohort(profile) else table


def slices_table(slices: pd.DataFrame) -> pd.DataFrame:
    """One row per slice. Where instances are split in two ways, a first column says which."""
    first = slices.drop_duplicates("slice")
    split = {"Split by": first["partition"].array} if first["partition"].nunique() > 1 else {}
    return _by_operator(slices, "slice", split | {"Slice": first["slice"].array}).rename(columns={GAP: title_of(GAP)})


def metrics_table(both: pd.DataFrame) -> pd.DataFrame:
    """A row for each system under each metric. N and the complete score are given where the operators share them."""
    shared = all(one_cohort(rows) and rows["n"].notna().all() for _, rows in both.groupby("metric"))
    return pd.DataFrame(
        {"System": system_cell(next(rows.itertuples())), "Metric": "exact" if metric == EXACT else "semantic"}
        | ({"N": rows["n"].iloc[0], "Complete": rows["complete"].iloc[0]} if shared else {})
        | dict(zip(rows["operator"], rows["delta"], strict=True))
        for _, of_system in both.groupby("system", sort=False)
        for metric, rows in of_system.groupby("metric")
    )


def order_table(orders: pd.DataFrame) -> pd.DataFrame:
    """Each system's operators from most to least harmful, under each metric. `ORDER_KEY` explains the signs."""

    def ranking(places: list[list[str]], clear: set[tuple[str, str]]) -> str:
        signs = ["", *(" > " if clear.issuperset(product(*two)) else " ≈ " for two in pairwise(places))]
        return "".join(sign + " = ".join(map(title_of, tied)) for sign, tied in zip(signs, places, strict=True))

    worded = {name: list(map(ranking, orders[name], orders[f"{name}_clear"])) for name in ("exact", "semantic")}
    return headed(orders[["system"]].assign(**worded, same_as_measured=orders["holds"]))


def causes_table(causes: pd.DataFrame) -> pd.DataFrame:
    """Every part of every Δ."""
    names = {"system": "System", "operator": "Operator", "cause": "Cause", "direction": "Direction"}
    return causes.rename(columns=names | {"instances": "Instances", "n": "N", "points": "Points of Δ"})


def outcomes_table(case: Case, operator: str) -> pd.DataFrame:
    """What each system said before and after one removal, and what that cost it."""
    names = {"system": "System", "complete": "Complete", "delta": "δ", "cause": "Cause"}
    table = case.outcomes(operator).rename(columns=names)
    table.insert(1, "Before", [_said(case, system, COMPLETE) for system in table["System"]])
    table.insert(2, "After", [_said(case, system, operator) for system in table["System"]])
    return table


def _said(case: Case, system: str, operator: str) -> str:
    return answers_of(case, system, operator) or f"({why_no_answer(case, system, operator)})"


def headed(table: pd.DataFrame) -> pd.DataFrame:
    """Column names as words."""
    return table.rename(columns=lambda name: name.replace("_", " ").capitalize())


def instances_table(listed: pd.DataFrame) -> pd.DataFrame:
    names = {"delta": "δ", "complete": "Complete", "evidence": "Evidence", "question": "Question", "gold": "Gold"}
    return listed[[*names, "instance_id"]].rename(columns=names | {"instance_id": "Id"})
