"""One worker process. It is reached through its own pipes and listens nowhere, so nobody else can put it to work."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread

from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import GRACE_SECONDS, Orders, Question, WorkerReply, as_line

_POLL_SECONDS = 0.1


class Died(MissDiagError):
    """The worker ended without being told to."""


class Process:
    def __init__(self, command: Sequence[str]) -> None:
        # In a session of its own, so that Ctrl-C reaches it only as our SIGTERM.
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._lines = SimpleQueue[bytes]()
        Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, message: Orders | Question, seconds: float) -> WorkerReply:
        """Raises `Died`, or `TimeoutError` if no reply comes within `seconds`."""
        # From a thread, since a frozen worker would block a long line for ever.
        Thread(target=self._send, args=[as_line(message)], daemon=True).start()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            # Its own children may keep the pipe open, so the end of that would not tell.
            was_alive = self.alive
            with suppress(Empty):
                return WorkerReply.of(self._lines.get(timeout=_POLL_SECONDS))
            if not was_alive:
                status = self._child.returncode
                raise Died(f"was ended by signal {-status}" if status < 0 else f"ended with status {status}")
        raise TimeoutError

    def stop(self) -> None:
        """SIGTERM first, so that a system can undo what it was in the middle of."""
        self._child.terminate()
        try:
            self._child.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def _send(self, line: bytes) -> None:
        assert self._child.stdin
        with suppress(OSError):
            self._child.stdin.write(line)
            self._child.stdin.flush()

    def _listen(self) -> None:
        assert self._child.stdout
        with self._child.stdout as lines:
            for line in lines:
                # Anything else was printed before the worker took this pipe for itself, or cut off by its end.
                if line.startswith(b"{") and line.endswith(b"}\n"):
                    self._lines.put(line)
