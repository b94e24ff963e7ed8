"""What runs batches, and the pool that does so in this process."""

import gc
import sys
from collections.abc import Callable, Generator, Iterable
from threading import Lock
from typing import Any, Protocol

Factory = Callable[[], Callable[[Any], Any]]
"""Loads a model, and returns the function that answers a batch with it. It must be picklable."""


class Pool(Protocol):
    def map(self, batches: Iterable[Any]) -> Generator[Any]:
        """The result of each batch, in order."""

    def close(self) -> None: ...


class LocalPool:
    def __init__(self, factory: Factory) -> None:
        self._factory = factory
        self._work: Callable[[Any], Any] | None = None
        self._loading = Lock()

    def map(self, batches: Iterable[Any]) -> Generator[Any]:
        for batch in batches:
            with self._loading:
                work = self._work = self._work or self._factory()
            yield work(batch)

    def close(self) -> None:
        self._work = None
        if torch := sys.modules.get("torch"):
            gc.collect()
            torch.cuda.empty_cache()
