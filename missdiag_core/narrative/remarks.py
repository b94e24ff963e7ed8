"""The sentence with which each further analysis opens, computed from its table."""

from collections.abc import Sequence

import pandas as pd

from missdiag_core.analysis.causes import EXACT, SEMANTIC
from missdiag_core.analysis.profiles import mean_over
from missdiag_core.analysis.slices import GAP
from missdiag_core.analysis.view import View
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import listed, points, with_interval


def on_severity(view: View, curves: pd.DataFrame) -> list[str]:
    rows = curves[curves["system"].isin(view.under_test)].dropna(subset="delta")
    low, high = rows["severity"].min(), rows["severity"].max()
    if low == high:
        return [f"Only α = {low:g} was run for these systems. Add more with --severity to see a curve."]
    ends = (
        rows[rows["severity"].isin([low, high])]
        .pivot(index=["system", "operator"], columns="severity", values="delta")
        .dropna()
    )
    said = []
    if len(ends):
        means = ends.groupby("operator").mean()
        steepest = (means[high] - means[low]).idxmax()
        verb = "grows most" if means.at[steepest, high] > means.at[steepest, low] else "falls least"
        said.append(
            f"From α = {low:g} to {high:g}, Δ {verb} under {title_of(steepest)}: "
            f"from {points(means.at[steepest, low])} to "
            f"{points(means.at[steepest, high])} points, for {listed(ends.index.unique('system'))}"
            f"{' on average' if len(ends.index.unique('system')) > 1 else ''}."
        )
    removed = rows[rows["severity"] == high].groupby("operator")["realised"].mean()
    if removed.min() < 0.8 * removed.max():
        said.append(
            f"{title_of(removed.idxmin())} runs out of candidates: at α = {high:g} it removes {removed.min():.0%} of "
            "the edges, so its curve can be flat for that reason alone."
        )
    return said


def gaps_in_curves(view: View, curves: pd.DataFrame) -> list[str]:
    """Where the curves lack a point, or rest on other instances from one point to the next."""
    said = []
    for severity in view.study.severities:
        drawn = set(curves.loc[curves["severity"] == severity, "system"])
        if lacking := [system for system in curves["system"].unique() if system not in drawn]:
            said.append(f"No point is drawn at α = {severity:g} for {listed(lacking)}: too few instances are finished.")
    if (curves.groupby(["system", "operator"])["n"].nunique() > 1).any():
        said.append("The severities were not all run on the same instances, so N differs along a curve.")
    return said


def on_slices(slices: pd.DataFrame, systems: Sequence[str]) -> str:
    gaps = slices[slices["operator"] == GAP].dropna(subset="ci_low")
    if gaps.empty:
        return "No slice has enough instances that differ for its gap to have an interval."
    widest = gaps.loc[gaps["delta"].idxmax()]
    who = systems[0] if len(systems) == 1 else f"the mean of {len(systems)} systems"
    hedge = "" if widest["distinct"] else " It cannot be told from zero after Holm's correction."
    return f"For {who}, the widest gap with an interval is in “{widest['slice']}”: {with_interval(widest)}.{hedge}"


def on_causes(view: View, causes: pd.DataFrame) -> str:
    losses = causes[causes["system"].isin(view.under_test) & (causes["direction"] == "loss")]
    if losses.empty:
        return "No instance lost anything."
    shares = losses.groupby("cause")["points"].sum() / losses["points"].sum()
    largest = title_of(shares.idxmax())
    said = f"Over all operators, the largest share of the losses, {shares.max():.0%}, falls under “{largest}”."
    if harmless := shares.get("intact", 0):
        said += f" {harmless:.1%} came with the support intact, which points at the system and not at the graph."
    return said


def on_comparison(view: View, difference: pd.DataFrame, first: str, second: str) -> list[str]:
    complete = mean_over(view.complete[view.rows_of([first, second])], view.included.any(1))
    said = [
        f"Under {title_of(row['operator'])}, {first if row['delta'] > 0 else second} loses more. The difference is "
        f"{with_interval(row)}."
        for _, row in difference[difference["distinct"]].iterrows()
    ]
    return [
        *(said or ["Under no operator can the two be told apart."]),
        f"On complete graphs {first} scores {points(complete[0])} and {second} {points(complete[1])}: "
        "the system that scores more has more to lose.",
    ]


def on_operator_order(orders: pd.DataFrame) -> str:
    """From `metric_comparison.operator_order`."""
    changed = orders.loc[~orders["holds"], "system"]
    if changed.empty:
        return "The order of the operators is the same under both metrics, for every system."
    return (
        f"The order of the operators holds for {len(orders) - len(changed)} of {len(orders)} systems, and changes for "
        f"{listed(changed)}. This compares point estimates, so close ones can swap by chance."
    )


def on_metrics(both: pd.DataFrame) -> str:
    """The Δ that semantic matching moves most, from `metric_comparison.both_metrics`."""
    deltas = both.pivot(index=["system", "operator"], columns="metric", values="delta")
    system, operator = (shifts := (deltas[SEMANTIC] - deltas[EXACT]).abs()).idxmax()
    if shifts.max() < 1e-9:
        return "Semantic matching changes no Δ here."
    return (
        f"Semantic matching moves no Δ by more than {shifts.max():.2f} points. That is for {system} under "
        f"{title_of(operator)}: {points(deltas.at[(system, operator), EXACT])} exact, "
        f"{points(deltas.at[(system, operator), SEMANTIC])} semantic."
    )


def without_both_metrics(view: View, both: pd.DataFrame) -> str:
    """Which of the view's systems `metric_comparison.both_metrics` leaves out; empty if none."""
    lacking = [system for system in view.systems if both.empty or system not in set(both["system"])]
    return f"Not scored under both, and so left out: {', '.join(lacking)}." if lacking else ""
