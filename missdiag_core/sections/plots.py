"""What charts share. With no background or text colour of their own, they suit light and dark pages."""

import html
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from zlib import crc32

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.operators import PAPER_OPERATORS, PLACEBO
from missdiag_core.sections.cells import MARKS, ORPHANS_MARK
from missdiag_core.wording import interval, points, shorten, title_of

Spec = dict[str, Any]
# Okabe and Ito's colour-blind-safe palette, each colour with a marker of its own.
_MARKS = [
    ("#0072B2", "circle"),
    ("#009E73", "square"),
    ("#CC79A7", "diamond"),
    ("#D55E00", "triangle-up"),
    ("#56B4E9", "cross"),
    ("#E69F00", "star"),
]
_FIXED = dict(zip((*PAPER_OPERATORS, "wrong_fact", "conflicting_fact"), _MARKS, strict=True))
_SPARE_COLOURS = ("#882255", "#6F5FC9", "#999933", "#8C613C", "#117733", "#CC3344")
_SPARE_MARKERS = ("hexagram", "bowtie", "triangle-down", "pentagon", "hourglass", "triangle-left")
GREY, GRID, CLEAR = "#8a8f98", "rgba(138,143,152,0.22)", "rgba(0,0,0,0)"
FONT = "Source Sans, Source Sans Pro, Helvetica, Arial, sans-serif"
LEGEND: Spec = {"orientation": "h", "x": 0, "xref": "container", "y": 1, "yref": "container", "yanchor": "top"}
PER_SHEET = 12
"""As many panels as fit on a sheet of A4."""
_LONGEST_ON_A_PHONE = 17
_COLUMNS = {4: 2, 7: 4, 8: 4}
_GAP_PIXELS, _TOP_PIXELS, _BOTTOM_PIXELS = 56, 56, 46
# From Paul Tol's colour-blind-safe sets, so that no part of a stack looks like an operator.
PART_COLOURS = ("#882255", "#6F5FC9", "#DDCC77", "#88CCEE", "#999933", "#AAAAAA", "#44AA99", "#CC6677")
ERROR_BAR: Spec = {"type": "data", "symmetric": False, "color": GREY, "thickness": 1.5, "width": 3}


_NARROW = ContextVar("narrow", default=False)


@contextmanager
def drawing_narrow(narrow: bool) -> Iterator[None]:
    """Within it, figures are laid out for the width of a phone."""
    token = _NARROW.set(narrow)
    try:
        yield
    finally:
        _NARROW.reset(token)


def is_narrow() -> bool:
    return _NARROW.get()


