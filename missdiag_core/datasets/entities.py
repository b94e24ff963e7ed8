"""Answers and sources that are more than names: objects, `{id: label}`, SPARQL results, texts in several languages."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.datasets.formats.json_stream import DecimalText
from missdiag_core.datasets.formats.record import field_name, is_blank
from missdiag_core.datasets.limits import BadRow, listed
from missdiag_core.datasets.terms import names_of, text_of
from missdiag_core.protocol.text import name_key

_NAMES = ("entity_name", "entityname", "name", "label", "text", "answer", "value")
_IDS = ("answer_argument", "answerargument", "answer_id", "kb_id", "id", "mid", "qid", "uri", "iri")
_ID = re.compile(r"\S*[\d.:/]\S*")
_LOCAL_NAME = re.compile(r"https?://[^/]+/(?:resource|entity|ns)/(.*\D.*)")


class Entity(NamedTuple):
    name: str
    """Its label or, if it has none, its id."""
    id: str = ""
    aliases: tuple[str, ...] = ()


def yes_or_no(truth: bool) -> dict[str, Any]:
    return {"name": "yes" if truth else "no", "aliases": [str(truth).lower()]}


def has_objects(value: Any) -> bool:
    """As against a name or a flat list of names."""
    try:
        value = unpack(value)
    except BadRow:  # such as the title ['Til Death]
        return False
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, list | dict) for item in value))


def entities_in(value: Any, what: str) -> list[Entity]:
    items = value if isinstance(value := unpack(value), list) else [value]
    return [entity for item in items for entity in _entities(item, what) if entity.name]


def _entities(item: Any, what: str) -> Iterator[Entity]:
    if not isinstance(item, dict):
        first, *others = names_of(item if isinstance(item, list) else [item], what) or [""]
        yield Entity(first, aliases=tuple(others))
        return
    # Parquet gives each object the keys of all the others too, with no value.
    given = {key: value for key, value in item.items() if value is not None}
    fields = {field_name(key): value for key, value in given.items()}
    name, identifier = (next((fields[key] for key in keys if key in fields), None) for keys in (_NAMES, _IDS))
    if isinstance(fields.get("boolean"), bool):
        yield from _entities(yes_or_no(fields["boolean"]), what)
    elif "head" in fields or "results" in fields:
        yield from _bound(fields, what)
    elif isinstance(name, list) and all(isinstance(each, list) and len(each) == len(name) for each in given.values()):
        # The hub's `datasets` writes a list of objects as an object of lists.
        for values in zip(*given.values(), strict=True):
            yield from _entities(dict(zip(given, values, strict=True)), what)
    elif name is not None or identifier is not None:
        identifier = text_of(identifier, f"an id in {what}")
        name = text_of(in_english(name, f"a name in {what}"), f"a name in {what}")
        yield Entity(name or identifier, identifier, tuple(names_of(fields.get("aliases"), "the aliases")))
    elif "en" in _languages(given):
        yield Entity(text_of(in_english(given, what), what))
    elif all(_is_id_with_label(key, label) for key, label in given.items()):
        yield from (
            Entity(text_of(label, what) or text_of(key, what), text_of(key, what)) for key, label in given.items()
        )
    else:
        raise BadRow(
            f"{what} hold an object with no name or id (it has: {listed(given)}); say where the names are, with a dot, "
            "as in --column answers=answer.city"
        )


def _is_id_with_label(key: Any, label: Any) -> bool:
    """ToG writes a literal as its own id. A number after a name is a score."""
    return key == label or (
        isinstance(label, str) and not isinstance(label, DecimalText) and bool(_ID.fullmatch(str(key)))
    )


def _bound(result: Mapping[str, Any], what: str) -> Iterator[Entity]:
    """What a SPARQL result binds to its first variable. Any others say more about the same answer."""
    try:
        variables = (result.get("head") or {}).get("vars") or []
        rows = [
            {key: term for key, term in row.items() if term}
            for row in (result.get("results") or {}).get("bindings") or []
        ]
        # QALD's files do not always call a variable in the head what the rows do.
        first = next((name for name in variables if any(name in row for row in rows)), None)
        terms = [row.get(first) if first else next(iter(row.values()), None) for row in rows]
        values = [(term.get("type"), text_of(term["value"], what)) for term in terms if term]
    except (AttributeError, KeyError, TypeError):
        raise BadRow(f"{what} are not a SPARQL result with `results.bindings` or `boolean`") from None
    for kind, value in values:
        yield Entity(value, aliases=(local,) if kind == "uri" and (local := short_id(value)) else ())


def short_id(iri: str) -> str:
    """What an entity's IRI is in a graph whose nodes are Q42 or Douglas_Adams. Empty for any other address."""
    return unquote(found[1]) if (found := _LOCAL_NAME.fullmatch(iri)) else ""


def in_english(value: Any, what: str) -> Any:
    """`value`, or, if it is a text in several languages, the English one."""
    if not (has_objects(value) and (texts := _languages(unpack(value)))):
        return value
    if "en" not in texts and len(texts) > 1:
        raise BadRow(
            f"{what} is not given in English (it has: {listed(texts)}); choose a language, as in "
            "--column question=question.de"
        )
    return texts.get("en", next(iter(texts.values())))


def _languages(value: Any) -> dict[str, Any]:
    """The first text in each language, from `{language: text}` or QALD's `[{language, string}]`."""
    pairs = list(value.items()) if isinstance(value, dict) else []
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        pairs = [(item.get("language"), item.get("string")) for item in value]
    codes = [re.fullmatch(r"([a-z]{2,3})([- ]\w+)?", name_key(str(language))) for language, _ in pairs]
    texts: dict[str, Any] = {}
    for code, (_, text) in zip(codes, pairs, strict=True):
        if code and isinstance(text, str) and not is_blank(text):
            texts.setdefault(code[1], text)
    return texts if all(codes) else {}


def inside(value: Any, keys: str) -> Any:
    """The part of `value` at `keys`, which dots divide: a key, a language, or that key of each in a list. Else None."""
    for key in keys.split("."):
        value = unpack(value) if has_objects(value) else value
        if key in (texts := _languages(value)):
            value = texts[key]
        elif isinstance(value, Mapping):
            value = next((part for name, part in value.items() if field_name(name) == key), None)
        elif isinstance(value, list):
            value = [part for item in value if (part := inside(item, key)) is not None] or (None if value else [])
        else:
            return None
    return value
