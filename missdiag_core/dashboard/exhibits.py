"""Charts and tables, each with its downloads, and each leading to the instances behind it."""

import json
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from missdiag_core.dashboard import url
from missdiag_core.dashboard.navigation import open_instances
from missdiag_core.dashboard.text import say
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.report.tables import FORMATS

Parameters = Mapping[str, Any]
PAGE_ROWS = 100
_ROW_PIXELS = 33


def chart(figure: Figure, name: str, alt: str, leads_to: Callable[[dict[str, Any]], Parameters | None] = dict) -> None:
    """`leads_to` turns the keys of a clicked point into the Instance page's parameters, if it has any."""
    with st.container(key=f"chart_{name}"):
        event = st.plotly_chart(
            figure,
            theme=None,
            key=f"plot_{name}",
            on_select="rerun",
            selection_mode="points",
            config={"displayModeBar": False},
            alt=alt,
        )
        buttons = (
            f'<button data-chart="{name}" data-format="{kind}">{kind.upper()}</button>' for kind in ("svg", "png")
        )
        st.html(f'<div class="saving">{"".join(buttons)}</div>')
    for point in event["selection"]["points"][:1]:
        if (keys := point.get("customdata")) and (parameters := leads_to(json.loads(keys[0]))):
            open_instances({"list": True, **parameters})


def table(
    frame: pd.DataFrame, name: str, leads_to: Callable[[int, str], Parameters] | None = None, most_rows: int = 18
) -> None:
    """`leads_to` gives the Instance page's parameters for a cell's row number and column. Long tables are paged."""
    if frame.empty:
        say("There is nothing to list.", tone="note")
        return
    pages = range(1, math.ceil(len(frame) / PAGE_ROWS) + 1)
    start = PAGE_ROWS * (url.read(f"{name}_page", pages, 1) - 1)
    shown = frame.iloc[start : start + PAGE_ROWS].copy()
    for column in frame.select_dtypes(float):
        # Here and not in the browser, which would round a half the other way than our charts and downloads do.
        shown[column] = [round(value, 1) + 0.0 for value in shown[column].tolist()]
    columns = {column: st.column_config.NumberColumn(format="%.1f") for column in frame.select_dtypes(float)}
    if "System" in frame:
        # The grid sizes a column by its first rows, and would clip a longer name further down.
        columns["System"] = st.column_config.TextColumn(width=min(360, 30 + 7 * int(frame["System"].str.len().max())))
    settings: dict[str, Any] = {"height": _ROW_PIXELS * (min(len(shown), most_rows) + 1) + 2, "row_height": _ROW_PIXELS}
    if leads_to:
        # A new key for each jump, so that the row is not still selected on coming back.
        key = f"table_{name}_{st.session_state.get('jumps', 0)}"
        settings |= {"key": key, "on_select": "rerun", "selection_mode": "single-cell"}
    event: Any = st.dataframe(shown, hide_index=True, placeholder="", column_config=columns, **settings)
    with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center", key=f"saving_{name}"):
        if len(pages) > 1:
            hidden: dict[str, Any] = {"label_visibility": "collapsed", "width": 170}
            url.choose("Page", f"{name}_page", pages, shown=lambda page: f"Page {page} of {len(pages)}", **hidden)
        for kind, form in FORMATS.items():
            saving: dict[str, Any] = {"on_click": "ignore", "type": "tertiary", "key": f"save_{name}_{kind}"}
            st.download_button(form.title, partial(form.write, frame), f"{name}.{form.suffix}", **saving)
    if leads_to and (cells := event["selection"]["cells"]):
        st.session_state["jumps"] = st.session_state.get("jumps", 0) + 1
        open_instances({"list": True, **leads_to(start + cells[0][0], cells[0][1])})


def by_row(rows: pd.DataFrame, *columns: str, **fixed: Any) -> Callable[[int, str], Parameters]:
    """For a table with the rows of `rows`, whose `columns` are named like the Instance page's parameters.

    A cell in an operator's own column leads to that operator.
    """

    def parameters(row: int, clicked: str) -> Parameters:
        operator = {"operator": clicked} if clicked in OPERATORS else {}
        return {column: rows[column].iloc[row] for column in columns} | operator | fixed

    return parameters
