"""Table cells that show one thing to a reader, and hold its parts for sorting and for a spreadsheet."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from missdiag_core.analysis.profiles import LOST
from missdiag_core.narrative.glossary import (
    COMPLETE_ALL,
    COMPLETE_ALL_KEY,
    DISTINCT_MARK,
    MARKS,
    MEASURES,
    ORPHANS_MARK,
    title_of,
)
from missdiag_core.narrative.wording import interval, points
from missdiag_core.protocol.operators import OPERATORS

# The columns whose values are our own identifiers.
_IDENTIFIERS = ("Operator", "Cause", "Evidence", "Exit", "Status", "Direction", "Family")


@dataclass(frozen=True, eq=False)
class Cell:
    text: str
    parts: Mapping[str, Any]
    """Its columns in a spreadsheet, by what each adds to the column's name. The first is what it sorts by."""
    mark: str = ""
    """One of `MARKS`."""
    aside: str = ""
    """Shown in brackets, or on a second line."""

    @property
    def value(self) -> Any:
        return next(iter(self.parts.values()))


def system_cell(row: Any) -> Cell:
    """From a row of a profile."""
    mark = ORPHANS_MARK if row.keeps_orphans else ""
    return Cell(row.system, {"": row.system, " keeps orphans": bool(row.keeps_orphans)}, mark)


def size_cell(row: Any) -> Cell:
    """N, of all the instances where their number is known, from a row of a profile."""
    of_all = f" of {row.n_all:,.0f}" if pd.notna(row.n_all) else ""
    return Cell(f"{row.n:,}{of_all}", {"": row.n, " all": row.n_all})


def estimate_cell(row: Any) -> Cell:
    """Δ with its interval, from a row that `estimate` and `with_holm` made."""
    parts = {"": row.delta, " low": row.ci_low, " high": row.ci_high, " p (Holm)": row.p_holm}
    mark = DISTINCT_MARK if row.distinct and pd.notna(row.p_holm) else ""
    return Cell(points(row.delta), parts, mark, (interval(row.ci_low, row.ci_high) or row.note) if row.n else "")


def interval_cell(row: Any) -> Cell:
    return Cell(interval(row.ci_low, row.ci_high) or row.note, {" low": row.ci_low, " high": row.ci_high})


def p_cell(row: Any) -> Cell:
    return Cell(
        "" if pd.isna(row.p_holm) else "<0.001" if row.p_holm < 0.001 else f"{row.p_holm:.3f}", {"": row.p_holm}
    )


def number_cell(value: float) -> Cell:
    """A number with all its digits, such as a severity."""
    return Cell(f"{value:g}", {"": value})


def cell_of(value: Any) -> Cell:
    """Any value of a table as a reader should see it: one decimal for floats, and nothing for what is missing."""
    if isinstance(value, Cell):
        return value
    if pd.api.types.is_bool(value):
        return Cell("yes" if value else "no", {"": value})
    if pd.isna(value):
        return Cell("", {"": math.nan})
    return Cell(points(value) if isinstance(value, float) else str(value), {"": value})


def cell_rows(table: pd.DataFrame) -> list[list[Cell]]:
    return [[cell_of(value) for value in row] for row in table.itertuples(index=False)]


def one_line(cell: Cell, marked: bool = True) -> str:
    """The text, its mark and its aside."""
    return cell.text + (cell.mark if marked else "") + (f" [{cell.aside}]" if cell.aside else "")


def right_aligned(table: pd.DataFrame) -> list[bool]:
    """For each column, whether it holds numbers."""
    columns = (sort_values(table.iloc[:, position]) for position in range(table.shape[1]))
    return [is_numeric_dtype(column) and not is_bool_dtype(column) for column in columns]


def sort_values(column: pd.Series) -> pd.Series:
    """What a column sorts by, so that 7.8 comes before 38.3."""
    return column.map(lambda value: cell_of(value).value) if column.dtype == object else column


def worded(table: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """With operators, causes and exits under the names that people use. An operator's column names its `measure`."""
    titles = {name: table[name].map(title_of) for name in _IDENTIFIERS if name in table}
    return table.assign(**titles).rename(columns={name: MEASURES[measure].of(title_of(name)) for name in OPERATORS})


def key_to(table: pd.DataFrame) -> list[str]:
    """What the brackets and marks in a table mean."""
    cells = [
        value for name in table.select_dtypes(object, exclude=str) for value in table[name] if isinstance(value, Cell)
    ]
    brackets = ["In brackets: the 95% interval, or why there is none."] if any(c.aside for c in cells) else []
    used = {cell.mark for cell in cells}
    marks = [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in used]
    return [*([COMPLETE_ALL_KEY] if COMPLETE_ALL in table else []), *brackets, *marks]


def table_part(table: pd.DataFrame, measure: str = LOST) -> dict[str, Any]:
    """A table as the report's templates take it."""
    shown = worded(table, measure)
    rows, right = cell_rows(shown), right_aligned(shown)
    return {"columns": list(shown.columns), "rows": rows, "right": right, "key": key_to(table)}
