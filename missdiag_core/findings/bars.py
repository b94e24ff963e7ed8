"""Horizontal bars, in rows under headings. Their names stay level, so they read on a phone as they do on paper.

Each function takes a table with a row for each bar, which has its `label` and `hover` text. It may have a `heading`,
and a `detail` to go with the label. The `keys` are the columns that a click reports.
"""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.sections import plots
from missdiag_core.sections.plots import Spec
from missdiag_core.wording import label_of, shorten

WHISKERS = "Whiskers are 95% intervals."
_FEW_ROWS = 6
_SCREEN_PIXELS, _SHEET_PIXELS = 250, 860
_THICKEST, _TWO_LINES, _THIN, _THINNEST = 48, 34, 22, 16
_AXIS_PIXELS, _LEGEND_PIXELS, _ENTRY_PIXELS, _LETTER_PIXELS = 60, 32, 19, 5
_LONGEST, _LONGEST_ON_A_PHONE = 44, 20


class Rows:
    """Where the rows of a table go. Those with the same heading and label share a place."""

    def __init__(self, table: pd.DataFrame) -> None:
        table = table.assign(**{column: "" for column in ("heading", "detail") if column not in table})
        self._headings: dict[str, float] = {}
        self._labels: dict[float, tuple[str, str]] = {}
        places, self._depth = {}, 0.0
        distinct = table.drop_duplicates(["heading", "label"])
        for heading, rows in distinct.groupby("heading", sort=False):
            if heading:
                # Many rows are thin, and a heading is not.
                self._depth += 0.7 if len(distinct) <= _FEW_ROWS else 1.3
                self._headings[heading] = self._depth
            for row in rows.itertuples():
                places[heading, row.label] = self._depth + 0.5
                self._labels[self._depth + 0.5] = row.label, row.detail
                self._depth += 1
        self.table = table.assign(y=[places[key] for key in zip(table["heading"], table["label"], strict=True)])

    def figure(self, traces: list[Spec], title: str, x_range: Sequence[float] | None = None, **layout: Any) -> Figure:
        """A few rows fit the first screen, and many a printed page."""
        depth, entries = max(1.0, self._depth), sum(bool(trace.get("showlegend")) for trace in traces)
        pixels = min(_THICKEST, max(_SCREEN_PIXELS / depth, min(_THIN, _SHEET_PIXELS / depth), _THINNEST))
        longest = _LONGEST_ON_A_PHONE if plots.is_narrow() else _LONGEST
        labels = [_lines(name, more, longest, pixels >= _TWO_LINES) for name, more in self._labels.values()]
        # A heading starts above the labels, so that it has the whole width.
        shift = -_LETTER_PIXELS * max((len(line) for lines in labels for line in lines), default=0)
        above = {"x": 0, "xref": "paper", "xanchor": "left", "xshift": shift, "yanchor": "bottom", "showarrow": False}
        headings = [
            above | {"y": y, "text": f"<b>{plots.plain(text, 2 * longest + 4)}</b>", "borderpad": 0}
            for text, y in self._headings.items()
        ]
        legend = _LEGEND_PIXELS * bool(entries)
        # On a phone, a long legend has a line for each entry.
        more = _ENTRY_PIXELS * (entries - 1) if plots.is_narrow() and entries > 2 else 0
        texts = ["<br>".join(map(plots.plain, lines)) for lines in labels]
        return plots.figure(
            traces,
            pixels * depth + _AXIS_PIXELS + legend + more,
            xaxis=plots.axis(title, **({"range": list(x_range)} if x_range else {})),
            yaxis=plots.labelled_axis(list(self._labels), texts, range=[depth, 0], ticklabelstandoff=8),
            annotations=headings,
            margin={"l": 8, "r": 16, "t": 8 + legend, "b": 8},
            showlegend=bool(entries),
            **layout,
        )


def _lines(label: str, detail: str, longest: int, has_two: bool) -> list[str]:
    if not has_two or not detail:
        return [" · ".join(filter(None, [shorten(label, longest), detail]))]
    first, *rest = wrap(label, longest, break_on_hyphens=False) or [""]
    return [first, f"{shorten(' '.join(rest), longest)} · {detail}" if rest else detail]


def points_of(rows: pd.DataFrame, value: str, keys: Sequence[str]) -> Spec:
    """What every trace has, for some of `Rows.table`."""
    placed = {"x": rows[value].tolist(), "y": rows["y"].tolist(), "customdata": plots.keys(rows, *keys)}
    return placed | {"hovertext": rows["hover"].tolist(), "hoverinfo": "text"}


def stacks(table: pd.DataFrame, part: str, value: str, colours: Mapping[str, str], keys: Sequence[str]) -> list[Spec]:
    """For `Rows.table`, under `barmode="relative"`: a trace for each of `colours` that occurs in the column `part`."""
    look = {"type": "bar", "orientation": "h", "width": 0.74, "showlegend": True}
    return [
        look | points_of(rows, value, keys) | {"name": label_of(name), "marker": {"color": colour}}
        for name, colour in colours.items()
        if len(rows := table[(table[part] == name) & (table[value] != 0)])
    ]


def stacked_bars(
    table: pd.DataFrame, part: str, value: str, colours: Mapping[str, str], keys: Sequence[str], title: str
) -> Figure:
    """Each part is labelled with its `value`, if there is room."""
    rows = Rows(table)
    inside = {"texttemplate": "%{x:,.0f}", "textposition": "inside", "insidetextanchor": "middle", "textangle": 0}
    traces = [trace | inside for trace in stacks(rows.table, part, value, colours, keys)]
    return rows.figure(traces, title, barmode="relative", uniformtext={"mode": "hide", "minsize": 11})


def interval_bars(table: pd.DataFrame, keys: Sequence[str], title: str, x_range: Sequence[float] = ()) -> Figure:
    """Bars of `delta` in their `colour`, from `ci_low` to `ci_high`. Those of several `series` stand side by side."""
    rows, traces = Rows(table), list[Spec]()
    series = list(rows.table.groupby("series", sort=False)) if "series" in table else [("", rows.table)]
    width = 0.74 / len(series)
    for position, (name, own) in enumerate(series):
        own = own.assign(y=own["y"] + width * (position + 0.5 - len(series) / 2)).dropna(subset="delta")
        # Those with no interval are a trace of their own, since plotly would draw them one of zero width.
        for later, (bounded, part) in enumerate(own.groupby(own["ci_low"].notna())):
            trace = points_of(part, "delta", keys) | {"type": "bar", "orientation": "h", "width": width}
            trace |= {
                "marker": {"color": part["colour"].tolist(), "opacity": 0.75},
                "name": plots.plain(name),
                "legendgroup": name,
            }
            if bounded:
                below, above = np.abs(part[["ci_low", "ci_high"]].to_numpy(float).T - part["delta"].to_numpy(float))
                trace["error_x"] = plots.ERROR_BAR | {"array": above.tolist(), "arrayminus": below.tolist()}
            traces.append(trace | {"showlegend": bool(name) and not later})
    return rows.figure(traces, title, x_range, barmode="overlay")


def whiskers_key(table: pd.DataFrame) -> list[str]:
    """For the rows of `interval_bars`."""
    known = table["ci_low"].notna()
    lacking = "A bar without whiskers has too few questions for an interval, or no variation."
    return [WHISKERS] * bool(known.any()) + [lacking] * (not known.all())
