"""Calling a system that may raise or return anything, and making answers of what it returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from missdiag_core.answers import ABSTAINED, ANSWERED, CUT_OFF, FAILED, OK, Answer
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.terms import text_of
from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.replies import ReplyReader
from precompute.contract import System, SystemInput, unread


def answer_guarded(system: System[Any], inputs: Sequence[SystemInput]) -> list[Answer]:
    """One answer for each input. An exception fails the inputs that cause it, and no others."""
    try:
        results = list(system.answer_batch(inputs))
        if len(results) != len(inputs):
            raise ValueError(f"answer_batch returned {len(results)} results for {len(inputs)} inputs")
        return [_checked(result) for result in results]
    except MissDiagError:
        raise
    except (Exception, SystemExit) as error:
        if len(inputs) > 1:
            return [answer for task in inputs for answer in answer_guarded(system, [task])]
        message = f"{type(error).__name__}: {first_line(error)}".encode(errors="replace").decode()
        return [Answer([], status=FAILED, error=message)]


def with_reading(answer: Answer, instance: Instance) -> Answer:
    """`answer` with its `reading` set, and with its answers if it is a reply that has yet to be read."""
    if answer.status != OK or answer.reading:
        return answer
    if answer.reader_version is None:
        return replace(answer, reading=ANSWERED if answer.answers else ABSTAINED)
    reading = ReplyReader.of(instance).read(answer.text or "")
    if reading.state == CUT_OFF:
        error = "the reply ends inside its reasoning, before any answer: raise the model's own limit on tokens"
        return Answer([], status=CUT_OFF, error=error)
    return replace(answer, answers=reading.answers, reading=reading.state)


def _checked(result: Any) -> Answer:
    try:
        if isinstance(result, Answer):
            return replace(result, answers=_names(result.answers))
        if isinstance(result, str):
            result = {"text": result}
        if not isinstance(result, Mapping):
            return Answer(_names(result))
        names, text = result.get("answers"), result.get("text")
        if names is None and text is None:
            raise TypeError("a dict that a system returns needs `answers` or `text`")
        text = None if text is None else text_of(text, "the text")
        return unread(text or "") if names is None else Answer(_names(names), text=text)
    except BadRow as problem:
        raise TypeError(str(problem)) from None


def _names(given: Any) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Iterable) or isinstance(names, Mapping | bytes):
        raise TypeError(f"expected a list of answers, a reply's text or a dict, not {type(names).__name__}")
    texts = [text_of(name, "an answer") for name in names]
    # A set's order differs from process to process, and Hits@1 would with it.
    return sorted(texts) if isinstance(names, set | frozenset) else texts
