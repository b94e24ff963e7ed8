"""Reads its orders and then questions from standard input, and writes a reply to each on standard output."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.live.messages import GRACE_SECONDS, Orders, Question, WorkerReply, as_line
from missdiag_core.stdin import take_stdin
from precompute.sweep.live.answering import LiveSystems


def main() -> None:
    incoming, outgoing = _private_pipes()
    lines = SimpleQueue[bytes]()
    Thread(target=_listen, args=(incoming, lines), daemon=True).start()

    def reply(work: Callable[[], WorkerReply]) -> None:
        try:
            line = as_line(work())
        except MissDiagError as error:
            line = as_line(WorkerReply(problem=str(error)))
        except Exception as error:  # a model or a broken install can raise anything
            line = as_line(WorkerReply(problem=f"{type(error).__name__}: {first_line(error)}"))
        outgoing.write(line)
        outgoing.flush()

    orders = Orders(**json.loads(lines.get()))
    os.chdir(orders.folder)
    reply((systems := LiveSystems(orders)).prepare)
    while True:
        reply(partial(systems.answer, Question(**json.loads(lines.get()))))


def _private_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Whatever a system reads or prints then leaves them alone."""
    pipes = os.fdopen(take_stdin(), "rb"), os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return pipes


def _listen(incoming: BinaryIO, lines: SimpleQueue[bytes]) -> None:
    """The pipe closes however the dashboard ends, and this process follows, also in the middle of an answer."""
    for line in incoming:
        lines.put(line)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    main()
