"""Is a loss real, or only another wording? Exact beside semantic matching, on the same questions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.causes import EXACT, SEMANTIC
from missdiag_core.findings.profile.numbers import profile
from missdiag_core.findings.profile.sections import one_cohort
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.sections import plots
from missdiag_core.sections.cells import Cell, estimate_cell, headed, operator_columns, system_cell
from missdiag_core.sections.section import Chart, Command, Finding, Folded, Options, Section, Table, by_row
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.scoring_versions import rescore_command, stale_systems
from missdiag_core.stats.statistics import LEVEL, ROUNDING, estimate_change, holm, with_holm
from missdiag_core.stats.view import View
from missdiag_core.wording import LOST, PAIRED_INTERVALS, isolated, listed, points, title_of

BOTH_METRICS = "exact and semantic F1"
ORDER_KEY = (
    "> hurts significantly more than the next, after Holm's correction; ≈ does not; ? was not tested, for lack of "
    "questions; = is the same."
)
POINTS_KEY = "A mark is one system under one operator. On the line, the two metrics agree."
Pairs = set[tuple[str, str]]


# Numbers


@remembered
def both_metrics(view: View) -> pd.DataFrame:
    """The two profiles, for the systems that have both metrics, by the same rules, on all that they finished."""
    study = view.study
    if not {EXACT, SEMANTIC} <= set(study.metrics):
        return pd.DataFrame()
    same = (study.finished(EXACT, view.severity) == study.finished(SEMANTIC, view.severity)).all(1)
    scored = [name for name in study.systems.index[same] if name in view.systems]
    stale = stale_systems(study, scored, SEMANTIC)
    chosen = tuple(name for name in scored if name not in stale)
    if not chosen:
        return pd.DataFrame()
    parts = [profile(replace(view, chosen=chosen, metric=metric)) for metric in (EXACT, SEMANTIC)]
    return with_holm(pd.concat(parts, ignore_index=True)).dropna(subset="delta")


def operator_order(view: View, table: pd.DataFrame) -> pd.DataFrame:
    """For each system of `both_metrics`: its operators from most to least harmful under each metric, as measured.

    `holds` says whether the two agree. `exact_clear` and `semantic_clear` hold each pair of operators whose first
    hurts significantly more than its second, and `reversed` says whether those contradict each other. `untested` holds
    the pairs, either way round, that have too few questions.
    """

    def ranking(rows: pd.DataFrame) -> list[list[str]]:
        """Each place holds the operators that tie for it."""
        return [tied.tolist() for _, tied in rows.groupby(-rows["delta"].round(9))["operator"]]

    rows = [
        (system, *(ranking(rows[rows["metric"] == metric]) for metric in (EXACT, SEMANTIC)))
        for system, rows in table.groupby("system", sort=False)
    ]
    orders = pd.DataFrame(rows, columns=["system", "exact", "semantic"])
    view = replace(view, chosen=tuple(orders["system"]))
    (exact, untested), (semantic, _) = (_tested_pairs(replace(view, metric=metric)) for metric in (EXACT, SEMANTIC))
    return orders.assign(
        holds=orders["exact"] == orders["semantic"],
        exact_clear=exact,
        semantic_clear=semantic,
        untested=[untested] * len(orders),
        reversed=[any(pair[::-1] in other for pair in one) for one, other in zip(exact, semantic, strict=True)],
    )


def _tested_pairs(view: View) -> tuple[list[Pairs], Pairs]:
    """Each system's significant pairs of operators, after Holm's correction over them; and those with no test."""
    if len(view.study.operators) < 2:
        return [set() for _ in view.systems], set()
    pairs, tests, untested = [], [], set()
    for (one, first), (other, second) in combinations(enumerate(view.study.operators), 2):
        rows = view.included[:, one] & view.included[:, other]
        pairs.append((first, second))
        found = estimate_change(view.delta[:, rows, one] - view.delta[:, rows, other], view.groups[rows])
        tests.append(found[["delta", "p"]].to_numpy().T)
        if found["p"].isna().all():
            untested |= {(first, second), (second, first)}
    return [
        {pair if lead > 0 else pair[::-1] for pair, lead, p in zip(pairs, leads, holm(ps), strict=True) if p < LEVEL}
        for leads, ps in np.array(tests).T
    ], untested


def disagreements(view: View) -> pd.DataFrame:
    """The answers that only semantic matching accepts, on the questions of the view."""
    return view.study.queries.equivalents(view.severity, view.draws, view.included_pairs)


# Words


def side_by_side(both: pd.DataFrame) -> pd.DataFrame:
    """From `both_metrics`: a row for each system and operator, with a column for each metric. Widest `shift` first."""
    deltas = both.pivot(index=["system", "operator"], columns="metric", values="delta").reset_index()
    shifts = (deltas[SEMANTIC] - deltas[EXACT]).abs()
    return deltas.assign(shift=shifts).sort_values("shift", ascending=False, kind="stable")


def on_metrics(both: pd.DataFrame) -> str:
    """The Δ that semantic matching moves most, from `both_metrics`."""
    widest = side_by_side(both).iloc[0]
    if widest["shift"] < ROUNDING:
        return "Accepting other wordings of an answer changes no loss here."
    return (
        f"Accepting other wordings of an answer changes no loss by more than {widest['shift']:.2f} points, as "
        f"measured. The largest change is for {isolated(widest['system'])} under {title_of(widest['operator'])}: from "
        f"{points(widest[EXACT])} to {points(widest[SEMANTIC])} points lost."
    )


def on_operator_order(orders: pd.DataFrame) -> str:
    """From `operator_order`."""
    changed, turned = (orders.loc[rows, "system"] for rows in (~orders["holds"], orders["reversed"]))
    if len(turned):
        return f"For {listed(turned)}, two operators change places, and each order is significant under its metric."
    if changed.empty:
        return "As measured, the operators hurt in the same order either way."
    doubt = "too few questions leave that untested" if orders["untested"].any() else "no reversal is significant"
    others = ", and for no other system" * (len(changed) < len(orders))
    return f"The order of the operators changes for {listed(changed)}{others}; {doubt}."


def without_both_metrics(view: View, both: pd.DataFrame) -> str:
    """Which of the view's systems `both_metrics` leaves out; empty if none."""
    lacking = [system for system in view.systems if both.empty or system not in set(both["system"])]
    return f"Left out until `missdiag rescore` scores them under both: {', '.join(lacking)}." if lacking else ""


