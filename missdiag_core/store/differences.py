"""Saying how two sets of stored settings differ."""

import json
from collections.abc import Mapping
from typing import Any


def differences(
    first: Mapping[str, Any], second: Mapping[str, Any], wording: str = "{} was {!r} and is now {!r}"
) -> str:
    """Each key that differs, with both its values, in words; empty if none does. Values are compared as JSON."""
    first, second = json.loads(json.dumps([first, second]))
    if "reach" in first | second:
        first, second = {"reach": "all"} | first, {"reach": "all"} | second
    changed = [key for key in {**first, **second} if first.get(key) != second.get(key)]
    if _computes_exactly(first) and _computes_exactly(second):
        changed = [key for key in changed if key != "backend"]
    return "; ".join(wording.format(key, first.get(key), second.get(key)) for key in changed)


def _computes_exactly(settings: Mapping[str, Any]) -> bool:
    """In float32 the local backends give the same replies, so either may go on with the other's work."""
    return settings.get("backend") in ("transformers", "ctranslate2") and settings.get("dtype") == "float32"
