"""How an instance waits in a plan, which every system reads: with its edges as numbers, and without its indexes."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.numbered import Numbered

_FIELDS = [name for name in Instance.__dataclass_fields__ if name != "edges"]
_WORTH_KEEPING = ("input_digest", "source_to_gold")
"""The cached properties that are small, and slow to compute."""


def compact(instance: Instance) -> Instance:
    """A stand-in that is only for pickling. What is unpickled is an equal instance."""
    return cast("Instance", _StandIn(instance))


@dataclass
class _StandIn:
    instance: Instance

    def __reduce__(self) -> tuple[Any, ...]:
        held, (terms, numbers) = vars(self.instance), self.instance.numbered
        fields = {name: held[name] for name in _FIELDS}
        cached = {name: held[name] for name in _WORTH_KEEPING if name in held}
        return _restored, (fields, cached, terms, numbers.tobytes(), numbers.dtype.char)


def _restored(fields: dict[str, Any], cached: dict[str, Any], terms: list[str], numbers: bytes, kind: str) -> Instance:
    numbered = Numbered(terms, np.frombuffer(numbers, kind))
    instance = Instance(edges=numbered.edges(), **fields)
    vars(instance).update(cached, numbered=numbered)
    return instance
