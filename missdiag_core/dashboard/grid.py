"""A table in plain HTML. Its cells and headers are ordinary links, so nothing happens until one is followed."""

from collections.abc import Callable
from html import escape

import pandas as pd

from missdiag_core.dashboard import url
from missdiag_core.sections import cells
from missdiag_core.sections.cells import Cell

_ROW_PIXELS = 34
_LONGEST_CELL = 400


def table_html(
    frame: pd.DataFrame, name: str, part: slice, link: Callable[[int, str], str | None], most_rows: int
) -> str:
    """The rows `part` of `frame`, once it is sorted as the URL says. `link` gives the address behind a cell, if any."""
    shown = cells.worded(frame).reset_index(drop=True)
    kinds = ["number" if right else "text" for right in cells.right_aligned(shown)]
    # The number of a column, from 1; negative for falling order.
    sort = url.read(f"{name}_sort", range(-len(kinds), len(kinds) + 1), 0, quietly=True)
    if sort:
        values = cells.sort_values(shown.iloc[:, abs(sort) - 1])
        values = values if kinds[abs(sort) - 1] == "number" else values.map(lambda value: str(value).casefold())
        shown = shown.loc[values.sort_values(ascending=sort > 0, kind="stable").index]
    shown = shown.iloc[part]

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
        text += f" <small>[{escape(cell.aside)}]</small>" if cell.aside else ""
        if address:
            # Tab stops once at each place that a row leads to.
            again = ' tabindex="-1"' if address in addresses[:position] else ""
            text = f'<a class="inside" href="{escape(address)}"{again}>{text}</a>'
        drawn.append(f'<td class="{kind}">{text}</td>')
    return f"<tr>{''.join(drawn)}</tr>"