# Figure


def metric_points(both: pd.DataFrame) -> Figure:
    """Each Δ under semantic against exact matching, with the line on which the two agree."""
    rows = side_by_side(both)
    ends = np.array([min(0, both["delta"].min()), max(1, both["delta"].max())])
    ends = (ends + np.array([-0.06, 0.06]) * np.ptp(ends)).tolist()
    traces = []
    for operator in both["operator"].unique():
        own, (colour, symbol) = rows[rows["operator"] == operator], plots.mark_of(operator, both["operator"])
        hover = [
            f"{plots.plain(row['system'])}<br>exact {points(row[EXACT])}, semantic {points(row[SEMANTIC])}"
            for _, row in own.iterrows()
        ]
        trace = {"type": "scatter", "mode": "markers", "x": own[EXACT].tolist(), "y": own[SEMANTIC].tolist()}
        trace |= {"name": plots.plain(title_of(operator)), "hovertext": hover, "hoverinfo": "text"}
        trace |= {"marker": {"color": colour, "symbol": symbol, "size": 10, "opacity": 0.8}}
        traces.append(trace | {"customdata": plots.keys(own, "system", "operator")})
    line = {"type": "line", "layer": "below", "line": {"color": plots.GREY, "width": 1, "dash": "dot"}}
    widest = rows.iloc[0]
    arrow = {"x": widest[EXACT], "y": widest[SEMANTIC], "text": plots.plain(widest["system"], 24), "standoff": 6}
    return plots.figure(
        traces,
        380,
        xaxis=plots.axis("Points lost, exact F1", range=ends),
        yaxis=plots.axis("Points lost, semantic F1", range=ends),
        shapes=[line | {"x0": ends[0], "y0": ends[0], "x1": ends[1], "y1": ends[1]}],
        annotations=[arrow | {"arrowcolor": plots.GREY, "arrowwidth": 1, "ay": -48}]
        if widest["shift"] >= ROUNDING
        else [],
        showlegend=True,
    )


# Sections


def _with_interval(row: Any) -> Cell:
    """With no test: one that is corrected for the cells of both metrics could contradict that of the profile."""
    parts = {"": row.delta, " low": row.ci_low, " high": row.ci_high}
    return replace(estimate_cell(row), parts=parts, mark="")


