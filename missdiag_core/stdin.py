"""Keeping the pipe from a parent process to ourselves."""

import os
import sys
from pathlib import Path


def take_stdin() -> int:
    """Moves standard input to a new descriptor, and returns that. Whatever else reads it then finds it empty."""
    taken = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    return taken
