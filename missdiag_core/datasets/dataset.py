"""A data set: the instances that a protocol made of some data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from missdiag_core.protocol.instance import Instance
from missdiag_core.spool import Spool


@dataclass(frozen=True)
class Dataset:
    name: str
    instances: Spool[Instance]
    severities: tuple[float, ...]
    identity: Mapping[str, Any]
    """The protocol, with files known by their content. Two data sets that differ here are never pooled."""
    about: Mapping[str, Any]
    """What readers of the results should know: the layout, the files' names, credits and skipped rows."""
    draws: int = 1
    placebo: bool = False
    """Neither this nor `draws` is part of `identity`: like severities, both can be added to a finished run."""
    node_names: bytes = b""
    """The `NameHashes` of all that was read: the graph, the background and every row."""

    def __len__(self) -> int:
        return len(self.instances)

    def __iter__(self) -> Iterator[Instance]:
        return iter(self.instances)
