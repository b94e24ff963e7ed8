"""Delimited text and Parquet."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats.record import IsHeader, Record, field_name, is_blank, record_of
from missdiag_core.datasets.formats.streams import open_bytes, read_lines
from missdiag_core.datasets.limits import MAX_ROW_CHARACTERS
from missdiag_core.errors import MissDiagError, first_line

DELIMITERS = "\t,;|"
HEADER_SEARCH_ROWS = 50

Cells = Sequence[Any]
Line = tuple[str, Cells]
"""A row's place, such as `line 7`, and its cells."""


def delimiter_of(path: Path, is_header: IsHeader) -> str | None:
    """The delimiter that makes a header of one of the first lines."""
    for line in islice(read_lines(path), HEADER_SEARCH_ROWS):
        for delimiter in DELIMITERS:
            if delimiter in line and is_header([field_name(cell.strip().strip('"')) for cell in line.split(delimiter)]):
                return delimiter
    return None


def delimited_rows(path: Path, delimiter: str) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in read_lines(path):
            lines.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        lines.clear()
        place = f"line {reader.line_num + 1}"
        try:
            yield place, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            # Many TSV files quote nothing, so a cell may simply begin with a quotation mark.
            if delimiter not in "\t|" or len(lines) > 1 or "expected after" not in str(error):
                raise MissDiagError(f"{path}, {place}: a quoted cell is cut off or broken ({error}).") from error
            yield place, lines[0].rstrip("\n").split(delimiter)


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with open_bytes(path) as stream:
        try:
            yield pq.ParquetFile(stream)
        except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
            raise MissDiagError(f"{path}: the Parquet file is cut off or damaged ({first_line(error)}).") from error


def read_parquet(path: Path) -> Iterator[Record]:
    with open_parquet(path) as table:
        rows = (row for batch in table.iter_batches(batch_size=16) for row in batch.to_pylist(maps_as_pydicts="strict"))
        for number, row in enumerate(rows, start=1):
            yield record_of(f"row {number}", row.items())


def width_of(cells: Cells) -> int:
    """The number of cells up to the last that holds something."""
    return max((column for column, cell in enumerate(cells, start=1) if not is_blank(cell)), default=0)


def under_header(rows: Iterable[Line], is_header: IsHeader, pad: bool = False) -> Iterator[Record]:
    """The rows below the first header. With `pad`, a row may leave out the empty cells at its end."""
    header: list[str] | None = None
    for place, cells in rows:
        if not (filled := width_of(cells)):
            continue
        if header is None:
            if is_header(names := [field_name(cell) for cell in cells[:filled]]):
                header = names
        elif filled > len(header) or (len(cells) < len(header) and not pad):
            yield Record(place, problem=f"the row has {len(cells)} cells where the header has {len(header)}")
        elif not all(field_name(cell) == name for cell, name in zip(cells, header, strict=False)):
            yield record_of(place, zip(header, [*cells, *[None] * (len(header) - len(cells))], strict=False))
