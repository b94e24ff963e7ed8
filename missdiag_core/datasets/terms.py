"""From a field's value to names, nodes and edges."""

import math
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.datasets.formats.workbook import Formatted
from missdiag_core.datasets.limits import MAX_EDGES, MAX_NESTING, TOO_DEEP, BadRow
from missdiag_core.datasets.parts import find_parts
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.numbered import Numbered

_WITH_ID = re.compile(r"(.*\S) \(([QPL]\d+~?)\)", re.DOTALL)
_ARROW = re.compile(r"\s(?:->|→)\s")
_QUALIFIER = re.compile(r"[\W\d_]*(T[\d:.+-]+Z?|[eE][+-]?\d+)?")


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
    if isinstance(value, timedelta | UUID):
        return str(value)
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


def is_qualifier(value: Any) -> bool:
    """Whether a value after a triple's three parts is a weight, a date or the like, and so no name."""
    return not isinstance(value, str) or bool(_QUALIFIER.fullmatch(value.strip()))


class GraphBuilder:
    """Collects edges, and the labels of their terms."""

    def __init__(self, allow_empty_tail: bool = False) -> None:
        self.labels: dict[str, str] = {}
        self.remarks: dict[str, str] = {}
        """What the user should know of how the triples were read, each with an example."""
        self._edges: dict[Edge, None] = {}
        self._allow_empty_tail = allow_empty_tail
        self._identities: dict[str, str] = {}
        self._composed: dict[str, str] = {}

    def term(self, value: Any) -> str:
        if type(value) is str and value.isascii() and ")" not in value:  # nearly every term, in short
            identity = self._identities[value] = sys.intern(value.strip())
            return identity
        if isinstance(value, Formatted):
            value = value.spellings[0]
        if isinstance(value, str) and (known := self._identities.get(value)):
            return known
        # A pasted no-break space would make a second node that looks like the first.
        label, identifier = split_id(text_of(value, "each part of a triple").replace("\xa0", " "))
        identity = sys.intern(identifier or label)
        if identifier:
            # One id may be labelled twice; the least label does not depend on the order of the triples.
            self.labels[identity] = min(label, self.labels.get(identity, label))
        elif not label.isascii():
            self._composed[identity] = unicodedata.normalize("NFC", identity)
        if isinstance(value, str):
            self._identities[value] = identity
        return identity

    def add(self, head: Any, relation: Any, tail: Any) -> None:
        known = self._identities
        if type(head) is type(relation) is type(tail) is str:  # most terms of a large graph have been seen before
            edge = (
                known.get(head) or self.term(head),
                known.get(relation) or self.term(relation),
                known.get(tail) or self.term(tail),
            )
        else:
            edge = self.term(head), self.term(relation), self.term(tail)
        if not (edge[0] and edge[1] and (edge[2] or self._allow_empty_tail)):
            raise BadRow(f"the triple {list(edge)!r} has an empty part")
        self._edges[edge] = None

    def evidence(self, value: Any, what: str, are_paths: bool = False) -> Sequence[Edge]:
        """The distinct edges in a list of triples or paths. `are_paths` says that the field is meant for paths."""
        evidence = unpack(value)
        if not isinstance(evidence, list):
            raise BadRow(f"{what} must be a list of triples, not {str(value)[:60]!r}")
        if len(evidence) <= MAX_EDGES and (plain := self._plain(evidence)):
            return plain
        for count, triple in enumerate(self._triples(evidence, are_paths), start=1):
            if count > MAX_EDGES:
                raise BadRow(f"the graph has more than the limit of {MAX_EDGES:,} edges")
            self.add(*triple)
        return tuple(self.edges())

    def edges(self) -> list[Edge]:
        """The distinct edges in the order given. A name that is encoded in two ways, as é can be, is one node."""
        encodings = Counter(self._composed.values())
        same = {term: one for term, one in self._composed.items() if term != one and encodings[one] > 1}
        if not same:
            return list(self._edges)
        return list({(same.get(h, h), same.get(r, r), same.get(t, t)): None for h, r, t in self._edges})

    def triples_in(self, item: Any, what: str, is_path: bool = False) -> list[Sequence[Any]]:
        """The triple that `item` is, or those of a path: `[node, relation, node, ...]`, or so joined by arrows."""
        if isinstance(item, dict) and (parts := find_parts(tuple(item))) and parts.relations:
            values = list(item.values())
            return [(values[parts.head], values[parts.relations[0]], values[parts.tail])]
        if isinstance(item, str):
            item, is_path = _ARROW.split(item), True
        if not isinstance(item, list):
            raise BadRow(f"{what} must be a list of head, relation and tail, not {str(item)[:60]!r}")
        if len(item) == 3:
            return [item]
        if len(item) > 3 and not is_path and is_qualifier(item[3]) and not is_qualifier(item[1]):
            self.remarks.setdefault("the parts of a triple after its third are ignored", str(item[3:])[:100])
            return [item[:3]]
        if len(item) < 3 or len(item) % 2 == 0:
            raise BadRow(f"{what} has {len(item)} parts instead of 3: {str(item)[:100]}")
        if not is_path:
            self.remarks.setdefault("a triple of five or more names is read as a path", str(item)[:100])
        return [item[start : start + 3] for start in range(0, len(item) - 2, 2)]

    def _plain(self, evidence: list[Any]) -> Sequence[Edge] | None:
        """All at once, if all are lists of three texts that are not empty."""
        if set(map(type, evidence)) != {list} or set(map(len, evidence)) != {3}:
            return None
        try:
            written = Numbered.of(evidence)
        except TypeError:  # lists within lists
            return None
        if set(map(type, written.terms)) != {str} or not all(terms := list(map(self.term, written.terms))):
            return None
        if len(set(self._composed.values())) < len(self._composed):
            return None
        return (written if terms == written.terms else written.renamed(terms)).distinct()

    def _triples(self, evidence: list[Any], are_paths: bool, depth: int = 0) -> Iterator[Sequence[Any]]:
        if depth > MAX_NESTING:
            raise BadRow(TOO_DEEP)
        for number, item in enumerate(evidence, start=1):
            if isinstance(item, list) and item and isinstance(item[0], list | dict):
                yield from self._triples(item, are_paths, depth + 1)
            elif isinstance(item, list) and len(item) == 3:
                yield item
            else:
                yield from self.triples_in(item, f"triple {number}", are_paths)
