"""A row's answers and sources. The graph's names decide where a cell such as `Chile; Brazil` is divided."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.datasets.formats.detect import CSV, METAQA, TSV, XLSX
from missdiag_core.datasets.formats.workbook import Formatted
from missdiag_core.datasets.terms import GraphBuilder, names_of, split_id, text_of
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.text import fold
from missdiag_core.protocol.values import value_of

_MARKS = "\n|;；,"
_MOST_PIECES = 6
"""Of one name that has the dividing mark in it."""


class NameLists:
    """Reads the lists of one file's rows."""

    def __init__(self, file_format: str, whole_graph: KnowledgeGraph | None) -> None:
        self.whole_graph = whole_graph
        self.remarks: dict[str, str] = {}
        """What the user should know of how the current row was read, each with an example."""
        self._format = file_format
        self._graph = whole_graph or KnowledgeGraph((), {})

    def begin_row(self, edges: Sequence[Edge], terms: GraphBuilder) -> None:
        self.remarks = terms.remarks
        self._graph = self.whole_graph or KnowledgeGraph(edges, terms.labels)

    def answers(self, value: Any, aliased: Collection[str]) -> list[str]:
        """The gold answers in `value`. `aliased` are those that have aliases, and so are known to be one name."""
        if self._format == METAQA:
            # The published files divide a title such as "Paris, Texas" at its comma.
            value = self._rejoined(value, ", ", ",")
        names = [value] if isinstance(value, str) and value in aliased else self._names(value, "the answers")
        # An answer such as 12 is a number, whichever node an export gave that id.
        return [name if name.isdigit() else self._without_export_id(name) for name in names]

    def sources(self, value: Any) -> list[str]:
        """The sources in `value`, which may also map each one's id to its label."""
        if not isinstance(mapping := unpack(value), dict):
            return [self._without_export_id(name) for name in self._names(value, "the sources")]
        sources = []
        for key, label in mapping.items():
            by_id = self._without_export_id(text_of(key, "a source's id"))
            sources.append(by_id if self._is_node(by_id) else text_of(label, "a source's label") or by_id)
        return sources

    def _without_export_id(self, name: str) -> str:
        return self._graph.ids[name] if name in self._graph.ids and not self._is_node(name) else name

    def _is_node(self, name: str) -> bool:
        return bool(self._graph.named(split_id(name.strip())[0]))

    def _names(self, value: Any, what: str) -> list[str]:
        if isinstance(value, Formatted):
            return [next(filter(self._is_node, value.spellings), value.spellings[0])]
        if isinstance(value, str) and value.lstrip().startswith(("[", "{", "(")) and self._is_node(value):
            return [text_of(value, what)]
        names = names_of(value, what)
        if not isinstance(value, str) or names != [value.strip()]:
            return names
        if (divided := self._divided(names[0])) != names:
            advice = 'a cell of several names is divided (write ["a; b"] to keep one whole)'
            self.remarks.setdefault(advice, f"{names[0][:100]!r} into {len(divided)}")
        return divided

    def _divided(self, cell: str) -> list[str]:
        bracketed = cell[0] + cell[-1] in ("[]", "{}") and not re.search(r"[\[\]{}]", cell[1:-1])
        if not (bracketed or any(mark in cell for mark in _MARKS)) or self._is_node(cell):
            return [cell]
        text = cell[1:-1].strip() if bracketed else cell
        if bracketed and self._is_node(text):
            return [text]
        if value_of(fold(text)) is not None:
            return [cell]
        is_typed = self._format in (CSV, TSV, XLSX)
        for mark in _MARKS:
            if mark not in text or (mark == ";" and re.search(r"&#?\w+;", text)):
                continue
            names = [name for piece in self._rejoined(text.split(mark), mark) if (name := piece.strip())]
            known = list(map(self._is_node, names))
            # A comma is part of many names, and JSON has lists of its own, so both need more evidence.
            if names and (bracketed or ((is_typed and all(known)) if mark == "," else (is_typed or any(known)))):
                return names
        return [cell]

    def _rejoined(self, pieces: Sequence[str], *marks: str) -> list[str]:
        """`pieces`, with each longest run that is a node's name when joined by one of `marks` put together again."""
        names, start = [], 0
        while start < len(pieces):
            ends = range(min(len(pieces), start + _MOST_PIECES), start + 1, -1)
            runs = ((mark.join(pieces[start:end]), end) for end in ends for mark in marks)
            name, start = next((run for run in runs if self._is_node(run[0])), (pieces[start], start + 1))
            names.append(name)
        return names
