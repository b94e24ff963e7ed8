"""Tables for reading: cells that show one thing, and hold its parts for sorting and for a spreadsheet."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from missdiag_core.wording import LOST, MEASURES, interval, label_of, points, title_of

COMPLETE_ALL = "Complete, all"
COMPLETE_ALL_KEY = (
    f"The cohort is no random sample: “Complete” is the figure on it, and “{COMPLETE_ALL}” on all questions."
)
GROUPED = " · "
"""In a heading, between a group of columns and the column's own name."""
ORPHANS_MARK, DISTINCT_MARK = "†", "*"
MARKS = {
    DISTINCT_MARK: "differs significantly from zero, after Holm's correction.",
    ORPHANS_MARK: "marks a system that keeps nodes with no edge left, and so can name answers that a prompt lacks.",
}
# The columns whose values are our own identifiers.
_IDENTIFIERS = ("Cause", "Evidence", "Exit", "Status", "Direction", "Family")


@dataclass(frozen=True, eq=False)
class Cell:
    text: str
    parts: Mapping[str, Any]
    """Its columns in a spreadsheet, by what each adds to the column's name. The first is what it sorts by."""
    mark: str = ""
    """One of `MARKS`."""
    aside: str = ""
    """Shown in brackets, or on a second line."""
    bold: bool = False
    """The best of its column."""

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


def key_to(table: pd.DataFrame) -> list[str]:
    """What the brackets and marks in a table mean."""
    cells = [
        value for name in table.select_dtypes(object, exclude=str) for value in table[name] if isinstance(value, Cell)
    ]
    brackets = ["In brackets: the 95% interval, or why there is none."] if any(c.aside for c in cells) else []
    used = {cell.mark for cell in cells}
    marks = [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in used]
    return [*([COMPLETE_ALL_KEY] if COMPLETE_ALL in table else []), *brackets, *marks]


def worded(table: pd.DataFrame) -> pd.DataFrame:
    """With operators, causes and exits under the names that people use."""
    labels = {name: table[name].map(label_of) for name in _IDENTIFIERS if name in table}
    return table.assign(**labels, **({"Operator": table["Operator"].map(title_of)} if "Operator" in table else {}))


def headed(table: pd.DataFrame) -> pd.DataFrame:
    """Column names as words."""
    return table.rename(columns=lambda name: name.replace("_", " ").capitalize())


def cells_of(table: pd.DataFrame, make: Callable[[Any], Cell]) -> list[Cell]:
    return [make(row) for row in table.itertuples()]


def operator_columns(operators: Iterable[str], measure: str = LOST) -> dict[str, str]:
    """Each operator by the heading of its column, which says what that holds."""
    return {MEASURES[measure].of(title_of(operator)): operator for operator in operators}


def by_operator(table: pd.DataFrame, keys: list[str], leading: dict[str, Any], measure: str = LOST) -> pd.DataFrame:
    """A row for each value of `keys`: the `leading` columns, and each operator's estimate."""
    rows = table.groupby(keys, sort=False, dropna=False).ngroup()
    cells = {(row, each.operator): estimate_cell(each) for row, each in zip(rows, table.itertuples(), strict=True)}
    columns = operator_columns(table["operator"].unique(), measure)
    return pd.DataFrame(
        leading | {heading: [cells.get((row, name)) for row in rows.unique()] for heading, name in columns.items()}
    )
