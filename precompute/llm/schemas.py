"""JSON schemas for `schema` mode.

They keep to what OpenAI's strict mode, vLLM, llama.cpp and Ollama share: an object at the root, every property
required and no others, and no keywords but `type`, `enum`, `items`, `minItems` and `maxItems`.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from precompute.llm.options import Options

Parsed = TypeVar("Parsed")
Schema = Mapping[str, Any]

# OpenAI takes 1,000 enum values in a schema, and 15,000 characters in one enum of over 250. The scores need 21.
_MOST_VALUES, _MANY_VALUES, _MOST_CHARACTERS = 970, 250, 15_000
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|["\[\]{},]')


class NotToSchema(Exception):
    """A whole reply that no server which kept to the schema could have given."""


def array(items: Schema, least: int = 0, most: int | None = None) -> Schema:
    """The schema of a list. An upper bound also stops a model that would repeat itself."""
    return {"type": "array", "items": items} | {key: n for key, n in (("minItems", least), ("maxItems", most)) if n}


def record(properties: Mapping[str, Schema]) -> Schema:
    """The schema of an object with exactly these properties, in this order."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


STRING: Schema = {"type": "string"}
BOOLEAN: Schema = {"type": "boolean"}
STRINGS = array(STRING)


@dataclass(frozen=True)
class Shape(Generic[Parsed]):
    """A reply as one JSON object."""

    request: str
    properties: Mapping[str, Schema]
    convert: Callable[[dict[str, Any]], Parsed | None]
    example: Callable[[str], dict[str, Any]]
    """The object that says what a worked example's reply says."""

    @property
    def schema(self) -> str:
        return json.dumps(record(self.properties), ensure_ascii=False)

    def write_example(self, text: str) -> str:
        """A worked example's reply, as JSON."""
        return json.dumps(self.example(text), ensure_ascii=False)

    def read(self, text: str, cut_off: bool) -> Parsed | None:
        """Of a reply that was cut off, the parts that are whole are read."""
        text = re.sub(r"\A```\w*|```\Z", "", text).strip()
        try:
            # JSON can spell half a surrogate pair, which no file can hold.
            whole = json.dumps(json.loads(_closed(text) if cut_off else text, strict=False), ensure_ascii=False)
            value = json.loads(whole.encode(errors="replace"))
            if not _fits(value, record(self.properties), cut_off):
                raise ValueError
            return self.convert(value)
        except (ValueError, KeyError, RecursionError):
            if cut_off or not text:
                return None
            raise NotToSchema from None


class Allowed:
    """A string that must be one of some options."""

    def __init__(self, options: Sequence[str]) -> None:
        self._options = Options(options)
        self._by_literal: dict[str, str] = {}
        for option in options:
            # OpenAI refuses a literal that JSON would have to escape.
            literal = re.sub(r"[\x00-\x1f\\]", " ", option).replace('"', "'")
            while literal != option and (literal in self._by_literal or literal in options):
                literal += "'"
            self._by_literal[literal] = option

    @property
    def schema(self) -> Schema:
        """Any string, if the options are more than a server would take."""
        literals = list(self._by_literal)
        too_long = len(literals) > _MANY_VALUES and sum(map(len, literals)) > _MOST_CHARACTERS
        return STRING if too_long or len(literals) > _MOST_VALUES else {**STRING, "enum": literals}

    def among(self, written: Sequence[str]) -> list[str] | None:
        """The options that `written` names; None if it names only other things."""
        found = (self._by_literal.get(each) or self._options.named(each) for each in written)
        return list(dict.fromkeys(option for option in found if option)) or (None if written else [])


def answer_passage(answers: Sequence[str]) -> str:
    """Answers in a form that the reader takes as they are."""
    return json.dumps({"answers": answers}, ensure_ascii=False)


def _fits(value: Any, schema: Schema, partly: bool) -> bool:
    """Whether the types are right, so that converting is safe."""
    if schema["type"] == "object":
        return isinstance(value, dict) and all(
            _fits(value[key], part, partly) if key in value else partly for key, part in schema["properties"].items()
        )
    if schema["type"] == "array":
        return isinstance(value, list) and all(_fits(item, schema["items"], partly) for item in value)
    return type(value) in {"string": (str,), "boolean": (bool,), "number": (int, float)}[schema["type"]]


def _closed(text: str) -> str:
    """JSON that was cut off, up to its last whole property or list item, with its brackets closed."""
    closers, whole = "", (0, "")
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == '"':
            break
        if token[0] in ("[", "{"):
            closers = {"[": "]", "{": "}"}[token[0]] + closers
        elif token[0] in ("]", "}"):
            closers = closers[1:]
            whole = token.end(), closers
        elif token[0] == "," and closers in ("}", "]}"):
            whole = token.start(), closers
    return text[: whole[0]] + whole[1]
