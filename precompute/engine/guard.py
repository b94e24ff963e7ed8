"""Calling a system that may raise or return anything, and making answers of what it returns."""

import time
from collections.abc import Sequence
from dataclasses import replace
from inspect import isawaitable
from typing import Any

from missdiag_core.answers import FAILED, Answer
from missdiag_core.datasets.limits import BadRow
from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.returned import answer_from
from missdiag_core.stdout import prints_to_stderr
from precompute.contract import Configured, System, SystemInput
from precompute.engine.awaiting import await_all

ENDS_THE_RUN = (MissDiagError, KeyboardInterrupt)
"""Whatever else a system raises, `SystemExit` and `CancelledError` included, fails only the graph in hand."""


def answer_guarded(system: System[Any], inputs: Sequence[SystemInput]) -> list[Answer]:
    """One answer for each input. An exception fails the inputs that cause it, and no others."""
    began = time.perf_counter()
    with prints_to_stderr():
        try:
            results = _results(system, inputs)
        except ENDS_THE_RUN:
            raise
        except BaseException as error:
            if len(inputs) > 1:
                return [answer for task in inputs for answer in answer_guarded(system, [task])]
            results = [error]
        answers = [checked(result, system) for result in results]
    return [replace(answer, seconds=(time.perf_counter() - began) / len(answers)) for answer in answers]


def checked(result: Any, system: Configured[Any]) -> Answer:
    """The answer in what `system` returned; a failure if it holds none, or is the exception that was raised."""
    try:
        if isinstance(result, BaseException):
            raise result
        answer = answer_from(result)
    except ENDS_THE_RUN:
        raise
    except BadRow as problem:
        return Answer([], status=FAILED, error=system.secrets.scrubbed(f"TypeError: {problem}"))
    except BaseException as error:
        return Answer([], status=FAILED, error=described(error, system))
    return scrubbed(answer, system)


def scrubbed(answer: Answer, system: Configured[Any]) -> Answer:
    """`answer` without the secrets of `system`, or of the environment."""
    secrets = system.secrets
    if answer.trace and answer.trace.notes:
        answer = replace(answer, trace=replace(answer.trace, notes=secrets.scrubbed(answer.trace.notes)))
    error, text = answer.error, answer.text
    return replace(
        answer,
        answers=[secrets.scrubbed_reply(each) for each in answer.answers],
        error=error and secrets.scrubbed(error),
        text=text and secrets.scrubbed_reply(text),
    )


def described(error: BaseException, system: Configured[Any]) -> str:
    """An exception of `system` in one line that can be stored."""
    # Secrets go before the line is shortened, which could leave half of one.
    text = system.secrets.scrubbed(str(error)).strip()
    line = f"{type(error).__name__}: {first_line(Exception(text))}" if text else type(error).__name__
    return line.encode(errors="replace").decode()


def _results(system: System[Any], inputs: Sequence[SystemInput]) -> list[Any]:
    returned: Any = system.answer_batch(inputs)
    if isawaitable(returned):
        (returned,) = await_all([returned], 1, system.timeout)
        if isinstance(returned, BaseException):
            raise returned
    # Going through a table or a text would give its columns' names or its letters.
    if isinstance(returned, str) or hasattr(returned, "columns"):
        raise TypeError(
            f"answer_batch must return a list with one result for each input, not {type(returned).__name__}"
        )
    results = list(returned)
    if len(results) != len(inputs):
        raise ValueError(f"answer_batch returned {len(results)} results for {len(inputs)} inputs")
    return await_all(results, system.concurrency, system.timeout) if any(map(isawaitable, results)) else results
