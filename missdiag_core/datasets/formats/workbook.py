"""xlsx: the rows of each sheet, with dates and numbers as the sheet shows them."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal
from itertools import islice
from pathlib import Path
from typing import Any, Self

from missdiag_core.datasets.formats.record import IsHeader, Record, field_name, is_blank
from missdiag_core.datasets.formats.streams import open_bytes
from missdiag_core.datasets.formats.tables import HEADER_SEARCH_ROWS, Line, under_header
from missdiag_core.datasets.formats.xml_text import xml_parser
from missdiag_core.datasets.limits import listed
from missdiag_core.errors import MissDiagError, first_line

_NUMBER_FORMAT = re.compile(r"(?P<before>[^#0]*)(?P<whole>[#0,]+)(?:\.(?P<decimals>0+))?(?P<after>[^#0]*)")
_DECORATION = re.compile(r'\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|["\\]')


class Formatted(str):
    """A date or number in a cell, as its plain text. `spellings` are the ways to write it, the likeliest first."""

    spellings: tuple[str, ...]

    @classmethod
    def of(cls, plain: str, *spellings: str) -> Self:
        cell = cls(plain)
        cell.spellings = spellings
        return cell


def read_workbook(path: Path, is_header: IsHeader) -> Iterator[Record]:
    """The rows of the sheet whose header fits best: a sheet of notes may name a column too."""
    sheets = sheets_of(path)
    fits = {title: _best_fit(rows, is_header) for title, rows in sheets.items()}
    best = [title for title, fit in fits.items() if fit and fit == max(fits.values())]
    return under_header(only_sheet(path, {title: sheets[title] for title in best}), is_header, pad=True)


def only_sheet(path: Path, sheets: dict[str, list[Line]]) -> list[Line]:
    if len(sheets) > 1:
        raise MissDiagError(f"{path}: several sheets hold data ({listed(sheets)}). Save the one you want by itself.")
    return next(iter(sheets.values()), [])


def _best_fit(rows: list[Line], is_header: IsHeader) -> int:
    return max((is_header(list(map(field_name, cells))) for _, cells in islice(rows, HEADER_SEARCH_ROWS)), default=0)


def sheets_of(path: Path) -> dict[str, list[Line]]:
    """Each sheet's rows that hold something, each ending at its last value."""
    from openpyxl import load_workbook

    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        _refuse_entities(path, zipfile.ZipFile(content))
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(content, read_only=True, data_only=True)
            return {sheet.title: list(_rows(sheet)) for sheet in book.worksheets}
    except MissDiagError:
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile and the XML parser raise
        raise MissDiagError(f"{path}: the xlsx file is cut off or damaged ({first_line(error)}).") from error


def _refuse_entities(path: Path, archive: zipfile.ZipFile) -> None:
    for name in archive.namelist():
        if name.endswith((".xml", ".rels")) and archive.getinfo(name).file_size:
            with archive.open(name) as part, xml_parser(path) as parser:
                parser.ParseFile(part)


def _rows(sheet: Any) -> Iterator[Line]:
    # The size that a sheet declares can be wrong, and rows beyond it would be lost.
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        width = len(cells)
        while width and is_blank(cells[width - 1].value):
            width -= 1
        if width:
            yield f"row {number}", [_value_of(cell) for cell in cells[:width]]


def _value_of(cell: Any) -> Any:
    value = cell.value
    if value is None or isinstance(value, str | bool) or cell.number_format == "General":
        return value
    layout = _DECORATION.sub(lambda found: found[1] or "", cell.number_format.partition(";")[0]).strip()
    if isinstance(value, int) and set(layout) == {"0"}:
        return str(value).zfill(len(layout))
    if isinstance(value, datetime) and value.time() == time():
        return _day(value.date(), layout.lower())
    if isinstance(value, int | float) and abs(value) < 1e15 and (parts := _NUMBER_FORMAT.fullmatch(layout)):
        return _number(value, parts)
    return value


def _day(day: date, layout: str) -> Formatted:
    fields = {"yyyy": day.year, "yy": f"{day:%y}", "mmmm": f"{day:%B}", "mmm": f"{day:%b}", "mm": f"{day:%m}"}
    fields |= {"m": day.month, "dddd": f"{day:%A}", "ddd": f"{day:%a}", "dd": f"{day:%d}", "d": day.day}
    shown = re.sub("y+|m+|d+", lambda code: str(fields.get(code[0], "")), layout)
    plain, in_words = day.isoformat(), (f"{day.day} {day:%B %Y}", f"{day:%B} {day.day}, {day.year}")
    # 01/02/21 names several days, so it is used only where the graph has it too.
    is_clear = "mmm" in layout and "yyyy" in layout
    return Formatted.of(plain, *((shown, plain) if is_clear else (plain, shown)), *in_words)


def _number(value: float, layout: re.Match[str]) -> Formatted:
    plain, is_percent = str(value).removesuffix(".0"), "%" in layout["after"]
    exact = (Decimal(f"{value:.15g}") * (100 if is_percent else 1)).normalize()
    rounded = exact.quantize(Decimal(1).scaleb(-min(9, len(layout["decimals"] or ""))), ROUND_HALF_UP)
    shown = layout["before"] + format(rounded, ",f" if "," in layout["whole"] else "f") + layout["after"]
    if not is_percent:
        return Formatted.of(plain, plain, shown)
    return Formatted.of(plain, *((shown, f"{exact:f}%") if rounded == exact else (f"{exact:f}%", shown)), plain)
