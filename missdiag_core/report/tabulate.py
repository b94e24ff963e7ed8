"""The analyses' long tables, laid out for reading. The dashboard, the report and the command line share these."""

import pandas as pd

from missdiag_core.analysis.case import Case
from missdiag_core.analysis.causes import EXACT
from missdiag_core.analysis.slices import GAP
from missdiag_core.answers import OK, TOO_LONG
from missdiag_core.narrative.wording import interval, points
from missdiag_core.protocol.conditions import COMPLETE


def _with_interval(row: pd.Series) -> str:
    span = interval(row["ci_low"], row["ci_high"]) or row["note"]
    return f"{points(row['delta'])} [{span}]" if span and row["n"] else points(row["delta"])


def _p_value(value: float) -> str:
    return "" if pd.isna(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def _evidence(table: pd.DataFrame) -> dict[str, object]:
    spans = [interval(row.ci_low, row.ci_high) or row.note for row in table.itertuples()]
    return {"95% interval": spans, "p (Holm)": table["p_holm"].map(_p_value)}


def profile_cells(profile: pd.DataFrame) -> pd.DataFrame:
    """One row per system and operator."""
    columns = {"System": profile["system"], "Operator": profile["operator"], "N": profile["n"]}
    return pd.DataFrame(columns | {"Complete": profile["complete"], "Δ": profile["delta"]} | _evidence(profile))


def curve_points(curves: pd.DataFrame) -> pd.DataFrame:
    table = profile_cells(curves)
    table.insert(2, "α", curves["severity"].map("{:g}".format))
    table.insert(3, "Removed, %", 100 * curves["realised"])
    return table


def _wide(table: pd.DataFrame, key: str, names: pd.Series, values: pd.Series) -> pd.DataFrame:
    """A column for each of `names`. Rows and columns keep the order in which they first appear."""
    spread = pd.DataFrame({"key": table[key], "name": names, "value": values}).pivot(
        index="key", columns="name", values="value"
    )
    return spread.reindex(index=table[key].unique(), columns=names.unique()).rename_axis(
        index=key.capitalize(), columns=None
    )


def _with_baseline(table: pd.DataFrame, key: str, names: pd.Series) -> pd.DataFrame:
    wide = _wide(table, key, names, table.apply(_with_interval, axis=1))
    first = table.drop_duplicates(key)
    wide.insert(0, "N", first["n"].to_numpy())
    wide.insert(1, "Complete", first["complete"].to_numpy())
    return wide.reset_index()


def one_cohort(profile: pd.DataFrame) -> bool:
    """Whether a system's operators share their N and complete score."""
    return len(profile.drop_duplicates(["system", "n", "complete"])) == profile["system"].nunique()


def profile_table(profile: pd.DataFrame) -> pd.DataFrame:
    """As the paper's main table, unless each operator has its own instances."""
    return _with_baseline(profile, "system", profile["operator"]) if one_cohort(profile) else profile_cells(profile)


def outside_cohort(profile: pd.DataFrame) -> pd.DataFrame:
    names = {"system": "System", "operator": "Operator", "n": "N inside", "complete": "Complete inside"}
    names |= {"n_outside": "N outside", "complete_outside": "Complete outside"}
    table = profile[list(names)].rename(columns=names)
    return table.drop(columns="Operator").drop_duplicates("System") if one_cohort(profile) else table


def slices_table(slices: pd.DataFrame) -> pd.DataFrame:
    return _with_baseline(slices, "slice", slices["operator"].replace({GAP: "Gap"}))


def metrics_table(both: pd.DataFrame) -> pd.DataFrame:
    """A row for each system under each metric. N and the complete score are given where the operators share them."""
    shared = all(one_cohort(rows) and rows["n"].notna().all() for _, rows in both.groupby("metric"))
    return pd.DataFrame(
        {"System": system, "Metric": "exact" if metric == EXACT else "semantic"}
        | ({"N": rows["n"].iloc[0], "Complete": rows["complete"].iloc[0]} if shared else {})
        | dict(zip(rows["operator"], rows["delta"], strict=True))
        for system, of_system in both.groupby("system", sort=False)
        for metric, rows in of_system.groupby("metric")
    )


def causes_table(causes: pd.DataFrame) -> pd.DataFrame:
    names = {"system": "System", "operator": "Operator", "cause": "Cause", "direction": "Direction"}
    return causes.rename(columns=names | {"instances": "Instances", "n": "N", "points": "Points of Δ"})


def difference_table(difference: pd.DataFrame) -> pd.DataFrame:
    names = {"operator": "Operator", "n": "N", "first": "Δ first", "second": "Δ second", "delta": "Difference"}
    counts = {"only_first": "Only first breaks", "only_second": "Only second breaks", "both": "Both break"}
    table = difference[list(names)].assign(**_evidence(difference)).join(difference[list(counts)])
    return table.rename(columns=names | counts)


def outcomes_table(case: Case, operator: str) -> pd.DataFrame:
    """What each system said before and after one removal, and what that cost it."""
    names = {"system": "System", "complete": "Complete", "delta": "δ", "cause": "Cause"}
    table = case.outcomes(operator).rename(columns=names)
    table.insert(1, "Before", [_said(case, system, COMPLETE) for system in table["System"]])
    table.insert(2, "After", [_said(case, system, operator) for system in table["System"]])
    return table


def _said(case: Case, system: str, operator: str) -> str:
    if not (answer := case.answers.get((system, operator))):
        condition = case.conditions.get(operator)
        return "(infeasible)" if condition and not condition.feasible else "(not run)"
    if answer.status != OK:
        return "(too long)" if answer.status == TOO_LONG else f"(failed: {answer.error})"
    return " | ".join(answer.answers) or (f"({answer.reading})" if answer.text is not None else "(no answer)")


def headed(table: pd.DataFrame) -> pd.DataFrame:
    """Column names as words."""
    return table.rename(columns=lambda name: name.replace("_", " ").capitalize())


def instances_table(listed: pd.DataFrame) -> pd.DataFrame:
    names = {"delta": "δ", "complete": "Complete", "evidence": "Evidence", "question": "Question", "gold": "Gold"}
    return listed[[*names, "instance_id"]].rename(columns=names | {"instance_id": "Id"})
