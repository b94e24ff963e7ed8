"""Graphs in JSON: lists of triples, networkx's node-link data, APOC's export, and LlamaIndex's stores."""

from collections.abc import Iterable, Iterator
from typing import Any

from missdiag_core.datasets.formats.json_stream import JsonStream
from missdiag_core.datasets.formats.json_text import has_value_per_line
from missdiag_core.datasets.formats.streams import open_text
from missdiag_core.datasets.graph_formats.collector import EdgeLayout, GraphCollector, GraphFile, unquoted
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.parts import bare, usual_columns
from missdiag_core.errors import MissDiagError

_NODE_LISTS = ("nodes", "vertices", "entities")
_EDGE_LISTS = ("edges", "links", "rels", "relationships", "relations", "triples", "triplets", "facts", "data", "graph")
_WRAPPERS = ("graph", "data", "elements")


def read_json_graph(collector: GraphCollector) -> GraphFile:
    by_line = has_value_per_line(collector.path)
    with open_text(collector.path) as stream:
        reader = _Reader(collector, document := JsonStream(stream))
        try:
            if by_line:
                reader.read_lines()
            else:
                reader.read_document()
        except BadRow as problem:
            raise MissDiagError(f"{collector.path}, line {document.line}{reader.place}: {problem}.") from None
    return collector.finish(reader.format)


class _Reader:
    def __init__(self, collector: GraphCollector, document: JsonStream) -> None:
        self._collector, self._document = collector, document
        self.format = "JSON"
        self._number = 0
        self._has_nodes = self._has_links = False
        self._header: EdgeLayout | None = None
        self._width = 0

    @property
    def place(self) -> str:
        return f", item {self._number}" if self._number else ""

    def read_lines(self) -> None:
        self.format = "JSON Lines"
        while self._document.peek():
            self._add(self._document.value())

    def read_document(self) -> None:
        if self._document.peek() == "[":
            self._add_all(self._document.elements())
        elif (others := self._read_object()) and self._collector.parts_in(list(others)):
            self._add(others)
        # Objects that were printed one after another, each over several lines.
        while self._document.peek() == "{":
            self._add(self._document.value())
        self._document.end()

    def _read_object(self, is_outer: bool = True) -> dict[str, Any]:
        """Reads the lists of nodes and edges. Returns the fields that are plain values."""
        document, others = self._document, {}
        for key in document.members():
            name, opener = bare(key), document.peek()
            if opener not in ("[", "{"):
                others[key] = document.value()
                self._collector.is_undirected |= name == "directed" and others[key] is False
            elif name in _NODE_LISTS:
                self._read_nodes()
            elif name == "columns" and opener == "[":  # pandas' orient="split"
                self._take_header(document.value())
            elif name == "graphdict" and opener == "{":
                self.format = "LlamaIndex's graph store"
                self._add_all(self._adjacent())
            elif name in _EDGE_LISTS and opener == "[":
                self._has_links = name in ("edges", "links")
                self._add_all(document.elements())
            elif name == "rels":
                self._add_all(document.value() for _ in document.members())
            elif name in _WRAPPERS and is_outer:
                self._read_object(is_outer=False)
            else:  # among them LlamaIndex's mapping of relations, which repeats its triplets
                document.skip()
        return others

    def _adjacent(self) -> Iterator[Any]:
        for head in self._document.members():
            for pair in self._document.elements():
                yield [head, *pair] if isinstance(pair, list) else pair

    def _read_nodes(self) -> None:
        document, self._has_nodes = self._document, True
        if document.peek() == "[":
            self.format = "node-link JSON"
            for position, node in enumerate(document.elements()):
                self._add_node(position, node if isinstance(node, dict) else {"id": node})
            return
        for identifier in document.members():
            if not isinstance(node := document.value(), dict):
                self._add_node(identifier, {"name": node})
            elif "embedding" not in node or "properties" not in node:
                self._add_node(identifier, node)
            elif "name" in node:
                self.format = "LlamaIndex's property graph store"
                self._collector.nodes.add(identifier, {"name": node["name"], "type": node.get("label")})
            else:
                self._collector.nodes.chunks.add(self._collector.terms.term(identifier))

    def _add_node(self, default_id: Any, node: dict[str, Any]) -> None:
        fields = _flat(node, "data")
        identifier = fields.pop("id", default_id)
        self._collector.nodes.add(unquoted(identifier), _flat(fields, "properties"), fields.get("labels"))

    def _add_all(self, items: Iterable[Any]) -> None:
        self._number = 1
        for item in items:
            self._add(item)
            self._number += 1
        self._number = 0

    def _add(self, item: Any) -> None:
        if not isinstance(item, dict):
            self._add_triples(item)
        elif (kind := item.get("type")) == "node" and "id" in item:
            self._add_node(None, item)
        elif kind == "relationship" and isinstance(item.get("start"), dict) and isinstance(item.get("end"), dict):
            self.format = "APOC's JSON"
            for end in item["start"], item["end"]:
                if end.get("properties"):
                    self._add_node(None, end)
            ends = {"source": item["start"].get("id"), "target": item["end"].get("id"), "label": item.get("label")}
            self._collector.add_link(_flat(item, "properties") | ends, "label")
        else:
            fields = _flat(item, "data") if "data" in item else item
            if "key" in fields and not isinstance(fields["key"], str):  # networkx numbers parallel edges by default
                del fields["key"]
            if (self._has_nodes or self._has_links) and "source" in fields and "target" in fields:
                self._collector.add_link(fields)
            else:
                self._collector.add_fields(fields, is_table=not self._has_nodes and "source" not in fields)

    def _add_triples(self, item: Any) -> None:
        collector, is_list = self._collector, isinstance(item, list)
        if self._header:
            if not is_list or len(item) != self._width:
                raise BadRow(f"a row must be a list of {self._width} values, as its header is")
            collector.add_row(self._header, item)
        elif (
            self._number == 1
            and is_list
            and (collector.names_all_parts(list(map(str, item))) or usual_columns(item) > 2)
        ):
            self._take_header(item)
        elif collector.chosen and is_list:
            collector.add_row(collector.by_position(len(item)), item)
        else:
            for triple in collector.terms.triples_in(item, "a triple"):
                collector.terms.add(*triple)

    def _take_header(self, names: list[Any]) -> None:
        if all(isinstance(name, str) for name in names):
            self._header, self._width = self._collector.layout(names), len(names)


def _flat(fields: dict[str, Any], key: str) -> dict[str, Any]:
    """`fields`, with those of the object under `key` among them."""
    inner = fields.get(key)
    return {name: value for name, value in fields.items() if name != key} | inner if isinstance(inner, dict) else fields
