"""Which of a row's fields are a triple's head, relation and tail."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from missdiag_core.datasets.formats.record import field_name

_PAIRS = """head:tail subject:object source:target h:t s:o from:to start:end src:dst src:tgt src:dest source:destination
subj:obj sub:obj entity1:entity2 node1:node2 e1:e2 entitya:entityb nodea:nodeb x:y"""
_ENDINGS = ("", "name", "label", "entity", "node", "id")
_ENDS = [[stem + ending for stem in pair.split(":")] for pair in _PAIRS.split() for ending in _ENDINGS]

RELATION_WORDS = ("relation", "predicate", "r", "p", "relationship", "rel", "pred")
"""Names that can only mean the relation."""
PROSE = ("keywords", "description")
"""What GraphRAG and LightRAG have in place of a relation's name."""
_KINDS = [stem + ending for stem in (*RELATION_WORDS, "edge") for ending in ("name", "label", "type")]
_RELATIONS = (*_KINDS, "label", "type", "edge", "property", "name", *PROSE, "relationid", "predicateid", "key")
_MEASURES = ("weight", "score", "confidence")
_COLUMNS = {name for names in (*_ENDS, RELATION_WORDS, _RELATIONS, _MEASURES) for name in names if len(name) > 1}


class TripleColumns(NamedTuple):
    """Positions among a row's fields."""

    head: int
    tail: int
    relations: tuple[int, ...]
    """An edge's relation is the first of these that is not empty."""


def bare(name: object) -> str:
    """A field's name without case, spaces or punctuation: `Source ID` and `sourceId` are `sourceid`."""
    return re.sub(r"[\W_]", "", field_name(name))


@lru_cache(maxsize=256)
def find_parts(
    names: tuple[object, ...], head: int | None = None, relation: int | None = None, tail: int | None = None
) -> TripleColumns | None:
    """The parts by their usual names, where their positions are not given. None if there is no head or no tail."""
    free = {bare(name): at for at, name in reversed(list(enumerate(names))) if at not in (head, relation, tail)}
    for head_name, tail_name in _ENDS:
        start, end = free.get(head_name) if head is None else head, free.get(tail_name) if tail is None else tail
        if start is not None and end is not None:
            named = _positions(free, RELATION_WORDS)[:1] or _positions(free, _RELATIONS)
            return TripleColumns(start, end, named if relation is None else (relation,))
    return None


def id_columns(names: Sequence[object], parts: TripleColumns) -> tuple[int, ...]:
    """Where a table has ids beside its ends, as `source_id` beside `source_name`. Empty unless both have one."""
    own = list(map(bare, names))
    wanted = [re.sub("(name|label)$", "", own[at]) + "id" for at in (parts.head, parts.tail)]
    return tuple(map(own.index, wanted)) if set(wanted) <= set(own) else ()


def usual_columns(names: Sequence[object]) -> int:
    """How many of `names` are what a graph's columns are often called."""
    return len(_COLUMNS.intersection(map(bare, names)))


def missing_end(names: Sequence[object]) -> str | None:
    """`head` or `tail`, if only the other has a column of a usual name."""
    has_head, has_tail = (any(pair[end] in map(bare, names) for pair in _ENDS) for end in (0, 1))
    return None if has_head == has_tail else "tail" if has_head else "head"


def is_measure(name: object) -> bool:
    return bare(name) in _MEASURES


def _positions(free: dict[str, int], names: Sequence[str]) -> tuple[int, ...]:
    return tuple(free[name] for name in names if name in free)
