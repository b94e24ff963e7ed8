"""Telling a file's format from its content, never from its name."""

import re
from collections.abc import Iterator
from pathlib import Path

from missdiag_core.datasets.formats import json_text, metaqa, tables
from missdiag_core.datasets.formats.record import Record
from missdiag_core.datasets.formats.streams import first_bytes, open_text
from missdiag_core.errors import MissDiagError

PARQUET, XLSX, METAQA = "Parquet", "xlsx", "MetaQA text"


def binary_format(path: Path) -> str | None:
    start = first_bytes(path)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise MissDiagError(f"{path}: this is an old or password-protected Excel file. Save it as xlsx or CSV.")
    return {b"PAR1": PARQUET, b"PK\x03\x04": XLSX}.get(start[:4])


def read_records(path: Path, is_header: tables.IsHeader) -> tuple[str, Iterator[Record]] | None:
    """The format's name and the records; None for text in which no header can be found."""
    if name := binary_format(path):
        return name, tables.read_parquet(path) if name == PARQUET else tables.read_workbook(path, is_header)
    with open_text(path) as stream:
        start = stream.read(2**16).lstrip()
    if re.match(r"\[\s*([{\]]|$)", start):
        return "JSON array", json_text.read_json_array(path)
    if start.startswith("{") or not start:
        return "JSON Lines", json_text.read_json_lines(path)
    if delimiter := tables.delimiter_of(path, is_header):
        return "TSV" if delimiter == "\t" else "CSV", tables.read_delimited(path, delimiter, is_header)
    if metaqa.LINE.fullmatch(start.partition("\n")[0].strip()):
        return METAQA, metaqa.read_metaqa(path)
    if re.search(r'^\s*\{\s*"', start, re.MULTILINE):
        return "JSON Lines", json_text.read_json_lines(path)
    return None
