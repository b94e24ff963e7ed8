"""A graph while it is being read, and the result."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats.record import field_name
from missdiag_core.datasets.graph_formats.node_names import NodeNames
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.parts import PROSE, TripleColumns, bare, find_parts, id_columns, missing_end
from missdiag_core.datasets.terms import GraphBuilder, text_of
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.notices import count, notify
from missdiag_core.protocol.details import Details
from missdiag_core.protocol.graph import Edge

UNNAMED = "related to"
_TRIPLE = ("head", "relation", "tail")
_GEPHI_TYPES = ("Directed", "Undirected")
_NO_NAME = (None, "", *_GEPHI_TYPES)
_NO_RELATION = re.compile(
    r"|unnamed\d+|index.*|.*(id|ids|weight|score|degree|rank|count|time|date)|(cre|upd)atedat|value|confidence|properties|directed|(source|target)port"
)
_MENTIONS = ("mentions", "mentionedin", "hasentity", "fromchunk")
"""How LangChain, LlamaIndex and Neo4j's graph builders tie an entity to the text that it was found in."""


@dataclass(frozen=True)
class GraphFile:
    edges: list[Edge]
    """In the file's order."""
    labels: dict[str, str]
    """Of the terms that have ids."""
    description: str
    """The format, and the columns that were read."""
    ids: dict[str, str] = field(default_factory=dict)
    """For each id that the export gave a named node, the node."""
    is_rdf: bool = False


class NoSuchColumn(MissDiagError):
    """`--kg-column` names something that the file lacks."""


@dataclass(frozen=True, slots=True)
class EdgeLayout:
    """How to read an edge from a row."""

    head: int
    tail: int
    relations: tuple[int, ...]
    is_prose: bool = False
    """The relation may be a model's text, with GraphRAG's and LightRAG's quotes and separators."""
    may_be_unnamed: bool = False
    names: tuple[str, ...] = ()
    """Of all the row's fields, bare."""
    ids: tuple[int, ...] = ()
    """Where the head and the tail have an id beside their name."""


