"""Each system's Δ draw by draw, beside the placebo's."""

from collections import defaultdict
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.figures import style
from missdiag_core.figures.panels import Panels, padded_range
from missdiag_core.narrative.glossary import title_of

_DOTS_WIDTH = 0.36


def check_dots(means: pd.DataFrame, draws: pd.DataFrame, metric_title: str, sheet: int | None = None) -> Figure:
    """A panel for each system. `means` has a row for each operator and the placebo; `draws`, one for each draw."""
    operators, systems = means["operator"].unique().tolist(), means["system"].unique().tolist()
    panels = Panels([style.plain(system, 34) for system in systems], 170, sheet)
    by_cell = defaultdict(list)
    for draw in draws.itertuples():
        by_cell[draw.system, draw.operator].append(draw)
    for row in means.itertuples():
        panel, x = systems.index(row.system), operators.index(row.operator)
        colour, symbol = style.mark_of(row.operator)
        mean = _dots([row], [x], [title_of(row.operator)], {"color": colour, "symbol": symbol, "size": 11})
        if pd.notna(row.ci_low):
            ends = {"array": [row.ci_high - row.delta], "arrayminus": [row.delta - row.ci_low]}
            mean["error_y"] = {"type": "data", "symmetric": False, "color": colour, "thickness": 1.5, "width": 4} | ends
        panels.add(panel, mean, title_of(row.operator))
        if each := by_cell[row.system, row.operator]:
            places = [x + 0.16 + _DOTS_WIDTH * draw.draw / len(each) for draw in each]
            headings = [f"{title_of(row.operator)}, draw {draw.draw}" for draw in each]
            dots = _dots(each, places, headings, {"color": colour, "symbol": "circle-open", "size": 6})
            panels.add(panel, dots, title_of(row.operator), legend=False)
    heights = [*means[["delta", "ci_low", "ci_high"]].to_numpy(float).ravel(), *draws["delta"]]
    x_axis = style.labelled_axis([], [], range=[-0.5, len(operators) - 0.3])
    return panels.figure(x_axis, style.axis(f"Δ {metric_title}", range=padded_range(heights)))


def _dots(rows: list[Any], places: list[float], headings: list[str], marker: style.Spec) -> style.Spec:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": places,
        "y": [row.delta for row in rows],
        "marker": marker,
        "hovertext": [style.hover(row, row.system, heading) for row, heading in zip(rows, headings, strict=True)],
        "hoverinfo": "text",
    }
