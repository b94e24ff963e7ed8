"""Bars that add up to 100%: reactions to a missing answer, and the fates of the evidence."""

from collections.abc import Mapping

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.analysis import reactions, retrieval
from missdiag_core.figures import style
from missdiag_core.figures.panels import Panels
from missdiag_core.figures.style import Spec
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import interval, points, span

# From Paul Tol's colour-blind-safe set, as the other stacks are.
_COLOURS = {
    reactions.ABSTAINS: "#88CCEE",
    reactions.STILL_RIGHT: "#44AA99",
    reactions.WRONG_NODE: "#DDCC77",
    reactions.UNKNOWN_NAME: "#882255",
    reactions.UNREADABLE: "#AAAAAA",
    retrieval.FOUND: "#44AA99",
    retrieval.UNUSED: "#DDCC77",
    retrieval.NOT_RETRIEVED: "#6F5FC9",
    retrieval.REMOVED: "#882255",
    retrieval.ABSENT: "#AAAAAA",
}
_DARK = (reactions.UNKNOWN_NAME, retrieval.NOT_RETRIEVED, retrieval.REMOVED)
_ROW_PIXELS, _NARROWEST_LABELLED = 30, 7
_DIAMOND: Spec = {"symbol": "diamond", "size": 10, "color": "#ffffff", "line": {"width": 1.5, "color": "#262730"}}


def _segments(table: pd.DataFrame, by: str, places: list[str], meanings: Mapping[str, str]) -> list[Spec]:
    """A trace for each part that occurs, with a bar at the place of each row's `by`."""
    traces = []
    for rank, (part, meaning) in enumerate(meanings.items()):
        rows = table[(table["part"] == part) & (table["percent"] > 0)]
        hovers = [
            f"{style.plain(row.system)} · {title_of(row.operator)}<br>{title_of(part)}: {meaning}<br>"
            f"{points(row.percent)}% ({interval(row.ci_low, row.ci_high) or row.note}), "
            f"from {row.instances:,} of {row.n:,} instances"
            for row in rows.itertuples()
        ]
        trace = {"type": "bar", "orientation": "h", "name": title_of(part), "legendrank": rank, "width": 0.72}
        trace |= {"x": rows["percent"].tolist(), "y": [places.index(place) for place in rows[by]]}
        trace |= {"text": [f"{share:.0f}" if share >= _NARROWEST_LABELLED else "" for share in rows["percent"]]}
        trace |= {"textposition": "inside", "insidetextanchor": "middle", "textangle": 0}
        trace |= {"textfont": {"color": "#ffffff" if part in _DARK else "#14161a"}}
        trace |= {"marker": {"color": _COLOURS[part]}, "hovertext": hovers, "hoverinfo": "text"}
        if len(rows):
            traces.append(trace | {"customdata": style.keys(rows, "system", "operator", "part")})
    return traces


def _rows_axis(labels: list[str]) -> Spec:
    places = list(map(float, range(len(labels))))
    return style.labelled_axis(places, labels, range=[len(labels) - 0.5, -0.5], ticklabelstandoff=12)


def reaction_bars(table: pd.DataFrame, abstention: pd.DataFrame) -> Figure:
    """A bar for each system. Abstentions come first, so that the diamond of the complete graphs lies against them.

    There are no diamonds if all would stand at zero.
    """
    first = table.drop_duplicates("system")
    systems = first["system"].tolist()
    hovers = [
        f"{style.plain(row.system)}<br>abstains on {points(row.complete)}% of the same instances' complete graphs"
        for row in abstention.itertuples()
    ]
    complete: Spec = {"type": "scatter", "mode": "markers", "name": "Abstains on complete graphs", "marker": _DIAMOND}
    complete |= {"x": abstention["complete"].tolist(), "y": [systems.index(name) for name in abstention["system"]]}
    complete |= {"hovertext": hovers, "hoverinfo": "text", "cliponaxis": False}
    return style.figure(
        [*_segments(table, "system", systems, reactions.REACTIONS), *([complete] if any(complete["x"]) else [])],
        120 + _ROW_PIXELS * len(systems),
        xaxis=style.axis(f"% of the {span(first['n'])} instances whose answer left the graph", range=[0, 100]),
        yaxis=_rows_axis([style.system_label(row, 34) for row in first.itertuples()]),
        barmode="relative",
        margin={"l": 8, "r": 16, "t": 56, "b": 8},
    )


def retrieval_bars(table: pd.DataFrame, sheet: int | None = None) -> Figure:
    """A panel for each system, with a bar for the complete graphs and for each operator."""
    conditions = table["operator"].unique().tolist()
    panels = Panels([style.system_label(row, 34) for row in table.drop_duplicates("system").itertuples()], 120, sheet)
    for panel, (_, rows) in enumerate(table.groupby("system", sort=False)):
        for trace in _segments(rows, "operator", conditions, retrieval.FATES):
            panels.add(panel, trace, trace["name"])
    x_axis = style.axis("% of gold answers", range=[0, 100])
    return panels.figure(x_axis, _rows_axis(list(map(title_of, conditions))), barmode="relative")
