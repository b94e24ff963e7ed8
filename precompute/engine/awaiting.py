"""Running a user's `async` code from ours, which is not, whether or not the caller has a running loop."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from inspect import isawaitable, iscoroutine
from typing import Any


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
