"""What an endpoint gave, on disk. A finished copy holds one fetch, so one state of the graph, and never changes."""

import gzip
import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

from missdiag_core.datasets.options import COPY
from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.files import drafted

_FORMAT = 1
_DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile, ValueError, LookupError, TypeError)


class NotKept(MissDiagError):
    """A copy lacks something, or cannot be read."""


@dataclass
class Copy:
    """Gzipped JSON Lines: a header, and then `[kind, key, value]` for each thing that was asked."""

    host: str
    rule: Mapping[str, Any]
    """The options that decide which of a node's edges are kept."""
    fetched: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC")
    answers: dict[tuple[str, str], Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, rule: Mapping[str, Any], may_break_off: bool = False) -> Self:
        """`may_break_off` is for an unfinished one, whose last lines a crash may have torn."""
        try:
            with gzip.open(path, "rt", encoding="utf-8") as lines:
                header = json.loads(lines.readline())
                if (header["format"], header["rule"]) != (_FORMAT, rule):
                    raise NotKept(f"{path}: was fetched with other options: {json.dumps(header['rule'])}.")
                copy = cls(header["host"], rule, header["fetched"])
                with suppress(*(_DAMAGED if may_break_off else ())):
                    for kind, key, value in map(json.loads, lines):
                        copy.answers[kind, key] = value
        except (OSError, *_DAMAGED) as error:
            raise NotKept(f"{path}: is no whole copy of an endpoint's answers ({first_line(error)}).") from error
        return copy

    def look_up(self, kind: str, keys: Sequence[str]) -> dict[str, Any]:
        if lacking := next((key for key in keys if (kind, key) not in self.answers), None):
            raise NotKept(f"The copy of {self.fetched} has nothing on {lacking[:200]!r}. Give the endpoint's URL.")
        return {key: self.answers[kind, key] for key in keys}

    def write(self, path: Path) -> None:
        header = {"format": _FORMAT, "host": self.host, "rule": self.rule, "fetched": self.fetched}
        with drafted(path) as draft, gzip.open(draft, "wt", compresslevel=1, encoding="utf-8") as lines:
            lines.write(json.dumps(header) + "\n")
            lines.writelines(_line(entry, value) for entry, value in self.answers.items())

    def add(self, path: Path, kind: str, answers: Mapping[str, Any]) -> None:
        """To the copy, and to the file that it was written to."""
        new = {(kind, key): value for key, value in answers.items()}
        with gzip.open(path, "at", compresslevel=1, encoding="utf-8") as lines:
            lines.write("".join(_line(entry, value) for entry, value in new.items()))
        self.answers |= new

    @property
    def name(self) -> str:
        """By its content, so that fetching an unchanged graph again takes no more room."""
        fingerprint = blake2b(json.dumps(self.rule).encode(), digest_size=6)
        for entry in sorted(self.answers):
            fingerprint.update(_line(entry, self.answers[entry]).encode())
        return fingerprint.hexdigest() + COPY


def _line(entry: tuple[str, str], value: Any) -> str:
    return json.dumps([*entry, value]) + "\n"
