"""Opening a file whatever its compression and encoding."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, cast

import chardet

from missdiag_core.datasets.limits import MAX_ROW_CHARACTERS, TOO_LARGE
from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.notices import notify

# These spell other letters in ASCII, so valid UTF-8 could be taken for them.
_ESCAPING = ("iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext")
_FAR_FROM_NON_ASCII = re.compile(rb"(?<=[\s!-~]{32})[\s!-~]+(?=[\s!-~]{32})")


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
    start, status = first_bytes(path), path.stat()
    encoding = _encoding_of(path, start, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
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


def first_row(path: Path) -> str:
    """From the first bytes alone, so that damage further on does no harm."""
    start = first_bytes(path)
    return start.decode(_detect(start), errors="ignore").partition("\n")[0]


def _detect(sample: bytes) -> str:
    # With DOS's and mainframes' code pages among the choices, more Windows files are misread.
    found = chardet.detect(
        sample, encoding_era=chardet.EncodingEra.MODERN_WEB, exclude_encodings=_ESCAPING, prefer_superset=True
    )
    return found["encoding"] or "utf-8"


@lru_cache(maxsize=64)
def _encoding_of(path: Path, start: bytes, _state: tuple[int, ...]) -> str:
    """Cached while the file is unchanged, since telling its format opens it several times."""
    # The detector reads only so much, much ASCII sways it to Windows-1252, and the first accent may be in the last row.
    # So it gets the opening, with any mark or declaration, and then only what stands near a byte that is not ASCII.
    sample = start[:64] + _FAR_FROM_NON_ASCII.sub(b"", start[64:])
    with open_bytes(path) as stream:
        stream.seek(len(start))
        while len(sample) < chardet.DEFAULT_MAX_BYTES and (block := stream.read(2**20)):
            if not block.isascii():
                sample += _FAR_FROM_NON_ASCII.sub(b"", block)
    encoding = _detect(sample)
    if not (sample.isascii() or encoding.lower().startswith("utf")):
        notify(f"{path}: is not Unicode, and was read as {encoding}. If its names look wrong, save it as UTF-8.")
    return encoding
