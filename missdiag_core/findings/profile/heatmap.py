"""The profile heatmap: systems, grouped by family, against operators."""

from collections.abc import Callable
from itertools import groupby, pairwise
from operator import attrgetter
from textwrap import wrap
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.profile.numbers import leaves_out_instances
from missdiag_core.sections import plots
from missdiag_core.sections.plots import Spec
from missdiag_core.stats.statistics import NOTHING_RIGHT
from missdiag_core.wording import (
    DECLINED,
    KEPT,
    LEFT,
    LOST,
    MEASURES,
    RIGHT,
    SHARES,
    WRONG,
    interval,
    points,
    shorten,
    title_of,
)

# Purple and brown, which no operator has. They are translucent, so the page's own text colour reads on them.
_GAIN, _LOSS = "#7B5CD6", "#C8861A"
_SCALE = [
    [0, plots.faded(_GAIN, 0.8)],
    [0.499, plots.faded(_GAIN, 0.05)],
    [0.5, plots.faded(plots.GREY, 0.05)],
    [0.501, plots.faded(_LOSS, 0.05)],
    [1, plots.faded(_LOSS, 0.85)],
]
# The colour of text, which stands out on any cell. The dashboard's styles make it follow the theme.
_HATCH = "#262730"
_ROW_PIXELS, _HEADING_ROWS, _SMALLEST_RANGE = 38, 0.6, 5
_LETTER_PIXELS, _HEADING_PIXELS, _BAR_PIXELS, _TOP_PIXELS = 6.6, 100, 100, 54
_COMPLETE_X, _N_X, _ALL_X, _NARROW_COMPLETE_X = -1.27, -0.76, -1.95, -0.85
_FEW_ROWS = 8
"""So many have their family below their name. More stand under headings."""
_NARROW_COLUMNS = 4
"""On a phone, more have no room for their intervals."""
COLOURS_KEY = {
    LOST: "Brown is a loss and purple a gain.",
    LEFT: "The deeper the purple, the higher the score.",
    KEPT: "Brown is less than 100% and purple more.",
    RIGHT: "The deeper the purple, the more.",
    WRONG: "The deeper the brown, the more.",
    DECLINED: "The deeper the grey, the more.",
}


def profile_heatmap(profile: pd.DataFrame, metric_title: str, measure: str = LOST) -> Figure:
    """A phone, or one or two rows, leave no room for the colour bar. A phone also drops N."""
    operators, narrow = list(profile["operator"].unique()), plots.is_narrow()
    systems = profile.drop_duplicates("system")
    edges, labels, row_of = [0.0], [], {}
    for family, members in groupby(systems.itertuples(), key=attrgetter("family")):
        if has_heading := len(systems) > _FEW_ROWS:
            edges.append(edges[-1] + _HEADING_ROWS)
            labels.append(f"<b>{plots.plain(family).upper()}</b>")
        for row in members:
            row_of[row.system] = len(labels)
            edges.append(edges[-1] + 1)
            labels.append(plots.system_label(row) + ("" if has_heading else _below(plots.plain(family))))
    middles = [(top + bottom) / 2 for top, bottom in pairwise(edges)]
    cells = profile.assign(
        x=profile["operator"].map(operators.index), y=[middles[row_of[name]] for name in profile["system"]]
    )

    shown = cells.dropna(subset="delta")
    values: list[list[float | None]] = [[None] * len(operators) for _ in labels]
    # A share of next to nothing can be huge, and would draw the eye.
    coloured = shown[shown["note"] != NOTHING_RIGHT]
    for row in coloured.itertuples():
        values[row_of[row.system]][row.x] = row.delta
    colours: Spec = {"type": "heatmap", "z": values, "x": list(range(len(operators))), "y": edges, "hoverinfo": "skip"}
    colours |= _scale(coloured["delta"], measure) | {"xgap": 3, "ygap": 3, "showscale": not narrow and len(systems) > 2}
    colours["colorbar"] = {
        "title": {"text": "Δ, points" if measure == LOST else MEASURES[measure].symbol, "font": {"size": 13}},
        "thickness": 10,
        "outlinewidth": 0,
        "lenmode": "pixels",
        "len": min(240, _ROW_PIXELS * edges[-1]),
        "y": 1,
        "yanchor": "top",
    }
    complete = MEASURES[measure].symbol if measure in SHARES else metric_title
    leading = {_ALL_X: "Complete,<br>all"} if leaves_out_instances(profile) else {}
    leading |= {_COMPLETE_X: f"Complete<br>{complete}", _N_X: "N"}
    if narrow:
        leading = {_NARROW_COMPLETE_X: "Com-<br>plete"}
    crowded = narrow and len(operators) > _NARROW_COLUMNS
    margin = _margin(labels, narrow)
    return plots.figure(
        [colours, _targets(shown, measure), _texts(cells, measure, list(leading), with_intervals=not crowded)],
        _ROW_PIXELS * edges[-1] + margin["t"] + margin["b"] + (60 if crowded else 0),
        xaxis=plots.labelled_axis(
            [*leading, *range(len(operators))],
            [*leading.values(), *(_heading(cells, operator, narrow and not crowded) for operator in operators)],
            side="top",
            tickangle=-90 if crowded else 0,
            tickfont={"size": 11 if narrow else 13},
            range=[min(leading) - 0.35, len(operators) - 0.5],
        ),
        yaxis=plots.labelled_axis(middles, labels, range=[edges[-1], 0], tickfont={"size": 12 if narrow else 13}),
        showlegend=False,
        margin=margin,
    )


