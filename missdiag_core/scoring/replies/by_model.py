"""Reading prose with a model, many replies at a time."""

from collections.abc import Callable, Generator, Sequence

from missdiag_core.answers import ABSTAINED, ANSWERED, CUT_OFF, UNREADABLE
from missdiag_core.scoring.replies.prose import Passage, Prose
from missdiag_core.scoring.replies.reader import Reading
from missdiag_core.scoring.replies.spans import Span

Located = Sequence[Span] | None
"""Where a passage gives its answers: nowhere if it gives none, and None if the model cannot tell."""
Locator = Callable[[Sequence[Passage]], Sequence[Located]]


def read_prose(readings: Sequence[Reading], locate: Locator) -> list[Reading]:
    """`readings`, with those that wait for a model read. Since it only points, an answer is a piece of the reply."""
    done = list(readings)
    running = {number: _read(each.prose) for number, each in enumerate(readings) if each.prose}
    waiting = {number: next(steps) for number, steps in running.items()}
    while waiting:
        asked = list(dict.fromkeys(passage for passages in waiting.values() for passage in passages))
        found = dict(zip(asked, locate(asked), strict=True))
        for number, passages in list(waiting.items()):
            try:
                waiting[number] = running[number].send([found[passage] for passage in passages])
            except StopIteration as finished:
                done[number] = finished.value
                del waiting[number]
    return done


def _read(prose: Prose) -> Generator[list[Passage], list[Located], Reading]:
    """Yields the passages that it needs next."""
    names: list[str] = []
    parts, is_clear = list(prose.parts), True
    while parts:
        left = []
        for (passage, *others), spans in zip(parts, (yield [each[0] for each in parts]), strict=True):
            found = prose.names(passage, spans or ())
            names += filter(prose.items.is_answer, found)
            # A conclusion that declines is the last word.
            if others and not found and not passage.declines:
                left.append(tuple(others))
            elif spans is None:
                is_clear = False
        parts = left
    if names:
        return Reading(list(dict.fromkeys(names)), ANSWERED)
    return Reading([], CUT_OFF if prose.cut_off else ABSTAINED if is_clear else UNREADABLE)
