"""A Section as HTML that needs no server. The page that holds it defines `drawChart`, and has the styles."""

import json
from base64 import b64encode
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from missdiag_core.render.downloads import FORMATS, figure_buttons
from missdiag_core.sections.cells import GROUPED, cell_rows, key_to, right_aligned, worded
from missdiag_core.sections.plots import drawing_narrow
from missdiag_core.sections.section import Chart, Exhibit, Folded, Section, Table

TEMPLATES = Environment(loader=PackageLoader("missdiag_core", "."), autoescape=True, undefined=StrictUndefined)


def section_html(section: Section, level: int = 2, note: str = "", stamped: bool = False) -> Markup:
    """`level` is that of its heading, and `note` a reader's own. With `stamped`, a chart says what it rests on."""
    if section.is_blank:
        return Markup()
    opening, rest = (_exhibits_html(each, stamped) for each in (section.opening, section.rest))
    return _macros().section(section, level, note, opening, rest)


def table_html(
    frame: pd.DataFrame, most_rows: int | None = None, links: Sequence[tuple[str, str, str]] = (), about: str = ""
) -> Markup:
    """`links` are downloads: each a title, a file name and an address. `about` is said if any cell is bold."""
    shown = worded(frame[:most_rows])
    groups, _, names = zip(*(str(name).rpartition(GROUPED) for name in shown.columns), strict=True)
    spans = [(group, len(list(alike))) for group, alike in groupby(groups)] if any(groups) else []
    rows, key = cell_rows(shown), [*_cut_short(frame, most_rows), *key_to(frame)]
    key = [about, *key] if any(cell.bold for row in rows for cell in row) else key
    return _macros().table(spans, names, rows, right_aligned(shown), key, links)


def _cut_short(frame: pd.DataFrame, most_rows: int | None) -> list[str]:
    return [f"The first {most_rows} of {len(frame):,}."] if most_rows and most_rows < len(frame) else []


def _downloads(table: Table) -> list[tuple[str, str, str]]:
    """Of the rows shown. A list of facts may have tens of thousands."""
    frame = table.frame[: table.rows_in_print]
    stamp = table.stamp.saying(" ".join(_cut_short(table.frame, table.rows_in_print)))
    return [
        (
            form.title,
            f"{stamp.file_name(table.name)}.{form.suffix}",
            f"data:text/plain;charset=utf-8;base64,{b64encode(form.write(frame, stamp).encode()).decode()}",
        )
        for form in FORMATS.values()
    ]


def _exhibits_html(exhibits: Iterable[Exhibit], stamped: bool) -> list[Markup]:
    """In pieces that are each kept on one printed page."""
    pieces = []
    for each in exhibits:
        if isinstance(each, Table) and len(each.frame):
            pieces.append(table_html(each.frame, each.rows_in_print, _downloads(each), each.stamp.figures))
        elif isinstance(each, Chart):
            *others, last = zip(_figures(each, narrow=False), _figures(each, narrow=True), strict=True)
            buttons, key = figure_buttons(each), each.caption()[1:] if stamped else each.key
            pieces += [*(_macros().chart(*both, [], buttons) for both in others), _macros().chart(*last, key, buttons)]
        elif isinstance(each, Folded) and each.in_print != "no":
            inside = [section_html(part, level=3) for part in each.sections() if not part.is_blank]
            pieces += [_macros().folded(each.label, inside)] if inside else []
    return pieces


def _figures(chart: Chart, narrow: bool) -> list[Markup]:
    with drawing_narrow(narrow):
        return [htmlsafe_json_dumps(json.loads(sheet.to_json(validate=False))) for sheet in chart.sheets()]


def _macros() -> Any:
    return TEMPLATES.get_template("render/section.html.jinja").module
