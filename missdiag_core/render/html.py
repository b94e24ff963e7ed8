"""A Section as HTML that needs no server. The page that holds it defines `drawChart`, and has the styles."""

import json
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from missdiag_core.sections.cells import cell_rows, key_to, right_aligned, worded
from missdiag_core.sections.section import Chart, Exhibit, Folded, Section, Table

TEMPLATES = Environment(loader=PackageLoader("missdiag_core", "."), autoescape=True, undefined=StrictUndefined)


def section_html(section: Section, level: int = 2, note: str = "", stamped: bool = False) -> Markup:
    """`level` is that of its heading, and `note` a reader's own. With `stamped`, a chart says what it rests on."""
    if section.is_blank:
        return Markup()
    exhibits = [html for each in section.exhibits for html in _exhibit_html(each, stamped)]
    return _macros().section(section, level, note, exhibits)


def table_html(frame: pd.DataFrame, most_rows: int | None = None) -> Markup:
    shown = worded(frame[:most_rows])
    key = [*([f"The first {len(shown)} of {len(frame):,}."] if len(shown) < len(frame) else []), *key_to(frame)]
    return _macros().table(list(shown.columns), cell_rows(shown), right_aligned(shown), key)


def _exhibit_html(exhibit: Exhibit, stamped: bool) -> list[Markup]:
    """In pieces that are each kept on one printed page."""
    if isinstance(exhibit, Table) and len(exhibit.frame):
        return [table_html(exhibit.frame, exhibit.rows_in_print)]
    if isinstance(exhibit, Chart):
        *others, last = (htmlsafe_json_dumps(json.loads(each.to_json(validate=False))) for each in exhibit.sheets())
        key = [*exhibit.key, *(exhibit.stamp.sentences() if stamped else [])]
        return [*(_macros().chart(figure, []) for figure in others), _macros().chart(last, key)]
    if isinstance(exhibit, Folded) and exhibit.in_print == "open":
        return [section_html(each, level=3) for each in exhibit.sections()]
    if isinstance(exhibit, Folded) and exhibit.in_print == "closed":
        return [_macros().folded(exhibit.label, [section_html(each, level=3) for each in exhibit.sections()])]
    return []


def _macros() -> Any:
    return TEMPLATES.get_template("render/section.html.jinja").module
