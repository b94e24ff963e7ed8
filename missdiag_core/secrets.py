"""Keeping passwords and keys among a user's settings out of all that is stored."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from missdiag_core.protocol.hashing import digest

_SECRET = re.compile(
    r"(^|_)(password|passwd|passphrase|pass|pwd|secret|credentials?|auth|authorization|cookie"
    r"|(api|access|secret|private|auth|bearer|hf)_?(key|token)s?)$"
)
# `db_pass` is a password, but `second_pass` and `top_k_per_pass` change the answers, and must be stored.
_NO_SECRET = re.compile(r"(^|_)(first|second|third|last|final|single|one|two|multi|forward|backward|per|max|num)_pass$")
_DOUBTFUL = re.compile(r"(^|_)(key|token)$")
_LIKE_A_KEY = re.compile(r"(sk-|hf_|Bearer |Basic )\S{16,}")
_IN_ADDRESS = re.compile(r"(://[^/:@\s]*:)[^/\s]+(?=@)|(\b\w*(?:key|token|password|pwd|secret|sig)=)[^&;\s]+", re.I)
_SHORTEST_SOUGHT = 6
_LEFT_OUT = "***"


def is_secret_name(name: str) -> bool:
    """Whether a setting of this name may hold a secret."""
    return _is_surely_secret(name) or bool(_DOUBTFUL.search(_words(name)))


def masked(value: Any, name: str = "") -> Any:
    """A JSON value without its secrets.

    What is surely one is left out, so that a new key resumes a sweep. `sort_key` or `stop_token` may be one, or may
    change the answers, so a digest stands for it.
    """
    if _is_surely_secret(name) and not isinstance(value, bool | None):
        return _LEFT_OUT
    if isinstance(value, Mapping):
        return {key: masked(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, name) for item in value]
    if not isinstance(value, str):
        return value
    if _DOUBTFUL.search(_words(name)) or _LIKE_A_KEY.fullmatch(value):
        return f"digest {digest(value)[:12]}"
    return _IN_ADDRESS.sub(lambda found: (found[1] or found[2]) + _LEFT_OUT, value)


def lacks_secret(value: Any) -> bool:
    """Whether `masked` took something out of a JSON value."""
    return bool(re.search(r"\*\*\*|digest [0-9a-f]{12}", json.dumps(value)))


def secrets_in(value: Any, shown: Any) -> Iterator[str]:
    """The texts of a JSON value that `shown`, its masked twin, lacks. Short ones would be found by chance."""
    if isinstance(value, Mapping | list):
        for key in value if isinstance(value, Mapping) else range(len(value)):
            yield from secrets_in(value[key], shown if isinstance(shown, str) else shown[key])
    elif isinstance(value, str) and value != shown:
        parts = [found[0].removeprefix(found[1] or found[2]) for found in _IN_ADDRESS.finditer(value)]
        yield from (text for text in (value, value.removeprefix("Bearer "), *parts) if len(text) >= _SHORTEST_SOUGHT)


def without(secrets: Sequence[str], value: Any) -> Any:
    """A JSON value with `secrets` taken out of all its texts."""
    if isinstance(value, dict):
        return {key: without(secrets, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without(secrets, item) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, _LEFT_OUT)
    return value


def _is_surely_secret(name: str) -> bool:
    return bool(_SECRET.search(_words(name))) and not _NO_SECRET.search(_words(name))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
