"""Keeping Ctrl-C and other requests to stop out of the moments in which they would do harm."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stops:
    def __init__(self) -> None:
        self.received: list[int] = []
        self._allowed = False

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """A part of the held block that a stop ends at once, with `KeyboardInterrupt`."""
        try:
            self._allowed = True
            if self.received:
                raise KeyboardInterrupt
            yield
        finally:
            self._allowed = False

    def note(self, number: int, _: object) -> None:
        insists = number == signal.SIGINT and number in self.received
        self.received.append(number)
        if self._allowed or insists:
            self._allowed = False
            raise KeyboardInterrupt


@contextmanager
def stops_held() -> Iterator[Stops]:
    """Ctrl-C, SIGTERM and SIGHUP take effect when the block ends, and a second Ctrl-C at once."""
    stops = Stops()
    in_main = threading.current_thread() is threading.main_thread()
    heard = [number for number in _SIGNALS if in_main and signal.getsignal(number) not in (signal.SIG_IGN, None)]
    previous = {number: signal.signal(number, stops.note) for number in heard}
    try:
        yield stops
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        for number in set(stops.received) - {signal.SIGINT}:
            signal.raise_signal(number)
    if signal.SIGINT in stops.received:
        raise KeyboardInterrupt
