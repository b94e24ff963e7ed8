"""Bar charts: slices, differences, metrics, causes, exits and feasibility."""

from collections.abc import Mapping, Sequence
from textwrap import wrap

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.analysis.causes import EXACT
from missdiag_core.analysis.slices import GAP
from missdiag_core.answers import EXITS
from missdiag_core.figures import style
from missdiag_core.figures.panels import Panels, padded_range
from missdiag_core.figures.style import Spec
from missdiag_core.narrative.glossary import CAUSES
from missdiag_core.narrative.wording import points
from missdiag_core.protocol.conditions import COMPLETE, REASONS

# From Paul Tol's colour-blind-safe sets, so that no part of a stack looks like an operator.
_PARTS = ("#882255", "#6F5FC9", "#DDCC77", "#88CCEE", "#999933", "#AAAAAA", "#44AA99")


def _bars(rows: pd.DataFrame, operator: str, places: Sequence[float], headings: Sequence[str], *keys: str) -> Spec:
    """Upright bars of Δ with their intervals."""
    above, below = rows["ci_high"] - rows["delta"], rows["delta"] - rows["ci_low"]
    errors = {"array": above.tolist(), "arrayminus": below.tolist(), "color": style.GREY, "thickness": 1.5, "width": 3}
    return {
        "type": "bar",
        "name": operator,
        "x": list(places),
        "y": rows["delta"].tolist(),
        "marker": {"color": style.mark_of(operator)[0]},
        "error_y": errors | {"type": "data", "symmetric": False, "visible": bool(above.notna().any())},
        "hovertext": [
            style.hover(row, heading, operator) for row, heading in zip(rows.itertuples(), headings, strict=True)
        ],
        "hoverinfo": "text",
        "customdata": style.keys(rows, *keys),
    }


def slice_bars(slices: pd.DataFrame, metric_title: str) -> Figure:
    first = slices.drop_duplicates("slice")
    names = first["slice"].tolist()
    traces = [
        _bars(rows, operator, rows["slice"].map(names.index).tolist(), rows["slice"].tolist(), "slice", "operator")
        for operator, rows in slices[slices["operator"] != GAP].groupby("operator", sort=False)
    ]
    lines = (wrap(style.shorten(row.slice, 48), 15) for row in first.itertuples())
    labels = ["<br>".join([*map(style.plain, name), f"N = {n:,}"]) for name, n in zip(lines, first["n"], strict=True)]
    x_axis = style.labelled_axis(list(range(len(names))), labels)
    return style.figure(traces, 400, xaxis=x_axis, yaxis=style.axis(f"Δ {metric_title}"), barmode="group", bargap=0.3)


def difference_bars(difference: pd.DataFrame, metric_title: str) -> Figure:
    operators = difference["operator"].tolist()
    traces = [
        _bars(difference.iloc[[place]], operator, [place], ["first minus second"], "operator")
        for place, operator in enumerate(operators)
    ]
    x_axis = style.labelled_axis(list(range(len(operators))), operators)
    y_axis = style.axis(f"Δ {metric_title}, first minus second")
    return style.figure(traces, 360, xaxis=x_axis, yaxis=y_axis, showlegend=False, bargap=0.55, barmode="overlay")


def metric_bars(both: pd.DataFrame) -> Figure:
    """For each operator, exact (solid) beside semantic (dotted)."""
    operators = both["operator"].unique().tolist()
    panels = Panels([style.system_label(row, 34) for row in both.drop_duplicates("system").itertuples()], 150)
    for panel, (_, of_system) in enumerate(both.groupby("system", sort=False)):
        for metric, rows in of_system.groupby("metric"):
            places = [operators.index(operator) + (-0.19 if metric == EXACT else 0.19) for operator in rows["operator"]]
            trace = _bars(rows, metric, places, rows["operator"].tolist(), "system", "operator", "metric")
            colours = [style.mark_of(operator)[0] for operator in rows["operator"]]
            pattern = {"shape": "" if metric == EXACT else ".", "fillmode": "overlay", "fgcolor": "#ffffff", "size": 6}
            panels.add(panel, trace | {"width": 0.36, "marker": {"color": colours, "pattern": pattern}}, metric)
    heights = padded_range(both[["delta", "ci_low", "ci_high"]].to_numpy(float).ravel().tolist())
    return panels.figure(_operator_axis(operators), style.axis("Δ, points", range=heights), barmode="overlay")


