"""Reading a graph: telling its format from its content, and handing it to that format's reader."""

import re
from collections.abc import Mapping
from pathlib import Path

from missdiag_core.datasets.formats.detect import PARQUET, binary_format
from missdiag_core.datasets.formats.streams import first_text
from missdiag_core.datasets.graph_formats import neo4j, openke, rdf, table
from missdiag_core.datasets.graph_formats.collector import GraphCollector, GraphFile
from missdiag_core.datasets.graph_formats.graphml import read_graphml
from missdiag_core.datasets.graph_formats.json_graph import read_json_graph
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.details import Details
from missdiag_core.protocol.graph import Edge

_IN_A_TOOLS_FOLDER = (
    "relationships.parquet",
    "create_final_relationships.parquet",
    "graph_chunk_entity_relation.graphml",
    "property_graph_store.json",
)
_XML = re.compile(r"<(\?xml\s|!--|!DOCTYPE\s|(\w+:)?graphml[\s>]|[\w:.-]+\s[^<>]*xmlns[:=])")
_JSON = re.compile(r'\{\s*["}]|\[\s*([\]{]|\[\s*["\d-]|"[^\n]*\]\s*$)', re.MULTILINE)
_CYPHER = re.compile(
    r"(\s*(//.*|/\*(?s:.*?)\*/|:\w+.*|begin;?)\n)*+\s*((create|merge|match)\s*(\w+ ?= ?)?\(\s*[\w`]*\s*([:{]|\)\s*<?-)"
    r"|create (\w+ )?(constraint|index) [^;,\t]*\b(on|for)\b|unwind \[|load csv (with|from) |call \w+\.[\w.]+\()",
    re.IGNORECASE,
)
_OTHER_OWL = re.compile(r"^\s*(Prefix(\(\w*:=|: \w*: )<|Ontology(\(|: )<|<Ontology\s)", re.MULTILINE)


def read_graph(path: Path, columns: Mapping[str, str] | None = None) -> tuple[list[Edge], dict[str, str]]:
    """The edges of `read_graph_file`, and the labels of the terms that have ids."""
    graph = read_graph_file(path, columns or {})
    return graph.edges, graph.labels


def read_graph_file(path: Path, columns: Mapping[str, str], details: Details | None = None) -> GraphFile:
    """The graph in a file, or in the folder that a tool wrote.

    `columns` gives the file's own names for `head`, `relation`, `tail` and a node's `name`, where they are unusual.
    `details`, if given, is filled with what the export says beside its triples.
    """
    collector = GraphCollector(_tools_file(path) or path, columns, details)
    # With its columns chosen, a file of OpenKE's is a table of numbers like any other.
    if (files := openke.files_at(collector.path)) and (path.is_dir() or not collector.chosen):
        graph = openke.read_openke(collector, files)
    else:
        graph = _read_folder(collector) if collector.path.is_dir() else _read_file(collector)
    if not graph.edges:
        raise MissDiagError(f"{path}: the graph has no triples. It was read as {graph.description}.")
    return graph


def holds_graph(folder: Path) -> bool:
    tables = neo4j.tables_in(folder, neo4j.is_relationships)
    return folder.is_dir() and bool(_tools_file(folder) or openke.files_at(folder) or list(tables))


def _tools_file(folder: Path) -> Path | None:
    return next((folder / name for name in _IN_A_TOOLS_FOLDER if (folder / name).is_file()), None)


def _read_folder(collector: GraphCollector) -> GraphFile:
    if files := list(neo4j.tables_in(collector.path, neo4j.is_relationships)):
        return table.read_neo4j_folder(collector, files)
    raise MissDiagError(
        f"{collector.path}: this folder has no graph of GraphRAG, LightRAG, LlamaIndex, Neo4j or OpenKE. Give a file."
    )


def _read_file(collector: GraphCollector) -> GraphFile:
    path = collector.path
    if binary := binary_format(path):
        return table.read_parquet(collector) if binary == PARQUET else table.read_workbook(collector)
    start = first_text(path)
    if _CYPHER.match(start):
        raise MissDiagError(
            f"{path}: this is a Cypher script, which only a database can run. Run it in Neo4j, and give the file that "
            "CALL apoc.export.graphml.all('graph.graphml', {}) writes."
        )
    if _OTHER_OWL.search(start) and not re.search(r"<(\w+:)?RDF[\s>]", start):
        raise MissDiagError(f"{path}: this OWL is in no syntax of RDF. In Protégé, save it as RDF/XML or Turtle.")
    if _XML.match(start):
        if re.search(r"<(\w+:)?graphml[\s>]", start):
            return read_graphml(collector)
        if "22-rdf-syntax-ns#" in start:
            return rdf.read_rdf(path, [rdf.XML])
        raise MissDiagError(f"{path}: this XML is neither GraphML nor RDF/XML. Export the graph as one of them.")
    if syntaxes := rdf.text_syntaxes(path, start):
        return rdf.read_rdf(path, syntaxes)
    if _JSON.match(start):
        is_linked_data = re.search(r'"@(context|graph|id)"\s*:', start)
        return rdf.read_rdf(path, [rdf.JSON_LD]) if is_linked_data else read_json_graph(collector)
    if start.startswith(("//", "#", "```")) and _JSON.match(start.partition("\n")[2].lstrip()):
        raise MissDiagError(f"{path}, line 1: JSON has no comments or code fences. Remove this line.")
    return table.read_delimited(collector)
