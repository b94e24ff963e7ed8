"""What pages ask for again and again, and several visitors alike. It is forgotten with its study."""

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import pandas as pd

_USUALLY_KEPT = 64
_CHANGING = threading.Lock()
Memory = dict[Hashable, dict[Hashable, Any]]
"""By function and then by arguments, the one that was used last at the end."""


class Subject(Protocol):
    """A study, a view or a pair."""

    @property
    def memory(self) -> Memory: ...

    @property
    def key(self) -> Hashable:
        """Tells it from the others that share its memory, without keeping a study alive."""


Of = TypeVar("Of", bound=Subject)
More = ParamSpec("More")
Result = TypeVar("Result")


def remembered(
    work_out: Callable[Concatenate[Of, More], Result], most: int = _USUALLY_KEPT
) -> Callable[Concatenate[Of, More], Result]:
    """`work_out`, which now runs once for a subject and its other arguments. The `most` latest results are kept.

    Those arguments must be hashable, or lists. A result must not refer to a study, and the caller may change
    only a table or a list.
    """

    @wraps(work_out)
    def recall(subject: Of, /, *args: More.args, **kwargs: More.kwargs) -> Result:
        known = subject.memory.setdefault(work_out, {})
        key = subject.key, *map(_hashable, args), *((name, _hashable(value)) for name, value in kwargs.items())
        # No lock is held meanwhile: the work may wait for the file, whose holder may be waiting here.
        if (result := known.get(key)) is None:
            result = work_out(subject, *args, **kwargs)
        with _CHANGING:
            known.pop(key, None)
            known[key] = result
            if len(known) > most:
                del known[next(iter(known))]
        return _own(result)

    return recall


def briefly_remembered(work_out: Callable[Concatenate[Of, More], Result]) -> Callable[Concatenate[Of, More], Result]:
    """As `remembered`, for results with a row for each instance: enough are kept for a few visitors."""
    return remembered(work_out, most=8)


def _own(result: Any) -> Any:
    if isinstance(result, pd.DataFrame):
        return result.copy(deep=False)
    return list(result) if isinstance(result, list) else result


def _hashable(value: Any) -> Hashable:
    return tuple(value) if isinstance(value, list) else value
