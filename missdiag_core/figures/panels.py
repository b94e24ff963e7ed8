"""Small multiples: one panel for each system, all on the same scales."""

import math
from collections.abc import Sequence
from typing import Any

from plotly.graph_objects import Figure

from missdiag_core.figures import style
from missdiag_core.figures.style import Spec

PER_SHEET = 12
"""As many panels as fit on a sheet of A4."""
_MOST_COLUMNS, _GAP_PIXELS, _TOP_PIXELS, _BOTTOM_PIXELS = 3, 74, 62, 50


class Panels:
    def __init__(self, titles: Sequence[str], pixels: int, sheet: int | None = None) -> None:
        """With `sheet`, only the panels of that printed sheet are drawn, counting from 0."""
        self._first = 0 if sheet is None else sheet * PER_SHEET
        self._titles = titles if sheet is None else titles[self._first : self._first + PER_SHEET]
        self._columns = 2 if len(titles) == 4 else min(_MOST_COLUMNS, len(titles))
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
        # A long legend takes two lines.
        above = _TOP_PIXELS + (24 if sum(map(len, self._in_legend)) > 70 else 0)
        margin = {"l": 8, "r": 8, "t": above, "b": _BOTTOM_PIXELS}
        return style.figure(self._traces, height + above + _BOTTOM_PIXELS, annotations=titles, margin=margin, **layout)


def padded_range(values: Sequence[float]) -> list[float]:
    """Zero and all the values, with a little room."""
    known = [0, 1, *(value for value in values if not math.isnan(value))]
    room = 0.06 * (max(known) - min(known))
    return [min(known) - room, max(known) + room]


def _suffix(panel: int) -> str:
    return str(panel + 1) if panel else ""
