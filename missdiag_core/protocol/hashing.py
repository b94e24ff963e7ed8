"""Hashes that are the same in every process and on every platform."""

import json
from collections.abc import Callable
from hashlib import blake2b
from random import Random

Hasher = Callable[..., bytes]


def digest(*parts: object) -> str:
    """A 128-bit fingerprint of JSON-like values."""
    return blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).hexdigest()


def hasher(purpose: str, *scope: object) -> Hasher:
    """A function from strings to a sort key. Orders drawn for different purposes or scopes are unrelated."""
    salt = bytes.fromhex(digest(purpose, *scope))

    def sort_key(*item: str) -> bytes:
        return blake2b(salt + "\0".join(item).encode(), digest_size=12).digest()

    return sort_key


def shuffled(size: int, purpose: str, *scope: object) -> list[int]:
    """The numbers below `size`, in an order that is fixed by the purpose and scope."""
    # Python keeps the stream of `random()` the same across versions, which it does not promise of `shuffle`.
    random = Random(int(digest(purpose, *scope), 16)).random
    return sorted(range(size), key=lambda _: random())
