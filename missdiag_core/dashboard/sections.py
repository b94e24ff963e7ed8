"""A Section on a page: charts and tables with their downloads, each leading to the instances behind it."""

import json
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from typing import Any

import pandas as pd
import streamlit as st
from jinja2.utils import htmlsafe_json_dumps

from missdiag_core.dashboard import navigation, url
from missdiag_core.dashboard.pinning import pin_button
from missdiag_core.dashboard.text import say
from missdiag_core.dashboard.width import is_narrow
from missdiag_core.findings import all_findings
from missdiag_core.render.downloads import FORMATS, figure_buttons
from missdiag_core.report.pins import Pin
from missdiag_core.sections import cells
from missdiag_core.sections.cells import Cell, key_to
from missdiag_core.sections.plots import drawing_narrow
from missdiag_core.sections.section import (
    FEW,
    Chart,
    Choice,
    Command,
    Controls,
    Exhibit,
    Folded,
    Link,
    Options,
    Section,
    Table,
)
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View

PAGE_ROWS = 100
_MARKDOWN = re.compile(r"[\\`*_\[\]<>$~&]|:(?! )|-(?=-)")
_ROW_PIXELS = 34
_LONGEST_CELL = 400


def page_options() -> Options:
    """Those of the address."""
    return Options({key: url.read_all(key) for key in st.query_params}, url.note_unknown, FEW)


def show_section(
    section: Section,
    finding: str,
    view: View | None,
    folded: bool = False,
    below_chart: Callable[[], None] | None = None,
) -> None:
    """`finding` names the one that gave it. What is `folded` has its heading on the fold, and its notes in full."""
    if section.heading and not folded:
        st.subheader(as_text(section.heading), anchor=False)
    say(*section.lead, tone="finding")
    say(*section.warnings, tone="warning", short=True)
    _show_exhibits(section.opening, finding, view, section.hint)
    if below_chart:
        below_chart()
    say(*section.further)
    _show_exhibits(section.rest, finding, view)
    say(*section.small_print, tone="note", short=not folded)


def _show_exhibits(exhibits: Sequence[Exhibit], finding: str, view: View | None, hint: str = "") -> None:
    for exhibit in exhibits:
        match exhibit:
            case Chart():
                _show_chart(exhibit, finding, view, hint)
            case Table():
                show_table(exhibit, hint, view)
            case Controls():
                _show_controls(exhibit.choices)
            case Command():
                st.code(exhibit.text, language="bash", wrap_lines=True)
            case Link():
                navigation.link(all_findings()[finding].page or "", as_text(exhibit.label), **exhibit.parameters)
            case Folded():
                with url.expander(as_text(exhibit.label), exhibit.key, exhibit.is_open) as part:
                    for each in exhibit.sections() if part.open else ():
                        show_section(each, finding, view, folded=True)


def as_text(label: str) -> str:
    """For where Streamlit reads Markdown."""
    return _MARKDOWN.sub(r"\\\g<0>", label)


def _show_controls(choices: Sequence[Choice]) -> None:
    choices = [each for each in choices if each.key not in ("operator", "shown") or len(each.values) > 1]
    if not choices:
        return
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        for each in choices:
            url.show_choice(each)


def _show_chart(chart: Chart, name: str, view: View | None, hint: str) -> None:
    with drawing_narrow(is_narrow()):
        figure = chart.draw()
    with st.container(key=f"chart_{name}", gap=None):
        event = st.plotly_chart(
            figure,
            theme=None,
            key=f"plot_{name}",
            on_select="rerun",
            selection_mode="points",
            config={"displayModeBar": False},
            alt=chart.title,
        )
        with _below(f"chart_{name}"):
            say(" ".join([*chart.key, hint]).strip(), tone="note")
            if view:
                pin_button(Pin.of(name, view, **chart.options), "Pin chart", type="tertiary")
            st.html(figure_buttons(chart, name, is_narrow()), width="content")
        if cards := _cards(chart.stamp, view):
            # Streamlit drops an attribute that holds anything like a tag.
            st.html(f'<div data-cards="{escape(str(htmlsafe_json_dumps(cards)))}"></div>')
    for point in event["selection"]["points"][:1]:
        if (keys := point.get("customdata")) and (parameters := chart.leads_to(json.loads(keys[0]))):
            navigation.open_instances(parameters)


def _cards(stamp: Stamp, view: View | None) -> dict[str, str]:
    """A name in an exhibit of another data set's figures need not be the view's system."""
    return navigation.cards(view.systems) if view and stamp.dataset == view.study.dataset else {}


