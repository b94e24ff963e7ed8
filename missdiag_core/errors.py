"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class MissDiagError(Exception):
    """A problem that the user can fix. The message says where it is, why, and what to do."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> MissDiagError:
    """The error for a mistyped name, with the nearest real one."""
    choices = list(known)
    nearest = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return MissDiagError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices) or '(none)'}.")


def missing_extra(purpose: str, extra: str) -> MissDiagError:
    return MissDiagError(f'{purpose} needs the "{extra}" extra. In a clone of MissDiag, run: pip install ".[{extra}]"')


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
