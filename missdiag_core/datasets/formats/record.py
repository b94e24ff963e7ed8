"""A file's row before its fields have a meaning."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

_INDEX_COLUMN = re.compile(r"|index|unnamed:_\d+|__index_level_\d+__")

IsHeader = Callable[[list[str]], int]
"""Is given a row's cells as field names. Says how well they fit as the header: 0 or False if they do not."""


@dataclass(frozen=True)
class Record:
    place: str
    """Such as `line 7`."""
    fields: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    """Why the row could not be read, where the rows after it still can."""


def field_name(name: object) -> str:
    return "_".join(str("" if name is None else name).lower().split())


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def record_of(place: str, pairs: Iterable[tuple[object, Any]]) -> Record:
    fields: dict[str, Any] = {}
    for written, value in pairs:
        name = field_name(written)
        if name in fields:
            return Record(place, problem=f"the field {name!r} is given twice")
        if not _INDEX_COLUMN.fullmatch(name):
            fields[name] = value
    return Record(place, fields)
