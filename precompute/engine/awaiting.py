"""Running a user's `async` code from ours, which is not, whether or not the caller has a running loop."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from inspect import isawaitable, iscoroutine
from typing import Any

_SECONDS_TO_UNWIND = 1.0


def timed_out(seconds: float) -> TimeoutError:
    """The failure of a call that took more than `seconds`."""
    return TimeoutError(f"it took more than {seconds:g} s; to allow longer, use --set timeout=SECONDS")


class Awaited:
    """An awaitable under way on the shared loop."""

    def __init__(self, awaitable: Awaitable[Any]) -> None:
        self.ended: Future[Any] = Future()
        """Gets its result, or the exception that it raised. Even after `cancel`, only once it has really ended."""
        self._loop = _loop(os.getpid())
        self._loop.call_soon_threadsafe(self._start, awaitable)

    def cancel(self) -> None:
        self._loop.call_soon_threadsafe(lambda: self._task.cancel())

    def _start(self, awaitable: Awaitable[Any]) -> None:
        self._task = self._loop.create_task(_outcome(awaitable))
        self._task.add_done_callback(
            lambda task: self.ended.set_result(asyncio.CancelledError() if task.cancelled() else task.result())
        )


def await_all(values: Sequence[Any], concurrency: int, seconds: float) -> list[Any]:
    """`values`, with the result or the exception of each awaitable in its place.

    At most `concurrency` run at a time, and each is cancelled `seconds` after it starts.
    """
    gate = asyncio.Semaphore(concurrency)

    async def settled(value: Any) -> Any:
        if not isawaitable(value):
            return value
        try:
            async with gate, asyncio.timeout(seconds) as limit:
                # In a task of its own, so that code which cancels its task fails alone.
                result = await asyncio.create_task(_outcome(value))
            return timed_out(seconds) if limit.expired() else result
        except TimeoutError:
            return timed_out(seconds)
        except asyncio.CancelledError as error:
            if iscoroutine(value):
                value.close()
            return error

    async def together() -> list[Any]:
        return await asyncio.gather(*map(settled, values))

    running = Awaited(together())
    try:
        return running.ended.result()
    finally:
        running.cancel()


async def _outcome(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    except BaseException as error:  # a `SystemExit` would end the loop
        return error


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One for the life of a process, since clients and locks stay bound to the loop that first used them."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            # A task that the user's code started can still stop the loop, with an exit of its own.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=run, name="missdiag-async", daemon=True).start()
    return loop


# Calls of a user's service, `async` or not, that end on time.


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
