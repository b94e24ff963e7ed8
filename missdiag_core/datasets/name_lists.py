"""A row's answers and sources. The graph's names decide where a cell such as `Chile; Brazil` is divided."""

import re
from collections.abc import Collection, Sequence
from itertools import permutations
from typing import Any

from missdiag_core.datasets.entities import Entity, entities_in, has_objects
from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.datasets.formats.detect import CSV, DATAFRAME, METAQA, PARQUET, TSV, XLSX
from missdiag_core.datasets.formats.workbook import Formatted
from missdiag_core.datasets.terms import GraphBuilder, names_of, split_id, text_of
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.text import fold, name_key
from missdiag_core.protocol.values import value_of

_MARKS = "\n|;；,"
_MOST_PIECES = 6
"""Of one name that has the dividing mark in it."""
_MOST_COMPARED = 20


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

    def answers(self, value: Any, aliased: Collection[str]) -> list[Entity]:
        """The gold answers in `value`. `aliased` are those that have aliases, and so are known to be one name."""
        if self._format == METAQA:
            # The published files divide a title such as "Paris, Texas" at its comma.
            value = self._rejoined(value, ", ", ",")
        is_known = isinstance(value, str) and value in aliased
        found = [Entity(value)] if is_known else self._entities(value, "the answers")
        answers = []
        # An answer such as 12 is a number, whichever node an export gave that id.
        for name, identifier, aliases in found:
            ids = [each for each in (identifier, self._without_export_id(identifier)) if not each.isdigit()]
            name = name if name.isdigit() else self._without_export_id(name)
            answers.append(Entity(name, aliases=tuple(each for each in (*ids, *aliases) if each and each != name)))
        return answers

    def seem_one_answer(self, names: Sequence[str]) -> bool:
        """Whether most of `names` are another of them, shortened or respelled, as `NYC` and `New York` are."""
        words = [re.findall(r"\w+", name) for name in list(dict.fromkeys(map(name_key, names)))[:_MOST_COMPARED]]
        alike = {
            index
            for pair in permutations(range(len(words)), 2)
            if _shortens(*(words[i] for i in pair))
            for index in pair
        }
        # In one big graph, an alias is often some other node's name.
        return 2 * len(alike) > len(words) and bool(self.whole_graph or sum(map(self._is_node, set(names))) < 2)

    def sources(self, value: Any) -> list[str]:
        """The sources in `value`, which may also map each one's id to its label."""
        if isinstance(mapping := unpack(value), dict):
            if self._format in (PARQUET, DATAFRAME):  # where each row has the keys of all others too, with no value
                mapping = {key: label for key, label in mapping.items() if label is not None}
            found = [
                Entity(text_of(label, "a source's label"), text_of(key, "a source's id"))
                for key, label in mapping.items()
            ]
        else:
            found = self._entities(value, "the sources")
        sources = []
        for name, identifier, _ in found:
            by_id = self._without_export_id(identifier or name)
            sources.append(name if name and identifier and not self._is_node(by_id) else by_id)
        return sources

    def nodes_among(self, value: Any) -> list[str]:
        """The `sources` that the graph has."""
        return list(filter(self._is_node, self.sources(value)))

    def knows_an_id(self, value: Any) -> bool:
        """Whether some id in `{id: label}` is a node."""
        return isinstance(mapping := unpack(value), dict) and any(self._is_node(str(key)) for key in mapping)

    def _entities(self, value: Any, what: str) -> list[Entity]:
        if has_objects(value) and not (isinstance(value, str) and self._is_node(value)):
            return entities_in(value, what)
        return list(map(Entity, self._names(value, what)))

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


def _shortens(short: list[str], long: list[str]) -> bool:
    """Of two names in words: whether the first is part of the second, its initials, or the same but for spacing."""
    initials = "".join(word[0] for word in long if word not in ("of", "the"))
    return bool(short) and (set(short) <= set(long) or "".join(short) in ("".join(long), initials))
