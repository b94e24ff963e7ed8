"""From a field's value to names, nodes and edges."""

import math
import re
import sys
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.datasets.limits import MAX_EDGES, MAX_NESTING, TOO_DEEP, BadRow
from missdiag_core.protocol.graph import Edge

_WITH_ID = re.compile(r"(.*\S) \(([QPL]\d+~?)\)", re.DOTALL)
_ARROW = re.compile(r"\s(?:->|→)\s")
TRIPLE_FIELDS = (("head", "relation", "tail"), ("subject", "predicate", "object"), ("subject", "relation", "object"))


def text_of(value: Any, what: str) -> str:
    """A scalar as the text that its author saw. A missing value is empty."""
    if isinstance(value, str):
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise BadRow(f"{what} holds half of a Unicode character: {value[:60]!r}")
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | Decimal):
        return str(value).removesuffix(".0")
    if isinstance(value, date | time):
        return (value.date() if isinstance(value, datetime) and value.time() == time() else value).isoformat()
    raise BadRow(f"{what} must be text or a number, not a {type(value).__name__}")


def names_of(value: Any, what: str) -> list[str]:
    """A list of names. One name may stand for the list."""
    value = unpack(value)
    items = value if isinstance(value, list) else [value]
    return [text for item in items if (text := text_of(item, f"each of {what}"))]


def split_id(text: str) -> tuple[str, str | None]:
    """The label and id of `Mercury (planet) (Q308)`."""
    parts = _WITH_ID.fullmatch(text) if text.endswith(")") else None
    return (parts[1], parts[2]) if parts else (text, None)


class GraphBuilder:
    """Collects edges, and the labels of their terms."""

    def __init__(self, allow_empty_tail: bool = False) -> None:
        self.edges: dict[Edge, None] = {}
        self.labels: dict[str, str] = {}
        self._allow_empty_tail = allow_empty_tail
        self._identities: dict[str, str] = {}

    def term(self, value: Any) -> str:
        if isinstance(value, str) and value in self._identities:
            return self._identities[value]
        # A pasted no-break space would make a second node that looks like the first.
        label, identifier = split_id(text_of(value, "each part of a triple").replace("\xa0", " "))
        identity = sys.intern(identifier or label)
        if identifier:
            # One id may be labelled twice; the least label does not depend on the order of the triples.
            self.labels[identity] = min(label, self.labels.get(identity, label))
        if isinstance(value, str):
            self._identities[value] = identity
        return identity

    def add(self, head: Any, relation: Any, tail: Any) -> None:
        edge = self.term(head), self.term(relation), self.term(tail)
        if not (edge[0] and edge[1] and (edge[2] or self._allow_empty_tail)):
            raise BadRow(f"the triple {list(edge)!r} has an empty part")
        self.edges[edge] = None

    def add_evidence(self, value: Any, what: str) -> None:
        """Add a list of triples or paths."""
        evidence = unpack(value)
        if not isinstance(evidence, list):
            raise BadRow(f"{what} must be a list of triples, not {str(value)[:60]!r}")
        for count, triple in enumerate(_triples(evidence), start=1):
            if count > MAX_EDGES:
                raise BadRow(f"the graph has more than the limit of {MAX_EDGES:,} edges")
            self.add(*triple)


def _triples(evidence: list[Any], depth: int = 0) -> Iterator[list[Any]]:
    """A path is `[node, relation, node, ...]`, the same joined by arrows, or a list of triples."""
    if depth > MAX_NESTING:
        raise BadRow(TOO_DEEP)
    for number, item in enumerate(evidence, start=1):
        if isinstance(item, dict):
            item = next(([item[key] for key in keys] for keys in TRIPLE_FIELDS if item.keys() >= set(keys)), item)
        elif isinstance(item, str):
            item = _ARROW.split(item)
        if not isinstance(item, list):
            raise BadRow(f"triple {number} must be a list of head, relation and tail, not {str(item)[:60]!r}")
        if item and isinstance(item[0], list | dict):
            yield from _triples(item, depth + 1)
        elif len(item) == 3:
            yield item
        elif len(item) > 3 and len(item) % 2:
            yield from (item[start : start + 3] for start in range(0, len(item) - 2, 2))
        else:
            raise BadRow(f"triple {number} has {len(item)} parts instead of 3: {str(item)[:100]}")
