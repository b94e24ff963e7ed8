"""Is a loss real, or only another wording? Exact beside semantic matching, on the same instances."""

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
from missdiag_core.sections.cells import headed, operator_columns, system_cell
from missdiag_core.sections.plots import INTERVALS, Panels, orphans_key, padded_range
from missdiag_core.sections.section import Chart, Command, Finding, Folded, Options, Section, Table, by_row
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.scoring_versions import rescore_command, stale_systems
from missdiag_core.stats.statistics import LEVEL, estimate_change, holm, with_holm
from missdiag_core.stats.view import View
from missdiag_core.wording import LOST, listed, points, title_of

BOTH_METRICS = "exact and semantic F1"
ORDER_KEY = "> hurts clearly more than the next, after Holm's correction; ≈ cannot be told from it; = is the same."
BARS_KEY = "Solid bars are exact F1, and dotted ones semantic F1."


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
    clearly hurts more than its second, and `reversed` says whether the metrics clearly disagree about any.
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
    exact, semantic = (_clear_pairs(replace(view, metric=metric)) for metric in (EXACT, SEMANTIC))
    return orders.assign(
        holds=orders["exact"] == orders["semantic"],
        exact_clear=exact,
        semantic_clear=semantic,
        reversed=[any(pair[::-1] in other for pair in one) for one, other in zip(exact, semantic, strict=True)],
    )


def _clear_pairs(view: View) -> list[set[tuple[str, str]]]:
    """For each system, after Holm's correction over its pairs of operators."""
    if len(view.study.operators) < 2:
        return [set() for _ in view.systems]
    pairs, tests = [], []
    for (one, first), (other, second) in combinations(enumerate(view.study.operators), 2):
        rows = view.included[:, one] & view.included[:, other]
        pairs.append((first, second))
        found = estimate_change(view.delta[:, rows, one] - view.delta[:, rows, other], view.groups[rows])
        tests.append(found[["delta", "p"]].to_numpy().T)
    return [
        {pair if lead > 0 else pair[::-1] for pair, lead, p in zip(pairs, leads, holm(ps), strict=True) if p < LEVEL}
        for leads, ps in np.array(tests).T
    ]


def disagreements(view: View) -> pd.DataFrame:
    """The answers that only semantic matching accepts, on the instances of the view."""
    return view.study.queries.equivalents(view.severity, view.draws, view.included_pairs)


# Words


def on_metrics(both: pd.DataFrame) -> str:
    """The Δ that semantic matching moves most, from `both_metrics`."""
    deltas = both.pivot(index=["system", "operator"], columns="metric", values="delta")
    system, operator = (shifts := (deltas[SEMANTIC] - deltas[EXACT]).abs()).idxmax()
    if shifts.max() < 1e-9:
        return "Semantic matching changes no Δ here."
    return (
        f"As measured, semantic matching moves no Δ by more than {shifts.max():.2f} points. That is for {system} under "
        f"{title_of(operator)}: {points(deltas.at[(system, operator), EXACT])} exact, "
        f"{points(deltas.at[(system, operator), SEMANTIC])} semantic."
    )


def on_operator_order(orders: pd.DataFrame) -> str:
    """From `operator_order`."""
    changed, turned = (orders.loc[rows, "system"] for rows in (~orders["holds"], orders["reversed"]))
    if len(turned):
        return f"The two metrics clearly disagree on which of two operators hurts more, for {listed(turned)}."
    if changed.empty:
        return "As measured, the order of the operators is the same under both metrics, for every system."
    return (
        f"As measured, the order of the operators is the same for {len(orders) - len(changed)} of {len(orders)} "
        f"systems. It differs for {listed(changed)}, but no two operators clearly change places."
    )


def without_both_metrics(view: View, both: pd.DataFrame) -> str:
    """Which of the view's systems `both_metrics` leaves out; empty if none."""
    lacking = [system for system in view.systems if both.empty or system not in set(both["system"])]
    return f"Left out until `missdiag rescore` scores them under both: {', '.join(lacking)}." if lacking else ""


# Figure


