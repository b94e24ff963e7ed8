"""Reading the replies that systems give, as they come."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from missdiag_core.answers import ABSTAINED, ANSWERED, CUT_OFF, FAILED, OK, Answer
from missdiag_core.datasets.limits import BadRow
from missdiag_core.errors import MissDiagError
from missdiag_core.returned import within_limits
from missdiag_core.scoring.replies import DEFAULT_READER, NO_READER, Reading, ReplyReader
from precompute.contract import Asked
from precompute.engine.cache import CallStore
from precompute.engine.prose_reader import ProseReader

_BATCH = 16
_LONGEST_WAIT = 0.25
"""The seconds for which a reply waits for others to fill the reader's batch."""


def with_readings(
    batches: Iterable[list[tuple[Asked, Answer]]], reader: ProseReader, calls: CallStore | None
) -> Iterator[list[tuple[Asked, Answer]]]:
    """Each answer with its `reading` set, and with its answers if it is a reply that has yet to be read."""
    waiting: list[tuple[Asked, Answer, Reading]] = []
    began = time.perf_counter()
    for batch in batches:
        done = []
        for each, answer in batch:
            if answer.status != OK or answer.reading:
                done.append((each, answer))
            elif answer.reader_version is None:
                done.append((each, replace(answer, reading=ANSWERED if answer.answers else ABSTAINED)))
            elif (reading := ReplyReader.of(each.version.extended).read(answer.text or "", answer.truncated)).prose:
                waiting.append((each, answer, reading))
            else:
                done.append((each, _as_read(answer, reading, None)))
        is_due = len(waiting) >= _BATCH or time.perf_counter() - began > _LONGEST_WAIT
        yield done
        if is_due:
            yield from _by_model(waiting, reader, calls)
            waiting = []
        if not waiting:
            began = time.perf_counter()
    yield from _by_model(waiting, reader, calls)


def _by_model(
    waiting: Sequence[tuple[Asked, Answer, Reading]], reader: ProseReader, calls: CallStore | None
) -> Iterator[list[tuple[Asked, Answer]]]:
    for start in range(0, len(waiting), _BATCH):
        part = waiting[start : start + _BATCH]
        try:
            readings = reader.read([reading for *_, reading in part], calls)
        except MissDiagError as error:
            # The replies may have been paid for, so they are stored all the same.
            yield [(each, _as_read(answer, reading, NO_READER)) for each, answer, reading in waiting[start:]]
            rescore = "missdiag rescore" if reader.name == DEFAULT_READER else "missdiag rescore --reader"
            advice = f"The replies so far are stored. Mend that, read them with `{rescore}`, and run again."
            raise MissDiagError(f"{error} {advice}") from error
        yield [
            (each, _as_read(answer, now, reader.name)) for (each, answer, _), now in zip(part, readings, strict=True)
        ]


def _as_read(answer: Answer, reading: Reading, model: str | None) -> Answer:
    if reading.state == CUT_OFF:
        cause = "was cut off" if answer.truncated else "ends inside its reasoning,"
        cure = "raise max_tokens" if answer.truncated else "raise the model's own limit on tokens"
        return Answer([], status=CUT_OFF, error=f"the reply {cause} before any answer: {cure}")
    try:
        within_limits(reading.answers)
    except BadRow as problem:
        return Answer([], status=FAILED, error=f"in the reply, {problem}")
    return replace(answer, answers=reading.answers, reading=reading.state, reader=model)
