"""Δ, the score left or the share kept, against severity."""

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.analysis.profiles import LOST
from missdiag_core.figures import style
from missdiag_core.figures.panels import Panels, padded_range
from missdiag_core.narrative.glossary import MEASURES, title_of


def how_to_read(measure: str = LOST) -> str:
    return (
        f"Each line is one operator. It shows {MEASURES[measure].meaning}, as more edges go, with its 95% interval as "
        "a band. Steeper is more fragile."
    )


def severity_curves(
    curves: pd.DataFrame, metric_title: str, realised: bool = False, sheet: int | None = None, measure: str = LOST
) -> Figure:
    """With `realised`, against the share of edges that really went."""
    curves = curves.dropna(subset="delta")
    curves = curves.assign(x=curves["realised" if realised else "severity"])
    panels = Panels([style.system_label(row, 34) for row in curves.drop_duplicates("system").itertuples()], 170, sheet)
    panel_of = {system: panel for panel, system in enumerate(curves["system"].unique())}
    bands, lines = [], []
    for (system, operator), rows in curves.groupby(["system", "operator"], sort=False):
        colour, symbol = style.mark_of(operator)
        points = list(rows.itertuples())
        line = {
            "type": "scatter",
            "mode": "lines+markers",
            "x": [row.x for row in points],
            "y": [row.delta for row in points],
            "line": {"color": colour, "width": 2},
            "marker": {"color": colour, "symbol": symbol, "size": 8},
            "hovertext": [
                style.hover(
                    row,
                    system,
                    title_of(operator),
                    f"α = {row.severity:g}",
                    f"{row.realised:.0%} removed",
                    symbol=MEASURES[measure].symbol,
                )
                for row in points
            ],
            "hoverinfo": "text",
            "customdata": style.keys(rows, "system", "operator", "severity"),
        }
        lines.append((panel_of[system], line, operator))
        if bounded := [row for row in points if pd.notna(row.ci_low)]:
            band = {
                "type": "scatter",
                "mode": "lines",
                "x": [row.x for row in bounded + bounded[::-1]],
                "y": [*(row.ci_low for row in bounded), *(row.ci_high for row in bounded[::-1])],
                "fill": "toself",
                "fillcolor": style.faded(colour, 0.14),
                # A band at one point has no area, and shows as a stroke.
                "line": {"width": 5 if len({row.x for row in bounded}) == 1 else 0, "color": style.faded(colour, 0.3)},
                "hoverinfo": "skip",
            }
            bands.append((panel_of[system], band, operator))
    for traces in (bands, lines):
        for panel, trace, operator in traces:
            panels.add(panel, trace, title_of(operator), legend=traces is lines)
    across = [0, 1.08 * max(0.1, curves["x"].max())]
    if realised:
        x_axis = style.axis("share of edges removed", range=across, tickformat=".0%", zeroline=False)
    else:
        x_axis = style.axis("severity α", range=across, tickvals=sorted(set(curves["x"])), zeroline=False)
    heights = padded_range(curves[["delta", "ci_low", "ci_high"]].to_numpy(float).ravel().tolist())
    return panels.figure(x_axis, style.axis(MEASURES[measure].of(metric_title), range=heights))