def metric_bars(both: pd.DataFrame, sheet: int | None = None) -> Figure:
    """For each operator, exact (solid) beside semantic (dotted)."""
    operators = both["operator"].unique().tolist()
    panels = Panels([plots.system_label(row, 34) for row in both.drop_duplicates("system").itertuples()], 150, sheet)
    for panel, (_, of_system) in enumerate(both.groupby("system", sort=False)):
        for metric, rows in of_system.groupby("metric"):
            shift, shape, title = (-0.19, "", "exact F1") if metric == EXACT else (0.19, ".", "semantic F1")
            placed = rows.assign(x=rows["operator"].map(operators.index) + shift, heading=title)
            marker = {"pattern": {"shape": shape, "fillmode": "overlay", "fgcolor": "#ffffff", "size": 6}}
            for trace in plots.bars(placed, "system", "operator", "metric", width=0.36, marker=marker):
                panels.add(panel, trace, title)
    heights = padded_range(both[["delta", "ci_low", "ci_high"]].to_numpy(float).ravel().tolist())
    return panels.figure(plots.operator_axis(operators), plots.axis("Δ, points", range=heights), barmode="overlay")


# Sections


def metrics_table(both: pd.DataFrame) -> pd.DataFrame:
    """A row for each system under each metric. N and the complete score are given where the operators share them."""
    shared = all(one_cohort(rows) and rows["n"].notna().all() for _, rows in both.groupby("metric"))
    return pd.DataFrame(
        {"System": system_cell(next(rows.itertuples())), "Metric": "exact" if metric == EXACT else "semantic"}
        | ({"N": rows["n"].iloc[0], "Complete": rows["complete"].iloc[0]} if shared else {})
        | dict(zip(operator_columns(rows["operator"]), rows["delta"], strict=True))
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


def _metrics(view: View, _: Options) -> Iterator[Section]:
    about = (
        "Δ under exact matching beside Δ under semantic matching, on the same answers. Where they differ, the cause is "
        "the way answers are matched."
    )
    if (both := both_metrics(view)).empty:
        lacking = "These systems are not scored under both exact and semantic F1."
        command = Command(rescore_command(view.study))
        yield Section(
            "Metrics", about, finding=[lacking, "This adds what is missing:"], exhibits=[command], is_blank=True
        )
        return
    orders = operator_order(view, both)
    systems = orders["system"].tolist()
    # The lists must rest on the same systems' shared instances as the figures here.
    place: dict[str, Any] = {} if systems == view.systems else {"systems": systems}
    stamp = Stamp.of(view, metric=BOTH_METRICS, systems=tuple(systems))
    of_deltas = stamp.in_measure(LOST, {system: view.draws[system] for system in systems})
    keys = pd.DataFrame(product(systems, (EXACT, SEMANTIC)), columns=["system", "metric"])
    leads_to = by_row(keys, "system", "metric", only=(), operators=operator_columns(view.study.operators), **place)
    key = [BARS_KEY, INTERVALS, *orphans_key(both)]
    chart = Chart(
        f"Δ under {BOTH_METRICS}", partial(metric_bars, both), of_deltas, key, len(systems), lambda point: point | place
    )
    order = Section(about=ORDER_KEY, exhibits=[Table("order", order_table(orders), stamp.saying(ORDER_KEY))])
    has_order = len(view.study.operators) > 1
    yield Section(
        "Metrics",
        about,
        "Click a cell for its instances.",
        [on_metrics(both), on_operator_order(orders) if has_order else ""],
        [without_both_metrics(view, both)],
        [
            Table("metrics", metrics_table(both), of_deltas, leads_to),
            Folded("As a chart, with intervals", "chart", lambda: [chart]),
            *([Folded("The order of the operators", "order", lambda: [order])] if has_order else []),
            Folded("The answers on which the two disagree", "pairs", lambda: [_disagreements(view, stamp)]),
        ],
    )


def _disagreements(view: View, stamp: Stamp) -> Section:
    key = "Semantic F1 accepts these pairs, and exact F1 does not."
    pairs = disagreements(view).rename(columns={"instance_id": "instance"})
    # The answer on the complete graph is shown beside any operator's.
    leads_to = by_row(pairs.assign(operator=pairs["operator"].replace(COMPLETE, "")), "system", "instance", "operator")
    return Section(about=key, exhibits=[Table("pairs", headed(pairs), stamp.saying(key), leads_to)])


FINDINGS = (Finding("metrics", "metrics", _metrics),)
