"""Saying how two sets of stored settings differ."""

import json
from collections.abc import Mapping
from typing import Any


def differences(
    first: Mapping[str, Any], second: Mapping[str, Any], wording: str = "{} was {!r} and is now {!r}"
) -> str:
    """Each key that differs, with both its values, in words; empty if none does. Values are compared as JSON."""
    first, second = json.loads(json.dumps([first, second]))
    changed = [key for key in {**first, **second} if first.get(key) != second.get(key)]
    return "; ".join(wording.format(key, first.get(key), second.get(key)) for key in changed)
