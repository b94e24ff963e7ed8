"""The folders of NSM, ReaRev, NuTrea and GNN-RAG: questions beside `entities.txt` and `relations.txt`."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats.streams import read_lines
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.terms import text_of


class NsmFolder:
    def __init__(self, folder: Path) -> None:
        self._vocabulary = cache(lambda name: [line.strip() for line in read_lines(folder / name)])

    def generic_fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A row of theirs with the fields of ours."""
        subgraph = fields.get("subgraph")
        tuples = _listed(subgraph.get("tuples") if isinstance(subgraph, dict) else None, "subgraph.tuples")
        triples = []
        for number, parts in enumerate(tuples, start=1):
            if not isinstance(parts, list) or len(parts) != 3:
                raise BadRow(f"triple {number} does not have 3 parts: {str(parts)[:100]}")
            triples.append([self._entity(parts[0]), self._name(parts[1], "relations.txt"), self._entity(parts[2])])

        # An answer's text is an alias, not its node's label: only gold nodes would be readable otherwise.
        aliases: dict[str, list[Any]] = {}
        for answer in _listed(fields.get("answers_cid", fields.get("answers")), "answers"):
            if isinstance(answer, dict) and isinstance(answer.get("kb_id"), str):
                aliases[answer["kb_id"]] = [answer.get("text")]
            else:
                aliases[self._entity(answer)] = []
        seeds = _listed(fields.get("entities_cid", fields.get("entities")), "entities")
        sources = [self._entity(seed) for seed in seeds]
        return {**fields, "answers": list(aliases), "aliases": aliases, "triples": triples, "sources": sources}

    def _entity(self, value: Any) -> str:
        return self._name(value, "entities.txt")

    def _name(self, value: Any, vocabulary: str) -> str:
        if isinstance(value, dict):
            return text_of(value.get("text"), "an entity's text")
        if not isinstance(value, int):
            return text_of(value, "an entity")
        lines = self._vocabulary(vocabulary)
        if not 0 <= value < len(lines):
            raise BadRow(f"the id {value} is not in {vocabulary}, which has {len(lines)} lines")
        return lines[value]


def _listed(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise BadRow(f"the field {what!r} is missing or is not a list")
    return value
