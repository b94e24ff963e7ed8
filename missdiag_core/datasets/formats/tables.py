"""Delimited text, xlsx and Parquet."""

import csv
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats.record import Record, field_name, record_of
from missdiag_core.datasets.formats.streams import open_bytes, read_lines
from missdiag_core.datasets.limits import MAX_ROW_CHARACTERS
from missdiag_core.errors import MissDiagError, first_line

DELIMITERS = "\t,;|"
HEADER_SEARCH_ROWS = 50

Cells = Sequence[Any]
IsHeader = Callable[[list[str]], bool]
"""Is given a row's cells as field names."""


def delimiter_of(path: Path, is_header: IsHeader) -> str | None:
    """The delimiter that makes a header of one of the first lines."""
    for line in islice(read_lines(path), HEADER_SEARCH_ROWS):
        for delimiter in DELIMITERS:
            if delimiter in line and is_header([field_name(cell.strip().strip('"')) for cell in line.split(delimiter)]):
                return delimiter
    return None


def read_delimited(path: Path, delimiter: str, is_header: IsHeader) -> Iterator[Record]:
    return _under_header(_delimited_rows(path, delimiter), is_header)


def _delimited_rows(path: Path, delimiter: str) -> Iterator[tuple[str, Cells]]:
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


def read_workbook(path: Path, is_header: IsHeader) -> Iterator[Record]:
    sheets = {
        title: rows
        for title, rows in workbook_rows(path).items()
        if any(is_header([field_name(cell) for cell in cells]) for _, cells in rows[:HEADER_SEARCH_ROWS])
    }
    if len(sheets) > 1:
        raise MissDiagError(f"{path}: several sheets hold data ({', '.join(sheets)}). Save the one you want by itself.")
    return _under_header(next(iter(sheets.values()), []), is_header)


def workbook_rows(path: Path) -> dict[str, list[tuple[str, Cells]]]:
    """Each sheet's rows, all of one width."""
    from openpyxl import load_workbook

    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    sheets: dict[str, list[tuple[str, Cells]]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
                # The size that a sheet declares can be wrong, and rows beyond it would be lost.
                sheet.reset_dimensions()
                rows = [[_shown(cell) for cell in cells] for cells in sheet.iter_rows()]
                width = max(map(len, rows), default=0)
                sheets[sheet.title] = [
                    (f"row {number}", cells + [None] * (width - len(cells))) for number, cells in enumerate(rows, 1)
                ]
    except Exception as error:  # openpyxl lets through whatever zipfile and the XML parser raise
        raise MissDiagError(f"{path}: the xlsx file is cut off or damaged ({first_line(error)}).") from error
    return sheets


def _shown(cell: Any) -> Any:
    """A number formatted as 000 is the code that the sheet shows."""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def read_parquet(path: Path) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    number = 0
    with open_bytes(path) as stream:
        try:
            for batch in pq.ParquetFile(stream).iter_batches(batch_size=16):
                for row in batch.to_pylist(maps_as_pydicts="strict"):
                    number += 1
                    yield record_of(f"row {number}", row.items())
        except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
            raise MissDiagError(f"{path}: the Parquet file is cut off or damaged ({first_line(error)}).") from error


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _under_header(rows: Iterable[tuple[str, Cells]], is_header: IsHeader) -> Iterator[Record]:
    header: list[str] | None = None
    width = 0
    for place, cells in rows:
        if all(map(is_blank, cells)):
            continue
        if header is None:
            if is_header(names := [field_name(cell) for cell in cells]):
                header, width = names, max(column for column, name in enumerate(names, start=1) if name)
        elif len(cells) < width or not all(map(is_blank, cells[width:])):
            yield Record(place, problem=f"the row has {len(cells)} cells where the header has {width}")
        elif not all(field_name(cell) == name for cell, name in zip(cells, header, strict=False)):
            yield record_of(place, zip(header, cells, strict=False))