def _operator_axis(operators: Sequence[str]) -> Spec:
    labels = [style.plain(operator).replace("_", "_<br>") for operator in operators]
    places = list(map(float, range(len(operators))))
    return style.labelled_axis(places, labels, tickangle=0, tickfont={"size": 11}, range=[-0.6, len(operators) - 0.4])


def _stack(rows: pd.DataFrame, operators: list[str], value: str, order: int, texts: list[str], *keys: str) -> Spec:
    return {
        "type": "bar",
        "x": [operators.index(operator) for operator in rows["operator"]],
        "y": rows[value].tolist(),
        "width": 0.62,
        "marker": {"color": _PARTS[order % len(_PARTS)]},
        "legendrank": order,
        "hovertext": texts,
        "hoverinfo": "text",
        "customdata": style.keys(rows, *keys),
    }


def _in_order(table: pd.DataFrame, column: str, kinds: Mapping[str, str]) -> list[tuple[int, str, pd.DataFrame]]:
    groups = dict(list(table.groupby(column)))
    return [(order, kind, groups[kind]) for order, kind in enumerate(kinds) if kind in groups]


def cause_bars(causes: pd.DataFrame, profile: pd.DataFrame, metric_title: str) -> Figure:
    """Losses stack above the line and gains below it. The diamond is their sum, Δ."""
    operators = profile["operator"].unique().tolist()
    panels = Panels([style.system_label(row, 34) for row in profile.drop_duplicates("system").itertuples()], 170)
    for panel, (system, totals) in enumerate(profile.groupby("system", sort=False)):
        for order, cause, rows in _in_order(causes[causes["system"] == system], "cause", CAUSES):
            texts = [
                f"{row.operator} · {cause}<br>{CAUSES[cause]}<br>{points(row.points)} points, "
                f"from {row.instances:,} of {row.n:,} instances"
                for row in rows.itertuples()
            ]
            panels.add(
                panel,
                _stack(rows, operators, "points", order, texts, "system", "operator", "cause", "direction"),
                cause,
            )
        net = {"type": "scatter", "mode": "markers", "x": list(range(len(operators))), "y": totals["delta"].tolist()}
        net |= {
            "marker": {"symbol": "diamond", "size": 9, "color": "#ffffff", "line": {"width": 1.5, "color": "#262730"}}
        }
        net |= {"hovertext": [style.hover(row, row.operator) for row in totals.itertuples()], "hoverinfo": "text"}
        panels.add(panel, net | {"customdata": style.keys(totals, "system", "operator")}, "net Δ")
    heights = padded_range(causes.groupby(["system", "operator", "direction"])["points"].sum().tolist())
    return panels.figure(_operator_axis(operators), style.axis(f"Δ {metric_title}", range=heights), barmode="relative")


def exit_bars(exits: pd.DataFrame, systems: Sequence[str], operators: Sequence[str]) -> Figure:
    systems, conditions = [name for name in systems if (exits["system"] == name).any()], [COMPLETE, *operators]
    panels = Panels([style.plain(system, 34) for system in systems], 140)
    for panel, system in enumerate(systems):
        for order, kind, rows in _in_order(exits[exits["system"] == system], "exit", EXITS):
            texts = [
                f"{row.operator} · {EXITS[kind]}<br>{row.instances:,} instances ({row.percent:.0f}%)"
                for row in rows.itertuples()
            ]
            panels.add(panel, _stack(rows, conditions, "percent", order + 3, texts, "system", "operator", "exit"), kind)
    return panels.figure(_operator_axis(conditions), style.axis("% of instances", range=[0, 100]), barmode="relative")


def feasibility_bars(feasibility: pd.DataFrame) -> Figure:
    operators, traces = feasibility["operator"].unique().tolist(), []
    for order, status, rows in _in_order(feasibility, "status", {"feasible": ""} | REASONS):
        texts = [f"{row.operator}: {row.instances:,} instances<br>{row.why or status}" for row in rows.itertuples()]
        bars = _stack(rows, operators, "instances", order + 3, texts, "operator", "status")
        traces.append(bars | {"name": status, "text": rows["instances"].tolist(), "textposition": "inside"})
    x_axis = style.labelled_axis(list(range(len(operators))), operators)
    return style.figure(traces, 300, xaxis=x_axis, yaxis=style.axis("instances"), barmode="relative", showlegend=True)
