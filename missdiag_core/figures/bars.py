"""Bar charts: slices, differences, metrics, causes, exits and feasibility."""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.analysis.causes import EXACT
from missdiag_core.analysis.slices import GAP
from missdiag_core.answers import EXITS
from missdiag_core.figures import style
from missdiag_core.figures.panels import Panels, padded_range
from missdiag_core.figures.style import Spec
from missdiag_core.narrative.glossary import CAUSES, title_of
from missdiag_core.narrative.wording import points
from missdiag_core.protocol.conditions import COMPLETE, REASONS

# From Paul Tol's colour-blind-safe sets, so that no part of a stack looks like an operator.
_PARTS = ("#882255", "#6F5FC9", "#DDCC77", "#88CCEE", "#999933", "#AAAAAA", "#44AA99")
_ERROR_BAR: Spec = {"type": "data", "symmetric": False, "color": style.GREY, "thickness": 1.5, "width": 3}


def _bars(rows: pd.DataFrame, *keys: str, symbol: str = "Δ", **shared: Any) -> list[Spec]:
    """Upright bars of Δ at `x`, under the `heading` of each row.

    Those with no interval are a trace of their own, since plotly would draw them one of zero width.
    """
    traces = []
    for bounded, part in rows.groupby(rows["ci_low"].notna()):
        colours = [style.mark_of(operator)[0] for operator in part["operator"]]
        trace = {
            "type": "bar",
            "x": part["x"].tolist(),
            "y": part["delta"].tolist(),
            "hovertext": [
                style.hover(row, row.heading, title_of(row.operator), symbol=symbol) for row in part.itertuples()
            ],
            "hoverinfo": "text",
            "customdata": style.keys(part, *keys),
        } | shared
        trace["marker"] = {"color": colours if len(set(colours)) > 1 else colours[0]} | shared.get("marker", {})
        if bounded:
            above, below = (part["ci_high"] - part["delta"]).tolist(), (part["delta"] - part["ci_low"]).tolist()
            trace["error_y"] = _ERROR_BAR | {"array": above, "arrayminus": below}
        traces.append(trace)
    return traces


def slice_bars(slices: pd.DataFrame, metric_title: str) -> Figure:
    """Each slice's Δ, operator by operator. A line divides two ways of splitting the same instances."""
    first = slices.drop_duplicates("slice")
    names = first["slice"].tolist()
    placed = slices[slices["operator"] != GAP].assign(
        x=lambda rows: rows["slice"].map(names.index), heading=slices["slice"]
    )
    traces = []
    for operator, rows in placed.groupby("operator", sort=False):
        group = {"name": title_of(operator), "legendgroup": operator, "offsetgroup": operator}
        traces += [trace | {"showlegend": not n} for n, trace in enumerate(_bars(rows, "slice", "operator", **group))]
    lines = (wrap(style.shorten(row.slice, 48), 15) for row in first.itertuples())
    labels = ["<br>".join([*map(style.plain, name), f"N = {n:,}"]) for name, n in zip(lines, first["n"], strict=True)]
    return style.figure(
        traces,
        400,
        xaxis=style.labelled_axis(list(range(len(names))), labels, range=[-0.5, len(names) - 0.5]),
        yaxis=style.axis(f"Δ {metric_title}"),
        barmode="group",
        bargap=0.3,
        **_dividers(first["partition"].tolist()),
    )


def _dividers(partitions: list[str]) -> Spec:
    starts = {name: partitions.index(name) - 0.5 for name in partitions}
    if len(starts) < 2:
        return {}
    upright = {"type": "line", "yref": "paper", "y0": 0, "y1": 1.06, "line": {"color": style.GREY, "width": 1}}
    above = {"yref": "paper", "y": 1, "yanchor": "bottom", "xanchor": "left", "xshift": 4, "showarrow": False}
    return {
        "shapes": [upright | {"x0": x, "x1": x} for x in list(starts.values())[1:]],
        "annotations": [above | {"x": x, "text": f"<b>All instances, by {name}</b>"} for name, x in starts.items()],
        "margin": {"l": 8, "r": 8, "t": 60, "b": 8},
    }


def difference_bars(difference: pd.DataFrame, what: str, first: str, second: str) -> Figure:
    """The figure of the system `first` minus that of `second`. `what` names the figure."""
    rows = difference.assign(x=range(len(difference)), heading=f"{first} minus {second}")
    x_axis = style.labelled_axis(rows["x"].tolist(), [title_of(operator) for operator in rows["operator"]])
    y_axis = style.axis(f"{what}:<br>{style.plain(first, 44)}<br>minus {style.plain(second, 38)}")
    layout: Spec = {"showlegend": False, "barmode": "overlay"}
    return style.figure(
        _bars(rows, "operator", symbol="Difference", width=0.45), 360, xaxis=x_axis, yaxis=y_axis, **layout
    )