def show_table(table: Table, hint: str = "", view: View | None = None) -> None:
    """It sorts by its headers, and is paged if long. The names of the `view`'s systems open their cards."""
    name, stamp, leads_to = table.name, table.stamp, table.leads_to
    if table.frame.empty:
        say("There is nothing to list.", tone="note")
        return
    frame, cards = _sorted(table.frame, name), _cards(stamp, view)
    pages = range(1, math.ceil(len(frame) / PAGE_ROWS) + 1)
    start = PAGE_ROWS * (url.read(f"{name}_page", pages, 1, quietly=True) - 1)
    carried = url.carried()

    def link(row: int, column: str) -> str | None:
        if column == "System" and (card := cards.get(cells.cell_of(frame.at[row, column]).text)):
            return card
        parameters = leads_to(row, column) if leads_to else None
        return None if parameters is None else url.address("instance", url.query({**carried, **parameters}))

    with st.container(key=f"table_{name}", gap=None):
        st.html(table_html(frame, name, slice(start, start + PAGE_ROWS), link, table.rows_in_view))
        with _below(f"table_{name}"):
            say(" ".join([*key_to(frame), hint]).strip(), tone="note")
            if len(pages) > 1:
                hidden: dict[str, Any] = {"label_visibility": "collapsed", "width": 170, "quietly": True}
                url.choose("Page", f"{name}_page", pages, shown=lambda page: f"Page {page} of {len(pages)}", **hidden)
            for kind, form in FORMATS.items():
                saving: dict[str, Any] = {"on_click": "ignore", "type": "tertiary", "key": f"save_{name}_{kind}"}
                file_name = f"{stamp.file_name(name)}.{form.suffix}"
                st.download_button(form.title, partial(form.write, frame, stamp), file_name, **saving)


def _below(name: str) -> Any:
    return st.container(horizontal=True, horizontal_alignment="right", key=f"below_{name}")


# A table in plain HTML. Its cells and headers are ordinary links, so nothing happens until one is followed.


def _sort_of(frame: pd.DataFrame, name: str) -> int:
    """The number of the column that the URL sorts by, from 1; negative for falling order."""
    return int(url.read(f"{name}_sort", range(-frame.shape[1], frame.shape[1] + 1), 0, quietly=True))


def _sorted(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Its index holds each row's number as it was."""
    frame = frame.reset_index(drop=True)
    if not (sort := _sort_of(frame, name)):
        return frame
    column = cells.worded(frame).iloc[:, [abs(sort) - 1]]
    values = cells.sort_values(column.iloc[:, 0])
    values = values if cells.right_aligned(column)[0] else values.map(lambda value: str(value).casefold())
    return frame.loc[values.sort_values(ascending=sort > 0, kind="stable").index]


def table_html(
    frame: pd.DataFrame, name: str, part: slice, link: Callable[[int, str], str | None], most_rows: int
) -> str:
    """The rows `part` of a sorted `frame`. `link` gives the address behind a cell, if any."""
    worded, sort = cells.worded(frame), _sort_of(frame, name)
    kinds, shown = ["number" if right else "text" for right in cells.right_aligned(worded)], worded.iloc[part]
    headers = (_header(name, n, title, kinds[n - 1], sort) for n, title in enumerate(shown.columns, start=1))
    rows = (
        _row(values, kinds, [link(number, column) for column in frame.columns])
        for number, values in zip(shown.index, cells.cell_rows(shown), strict=True)
    )
    # A short table is shown whole, even if its rows wrap.
    height = f' style="max-height: {_ROW_PIXELS * (most_rows + 1)}px"' if len(shown) > most_rows else ""
    return (
        f'<div class="grid" tabindex="0"{height}><table><thead><tr>{"".join(headers)}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div>"
    )


def _header(name: str, number: int, title: str, kind: str, sort: int) -> str:
    """Numbers sort largest first and text from A. A second click turns that round, and a third undoes it."""
    first = -number if kind == "number" else number
    following = {first: -first, -first: None}.get(sort, first)
    address = url.address("", url.changed({f"{name}_sort": following, f"{name}_page": None}))
    order = f' aria-sort="{"ascending" if sort > 0 else "descending"}"' if abs(sort) == number else ""
    return f'<th class="{kind}" scope="col"{order}><a class="inside" href="{escape(address)}">{escape(title)}</a></th>'


def _row(values: list[Cell], kinds: list[str], addresses: list[str | None]) -> str:
    drawn = []
    for position, (cell, kind, address) in enumerate(zip(values, kinds, addresses, strict=True)):
        text = escape(cell.text[:_LONGEST_CELL] + "…" * (len(cell.text) > _LONGEST_CELL) + cell.mark)
        text = f"<b>{text}</b>" if cell.bold else text
        text += f" <small>[{escape(cell.aside)}]</small>" if cell.aside else ""
        if address:
            # Tab stops once at each place that a row leads to.
            again = ' tabindex="-1"' if address in addresses[:position] else ""
            text = f'<a class="inside" href="{escape(address)}"{again}>{text}</a>'
        drawn.append(f'<td class="{kind}">{text}</td>')
    return f"<tr>{''.join(drawn)}</tr>"