def metrics_table(both: pd.DataFrame) -> pd.DataFrame:
    """A row for each system under each metric. N and the complete score are given where the operators share them."""
    shared = all(one_cohort(rows) and rows["n"].notna().all() for _, rows in both.groupby("metric"))
    return pd.DataFrame(
        {"System": system_cell(next(rows.itertuples())), "Metric": "exact" if metric == EXACT else "semantic"}
        | ({"N": rows["n"].iloc[0], "Complete": rows["complete"].iloc[0]} if shared else {})
        | dict(zip(operator_columns(rows["operator"]), map(_with_interval, rows.itertuples()), strict=True))
        for _, of_system in both.groupby("system", sort=False)
        for metric, rows in of_system.groupby("metric")
    )


def order_table(orders: pd.DataFrame) -> pd.DataFrame:
    """Each system's operators from most to least harmful, under each metric. `ORDER_KEY` explains the signs."""

    def sign(higher: list[str], lower: list[str], clear: Pairs, untested: Pairs) -> str:
        pairs = set(product(higher, lower))
        return " > " if pairs <= clear else " ? " if pairs & untested else " ≈ "

    def ranking(places: list[list[str]], clear: Pairs, untested: Pairs) -> str:
        signs = ["", *(sign(*two, clear, untested) for two in pairwise(places))]
        return "".join(sign + " = ".join(map(title_of, tied)) for sign, tied in zip(signs, places, strict=True))

    worded = {
        name: list(map(ranking, orders[name], orders[f"{name}_clear"], orders["untested"]))
        for name in ("exact", "semantic")
    }
    return headed(orders[["system"]].assign(**worded, same_as_measured=orders["holds"]))


def _metrics(view: View, _: Options) -> Iterator[Section]:
    about = "Exact F1 accepts only a gold answer's own words. Semantic F1 also accepts others that mean the same."
    if (both := both_metrics(view)).empty:
        lacking = "These systems are not scored under both exact and semantic F1. This command adds what is missing."
        yield Section("Metrics", about, "", [lacking], exhibits=[Command(rescore_command(view.study))], is_blank=True)
        return
    orders = operator_order(view, both)
    systems = orders["system"].tolist()
    # Under either metric, a list must rest on the questions that these very systems share.
    views = [view] if view.chosen else [replace(view, metric=metric) for metric in (EXACT, SEMANTIC)]
    place: dict[str, Any] = {} if all(each.systems == systems for each in views) else {"systems": systems}
    stamp = Stamp.of(view, metric=BOTH_METRICS, systems=tuple(systems))
    of_deltas = stamp.in_measure(LOST, {system: view.draws[system] for system in systems})
    keys = pd.DataFrame(product(systems, (EXACT, SEMANTIC)), columns=["system", "metric"])
    leads_to = by_row(keys, "system", "metric", only=(), operators=operator_columns(view.study.operators), **place)
    table = Table("metrics", metrics_table(both), replace(of_deltas, intervals=PAIRED_INTERVALS), leads_to)
    chart = Chart(
        f"Points lost under {BOTH_METRICS}",
        partial(metric_points, both),
        of_deltas,
        [POINTS_KEY, "Below it, wording adds to the loss."],
        leads_to=lambda point: point | place | {"metric": SEMANTIC},
    )
    order = Section(exhibits=[Table("order", order_table(orders), stamp.saying(ORDER_KEY))], notes=[ORDER_KEY])
    has_order = len(view.study.operators) > 1
    pairs = partial(_disagreements, replace(view, chosen=tuple(systems)), stamp, place)
    yield Section(
        "Metrics",
        about,
        "Click a mark for its questions.",
        [on_metrics(both), on_operator_order(orders) if has_order else ""],
        [without_both_metrics(view, both)],
        [
            chart,
            Folded("Every loss under both metrics", "table", lambda: [table], in_print="closed"),
            *([Folded("The order of the operators", "order", lambda: [order])] if has_order else []),
            Folded("The answers that only semantic F1 accepts", "pairs", pairs),
        ],
    )


def _disagreements(view: View, stamp: Stamp, place: dict[str, Any]) -> Iterator[Section]:
    pairs = disagreements(view).rename(columns={"instance_id": "instance"})
    # The answer on the complete graph is shown beside any operator's. Under exact F1 it would be just a wrong one.
    links = pairs.assign(operator=pairs["operator"].replace(COMPLETE, ""))
    leads_to = by_row(links, "system", "instance", "operator", "draw", metric=SEMANTIC, **place)
    shown = headed(pairs.drop(columns="draw").rename(columns={"instance": "question"}))
    stamp = stamp.saying("Semantic F1 accepts these pairs, and exact F1 does not.")
    yield Section(hint="Click a row for its question.", exhibits=[Table("pairs", shown, stamp, leads_to)])


FINDINGS = (Finding("metrics", "metrics", _metrics),)
