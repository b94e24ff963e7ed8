"""JSON Lines and JSON arrays, read one row at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats.record import Record, record_of
from missdiag_core.datasets.formats.streams import open_text, read_lines
from missdiag_core.datasets.limits import MAX_NESTING, MAX_ROW_CHARACTERS, TOO_DEEP, TOO_LARGE, BadRow
from missdiag_core.errors import MissDiagError

_NOT_SPACE = re.compile(r"\S")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = [name for name, _ in pairs]
        raise BadRow(f"the field {next(name for name in fields if names.count(name) > 1)!r} is given twice")
    return fields


def decimal_text(written: str) -> str:
    """A number as it was written, except that a spreadsheet's 1969.0 is 1969."""
    return written.removesuffix(".0")


# A bare NaN is how Python writes a missing value; the quoted "NaN" is text.
DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=decimal_text, parse_constant=lambda _: None)


def read_json_lines(path: Path) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path), start=1):
        if line.strip():
            try:
                yield _record(f"line {number}", DECODER.decode(line.strip()))
            except (ValueError, RecursionError, BadRow) as error:
                yield Record(f"line {number}", problem=_cause(error))


def read_json_array(path: Path) -> Iterator[Record]:
    with open_text(path) as stream:
        text, start, number = "", 0, 0

        def read_more() -> bool:
            nonlocal text, start
            more = stream.read(max(2**20, len(text) - start))
            text, start = text[start:] + more, 0
            return bool(more)

        def peek() -> str:
            nonlocal start
            while not (found := _NOT_SPACE.search(text, start)):
                start = len(text)
                if not read_more():
                    return ""
            start = found.start()
            return found[0]

        while (mark := peek()) == ("," if number else "["):
            start += 1
            if (mark := peek()) == "]":
                break
            number += 1
            while True:
                try:
                    value, start = DECODER.raw_decode(text, start)
                    break
                except (ValueError, RecursionError, BadRow) as error:
                    if len(text) - start > MAX_ROW_CHARACTERS:
                        raise MissDiagError(f"{path}, row {number}: it is not valid JSON, or {TOO_LARGE}.") from error
                    if not (isinstance(error, json.JSONDecodeError) and read_more()):
                        raise MissDiagError(f"{path}, row {number}: {_cause(error)}.") from error
            yield _record(f"row {number}", value)
        start += 1
        if mark != "]" or peek():
            raise MissDiagError(f"{path}, after row {number}: the JSON array is cut off, or a comma is missing.")


def _record(place: str, value: object) -> Record:
    if not isinstance(value, dict):
        return Record(place, problem="a row must be a JSON object")
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        inside = (item for outer in level for item in (outer.values() if type(outer) is dict else outer))
        if not (level := [item for item in inside if type(item) in (list, dict)]):
            return record_of(place, value.items())
    return Record(place, problem=TOO_DEEP)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"the JSON is cut off or not valid ({error.msg.removesuffix(' at')} at column {error.colno})"
    return TOO_DEEP if isinstance(error, RecursionError) else str(error)
