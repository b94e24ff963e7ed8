"""Hashes that are the same in every process and on every platform."""

import json
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from random import Random

import numpy as np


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
        self._salted = blake2b(salt, digest_size=12)

    def __call__(self, *item: str) -> bytes:
        state = self._salted.copy()
        state.update("\0".join(item).encode())
        return state.digest()

    def order(self, items: Iterable[Sequence[str]]) -> list[int]:
        """The positions of `items`, by rising key. Twice as fast as sorting with a call for each."""
        keys, fresh_state = [], self._salted.copy
        for item in items:
            state = fresh_state()
            state.update("\0".join(item).encode())
            keys.append(state.digest())
        return np.frombuffer(b"".join(keys), "S12").argsort(kind="stable").tolist()


def hasher(purpose: str, *scope: object) -> Hasher:
    """Orders drawn for different purposes or scopes are unrelated."""
    return Hasher(bytes.fromhex(digest(purpose, *scope)))


def shuffled(size: int, purpose: str, *scope: object) -> list[int]:
    """The numbers below `size`, in an order that is fixed by the purpose and scope."""
    # Python keeps the stream of `random()` the same across versions, which it does not promise of `shuffle`.
    stream = iter(Random(int(digest(purpose, *scope), 16)).random, None)
    return np.fromiter(stream, float, size).argsort(kind="stable").tolist()
