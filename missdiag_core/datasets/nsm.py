"""The folders of NSM, ReaRev, NuTrea and GNN-RAG: questions beside `entities.txt` and `relations.txt`."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats.in_memory import Source
from missdiag_core.datasets.formats.streams import read_lines
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.terms import text_of

_WHOLE_NUMBER = re.compile(r"\s*[0-9]{1,18}(\.0*)?\s*")
_ENTITIES, _RELATIONS = "entities.txt", "relations.txt"


class NsmFolder:
    def __init__(self, questions: Source) -> None:
        self._folder = questions.parent if isinstance(questions, Path) else None
        self._vocabulary = cache(self._lines)

    def _lines(self, vocabulary: str) -> list[str]:
        if self._folder is None:
            raise BadRow(f"its numbers count the lines of {vocabulary}, so pass its folder instead")
        return [line.strip() for line in read_lines(self._folder / vocabulary)]

    def generic_fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A row of theirs with the fields of ours."""
        subgraph = fields.get("subgraph")
        tuples = _listed(subgraph.get("tuples") if isinstance(subgraph, dict) else None, "subgraph.tuples")
        for number, parts in enumerate(tuples, start=1):
            if not isinstance(parts, list) or len(parts) != 3:
                raise BadRow(f"triple {number} does not have 3 parts: {str(parts)[:100]}")
        seeds = _listed(fields.get("entities_cid", fields.get("entities")), "entities")
        by_line = self._are_lines([parts[end] for parts in tuples for end in (0, 2)] or seeds, _ENTITIES)
        relations_by_line = self._are_lines((parts[1] for parts in tuples), _RELATIONS)

        def entity(value: Any) -> str:
            return self._name(value, _ENTITIES, by_line)

        triples = [[entity(h), self._name(r, _RELATIONS, relations_by_line), entity(t)] for h, r, t in tuples]
        # An answer's text is an alias, not its node's label: only gold nodes would be readable otherwise.
        aliases: dict[str, list[Any]] = {}
        for answer in _listed(fields.get("answers_cid", fields.get("answers")), "answers"):
            if isinstance(answer, dict) and isinstance(answer.get("kb_id"), str):
                aliases[answer["kb_id"]] = [answer.get("text")]
            elif by_line and "answers_cid" not in fields and answer in self._vocabulary(_ENTITIES):
                aliases[answer] = []
            else:
                aliases[entity(answer)] = []
        sources = list(map(entity, seeds))
        return {**fields, "answers": list(aliases), "aliases": aliases, "triples": triples, "sources": sources}

    def _are_lines(self, values: Iterable[Any], vocabulary: str) -> bool:
        """Whether values such as "0" and 0.0 count lines of the vocabulary. Among names, "1990" is a name."""
        return all(map(_is_whole_number, values)) and bool(self._folder and (self._folder / vocabulary).is_file())

    def _name(self, value: Any, vocabulary: str, by_line: bool) -> str:
        if isinstance(value, dict):
            return text_of(value.get("text"), "an entity's text")
        if not isinstance(value, int):
            if not (by_line and _is_whole_number(value)):
                return text_of(value, "an entity")
            value = int(float(value))
        lines = self._vocabulary(vocabulary)
        if not 0 <= value < len(lines):
            raise BadRow(f"the id {value} is not in {vocabulary}, which has {len(lines)} lines")
        return lines[value]


def _is_whole_number(value: Any) -> bool:
    return isinstance(value, int) or (isinstance(value, str | float) and bool(_WHOLE_NUMBER.fullmatch(str(value))))


def _listed(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise BadRow(f"the field {what!r} is missing or is not a list")
    return value