def metric_bars(both: pd.DataFrame, sheet: int | None = None) -> Figure:
    """For each operator, exact (solid) beside semantic (dotted)."""
    operators = both["operator"].unique().tolist()
    panels = Panels([style.system_label(row, 34) for row in both.drop_duplicates("system").itertuples()], 150, sheet)
    for panel, (_, of_system) in enumerate(both.groupby("system", sort=False)):
        for metric, rows in of_system.groupby("metric"):
            shift, shape, title = (-0.19, "", "exact F1") if metric == EXACT else (0.19, ".", "semantic F1")
            placed = rows.assign(x=rows["operator"].map(operators.index) + shift, heading=title)
            marker = {"pattern": {"shape": shape, "fillmode": "overlay", "fgcolor": "#ffffff", "size": 6}}
            for trace in _bars(placed, "system", "operator", "metric", width=0.36, marker=marker):
                panels.add(panel, trace, title)
    heights = padded_range(both[["delta", "ci_low", "ci_high"]].to_numpy(float).ravel().tolist())
    return panels.figure(style.operator_axis(operators), style.axis("Δ, points", range=heights), barmode="overlay")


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


def cause_bars(causes: pd.DataFrame, profile: pd.DataFrame, metric_title: str, sheet: int | None = None) -> Figure:
    """Losses stack above the line and gains below it. The diamond is their sum, Δ."""
    operators = profile["operator"].unique().tolist()
    panels = Panels([style.system_label(row, 34) for row in profile.drop_duplicates("system").itertuples()], 170, sheet)
    for panel, (system, totals) in enumerate(profile.groupby("system", sort=False)):
        for order, cause, rows in _in_order(causes[causes["system"] == system], "cause", CAUSES):
            texts = [
                f"{title_of(row.operator)} · {title_of(cause)}<br>{CAUSES[cause]}<br>{points(row.points)} points, "
                f"from {row.instances:,} of {row.n:,} instances"
                for row in rows.itertuples()
            ]
            panels.add(
                panel,
                _stack(rows, operators, "points", order, texts, "system", "operator", "cause", "direction"),
                title_of(cause),
            )
        net = {"type": "scatter", "mode": "markers", "x": list(range(len(operators))), "y": totals["delta"].tolist()}
        net |= {
            "marker": {"symbol": "diamond", "size": 9, "color": "#ffffff", "line": {"width": 1.5, "color": "#262730"}}
        }
        net |= {
            "hovertext": [style.hover(row, title_of(row.operator)) for row in totals.itertuples()],
            "hoverinfo": "text",
        }
        panels.add(panel, net | {"customdata": style.keys(totals, "system", "operator")}, "Net Δ")
    heights = padded_range(causes.groupby(["system", "operator", "direction"])["points"].sum().tolist())
    return panels.figure(
        style.operator_axis(operators), style.axis(f"Δ {metric_title}", range=heights), barmode="relative"
    )


def exit_bars(
    exits: pd.DataFrame, systems: Sequence[str], operators: Sequence[str], sheet: int | None = None
) -> Figure:
    """The share of instances on which each pipeline took each exit."""
    systems, conditions = [name for name in systems if (exits["system"] == name).any()], [COMPLETE, *operators]
    panels = Panels([style.plain(system, 34) for system in systems], 140, sheet)
    for panel, system in enumerate(systems):
        for order, kind, rows in _in_order(exits[exits["system"] == system], "exit", EXITS):
            texts = [
                f"{title_of(row.operator)} · {EXITS[kind]}<br>{row.instances:,} instances ({row.percent:.0f}%)"
                for row in rows.itertuples()
            ]
            panels.add(
                panel,
                _stack(rows, conditions, "percent", order + 3, texts, "system", "operator", "exit"),
                title_of(kind),
            )
    return panels.figure(
        style.operator_axis(conditions), style.axis("% of instances", range=[0, 100]), barmode="relative"
    )


def feasibility_bars(feasibility: pd.DataFrame) -> Figure:
    operators, traces = feasibility["operator"].unique().tolist(), []
    for order, status, rows in _in_order(feasibility, "status", {"feasible": ""} | REASONS):
        texts = [
            f"{title_of(row.operator)}: {row.instances:,} instances<br>{row.why or status}" for row in rows.itertuples()
        ]
        bars = _stack(rows, operators, "instances", order + 3, texts, "operator", "status")
        traces.append(bars | {"name": title_of(status), "text": rows["instances"].tolist(), "textposition": "inside"})
    x_axis = style.labelled_axis(list(range(len(operators))), list(map(title_of, operators)))
    return style.figure(traces, 300, xaxis=x_axis, yaxis=style.axis("instances"), barmode="relative", showlegend=True)