def mark_of(operator: str, among: Iterable[str] = ()) -> tuple[str, str]:
    """The colour and marker of an operator. What does nothing to the edges is grey.

    Those of a user's own follow from its name, unless that would give it the same as another `among` which it is drawn.
    """
    marks = _FIXED | dict.fromkeys((COMPLETE, PLACEBO, "placebo"), (GREY, "x"))
    size = len(_SPARE_COLOURS)
    free: list[int] = []
    for number, name in enumerate(sorted({operator, *among} - marks.keys())):
        # Once every colour is taken, they are used again with other markers.
        free = free or list(range(size))
        free.remove(place := min(free, key=lambda each: (each - crc32(name.encode())) % size))
        marks[name] = _SPARE_COLOURS[place], _SPARE_MARKERS[(place + number // size) % size]
    return marks[operator]


def faded(colour: str, opacity: float) -> str:
    return f"rgba({','.join(str(int(colour[start : start + 2], 16)) for start in (1, 3, 5))},{opacity})"


def plain(text: str, longest: int = 200) -> str:
    """Plotly reads tags and entities in every label."""
    return html.escape(shorten(text, longest), quote=False).replace("$", "&#36;")


def system_label(row: Any, longest: int = 44) -> str:
    return plain(row.system, min(longest, _LONGEST_ON_A_PHONE) if is_narrow() else longest) + (
        f" {ORPHANS_MARK}" if row.keeps_orphans else ""
    )


def hover(row: Any, *heading: str, symbol: str = "Δ") -> str:
    lines = [" · ".join(map(plain, heading)), f"{symbol} {points(row.delta)}"]
    if span := interval(row.ci_low, row.ci_high):
        # A score has an interval and no test.
        in_doubt = not row.distinct and pd.notna(row.p_holm)
        lines.append(f"95% interval {span}{'; not significant' if in_doubt else ''}")
    elif row.note:
        lines.append(f"no interval: {row.note}")
    if pd.notna(row.n):
        lines.append(f"N {row.n:,.0f}")
    if pd.notna(complete := getattr(row, "complete", float("nan"))):
        lines.append(f"complete {points(complete)}")
    return "<br>".join(lines)


def keys(rows: pd.DataFrame, *columns: str) -> list[list[str]]:
    """For each point, the values that say which instances are behind it. A click reports them."""
    return [
        [json.dumps(dict(zip(columns, row, strict=True)))]
        for row in zip(*(rows[name].tolist() for name in columns), strict=True)
    ]


def axis(title: str = "", **more: Any) -> Spec:
    usual = {"gridcolor": GRID, "zerolinecolor": GREY, "ticks": "", "automargin": True, "fixedrange": True}
    return usual | {"title": {"text": title, "standoff": 8, "font": {"size": 13}}} | more


def labelled_axis(positions: list[float], labels: list[str], **more: Any) -> Spec:
    """Numbered underneath, so that names which look like numbers or dates stay names."""
    return axis(tickmode="array", tickvals=positions, ticktext=labels, showgrid=False, zeroline=False, **more)


def operator_axis(operators: Sequence[str]) -> Spec:
    labels = [plain(title_of(operator)).replace("-", "-<br>") for operator in operators]
    places = list(map(float, range(len(operators))))
    return labelled_axis(places, labels, tickangle=0, tickfont={"size": 11}, range=[-0.6, len(operators) - 0.4])


def figure(traces: list[Spec], height: float, **layout: Any) -> Figure:
    usual = {
        "template": {},
        "height": round(height),
        "margin": {"l": 8, "r": 8, "t": 44, "b": 8},
        "font": {"family": FONT, "size": 13},
        "plot_bgcolor": CLEAR,
        "paper_bgcolor": CLEAR,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "#262730", "font": {"color": "#fafafa"}, "align": "left"},
        "legend": LEGEND,
    }
    # Validation would take longer than all the statistics. The tests do it instead.
    return Figure({"data": traces, "layout": usual | layout}, _validate=False)


def orphans_key(table: pd.DataFrame) -> tuple[str, ...]:
    return (f"{ORPHANS_MARK} {MARKS[ORPHANS_MARK]}",) if table["keeps_orphans"].any() else ()


class Panels:
    def __init__(self, titles: Sequence[str], pixels: int, sheet: int | None = None) -> None:
        """With `sheet`, only the panels of that printed sheet are drawn, counting from 0."""
        self._first = 0 if sheet is None else sheet * PER_SHEET
        self._titles = titles if sheet is None else titles[self._first : self._first + PER_SHEET]
        # Up to eight take two rows, which fit on a laptop's first screen.
        self._columns = 1 if is_narrow() else len(titles) if len(titles) < 4 else _COLUMNS.get(len(titles), 3)
        self._rows = math.ceil(len(self._titles) / self._columns)
        self._pixels = pixels if len(titles) > self._columns else round(1.5 * pixels)
        self._traces: list[Spec] = []
        self._in_legend: set[str] = set()

    def add(self, panel: int, trace: Spec, group: str | None = None, legend: bool = True) -> None:
        """Traces of one `group` share a legend entry."""
        panel -= self._first
        if not 0 <= panel < len(self._titles):
            return
        listed = legend and group is not None and group not in self._in_legend
        if listed and group:
            self._in_legend.add(group)
        own = {"xaxis": f"x{_suffix(panel)}", "yaxis": f"y{_suffix(panel)}", "showlegend": listed}
        self._traces.append(trace | own | ({"name": group, "legendgroup": group} if group else {}))

    def figure(self, x_axis: Spec, y_axis: Spec, **layout: Any) -> Figure:
        height = self._rows * (self._pixels + _GAP_PIXELS) - _GAP_PIXELS
        untitled, titles = {"title": {"text": ""}}, []
        for panel, title in enumerate(self._titles):
            row, column = divmod(panel, self._columns)
            top, suffix = 1 - row * (self._pixels + _GAP_PIXELS) / height, _suffix(panel)
            across = [column / self._columns, (column + 0.94) / self._columns]
            lowest = panel + self._columns >= len(self._titles)
            layout[f"xaxis{suffix}"] = (
                x_axis | {"domain": across, "anchor": f"y{suffix}"} | ({} if lowest else untitled)
            )
            layout[f"yaxis{suffix}"] = y_axis | {
                "domain": [max(0, top - self._pixels / height), top],
                "anchor": f"x{suffix}",
            }
            if column:
                layout[f"yaxis{suffix}"] |= untitled | {"showticklabels": False}
            place = {"x": across[0], "y": top, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
            titles.append({"text": f"<b>{title}</b>", "showarrow": False} | place)
        # A long legend takes more lines.
        above = _TOP_PIXELS + 22 * (sum(map(len, self._in_legend)) // (28 if is_narrow() else 70))
        margin = {"l": 8, "r": 8, "t": above, "b": _BOTTOM_PIXELS}
        return figure(self._traces, height + above + _BOTTOM_PIXELS, annotations=titles, margin=margin, **layout)


def padded_range(values: Sequence[float]) -> list[float]:
    """Zero and all the values, with a little room."""
    known = [0, 1, *(value for value in values if not math.isnan(value))]
    room = 0.06 * (max(known) - min(known))
    return [min(known) - room, max(known) + room]


def _suffix(panel: int) -> str:
    return str(panel + 1) if panel else ""
