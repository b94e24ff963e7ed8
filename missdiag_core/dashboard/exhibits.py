"""Charts and tables, each with its key and downloads, and each leading to the instances behind it."""

import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from missdiag_core.analysis.profiles import LOST
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import grid, url
from missdiag_core.dashboard.navigation import open_instances
from missdiag_core.dashboard.pinning import pin_button
from missdiag_core.dashboard.text import say
from missdiag_core.narrative.glossary import COMPLETE_ALL, MEASURES
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.report.cells import key_to
from missdiag_core.report.charts import chart_named
from missdiag_core.report.story import Pin
from missdiag_core.report.tables import FORMATS

Parameters = Mapping[str, Any]
LeadsTo = Callable[[int, str], Parameters | None]
"""From a cell's row number and column to the Instance page's parameters; None if no list is behind that cell."""
PAGE_ROWS = 100
_STAMP = "stamp"


def stamp_page(view: View | None) -> None:
    """Say which view the page's tables are of."""
    st.session_state[_STAMP] = view and Stamp.of(view)


def measure_in_link() -> str:
    """What `choose_measure` will give, for the text above it."""
    return url.read("measure", list(MEASURES), LOST, quietly=True)


def choose_measure(measures: Sequence[str] = tuple(MEASURES)) -> str:
    """The switch among points lost, score left and share kept."""
    hidden: dict[str, Any] = {"look": "buttons", "label_visibility": "collapsed"}
    return url.choose("Show", "measure", measures, shown=lambda name: MEASURES[name].title, **hidden)


def chart(
    name: str, view: View | None, leads_to: Callable[[dict[str, Any]], Parameters | None] = dict, **options: Any
) -> None:
    """Draw one of `report.charts`. `leads_to` turns the keys of a clicked point into the Instance page's parameters."""
    # A pin names no default, so that one chart is always the same pin.
    options = {key: value for key, value in options.items() if (key, value) != ("measure", LOST)}
    drawn = chart_named(name, view, options)
    with st.container(key=f"chart_{name}", gap=None):
        event = st.plotly_chart(
            drawn.draw(),
            theme=None,
            key=f"plot_{name}",
            on_select="rerun",
            selection_mode="points",
            config={"displayModeBar": False},
            alt=drawn.title,
        )
        with _below(f"chart_{name}"):
            say(" ".join(drawn.key), tone="note")
            if view:
                pin_button(Pin.of(name, view, **options), "Pin chart", type="tertiary")
            caption = [f"{drawn.title}.", *drawn.stamp.sentences(), *drawn.key]
            saved = escape(json.dumps({"chart": name, "filename": drawn.stamp.file_name(name), "caption": caption}))
            buttons = (f'<button data-format="{kind}">{kind.upper()}</button>' for kind in ("svg", "png"))
            st.html(f'<div class="saving" data-saved="{saved}">{"".join(buttons)}</div>', width="content")
    for point in event["selection"]["points"][:1]:
        if (keys := point.get("customdata")) and (parameters := leads_to(json.loads(keys[0]))):
            open_instances(parameters)


def table(
    frame: pd.DataFrame,
    name: str,
    leads_to: LeadsTo | None = None,
    most_rows: int = 18,
    stamp: Stamp | None = None,
    figures: str = "",
) -> None:
    """Draw a table that sorts by its headers, and is paged if long. Give a `stamp` unless it is the page's own.

    `figures` tells the reader of a download what the numbers are, where the page does that in its own text.
    """
    if frame.empty:
        say("There is nothing to list.", tone="note")
        return
    pages = range(1, math.ceil(len(frame) / PAGE_ROWS) + 1)
    start = PAGE_ROWS * (url.read(f"{name}_page", pages, 1, quietly=True) - 1)
    carried = url.carried()
    stamp = stamp or st.session_state[_STAMP]
    stamp = replace(stamp, figures=f"{stamp.figures} {figures}".strip())

    def link(row: int, column: str) -> str | None:
        parameters = leads_to(row, column) if leads_to else None
        return None if parameters is None else url.address("instance", url.query({**carried, **parameters}))

    with st.container(key=f"table_{name}", gap=None):
        st.html(grid.table_html(frame, stamp.measure, name, slice(start, start + PAGE_ROWS), link, most_rows))
        with _below(f"table_{name}"):
            say(" ".join(key_to(frame)), tone="note")
            if len(pages) > 1:
                hidden: dict[str, Any] = {"label_visibility": "collapsed", "width": 170, "quietly": True}
                url.choose("Page", f"{name}_page", pages, shown=lambda page: f"Page {page} of {len(pages)}", **hidden)
            for kind, form in FORMATS.items():
                saving: dict[str, Any] = {"on_click": "ignore", "type": "tertiary", "key": f"save_{name}_{kind}"}
                file_name = f"{stamp.file_name(name)}.{form.suffix}"
                st.download_button(form.title, partial(form.write, frame, stamp), file_name, **saving)


def _below(name: str) -> Any:
    return st.container(horizontal=True, horizontal_alignment="right", key=f"below_{name}")


def columns_with_lists(measure: str) -> Collection[str] | None:
    """For `by_row`'s `only`. The lists give δ, and so no other measure's figure."""
    return None if measure == LOST else ("System", "Operator", "N")


def by_row(rows: pd.DataFrame, *columns: str, only: Collection[str] | None = None, **fixed: Any) -> LeadsTo:
    """For a table with the rows of `rows`, whose `columns` are named like the Instance page's parameters.

    A cell in an operator's own column leads to that operator. With `only`, no other columns lead anywhere: a number is
    a link only if the list behind it gives that number.
    """
    values = {column: rows[column].tolist() for column in columns}

    def parameters(row: int, clicked: str) -> Parameters | None:
        if clicked == COMPLETE_ALL or (only is not None and clicked not in only):
            return None
        operator = {"operator": clicked} if clicked in OPERATORS else {}
        return {column: each[row] for column, each in values.items()} | fixed | operator

    return parameters
