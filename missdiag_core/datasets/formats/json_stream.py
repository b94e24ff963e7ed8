"""Walking through a JSON document of any size, with one of its items in memory at a time."""

# Not ijson: it refuses the NaN that Python writes, respells 1e3, and gives no line for an error.

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from missdiag_core.datasets.limits import MAX_ROW_CHARACTERS, TOO_DEEP, TOO_LARGE, BadRow

_NOT_SPACE = re.compile(r"\S")
_COMMA = re.compile(r"\s*,\s*(?=[^\s\]}])")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = [name for name, _ in pairs]
        raise BadRow(f"the field {next(name for name in fields if names.count(name) > 1)!r} is given twice")
    return fields


class DecimalText(str):
    """A number that was written with a point or an exponent and without quotes, as a score is."""

    __slots__ = ()


def decimal_text(written: str) -> str:
    """A number as it was written, except that a spreadsheet's 1969.0 is 1969."""
    return written if written.lstrip("+-").isdigit() else DecimalText(written.removesuffix(".0").removesuffix("."))


# A bare NaN is how Python writes a missing value; the quoted "NaN" is text.
DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=decimal_text, parse_constant=lambda _: None)


def cause_of(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"the JSON is cut off or not valid ({error.msg.removesuffix(' at')} at column {error.colno})"
    return TOO_DEEP if isinstance(error, RecursionError) else str(error)


class JsonStream:
    """A place in a JSON text. Whatever is wrong there is a `BadRow`."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._text, self._at, self._lines_before = "", 0, 0

    @property
    def line(self) -> int:
        return self._lines_before + self._text.count("\n", 0, self._at) + 1

    def peek(self) -> str:
        """The next character that is no space; empty at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def value(self) -> Any:
        """The next value, whole."""
        self.peek()
        return self._decode()

    def elements(self) -> Iterator[Any]:
        """The values of the array that comes next."""
        more = self._enter("[", "]")
        while more:
            yield self._decode()
            # `_go_on` in short, for the millions of items that are not the last of what has been read.
            if comma := _COMMA.match(self._text, self._at):
                self._at = comma.end()
            else:
                more = self._go_on("]")

    def members(self) -> Iterator[str]:
        """The keys of the object that comes next. After each, the caller reads or skips its value."""
        more = self._enter("{", "}")
        while more:
            if not isinstance(key := self._decode(), str):
                raise BadRow("the JSON is not valid (a key must be in quotes)")
            self._take(":")
            yield key
            more = self._go_on("}")

    def skip(self) -> None:
        """Pass over the next value, which may be larger than a row may be."""
        if self.peek() == "[":
            for _ in self.elements():
                pass
        elif self.peek() == "{":
            for _ in self.members():
                self.value()
        else:
            self.value()

    def end(self) -> None:
        if self.peek():
            raise BadRow("the JSON is not valid (there is more text after its end)")

    def _enter(self, opener: str, closer: str) -> bool:
        self._take(opener)
        return not self._leave(closer)

    def _go_on(self, closer: str) -> bool:
        if self.peek() != closer:
            self._take(",")
        return not self._leave(closer)

    def _leave(self, closer: str) -> bool:
        closed = self.peek() == closer
        self._at += closed
        return closed

    def _take(self, mark: str) -> None:
        if self.peek() != mark:
            raise BadRow(f"the JSON is cut off, or a {mark!r} is missing")
        self._at += 1

    def _decode(self) -> Any:
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                if len(self._text) - self._at > MAX_ROW_CHARACTERS:
                    raise BadRow(f"it is not valid JSON, or {TOO_LARGE}") from error
                if not (isinstance(error, json.JSONDecodeError) and self._read_more()):
                    raise BadRow(cause_of(error)) from error
            else:
                # A number at the end of what has been read may go on, as 12 does in 12e+3.
                if end + 2 < len(self._text) or not self._read_more():
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        if more := self._stream.read(max(2**20, len(self._text) - self._at)):
            self._lines_before = self.line - 1
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
