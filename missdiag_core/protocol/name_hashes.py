"""Which names are nodes of a graph that is too large, or too private, to store."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from missdiag_core.protocol.graph import Edge, nodes_of
from missdiag_core.protocol.text import name_key

_HASH = np.dtype("<u4")


class NameHashes:
    """A set of names, held as 32-bit hashes. Among a million, one other name in 4,000 seems to be there too."""

    def __init__(self, packed: Iterable[bytes] = ()) -> None:
        self._parts = list(packed)

    def add(self, edges: Iterable[Edge], labels: Mapping[str, str]) -> None:
        """The ids and labels of the edges' nodes."""
        nodes = set(nodes_of(edges))
        names = nodes.union(map(labels.get, nodes, nodes)) if labels else nodes
        self._parts.append(np.fromiter(map(_hash, names), _HASH, len(names)).tobytes())
        vars(self).pop("_hashes", None)

    def pack(self) -> bytes:
        """The same bytes for the same names."""
        return self._hashes.tobytes()

    def __contains__(self, name: str) -> bool:
        place = self._hashes.searchsorted(wanted := _HASH.type(_hash(name)))
        return bool(wanted in self._hashes[place : place + 1])

    @cached_property
    def _hashes(self) -> NDArray[np.uint32]:
        # `np.unique` takes ten times as long, and several times the memory.
        hashes = np.sort(np.frombuffer(b"".join(self._parts), _HASH))
        return np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])


def _hash(name: str) -> int:
    """Looser than scoring: another spelling of a node's name is still that node."""
    # Most names are plain, and a large benchmark has millions.
    is_plain = name.isascii() and name.replace(" ", "").isalnum()
    key = " ".join(name.lower().split()) if is_plain else name_key(name)
    return crc32(key.removeprefix("the ").encode(errors="replace"))
