"""Answers given as data: JSON, or a list of quoted strings. Nothing is executed."""

import json
import re
from typing import Any

_KEY = re.compile(r"""["'](?:final[ _]?)?answers?(?:[ _]?(?:list|entities|entity|names?))?["']\s*:\s*""", re.IGNORECASE)
_NAME_KEYS = ("answer", "answers", "name", "label", "entity", "value", "text", "result", "results")
_QUOTED = re.compile(r"""\s*(?:"((?:[^"\\\n]|\\.)*)"|'((?:[^\\\n]|\\.){0,300}?)')\s*(?:,|(\])|\Z)""")
_LIST_START = re.compile(r"""^[ \t]*(?=\[\s{0,40}["'{\]])""", re.MULTILINE)
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_TRIES = 8


def keyed_answers(text: str) -> list[str] | None:
    """The value of the last key such as "answer", wherever its object stands and even if that is never closed."""
    for key in reversed(list(_KEY.finditer(text))[-_TRIES:]):
        if (names := _value_at(text, key.end())) is not None:
            return names
    return None


def listed_answers(text: str) -> list[str] | None:
    """The names in a text that is all one array or object, or else in the last array of strings to begin a line."""
    if text.startswith(("[", "{")):
        try:
            return _names_in(_DECODER.decode(text.rstrip(". ")))
        except (ValueError, RecursionError):
            pass
    for start in reversed(list(_LIST_START.finditer(text))[-_TRIES:]):
        if (names := _value_at(text, start.end())) is not None:
            return names
    return None


def _value_at(text: str, position: int) -> list[str] | None:
    try:
        return _names_in(_DECODER.raw_decode(text, position)[0])
    except (ValueError, RecursionError):
        pass
    if single := re.compile(r"'([^\n]{0,300}?)'\s*[,}]").match(text, position):
        return [single[1]]
    # Python's quotes, or an array that was cut off: the strings that are whole still count.
    names: list[str] = []
    if text.startswith("[", position):
        position += 1
        while item := _QUOTED.match(text, position):
            names.append(re.sub(r"\\(['\"\\])", r"\1", item[1] or item[2] or ""))
            position = item.end()
            if item[3]:
                break
    return names or None


def _names_in(value: Any, in_list: bool = False) -> list[str] | None:
    if value is None:
        return []
    if isinstance(value, bool):
        return ["yes" if value else "no"]
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which no file can hold.
        return [value.encode(errors="replace").decode().strip()]
    if isinstance(value, dict):
        fields = {key.lower(): item for key, item in value.items()}
        key = next((key for key in _NAME_KEYS if key in fields), None)
        if key is None and len(fields) == 1 and fields.keys().isdisjoint(("error", "reason", "reasoning")):
            (key,) = fields
        return None if key is None else _names_in(fields[key])
    if in_list and len(value) > 1:
        # A list of lists is a list of triples.
        return None
    items = [_names_in(item, in_list=True) for item in value]
    return None if None in items else [name for item in items for name in item or ()]
