"""Calling a system that may raise or return anything, and making answers of what it returns."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from missdiag_core.answers import ABSTAINED, ANSWERED, FAILED, OK, Answer
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.terms import text_of
from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.protocol.instance import Instance
from precompute.contract import System, SystemInput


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
    """`answer` with its `reading` set."""
    if answer.status != OK or answer.reading:
        return answer
    return replace(answer, reading=ANSWERED if answer.answers else ABSTAINED)


def _checked(result: Any) -> Answer:
    answer = result if isinstance(result, Answer) else Answer(result)
    names: Any = [answer.answers] if isinstance(answer.answers, str) else answer.answers
    if not isinstance(names, Iterable) or isinstance(names, dict | bytes):
        raise TypeError(f"expected a list of answers, not {type(names).__name__}")
    try:
        texts = [text_of(name, "an answer") for name in names]
    except BadRow as problem:
        raise TypeError(str(problem)) from None
    # A set's order differs from process to process, and Hits@1 would with it.
    return replace(answer, answers=sorted(texts) if isinstance(names, set | frozenset) else texts)
