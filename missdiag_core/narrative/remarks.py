"""The sentence with which each further analysis opens, computed from its table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from missdiag_core.analysis.causes import EXACT, SEMANTIC
from missdiag_core.analysis.profiles import LOST, profile
from missdiag_core.analysis.slices import GAP, TARGETED
from missdiag_core.analysis.view import View
from missdiag_core.narrative import leads
from missdiag_core.narrative.findings import findings
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import listed, points


def on_severity(view: View, curves: pd.DataFrame, measure: str = LOST) -> list[str]:
    rows = curves[curves["system"].isin(view.under_test) & (curves["n"] > 0)]
    low, high = rows["severity"].min(), rows["severity"].max()
    if low == high:
        return [f"Only α = {low:g} was run for these systems. Add more with --severity to see a curve."]
    if measure == LOST:
        said = leads.on_growth(view, low, high)
    else:
        hardest = replace(view, severity=high)
        first, *rest = findings(hardest, profile(hardest, measure), measure)
        said = [f"At α = {high:g}, {first[0].lower()}{first[1:]}", *rest]
    removed = rows[rows["severity"] == high].groupby("operator")["realised"].mean()
    if removed.min() < 0.8 * removed.max():
        said.append(
            f"{title_of(removed.idxmin())} runs out of candidates: at α = {high:g} it removes {removed.min():.0%} of "
            "the edges, so its curve can be flat for that reason alone."
        )
    return said


def gaps_in_curves(view: View, curves: pd.DataFrame) -> list[str]:
    """Where the curves lack a point, or rest on other instances or draws from one point to the next."""
    said, gaps = [], defaultdict(list)
    for severity in view.study.severities:
        drawn = set(curves.loc[curves["severity"] == severity, "system"])
        if lacking := [system for system in curves["system"].unique() if system not in drawn]:
            finished = replace(view, chosen=tuple(lacking), severity=severity).systems
            why = "too few instances are finished" if finished else "nothing was run or scored there"
            gaps[listed(lacking), why].append(f"{severity:g}")
    for (who, why), severities in gaps.items():
        said.append(f"No point is drawn at α = {listed(severities)} for {who}: {why}.")
    draws = [replace(view, severity=severity).draws for severity in set(curves["severity"])]
    if uneven := [name for name in view.systems if len({each[name] for each in draws if name in each}) > 1]:
        said.append(f"The number of draws differs from one severity to another for {listed(uneven)}.")
    if (curves.groupby(["system", "operator"])["n"].nunique() > 1).any():
        said.append("The severities were not all run on the same instances, so N differs along a curve.")
    return said


def on_slices(contrasts: pd.DataFrame, systems: Sequence[str]) -> list[str]:
    """Who suffers more, from `slice_contrasts.contrasts`: a paragraph for each way of splitting the instances."""
    if contrasts.empty:
        return ["No two slices have enough instances to be tested against each other."]

    def compared(row: Any) -> str:
        lead = "The gap is wider in “{}” than in" if row.operator == GAP else "Under {1}, “{0}” loses more than"
        figures = f"{points(row.more_delta)} against {points(row.less_delta)} points"
        return f"{lead.format(row.more, title_of(row.operator))} “{row.less}”: {figures}."

    said = []
    for _, rows in contrasts.groupby("partition"):
        if len(clear := rows[rows["distinct"]].drop_duplicates("operator")):
            said.append(" ".join(map(compared, clear.itertuples())))
            continue
        widest = rows[rows["operator"] == TARGETED].iloc[0]
        said.append(
            f"“{widest['more']}” and “{widest['less']}” cannot be told apart"
            f"{', nor can any other two of that kind' if rows['operator'].duplicated().any() else ''}. Under "
            f"{title_of(TARGETED)} they lose {points(widest['more_delta'])} and {points(widest['less_delta'])} points."
        )
    who = systems[0] if len(systems) == 1 else f"the mean of {len(systems)} systems"
    return [f"For {who}, {said[0][0].lower()}{said[0][1:]}", *said[1:]]


def on_causes(view: View, causes: pd.DataFrame) -> str:
    losses = causes[causes["system"].isin(view.under_test) & (causes["direction"] == "loss")]
    if losses.empty:
        return "No instance lost anything."
    shares = losses.groupby("cause")["points"].sum() / losses["points"].sum()
    parts = (f"{share:.0%} under “{title_of(cause)}”" for cause, share in shares.nlargest(2).items())
    said = f"Of the points lost here, over all operators, {listed(parts).replace(' under', ' fall under', 1)}."
    if harmless := shares.get("intact", 0):
        said += f" {harmless:.1%} came with the support intact, which points at the system and not at the graph."
    return said


def on_operator_order(orders: pd.DataFrame) -> str:
    """From `metric_comparison.operator_order`."""
    changed, turned = (orders.loc[rows, "system"] for rows in (~orders["holds"], orders["reversed"]))
    if len(turned):
        return f"The two metrics clearly disagree on which of two operators hurts more, for {listed(turned)}."
    if changed.empty:
        return "As measured, the order of the operators is the same under both metrics, for every system."
    return (
        f"As measured, the order of the operators is the same for {len(orders) - len(changed)} of {len(orders)} "
        f"systems. It differs for {listed(changed)}, but no two operators clearly change places."
    )


def on_metrics(both: pd.DataFrame) -> str:
    """The Δ that semantic matching moves most, from `metric_comparison.both_metrics`."""
    deltas = both.pivot(index=["system", "operator"], columns="metric", values="delta")
    system, operator = (shifts := (deltas[SEMANTIC] - deltas[EXACT]).abs()).idxmax()
    if shifts.max() < 1e-9:
        return "Semantic matching changes no Δ here."
    return (
        f"As measured, semantic matching moves no Δ by more than {shifts.max():.2f} points. That is for {system} under "
        f"{title_of(operator)}: {points(deltas.at[(system, operator), EXACT])} exact, "
        f"{points(deltas.at[(system, operator), SEMANTIC])} semantic."
    )


def without_both_metrics(view: View, both: pd.DataFrame) -> str:
    """Which of the view's systems `metric_comparison.both_metrics` leaves out; empty if none."""
    lacking = [system for system in view.systems if both.empty or system not in set(both["system"])]
    return f"Left out until `missdiag rescore` scores them under both: {', '.join(lacking)}." if lacking else ""
