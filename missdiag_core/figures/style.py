"""What the charts share. With no background or text colour of their own, they suit light and dark pages."""

import html
import json
from collections.abc import Sequence
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.narrative.glossary import ORPHANS_MARK, title_of
from missdiag_core.narrative.wording import interval, points
from missdiag_core.protocol.operators import OPERATORS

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
GREY, GRID, CLEAR = "#8a8f98", "rgba(138,143,152,0.22)", "rgba(0,0,0,0)"
FONT = "Source Sans, Source Sans Pro, Helvetica, Arial, sans-serif"
LEGEND: Spec = {"orientation": "h", "x": 0, "xref": "container", "y": 1, "yref": "container", "yanchor": "top"}


def mark_of(operator: str) -> tuple[str, str]:
    """The colour and marker that an operator has everywhere. What is no operator is grey."""
    return _MARKS[list(OPERATORS).index(operator) % len(_MARKS)] if operator in OPERATORS else (GREY, "x")


def faded(colour: str, opacity: float) -> str:
    return f"rgba({','.join(str(int(colour[start : start + 2], 16)) for start in (1, 3, 5))},{opacity})"


def shorten(text: str, longest: int) -> str:
    """Names differ at their ends as often as at their beginnings, so the middle goes."""
    kept = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:kept]}…{text[-kept:]}"


def plain(text: str, longest: int = 200) -> str:
    """Plotly reads tags and entities in every label."""
    return html.escape(shorten(text, longest), quote=False).replace("$", "&#36;")


def system_label(row: Any, longest: int = 44) -> str:
    return plain(row.system, longest) + (f" {ORPHANS_MARK}" if row.keeps_orphans else "")


def hover(row: Any, *heading: str, symbol: str = "Δ") -> str:
    lines = [" · ".join(map(plain, heading)), f"{symbol} {points(row.delta)}"]
    if span := interval(row.ci_low, row.ci_high):
        # A score has an interval and no test.
        in_doubt = not row.distinct and pd.notna(row.p_holm)
        lines.append(f"95% interval {span}{'; cannot be told from zero' if in_doubt else ''}")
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
