"""A table as CSV, Markdown or LaTeX, and the buttons that save a chart. Whatever a name looks like, it stays text."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from missdiag_core.render.latex import to_latex
from missdiag_core.sections.cells import Cell, cell_of, cell_rows, key_to, one_line, right_aligned, worded
from missdiag_core.sections.section import Chart
from missdiag_core.sections.stamp import Stamp

FIGURE_SCRIPT = Markup((files("missdiag_core.render") / "figures.js").read_text(encoding="utf-8"))
"""What `figure_buttons` need, once in a page."""
_FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_ENDS = "Columns that end in “low” and “high” are the ends of a 95% interval."
# Without it, Excel reads the file in the machine's own encoding.
_BYTE_ORDER_MARK = "\ufeff"


def figure_buttons(chart: Chart, name: str = "figure", on_phone: bool = False) -> Markup:
    """They save the plot of their `.figure`, or of their chart on a page. `on_phone`, they hold the wide figure."""
    figure = json.loads(chart.draw().to_json(validate=False)) if on_phone else None
    saved = {"filename": chart.stamp.file_name(name), "caption": chart.caption(), "figure": figure}
    # Streamlit drops an attribute that holds a closing tag, as a name may. This JSON has no angle brackets.
    text = str(htmlsafe_json_dumps(saved))
    buttons = "".join(f'<button data-format="{kind}">{kind.upper()}</button>' for kind in ("svg", "png", "pdf"))
    return Markup('<div class="saving" data-saved="{}">{}</div>').format(text, Markup(buttons))


def spreadsheet_text(value: Any) -> Any:
    """`value`, with an apostrophe in front if it is text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA_START.match(value) else value


def to_csv(table: pd.DataFrame) -> str:
    """Text stays text in a spreadsheet, and numbers keep their digits."""
    guarded = table.map(spreadsheet_text).rename(columns=spreadsheet_text)
    return guarded.to_csv(index=False, float_format="%.10g", lineterminator="\r\n")


def to_json(table: pd.DataFrame) -> str:
    """A list of records, with null for what is missing."""
    rows = [{key: None if pd.isna(value) else value for key, value in row.items()} for row in table.to_dict("records")]
    return json.dumps(rows, indent=1) + "\n"


def to_markdown(table: pd.DataFrame, notes: Sequence[str] = ()) -> str:
    """A pipe table, with `notes` as a paragraph below it."""

    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(texts)} |\n"

    rule = f"|{'|'.join('---:' if right else '---' for right in right_aligned(table))}|\n"
    rows = "".join(line(map(_markdown_cell, cells)) for cells in cell_rows(table))
    below = f"\nData: {_markdown(' '.join(notes))}\n" if notes else ""
    return line(_markdown(str(name)) for name in table.columns) + rule + rows + below


def _markdown_cell(cell: Cell) -> str:
    if not (cell.bold and cell.text):
        return _markdown(one_line(cell))
    return f"**{_markdown(cell.text + cell.mark)}** {_markdown(one_line(replace(cell, text='', mark='')))}".rstrip()


def _markdown(text: str) -> str:
    return " ".join(re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", text).split())


def _spreadsheet(table: pd.DataFrame, stamp: Stamp) -> str:
    """Each number and mark has a column of its own, and so has each part of the stamp."""
    columns: dict[str, Any] = {}
    for name, values in worded(table).items():
        parts = [cell_of(value).parts for value in values]
        is_plain = not any(isinstance(value, Cell) for value in values)
        for suffix in dict.fromkeys(suffix for each in parts for suffix in each):
            columns[f"{name}{suffix}"] = values.array if is_plain else [each.get(suffix) for each in parts]
    if any(name.endswith(" low") for name in columns):
        stamp = replace(stamp, intervals=f"{stamp.intervals} {_ENDS}".strip())
    stamped = {name: value for name, value in _for(table, stamp).columns().items() if name not in columns}
    return _BYTE_ORDER_MARK + to_csv(pd.DataFrame(columns).assign(**stamped))


def _with_notes(write: Callable[[pd.DataFrame, Sequence[str]], str]) -> Callable[[pd.DataFrame, Stamp], str]:
    def with_notes(table: pd.DataFrame, stamp: Stamp) -> str:
        return write(worded(table), [*_for(table, stamp).sentences(), *key_to(table)])

    return with_notes


def _for(table: pd.DataFrame, stamp: Stamp) -> Stamp:
    """The stamp need not list the systems if the table does."""
    listed = {cell_of(value).text for value in table.get("System", ())}
    return replace(stamp, systems=()) if listed == set(stamp.systems) else stamp


@dataclass(frozen=True)
class TableFormat:
    title: str
    suffix: str
    write: Callable[[pd.DataFrame, Stamp], str]


FORMATS = {
    "csv": TableFormat("CSV", "csv", _spreadsheet),
    "markdown": TableFormat("Markdown", "md", _with_notes(to_markdown)),
    "latex": TableFormat("LaTeX", "tex", _with_notes(to_latex)),
}
