"""The charts of Critical facts."""

from collections.abc import Sequence

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.analysis.explained import BRITTLE, CHANCE, EVIDENCE, LOSS_KINDS, UNALIGNED, UNSETTLED
from missdiag_core.figures import style
from missdiag_core.figures.panels import Panels, padded_range
from missdiag_core.figures.style import Spec
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import interval, points

_COLOURS = {EVIDENCE: "#882255", BRITTLE: "#DDCC77", UNALIGNED: "#88CCEE", UNSETTLED: "#AAAAAA", CHANCE: "#DDDDDD"}
_ROW_PIXELS = 30


def fragility_bars(fragility: pd.DataFrame) -> Figure:
    """One bar for each system, with its interval."""
    rows = fragility.assign(y=range(len(fragility)))
    traces: list[Spec] = []
    # Those with no interval are a trace of their own, since plotly would draw them one of zero width.
    for bounded, part in rows.dropna(subset="fragility").groupby(rows["ci_low"].notna()):
        trace: Spec = {"type": "bar", "orientation": "h", "x": part["fragility"].tolist(), "y": part["y"].tolist()}
        trace |= {
            "width": 0.6,
            "marker": {"color": style.faded("#6F5FC9", 0.5)},
            "customdata": style.keys(part, "system"),
        }
        trace |= {"hovertext": [_hover(row) for _, row in part.iterrows()], "hoverinfo": "text"}
        if bounded:
            above, below = part["ci_high"] - part["fragility"], part["fragility"] - part["ci_low"]
            whiskers = {"type": "data", "symmetric": False, "color": style.GREY, "thickness": 1.5, "width": 3}
            trace["error_x"] = whiskers | {"array": above.tolist(), "arrayminus": below.tolist()}
        traces.append(trace)
    labels = [
        f"{style.plain(row.system, 40)}  ({'≥ ' if row.undecided else ''}{row.fragile:,} of {row.right:,}) "
        for row in rows.itertuples()
    ]
    return style.figure(
        traces,
        70 + _ROW_PIXELS * len(rows),
        xaxis=style.axis("% of the right answers that one edge alone breaks", range=[0, 100]),
        yaxis=style.labelled_axis(rows["y"].tolist(), labels, range=[len(rows) - 0.5, -0.5]),
        margin={"l": 8, "r": 16, "t": 8, "b": 8},
        barmode="overlay",
        showlegend=False,
    )


def _hover(row: pd.Series) -> str:
    span = interval(row["ci_low"], row["ci_high"])
    lines = [style.plain(row["system"]), f"{points(row['fragility'])}%"]
    lines.append(f"95% interval {span}" if span else f"no interval: {row['note']}")
    return "<br>".join(lines + ([f"{row['undecided']:,} more have untested edges"] if row["undecided"] else []))


def loss_bars(
    kinds: pd.DataFrame, systems: Sequence[str], operators: Sequence[str], sheet: int | None = None
) -> Figure:
    """Each system's losses under each operator, stacked by kind."""
    panels = Panels([style.plain(system, 34) for system in systems], 130, sheet)
    for (system, kind), rows in kinds.groupby(["system", "kind"], sort=False):
        texts = [
            f"{title_of(row.operator)} · {title_of(kind)}<br>{row.losses:,} lost, {row.one_edge:,} to one edge"
            for row in rows.itertuples()
        ]
        trace: Spec = {"type": "bar", "x": [operators.index(name) for name in rows["operator"]], "width": 0.62}
        trace |= {"y": rows["losses"].tolist(), "marker": {"color": _COLOURS[kind]}, "hoverinfo": "text"}
        trace |= {"hovertext": texts, "customdata": style.keys(rows, "system", "operator", "kind")}
        panels.add(systems.index(system), trace | {"legendrank": list(LOSS_KINDS).index(kind)}, title_of(kind))
    heights = padded_range(kinds.groupby(["system", "operator"])["losses"].sum().tolist())
    return panels.figure(style.operator_axis(operators), style.axis("losses", range=heights), barmode="relative")
