"""Opening a file whatever its compression and encoding."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, cast

from missdiag_core.datasets.limits import MAX_ROW_CHARACTERS, TOO_LARGE
from missdiag_core.errors import MissDiagError, first_line

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
_BLOCK_BYTES = 2**20


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as raw:
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=raw)) if zipped else raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise MissDiagError(f"{path}: the gzip data is cut off or damaged ({first_line(error)}).") from error
    except OSError as error:
        raise MissDiagError(f"{path}: cannot be read: {error.strerror or first_line(error)}.") from error


def first_bytes(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(4096)


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    encoding = _encoding_of(path)
    with open_bytes(path) as stream:
        try:
            yield io.TextIOWrapper(cast("Any", stream), encoding=encoding)
        except UnicodeError as error:
            raise MissDiagError(f"{path}: the text is cut off or is not valid {encoding}. Save it as UTF-8.") from error


def first_text(path: Path, characters: int = 2**16) -> str:
    with open_text(path) as stream:
        return stream.read(characters).lstrip()


def read_lines(path: Path) -> Iterator[str]:
    with open_text(path) as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_ROW_CHARACTERS + 1), ""), start=1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise MissDiagError(f"{path}, line {number}: {TOO_LARGE}.")
            # Files that were joined end to end keep their byte-order marks.
            yield line.removeprefix("\ufeff")


def _encoding_of(path: Path) -> str:
    start = first_bytes(path)
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if start.count(0) > len(start) / 4:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    status = path.stat()
    if status.st_size < _BLOCK_BYTES:  # It could be written again within one tick of the file system's clock.
        return _utf8_or_windows(path)
    return _found_before(path, (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=64)
def _found_before(path: Path, _state: tuple[int, ...]) -> str:
    """Telling a file's format opens it several times, and only its whole text can show its encoding."""
    return _utf8_or_windows(path)


def _utf8_or_windows(path: Path) -> str:
    decoder, line, has_utf8 = codecs.getincrementaldecoder("utf-8")(), 1, False
    with open_bytes(path) as stream:
        unbroken = 0
        while unbroken <= 4 * MAX_ROW_CHARACTERS:
            block = stream.read(_BLOCK_BYTES)
            try:
                decoder.decode(block, final=not block)
            except UnicodeDecodeError as error:
                # Reading a damaged UTF-8 file as Windows-1252 would garble its other names in silence.
                if has_utf8 or _UTF8_LETTER.search(block):
                    line += block.count(b"\n", 0, error.start)
                    raise MissDiagError(
                        f"{path}, line {line}: the file is UTF-8 elsewhere but not here. It is cut off or mixes "
                        "encodings."
                    ) from error
                return "cp1252"
            if not block:
                break
            has_utf8 = has_utf8 or not block.isascii()
            line += block.count(b"\n")
            unbroken = 0 if b"\n" in block or b"}" in block else unbroken + len(block)
    return "utf-8"
