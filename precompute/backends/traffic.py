"""When a request may go to a server: among others, or alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Lock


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
