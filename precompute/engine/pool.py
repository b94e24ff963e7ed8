"""What runs batches, and the pool that does so in this process."""

import gc
import sys
from collections.abc import Callable, Generator, Iterable
from threading import Lock
from typing import Any, Protocol

from precompute.backends.base import Backend

Factory = Callable[[], Callable[[Any], Any]]
"""Loads a model, and returns the function that answers a batch with it. It must be picklable."""


class Pool(Protocol):
    def map(self, batches: Iterable[Any]) -> Generator[Any]:
        """The result of each batch, in order."""

    def close(self) -> None: ...


class LocalPool:
    def __init__(self, factory: Factory, owns_model: bool = True) -> None:
        """Without `owns_model`, the weights are the caller's, and closing has no garbage to wait for."""
        self._factory, self._owns_model = factory, owns_model
        self._work: Callable[[Any], Any] | None = None
        self._loading = Lock()

    def map(self, batches: Iterable[Any]) -> Generator[Any]:
        for batch in batches:
            with self._loading:
                work = self._work = self._work or self._factory()
            yield work(batch)

    def close(self) -> None:
        if isinstance(self._work, Backend):
            self._work.close()
        self._work = None
        if torch := sys.modules.get("torch"):
            if self._owns_model:
                gc.collect()
            torch.cuda.empty_cache()
