"""A Section as plain text. Charts are left out."""

from collections.abc import Iterable

import pandas as pd
from pandas.api.types import is_numeric_dtype
from rich.cells import cell_len

from missdiag_core.sections.cells import cell_rows, one_line
from missdiag_core.sections.section import Folded, Section, Table


def section_text(section: Section) -> str:
    """Its heading, its tables and then what it finds, with an empty line between them."""
    if section.is_blank:
        return ""
    blocks = [_lines([". ".join(filter(None, [section.heading, section.about])).replace("?. ", "? ")])]
    # An answer that has only details below it comes before them.
    first = [] if section.opening else section.lead
    blocks.append(_lines(first))
    for exhibit in section.exhibits:
        if isinstance(exhibit, Table) and len(exhibit.frame):
            blocks.append(aligned(exhibit.frame[: exhibit.rows_in_print].drop(columns="Family", errors="ignore")))
        elif isinstance(exhibit, Folded) and exhibit.in_print == "open":
            blocks += map(section_text, exhibit.sections())
    blocks.append(_lines([*(() if first else section.finding), *section.warnings, *section.notes]))
    return "\n".join(filter(None, blocks))


def _lines(sentences: Iterable[str]) -> str:
    return "".join(f"{sentence}\n" for sentence in sentences if sentence)


def aligned(table: pd.DataFrame) -> str:
    """Never cut or wrapped, however narrow the terminal: half a number is worse than a long line."""
    texts = [[one_line(cell, marked=False) for cell in cells] for cells in cell_rows(table)]
    rows = [[text if text.isprintable() else repr(text) for text in row] for row in [list(table.columns), *texts]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    right = [is_numeric_dtype(kind) for kind in table.dtypes]

    def padded(cell: str, width: int, to_right: bool) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if to_right else cell + gap

    return "".join("  ".join(map(padded, row, widths, right)).rstrip() + "\n" for row in rows)
