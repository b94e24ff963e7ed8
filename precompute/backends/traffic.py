"""When a request may go to a server: among others or alone, and no faster than its rate limit allows."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from threading import Condition, Event, Lock
from time import monotonic

PATIENCE = 300
"""The seconds for which a rate limit is waited out. One that is counted by the minute has long passed by then."""
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 30
_FIRST_GAP, _LONGEST_GAP = 0.05, 4
_GAP_LEFT_BY_AN_ANSWER = 0.9


class Traffic:
    def __init__(self) -> None:
        self._entry = Lock()
        self._changed = Condition()
        self._under_way = 0

    @contextmanager
    def among_others(self) -> Iterator[None]:
        with self._entry, self._changed:
            self._under_way += 1
        try:
            yield
        finally:
            with self._changed:
                self._under_way -= 1
                self._changed.notify()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Admits no other request, and waits for those under way."""
        with self._entry:
            with self._changed:
                self._changed.wait_for(lambda: not self._under_way)
            yield


class RateLimiter:
    """A rate limit holds for all requests, so one refusal pauses them all, and spaces out those that follow."""

    def __init__(self) -> None:
        self._lock, self._closed = Lock(), Event()
        self._next = self._gap = self._pause = self._waited = 0.0
        self._pauses = 0

    def wait_for_turn(self) -> int:
        """Returns the number of pauses so far, for `slow_down`."""
        while not self._closed.is_set():
            with self._lock:
                if (now := monotonic()) >= self._next:
                    self._next = now + self._gap
                    return self._pauses
                seconds = self._next - now
            self.sleep(seconds)
        raise CancelledError

    def slow_down(self, pauses: int, wait: float) -> bool:
        """After a refusal that asked for `wait` seconds. False if the limit lasts too long to wait for."""
        with self._lock:
            # Requests that were under way together are refused together, and count once.
            if pauses == self._pauses:
                self._pauses += 1
                self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
                self._gap = min(max(2 * self._gap, _FIRST_GAP), _LONGEST_GAP)
                self._waited += max(self._pause, wait)
            if max(self._waited, wait) > PATIENCE:
                return False
            self._next = max(self._next, monotonic() + max(self._pause, wait))
            return True

    def speed_up(self) -> None:
        """After an answer."""
        with self._lock:
            self._pause = self._waited = 0
            self._gap *= _GAP_LEFT_BY_AN_ANSWER

    def sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    def close(self) -> None:
        """Ends every wait, which would otherwise outlast Ctrl-C."""
        self._closed.set()
