"""Sending requests no faster than a server's rate limit allows."""

import re
from collections.abc import Mapping
from concurrent.futures import CancelledError
from email.utils import parsedate_to_datetime
from threading import Event, Lock
from time import monotonic, time

PATIENCE = 300
"""The seconds for which a rate limit is waited out. One that is counted by the minute has long passed by then."""
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 30
_FIRST_GAP, _LONGEST_GAP = 0.05, 4
_GAP_LEFT_BY_AN_ANSWER = 0.9


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a response asks to wait, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", given := headers.get(name, "")):
            return float(given) * unit
    try:
        return max(0, parsedate_to_datetime(given).timestamp() - time())
    except (ValueError, OverflowError):
        return 0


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