class GraphCollector:
    """Collects the edges and nodes that a reader finds in `path`. `columns` are those of `--kg-column`."""

    def __init__(self, path: Path, columns: Mapping[str, str], details: Details | None) -> None:
        for part in columns:
            if part not in (*_TRIPLE, "name"):
                raise MissDiagError(f"--kg-column: {unknown_name('part', part, (*_TRIPLE, 'name'))}")
        self.path = path
        self.chosen = {part: field_name(name) for part, name in columns.items() if part in _TRIPLE}
        self.terms = GraphBuilder()
        self.nodes = NodeNames(self.terms, columns.get("name"), details)
        self.details = details
        self.is_undirected = False
        """Whether an edge that does not say so itself is."""
        self._as_the_graph: set[str] = set()
        """The relations of such edges."""
        self._layouts: dict[tuple[Any, ...], EdgeLayout] = {}
        self._links: dict[object, tuple[EdgeLayout, TripleColumns | None]] = {}
        self._columns_read = ""
        self._unnamed = 0

    def parts_in(self, names: Sequence[Any], fixed: Mapping[str, int] | None = None) -> TripleColumns | None:
        """Where a row with these field names has its parts. A chosen column is a name, or a position from 1.

        `fixed` has the positions that the format lays down, which only a chosen column overrides.
        """
        numbers = {str(at + 1): at for at in range(len(names))}
        positions = numbers | {field_name(name): at for at, name in enumerate(names) if not str(name).isdigit()}
        given = dict(fixed or {}) | {part: positions.get(name) for part, name in self.chosen.items()}
        return find_parts(tuple(names), *map(given.get, _TRIPLE))

    def names_all_parts(self, names: Sequence[Any]) -> bool:
        """Whether a row is surely a header. Single letters are that only as h, r, t or s, p, o."""
        given = set(map(field_name, names))
        chosen = {name for name in self.chosen.values() if not name.isdigit()}
        parts = self.parts_in(names) if chosen and chosen <= given else find_parts(tuple(names))
        if not (parts and parts.relations):
            return False
        return len(bare(names[parts.head])) > 1 or bool(chosen) or given >= set("hrt") or given >= set("spo")

    def layout(self, names: Sequence[Any], is_table: bool = True, fixed: Mapping[str, int] | None = None) -> EdgeLayout:
        """The layout of rows with these field names. In a table, every row has a relation if there is a column."""
        listed, known = ", ".join(map(str, names)), {*map(field_name, names), *map(str, range(1, len(names) + 1))}
        missing = [part for part, name in self.chosen.items() if name not in known]
        if missing and (is_table or missing != ["relation"]):
            raise NoSuchColumn(f"{self.path}: there is no column {self.chosen[missing[0]]!r} (it has: {listed}).")
        if not (parts := self.parts_in(names, fixed)):
            if end := missing_end(names):
                raise BadRow(f"the header has no {end} column among {listed}. Name it with --kg-column {end}=NAME")
            raise BadRow(f"the head and tail are not clear among {listed}. Name them with --kg-column head=NAME")
        relations = () if "relation" in missing else parts.relations or self._only_other(names, parts)
        if relations and not self._columns_read:
            read = (names[parts.head], " or ".join(str(names[at]) for at in relations), names[parts.tail])
            self._columns_read = "; " + ", ".join(f"{part} = {name}" for part, name in zip(_TRIPLE, read, strict=True))
        is_prose = any(bare(names[at]) in PROSE for at in relations)
        may_be_unnamed = is_prose or not (is_table and relations)
        own, ids = tuple(map(bare, names)), id_columns(names, parts) if is_table else ()
        return EdgeLayout(parts.head, parts.tail, relations, is_prose, may_be_unnamed, own, ids)

    def by_position(self, width: int, first: int = 0) -> EdgeLayout:
        """The layout of rows of `width` cells without names, whose triple begins at `first` unless the user chose."""
        if unknown := [name for name in self.chosen.values() if not (name.isdecimal() and 1 <= int(name) <= width)]:
            listed = " and ".join(map(repr, unknown))
            raise NoSuchColumn(f"{self.path}: no header has {listed}. By number, the columns are 1 to {width}.")
        chosen = {part: int(name) - 1 for part, name in self.chosen.items()}
        free = (at for at in range(first, first + 3) if at not in chosen.values())
        head, relation, tail = (chosen[part] if part in chosen else next(free) for part in _TRIPLE)
        return EdgeLayout(head, tail, (relation,))

    def _only_other(self, names: Sequence[Any], parts: TripleColumns) -> tuple[int, ...]:
        others = [at for at, name in enumerate(names) if at not in parts[:2] and not _NO_RELATION.fullmatch(bare(name))]
        if len(others) > 1:
            listed = ", ".join(str(names[at]) for at in others)
            raise BadRow(f"the relation is not clear among {listed}. Name it with --kg-column relation=NAME")
        if others:
            self.terms.remarks.setdefault("the relation is the only column left", str(names[others[0]]))
        return tuple(others)

    def add_fields(self, fields: Mapping[str, Any], is_table: bool) -> None:
        """Add the edge of a row that carries its own field names."""
        if not (layout := self._layouts.get(names := tuple(fields))):
            layout = self._layouts[names] = self.layout(names, is_table)
        self.add_row(layout, [*fields.values()])

    def add_link(self, fields: Mapping[str, Any], typed_by: str | None = None) -> None:
        """Add an edge whose format fixes its ends as `source` and `target`, and perhaps its relation as `typed_by`.

        The other fields are its properties, which replace none of these unless the user chose them.
        """
        names, cells = tuple(fields), [*fields.values()]
        if (key := (names, typed_by)) not in self._links:
            has_ends = "head" in self.chosen or "tail" in self.chosen
            fixed = {"relation": typed_by} | ({} if has_ends else {"head": "source", "tail": "target"})
            at = {part: names.index(name) for part, name in fixed.items() if name}
            self._links[key] = self.layout(names, False, at), None if has_ends or typed_by else find_parts(names)
        layout, named = self._links[key]
        # An undirected export may swap the ends, which properties such as `subject` and `object` then put right.
        if named and (cells[named.head], cells[named.tail]) == (fields["target"], fields["source"]):
            layout = replace(layout, head=named.head, tail=named.tail)
        self.add_row(layout, cells)

    def add_row(self, layout: EdgeLayout, cells: Sequence[Any]) -> None:
        head, relation, tail = cells[layout.head], None, cells[layout.tail]
        for at in layout.relations:
            if cells[at] not in _NO_NAME:
                relation = cells[at]
                break
        if layout.is_prose:
            head, relation, tail = unquoted(head), _prose(relation) or None, unquoted(tail)
        if layout.ids:
            head, tail = self.nodes.by_id(head, cells[layout.ids[0]]), self.nodes.by_id(tail, cells[layout.ids[1]])
        if relation is None and (layout.may_be_unnamed or any(cells[at] in _GEPHI_TYPES for at in layout.relations)):
            relation = UNNAMED
            self._unnamed += 1
        self.terms.add(head, relation, tail)
        if self.details:
            self._add_details(self.details, (head, relation, tail), layout, cells)

    def _add_details(self, details: Details, triple: Sequence[Any], layout: EdgeLayout, cells: Sequence[Any]) -> None:
        edge = head, relation, tail = self.terms.term(triple[0]), self.terms.term(triple[1]), self.terms.term(triple[2])
        fields = {name: cell for name, cell in zip(layout.names, cells, strict=False) if isinstance(cell, str)}
        for name, texts in (("description", details.descriptions), ("keywords", details.keywords)):
            if text := _prose(fields.get(name)):
                texts[edge] = min(text, texts.get(edge, text))
        if fields.get("directed") == "false" or fields.get("type") == "Undirected":
            details.undirected.add(relation)
        elif fields.get("directed") != "true":
            self._as_the_graph.add(relation)
        for node, at in ((head, layout.head), (tail, layout.tail)) if layout.names else ():
            if kind := fields.get(re.sub("(name|id)$", "", layout.names[at]) + "type"):
                details.kinds[node] = kind if details.kinds.get(node, kind) == kind else ""

    def finish(self, file_format: str) -> GraphFile:
        if "relation" in self.chosen and self._unnamed and not self._columns_read:
            raise NoSuchColumn(f"{self.path}: no edge has the field {self.chosen['relation']!r}.")
        edges = self.terms.edges()
        facts = self._without_sources(edges) if self.nodes.chunks or self.nodes.documents else edges
        if len(facts) < len(edges):
            notify(
                f"{self.path}: left out {count(len(edges) - len(facts), 'edge')} to source documents or chunks of text."
            )
        edges, ids = self.nodes.named(facts, self.path)
        if self.details:
            self.details.rename(ids)
            self.details.undirected.update(self._as_the_graph if self.is_undirected else ())
        for remark, example in self.terms.remarks.items():
            notify(f"{self.path}: {remark}: {example}.")
        if self._unnamed:
            notify(f"{self.path}: the relation is {UNNAMED!r} for {count(self._unnamed, 'edge')} that had none.")
        return GraphFile(edges, self.terms.labels, file_format + self._columns_read, self.nodes.by_ids_alone(ids))

    def _without_sources(self, edges: list[Edge]) -> list[Edge]:
        """A document that does more than mention entities, as one with an author does, is an entity itself."""
        edges = [edge for edge in edges if self.nodes.chunks.isdisjoint(edge[::2])]
        others = {relation for relation in {edge[1] for edge in edges} if bare(relation) not in _MENTIONS}
        sources = self.nodes.documents - {end for edge in edges if edge[1] in others for end in edge[::2]}
        return [edge for edge in edges if sources.isdisjoint(edge[::2])]


def unquoted(name: Any) -> Any:
    """Older GraphRAG and LightRAG write a name in capitals inside literal quotes."""
    if isinstance(name, str) and name.startswith('"') and name.endswith('"') and name == name.upper():
        return name[1:-1]
    return name


def _prose(value: Any) -> str:
    """One line of text. LightRAG joins what several passages gave with <SEP>, and may quote each."""
    pieces = value if isinstance(value, list) else text_of(value, "a relation").split("<SEP>")
    texts = (" ".join(text_of(piece, "a relation").split()) for piece in pieces)
    bare_texts = (text[1:-1].strip() if text.startswith('"') and text.endswith('"') else text for text in texts)
    return "; ".join(dict.fromkeys(filter(None, bare_texts)))
