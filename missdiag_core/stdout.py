"""Keeping a user's prints out of standard output, which is for results."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress

_LOCK = threading.Lock()
_UNDO = ExitStack()
_users = 0


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Also those of C libraries and child processes. Blocks may overlap, in any threads."""
    global _users
    with _LOCK:
        if not _users:
            _divert()
        _users += 1
    try:
        yield
    finally:
        with _LOCK:
            _users -= 1
            if not _users:
                _UNDO.close()


def _divert() -> None:
    # A stream may be missing or closed.
    with suppress(AttributeError, OSError, ValueError):
        sys.stdout.flush()
        saved = os.dup(1)
        _UNDO.callback(os.close, saved)
        os.dup2(2, 1)
        _UNDO.callback(os.dup2, saved, 1)
        # For code that took hold of the stream earlier, as a logging handler does.
        _UNDO.callback(sys.stdout.flush)
    _UNDO.enter_context(redirect_stdout(sys.stderr))