def _below(text: str) -> str:
    return f'<br><span style="font-size:{10 if plots.is_narrow() else 11}px">{text}</span>'


def _margin(labels: list[str], narrow: bool) -> Spec:
    """Room for the labels and the colour bar. Plotly would find it too, but by drawing every cell again for each."""
    longest = max(len(label.partition("<br>")[0].removeprefix("<b>").removesuffix("</b>")) for label in labels)
    sides = {"l": 0, "r": 0} if narrow else {"l": max(_HEADING_PIXELS, round(_LETTER_PIXELS * longest) + 16)}
    return {"r": _BAR_PIXELS, "t": _TOP_PIXELS, "b": 4} | sides


def _scale(values: pd.Series, measure: str) -> Spec:
    if colour := {LEFT: _GAIN, RIGHT: _GAIN, WRONG: _LOSS, DECLINED: plots.GREY}.get(measure):
        return {"colorscale": [[0, plots.faded(colour, 0.04)], [1, plots.faded(colour, 0.7)]], "zmin": 0, "zmax": 100}
    middle = 100 if measure == KEPT else 0
    reach = min(100, max([_SMALLEST_RANGE, *(values - middle).abs()]))
    ends = {"zmin": middle - reach, "zmid": middle, "zmax": middle + reach}
    return ends | {"colorscale": _SCALE, "reversescale": measure == KEPT}


def _heading(cells: pd.DataFrame, operator: str, wrapped: bool) -> str:
    counts = cells.loc[cells["operator"] == operator, "n"].unique()
    own_count = f"<br>N = {counts[0]:,}" if len(counts) == 1 and cells["n"].nunique() > 1 else ""
    title, colour = title_of(operator), plots.mark_of(operator, cells["operator"])[0]
    if wrapped:
        return "<br>".join(plots.plain(line) for line in wrap(shorten(title, 27), 9)) + own_count
    return f'<span style="color:{colour}">■</span> {plots.plain(title)}{own_count}'


def _targets(cells: pd.DataFrame, measure: str) -> Spec:
    """A heatmap reports no clicks, so a clear bar lies over each cell. It also carries the hatching."""
    shapes = ["" if distinct or measure != LOST else "/" for distinct in cells["distinct"]]
    hatching, symbol = {"shape": shapes, "size": 7, "solidity": 0.14}, MEASURES[measure].symbol
    return {
        "type": "bar",
        "orientation": "h",
        "base": (cells["x"] - 0.49).tolist(),
        "x": [0.98] * len(cells),
        "y": cells["y"].tolist(),
        "width": 0.92,
        "marker": {
            "color": plots.CLEAR,
            "pattern": hatching | {"fgcolor": _HATCH, "fgopacity": 0.3, "bgcolor": plots.CLEAR},
        },
        "hovertext": [
            plots.hover(row, row.system, title_of(row.operator), symbol=symbol) for row in cells.itertuples()
        ],
        "hoverinfo": "text",
        "customdata": plots.keys(cells, "system", "operator"),
    }


def _texts(cells: pd.DataFrame, measure: str, leading: list[float], with_intervals: bool) -> Spec:
    every = list(cells.itertuples())
    placed = [(row.x, row.y, _cell_text(row, measure, with_intervals)) for row in every]
    for y in {row.y: None for row in every}:
        scored = [row for row in every if row.y == y and row.n]
        complete = _range(scored, "complete", points)
        texts = {_COMPLETE_X: complete, _NARROW_COMPLETE_X: complete, _N_X: _range(scored, "n", "{:,}".format)}
        if _ALL_X in leading and scored and pd.notna(scored[0].n_all):
            texts[_N_X] = texts[_N_X].replace("<br>", " ") + _below(f"of {scored[0].n_all:,.0f}")
            texts[_ALL_X] = points(scored[0].complete_all)
        placed += [(x, y, texts[x]) for x in leading if x in texts]
    across, down, text = map(list, zip(*placed, strict=True))
    return {"type": "scatter", "mode": "text", "x": across, "y": down, "text": text, "hoverinfo": "skip"}


def _range(rows: list[Any], name: str, write: Callable[[Any], str]) -> str:
    values = sorted(getattr(row, name) for row in rows)
    return " to<br>".join(dict.fromkeys(map(write, values[:1] + values[-1:])))


def _cell_text(row: Any, measure: str, with_interval: bool) -> str:
    if pd.isna(row.delta):
        return ("none right" if row.n else "no questions").replace(" ", "<br>" if plots.is_narrow() else " ")
    if not (below := interval(row.ci_low, row.ci_high) or row.note):
        return points(row.delta)
    value = f"<b>{points(row.delta)}</b>" if row.distinct or measure != LOST else f"<i>{points(row.delta)}</i>"
    return value + (_below(below) if with_interval else "")
