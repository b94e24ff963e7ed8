"""A DataFrame or a list of rows, as the JSON Lines that it would be saved as."""

import json
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.terms import text_of
from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.protocol.hashing import digest


@dataclass(frozen=True)
class Rows:
    """Stands where a file's path does. It is a copy, so a later change to the caller's rows changes nothing."""

    name: str
    """Follows from the content, so that other rows are never taken for more of the same data set."""
    description: str
    lines: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        return f"The {self.description}"

    def is_file(self) -> bool:
        return True

    def samefile(self, _: Path) -> bool:
        return False


Source = Path | Rows
Data = str | Rows


def rows_of(data: Any) -> Rows:
    import pandas as pd

    description = "DataFrame" if isinstance(data, pd.DataFrame) else "list"
    if isinstance(data, pd.DataFrame):
        if not data.columns.is_unique:
            raise MissDiagError(f"The DataFrame has the column {data.columns[data.columns.duplicated()][0]!r} twice.")
        named = [name for name in data.index.names if name is not None and name not in data.columns]
        data = (data.reset_index(named) if named else data).to_dict("records")
    elif not isinstance(data, Iterable) or isinstance(data, Mapping | bytes):
        raise MissDiagError(
            f"load: data is a file, a benchmark's name, a DataFrame or a list of dicts, not {type(data).__name__}."
        )

    def plain(value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, Mapping | Set):
            return dict(value) if isinstance(value, Mapping) else sorted(value, key=str)
        return value.tolist() if hasattr(value, "tolist") else text_of(value, "each value")

    lines = []
    for number, row in enumerate(data, start=1):
        try:
            if not isinstance(row, Mapping):
                raise BadRow(f"a row must be a dict, not {type(row).__name__}")
            lines.append(json.dumps(row, default=plain))
        except (BadRow, TypeError, ValueError, RecursionError) as problem:
            raise MissDiagError(f"The {description}, row {number}: {first_line(problem)}.") from None
    return Rows(f"rows-{digest(sorted(lines))[:6]}", description, tuple(lines))
