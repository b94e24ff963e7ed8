"""How a pipeline hands a call to whoever runs it."""

from collections.abc import Generator
from dataclasses import dataclass

from precompute.backends.base import Call, Reply


@dataclass(frozen=True)
class Ask:
    """`await Ask(call)` hands the call to the scheduler, and gives back its cache key and the reply."""

    call: Call

    def __await__(self) -> Generator[Call, tuple[str, Reply], tuple[str, Reply]]:
        return (yield self.call)
