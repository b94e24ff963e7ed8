"""Stored replies that another reader read. New answers may join them only if today's reads them alike."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.replies import NO_READER, READER_VERSION, ReplyReader
from missdiag_core.store.queries import Queries
from missdiag_core.store.reader import Reader
from missdiag_core.store.rows import AnswerRow
from precompute.engine.cache import CallStore
from precompute.engine.prose_reader import ProseReader

AnswersByInstance = Iterable[tuple[Instance, list[AnswerRow]]]

_AT_ONCE = 64


def is_stale(version: int | None, model: str | None, reader: ProseReader) -> bool:
    """Whether an answer is the reading of a stored reply by other rules, or by another model than `reader`."""
    return version not in (None, READER_VERSION) or model not in (None, reader.name)


def only_stale(answers: Iterable[AnswerRow], reader: ProseReader) -> list[AnswerRow]:
    """Choose these before their instances are read, since a large graph is slow to unpack."""
    return [row for row in answers if is_stale(row.reader_version, row.reader, reader)]


def read_again(
    answers: AnswersByInstance, reader: ProseReader, calls: CallStore | None = None
) -> Iterator[tuple[AnswerRow, AnswerRow]]:
    """Each answer as it is stored, and as it is read today."""
    by_rule = (
        (row, rules.read(row.text or "", row.truncated))
        for instance, rows in answers
        for rules in [ReplyReader.of(instance)]
        for row in rows
    )
    while part := list(islice(by_rule, _AT_ONCE)):
        for (row, first), now in zip(part, reader.read([first for _, first in part], calls), strict=True):
            model = reader.name if first.prose else None
            yield row, row._replace(answers=now.answers, reading=now.state, reader_version=READER_VERSION, reader=model)


def same_readings(path: Path, system: str, stale: AnswersByInstance, reader: ProseReader) -> list[AnswerRow]:
    """A system's stale answers, as today's. Raises if today's reader makes something else of any of their replies."""
    renewed = []
    for row, now in read_again(stale, reader):
        if row.text is None:
            raise MissDiagError(f"{path}: {on_revised(system)}")
        if (now.answers, now.reading) != (row.answers, row.reading):
            why = "were stored unread" if row.reader == NO_READER else "were read by another version of the reader"
            if now.reader == NO_READER:
                why += ', and prose now needs the "sweep" extra'
            raise MissDiagError(
                f"{path}: replies of {system!r} {why}. On {row.instance_id!r}, {row.answers} would become "
                f"{now.answers}. Read them again with `missdiag rescore`, which asks no system."
            )
        renewed.append(now)
    return renewed


def on_revised(system: str) -> str:
    return (
        f"the answers of {system!r} are revisions of what another reader read, and cannot be read again. Remove it "
        "with `missdiag results remove`, and run it again: it then revises the stored answers of what it wraps."
    )


def other_readers(file: Reader, dataset: str, reader: ProseReader) -> list[str]:
    """The models that have read a data set's prose, and are not `reader`."""
    stored = {model for models in Queries(file, dataset).readers().values() for model in models}
    return sorted(stored - {NO_READER, reader.name})
