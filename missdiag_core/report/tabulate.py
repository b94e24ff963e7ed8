"""The analyses' long tables, laid out for reading. The dashboard, the report and the command line share these."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import pandas as pd

from missdiag_core.analysis.case import Case
from missdiag_core.analysis.causes import EXACT
from missdiag_core.analysis.profiles import LOST, leaves_out_instances
from missdiag_core.analysis.slices import GAP
from missdiag_core.narrative.answers import answers_of, why_no_answer
from missdiag_core.narrative.glossary import COMPLETE_ALL, MEASURES, title_of
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.report.cells import Cell, estimate_cell, interval_cell, number_cell, p_cell, size_cell, system_cell

ORDER_KEY = "> hurts clearly more than the next, after Holm's correction; ≈ cannot be told from it; = is the same."
_ROW = ["dataset", "system"]


def _each(table: pd.DataFrame, make: Callable[[Any], Cell]) -> list[Cell]:
    return [make(row) for row in table.itertuples()]


def _systems(table: pd.DataFrame) -> dict[str, Any]:
    return {"System": _each(table, system_cell), "Family": table["family"].tolist()}


def _sizes(table: pd.DataFrame, with_all: bool = False) -> dict[str, Any]:
    """N and the complete score. `with_all` adds what they are over all the instances."""
    if not with_all:
        return {"N": table["n"].array, "Complete": table["complete"].array}
    return {
        "N": _each(table, size_cell),
        "Complete": table["complete"].array,
        COMPLETE_ALL: table["complete_all"].array,
    }


def profile_cells(profile: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """One row per system and operator."""
    sizes = _sizes(profile, leaves_out_instances(profile))
    numbers = {"Operator": profile["operator"].array, **sizes, MEASURES[measure].symbol: profile["delta"].array}
    test = {"p (Holm)": _each(profile, p_cell)} if measure == LOST else {}
    return pd.DataFrame(_systems(profile) | numbers | {"95% interval": _each(profile, interval_cell)} | test)


def curve_points(curves: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """One row per system, operator and severity."""
    table = profile_cells(curves, measure)
    table.insert(3, "α", [number_cell(severity) for severity in curves["severity"]])
    table.insert(4, "Removed, %", 100 * curves["realised"].to_numpy())
    return table


def _by_operator(table: pd.DataFrame, keys: list[str], leading: dict[str, Any]) -> pd.DataFrame:
    """A row for each value of `keys`: the `leading` columns, and each operator's estimate."""
    rows = table.groupby(keys, sort=False, dropna=False).ngroup()
    cells = {(row, each.operator): estimate_cell(each) for row, each in zip(rows, table.itertuples(), strict=True)}
    estimates = {name: [cells.get((row, name)) for row in rows.unique()] for name in table["operator"].unique()}
    return pd.DataFrame(leading | estimates)


def one_cohort(profile: pd.DataFrame) -> bool:
    """Whether a system's operators share their N and complete score."""
    return len(profile.drop_duplicates([*_ROW, "n", "complete"])) == len(profile.drop_duplicates(_ROW))


def profile_table(profile: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """As the paper's main table, unless each operator has its own instances."""
    if not one_cohort(profile):
        return profile_cells(profile, measure)
    first = profile.drop_duplicates(_ROW)
    return _by_operator(profile, _ROW, _systems(first) | _sizes(first, leaves_out_instances(profile)))


def profiles_table(profiles: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """The profiles of several data sets, one below the other."""
    table = profile_table(profiles, measure).drop(columns="Family")
    table.insert(0, "Data set", (profiles.drop_duplicates(_ROW) if one_cohort(profiles) else profiles)["dataset"].array)
    return table


def slices_table(slices: pd.DataFrame) -> pd.DataFrame:
    """One row per slice. Where instances are split in two ways, a first column says which."""
    first = slices.drop_duplicates("slice")
    split = {"Split by": first["partition"].array} if first["partition"].nunique() > 1 else {}
    leading = split | {"Slice": first["slice"].array} | _sizes(first)
    return _by_operator(slices, ["slice"], leading).rename(columns={GAP: title_of(GAP)})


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
