"""Hashes that are the same in every process and on every platform."""

import json
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

_KEY = np.dtype([("start", ">u8"), ("rest", ">u4")])


def digest(*parts: object) -> str:
    """A 128-bit fingerprint of JSON-like values."""
    return _hex(json.dumps(parts, sort_keys=True))


def digest_of_json(*parts: str) -> str:
    """`digest` of values that are given as their JSON, with sorted keys."""
    return _hex(f"[{', '.join(parts)}]")


def _hex(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()


class Hasher:
    """A function from strings to a sort key."""

    def __init__(self, salt: bytes) -> None:
        self._salted = blake2b(salt, digest_size=_KEY.itemsize)

    def __call__(self, *item: str) -> bytes:
        state = self._salted.copy()
        state.update("\0".join(item).encode())
        return state.digest()

    def order(self, items: Iterable[Sequence[str]]) -> list[int]:
        """The positions of `items`, by rising key. Twice as fast as sorting with a call for each."""
        keys, fresh_state = [], self._salted.copy
        for text in map(str.encode, map("\0".join, items)):
            state = fresh_state()
            state.update(text)
            keys.append(state.digest())
        return _rising(keys, np.frombuffer(b"".join(keys), _KEY)["start"].astype(np.uint64))


def hasher(purpose: str, *scope: object) -> Hasher:
    """Orders drawn for different purposes or scopes are unrelated."""
    return Hasher(bytes.fromhex(digest(purpose, *scope)))


def shuffled(size: int, purpose: str, *scope: object) -> list[int]:
    """The numbers below `size`, in an order that is fixed by the purpose and scope."""
    # Python keeps the stream of `random()` the same across versions, which it does not promise of `shuffle`.
    stream = iter(Random(int(digest(purpose, *scope), 16)).random, None)
    keys = np.fromiter(stream, float, size)
    return _rising(keys, keys)


def _rising(keys: Any, rough_keys: NDArray[Any]) -> list[int]:
    """The positions of `keys`, stably sorted. `rough_keys` are numbers that rise with them, and seldom tie."""
    # NumPy's unstable sort is several times as fast, and without ties there is only one order.
    order = rough_keys.argsort()
    in_order = rough_keys[order]
    return order.tolist() if (in_order[:-1] < in_order[1:]).all() else sorted(range(len(keys)), key=keys.__getitem__)
