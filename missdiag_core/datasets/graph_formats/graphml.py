"""GraphML, as networkx, Gephi, yEd, APOC and LightRAG write it.

It is read as a stream, since networkx's reader holds the whole document and the whole graph in memory.
"""

import re
from xml.parsers.expat import XMLParserType

from missdiag_core.datasets.formats.xml_text import feed, xml_parser
from missdiag_core.datasets.graph_formats.collector import GraphCollector, GraphFile, unquoted
from missdiag_core.datasets.limits import BadRow

_YED_LABELS = ("NodeLabel", "EdgeLabel")
_SERIAL = re.compile(r"(.*::)?(e|edge|r|rel|link)?[-_ ]?\d+|.*[0-9a-f]{8}.*", re.IGNORECASE)


def read_graphml(collector: GraphCollector) -> GraphFile:
    with xml_parser(collector.path) as parser:
        _Handler(collector, parser)
        feed(parser, collector.path)
    return collector.finish("undirected GraphML, each edge once" if collector.is_undirected else "GraphML")


class _Handler:
    def __init__(self, collector: GraphCollector, parser: XMLParserType) -> None:
        self._collector, self._parser = collector, parser
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        self._may_have_keys = True
        """networkx writes a multigraph's keys as the edges' ids, and gives the graph no id."""
        self._is_typed = False
        """Whether the edge that is being read has its type as an attribute, as APOC's have."""
        self._key_names: dict[str, str] = {}
        self._last_key: dict[str, str] = {}
        self._defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
        self._open: list[dict[str, str]] = []
        """The fields of the nodes and the edge that are being read. A node may hold a graph of its own."""
        self._node_ids: list[str] = []
        self._field: str | None = None
        self._text: list[str] = []

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        try:
            if tag == "data":
                self._collect(self._key_names.get(key := attributes["key"], key))
            elif tag == "edge":
                self._open.append(attributes)
                self._is_typed = "label" in attributes
                if '"' in attributes["source"] or '"' in attributes["target"]:
                    attributes.update(source=unquoted(attributes["source"]), target=unquoted(attributes["target"]))
            elif tag == "node":
                self._node_ids.append(unquoted(attributes["id"]))
                self._open.append({":labels": attributes["labels"]} if "labels" in attributes else {})
            else:
                self._start_other(tag, attributes)
        except KeyError as missing:
            raise BadRow(f"a <{tag}> lacks its attribute {missing}") from None

    def _start_other(self, tag: str, attributes: dict[str, str]) -> None:
        if ":" in tag:
            self._start(tag.rpartition(":")[2], attributes)
        elif tag == "key":
            self._last_key = attributes
            self._key_names[attributes["id"]] = attributes.get("attr.name", attributes["id"])
            if "yfiles.type" in attributes:
                self._key_names[attributes["id"]] = ""
        elif tag == "default":
            self._collect(self._key_names.get(self._last_key.get("id", ""), ""))
        elif tag in _YED_LABELS:
            self._collect("label")
        elif tag == "graph":
            self._collector.is_undirected |= attributes.get("edgedefault") == "undirected"
            self._may_have_keys &= "id" not in attributes
        elif tag == "hyperedge":
            self._collector.terms.remarks.setdefault(
                "hyperedges are left out", f"line {self._parser.CurrentLineNumber}"
            )

    def _collect(self, field: str) -> None:
        self._field, self._text = field, []
        self._parser.CharacterDataHandler = self._text.append

    def _end(self, tag: str) -> None:
        if tag == "edge":
            fields = self._open.pop()
            if self._may_have_keys and "id" in fields and _is_key(fields):
                fields.setdefault("key", fields["id"])
            typed_by = "label" if self._is_typed else "labelE" if "labelE" in fields else None  # TinkerPop's
            self._collector.add_link(self._defaults[tag] | fields if self._defaults[tag] else fields, typed_by)
        elif tag == "node":
            fields = self._defaults[tag] | self._open.pop()
            self._collector.nodes.add(self._node_ids.pop(), fields, fields.get(":labels") or fields.get("labels"))
        elif self._field is not None and (tag in ("data", "default") or tag in _YED_LABELS):
            self._parser.CharacterDataHandler = None
            field, self._field = self._field, None
            if field and tag == "default":
                for kind, defaults in self._defaults.items():
                    if self._last_key.get("for", "all") in (kind, "all"):
                        defaults[field] = "".join(self._text)
            elif field and self._open:
                # A property that is called source does not replace the edge's own.
                self._open[-1].setdefault(field, "".join(self._text))
        elif ":" in tag:
            self._end(tag.rpartition(":")[2])


def _is_key(edge: dict[str, str]) -> bool:
    """Whether an edge's id is a name, as against a serial number, a hash or its two ends joined."""
    is_joined = edge["id"].endswith(edge["target"]) and edge["source"] in edge["id"].removesuffix(edge["target"])
    return not (is_joined or _SERIAL.fullmatch(edge["id"]))
