"""Calls of a user's service, `async` or not, that end on time."""

import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from inspect import isawaitable
from typing import Any

from precompute.engine.awaiting import Awaited, timed_out

_SECONDS_TO_UNWIND = 1.0


class _Alarm(BaseException):
    """Not an `Exception`, which a client's retry loop would swallow."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._started: list[Future[Any]] = []

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """The result of `method`, awaited if need be. Raises what it raises, and `TimeoutError` if it is late."""
        run = self._under_alarm if _has_alarm() else self._in_thread
        result = run(lambda: method(*arguments))
        if not isawaitable(result):
            return result
        running = Awaited(result)
        try:
            return self._result(running.ended)
        finally:
            running.cancel()
            wait([running.ended], _SECONDS_TO_UNWIND)

    def all_ended(self) -> bool:
        """Waits, as long as a call may take, for those that were given up on and could not be stopped."""
        self._started = list(wait(self._started, self._seconds).not_done)
        return not self._started

    def _result(self, ended: Future[Any]) -> Any:
        self._started.append(ended)
        if not wait([ended], self._seconds).done:
            raise timed_out(self._seconds)
        if isinstance(result := ended.result(), BaseException):
            raise result
        return result

    def _under_alarm(self, call: Callable[[], Any]) -> Any:
        """In this thread, since a connection may be tied to it, and since only here can a call be interrupted."""
        armed = True

        def ring(*_: object) -> None:
            if armed:
                raise _Alarm

        previous, began = signal.signal(signal.SIGALRM, ring), time.monotonic()
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, self._seconds, _SECONDS_TO_UNWIND)
                result = call()
            finally:
                armed = False
        except _Alarm:
            raise timed_out(self._seconds) from None
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
        # What a call returns after catching the alarm is its fallback, and no answer.
        if time.monotonic() - began > self._seconds:
            raise timed_out(self._seconds)
        return result

    def _in_thread(self, call: Callable[[], Any]) -> Any:
        ended: Future[Any] = Future()

        def run() -> None:
            try:
                ended.set_result(call())
            except BaseException as error:
                ended.set_result(error)

        threading.Thread(target=run, daemon=True).start()
        return self._result(ended)


def _has_alarm() -> bool:
    """False on Windows, outside the main thread, and where the caller has an alarm of its own."""
    in_main = threading.current_thread() is threading.main_thread()
    return in_main and hasattr(signal, "setitimer") and not signal.getitimer(signal.ITIMER_REAL)[0]
