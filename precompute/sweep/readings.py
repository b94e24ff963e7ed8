"""Stored replies that another version of the reader read. New answers may join them only if it read them alike."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.replies import READER_VERSION, Reading, ReplyReader
from missdiag_core.store.rows import AnswerRow

AnswersByInstance = Iterable[tuple[Instance, list[AnswerRow]]]


def is_stale(reader_version: int | None) -> bool:
    """Whether an answer with this version is the reading of a stored reply by another version of the reader."""
    return reader_version not in (None, READER_VERSION)


def only_stale(answers: Iterable[AnswerRow]) -> list[AnswerRow]:
    """Choose these before their instances are read, since a large graph is slow to unpack."""
    return [row for row in answers if is_stale(row.reader_version)]


def todays_readings(answers: AnswersByInstance) -> Iterator[tuple[AnswerRow, Reading]]:
    """Each answer, with today's reading of its reply."""
    for instance, rows in answers:
        reader = ReplyReader.of(instance)
        yield from ((row, reader.read(row.text or "", row.truncated)) for row in rows)


def require_same_readings(path: Path, system: str, stale: AnswersByInstance) -> None:
    """Raises if today's reader makes something else of any of a system's stale replies."""
    changed = sum((now.answers, now.state) != (row.answers, row.reading) for row, now in todays_readings(stale))
    if changed:
        raise MissDiagError(
            f"{path}: the replies of {system!r} were read by another version of the reader, and today's would change "
            f"{count(changed, 'answer')}. Read them again with `missdiag rescore`, which asks no system."
        )
