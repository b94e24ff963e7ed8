"""Rows in JSON: one on each line, in an array, in an object that wraps them, or each under its id."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats.json_stream import DECODER, JsonStream, cause_of
from missdiag_core.datasets.formats.record import IsHeader, Record, field_name, record_of
from missdiag_core.datasets.formats.streams import open_text, read_lines
from missdiag_core.datasets.limits import MAX_NESTING, MAX_ROW_CHARACTERS, TOO_DEEP, BadRow, listed
from missdiag_core.errors import MissDiagError

_NESTED = frozenset([list, dict])


def has_value_per_line(path: Path) -> bool:
    """Whether a second JSON value begins on the line after the first."""
    with open_text(path) as stream:
        lines = filter(None, (line.strip() for line in iter(lambda: stream.readline(MAX_ROW_CHARACTERS), "")))
        first, second = next(lines, ""), next(lines, "").removeprefix("\ufeff")
    return (
        len(first) < MAX_ROW_CHARACTERS - 1 and not first.endswith(("[", "{")) and second.startswith(first[:1] or "{")
    )


def read_json_lines(path: Path) -> Iterator[Record]:
    return records_in(read_lines(path), "line")


def records_in(lines: Iterable[str], unit: str) -> Iterator[Record]:
    for number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                yield _record(f"{unit} {number}", DECODER.decode(line.strip()))
            except (ValueError, RecursionError, BadRow) as error:
                yield Record(f"{unit} {number}", problem=cause_of(error))


def read_json_array(path: Path) -> Iterator[Record]:
    with open_text(path) as stream:
        yield from _numbered(path, _array(JsonStream(stream)))


def read_json_object(path: Path, is_header: IsHeader) -> tuple[str, Iterator[Record]]:
    """The format's name and the rows of a file that begins with `{`."""
    if has_value_per_line(path):
        return "JSON Lines", read_json_lines(path)
    with open_text(path) as stream:
        document = JsonStream(stream)
        try:
            keys, holders, is_keyed = _survey(document, is_header)
        except BadRow as problem:
            if document.line > 1:
                raise MissDiagError(f"{path}, line {document.line}: {problem}.") from None
            return "JSON Lines", read_json_lines(path)
        is_one_line = document.line == 1
    if is_header(list(map(field_name, keys))):
        holders, is_keyed = [], False
    if is_keyed and not holders:
        return "JSON, keyed by id", _numbered(path, _keyed(path))
    if len(holders) > 1:
        raise MissDiagError(f"{path}: several lists hold rows ({listed(holders)}). Save the one you want by itself.")
    if is_one_line and not holders:
        return "JSON Lines", read_json_lines(path)
    return "JSON", _numbered(path, _objects(path, holders[0] if holders else None))


def _survey(document: JsonStream, is_header: IsHeader) -> tuple[list[str], list[str], bool]:
    """The outer object's keys, those of them that hold a list of rows, and whether any holds one row."""
    keys, holders, is_keyed = [], {}, False
    for key in document.members():
        keys.append(key)
        if document.peek() == "[":
            for value in document.elements():
                if key not in holders and isinstance(value, dict) and is_header(list(map(field_name, value))):
                    holders[key] = True
        elif document.peek() == "{":
            names = ["id"]
            for name in document.members():
                names.append(field_name(name))
                document.value()
            is_keyed = is_keyed or bool(is_header(names))
        else:
            document.skip()
    return keys, list(holders), is_keyed


def _keyed(path: Path) -> Iterator[Any]:
    """The rows of `{id: row}`. An id inside a row goes before its key."""
    with open_text(path) as stream:
        document = JsonStream(stream)
        for key in document.members():
            row = document.value()
            yield {"id": key, **row} if isinstance(row, dict) and "id" not in map(field_name, row) else row
        document.end()


def _array(document: JsonStream) -> Iterator[Any]:
    yield from document.elements()
    document.end()


def _objects(path: Path, holder: str | None) -> Iterator[Any]:
    """The rows under the key `holder`. Without one, the outer objects are themselves the rows."""
    with open_text(path) as stream:
        document = JsonStream(stream)
        if holder is None:
            while document.peek():
                yield document.value()
            return
        for key in document.members():
            if key == holder:
                yield from document.elements()
            else:
                document.skip()
        document.end()


def _numbered(path: Path, values: Iterable[Any]) -> Iterator[Record]:
    number = 0
    try:
        for number, value in enumerate(values, start=1):
            yield _record(f"row {number}", value)
    except BadRow as problem:
        raise MissDiagError(f"{path}, row {number + 1}: {problem}.") from None


def _record(place: str, value: object) -> Record:
    if not isinstance(value, dict):
        return Record(place, problem="a row must be a JSON object")
    if any(_is_too_deep(each) for each in value.values() if type(each) in _NESTED):
        return Record(place, problem=TOO_DEEP)
    return record_of(place, value.items())


def _is_too_deep(field: Any) -> bool:
    level = [_parts(field)]
    for _ in range(MAX_NESTING - 1):
        if _NESTED.isdisjoint(kinds := set(map(type, chain.from_iterable(level)))):
            return False
        # A graph is thousands of lists, which need no look one by one.
        inside = chain.from_iterable(level)
        level = list(inside if kinds == {list} else map(_parts, inside))
    return True


def _parts(value: Any) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else ()
