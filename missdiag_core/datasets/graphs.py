"""Reading a graph: telling its format from its content, and handing it to that format's reader."""

import re
from collections.abc import Mapping
from pathlib import Path

from missdiag_core.datasets.formats.detect import PARQUET, binary_format
from missdiag_core.datasets.formats.streams import first_text
from missdiag_core.datasets.graph_formats import neo4j, rdf, table
from missdiag_core.datasets.graph_formats.collector import GraphCollector, GraphFile
from missdiag_core.datasets.graph_formats.graphml import read_graphml
from missdiag_core.datasets.graph_formats.json_graph import read_json_graph
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.graph import Edge

_IN_A_TOOLS_FOLDER = (
    "relationships.parquet",
    "create_final_relationships.parquet",
    "graph_chunk_entity_relation.graphml",
    "property_graph_store.json",
)
_XML = re.compile(r"<(\?xml\s|!--|!DOCTYPE\s|(\w+:)?graphml[\s>]|[\w:.-]+\s[^<>]*xmlns[:=])")
_JSON = re.compile(r'\{\s*["}]|\[\s*([\]{]|\[\s*["\d-]|"[^\n]*\]\s*$)', re.MULTILINE)


def read_graph(path: Path, columns: Mapping[str, str] | None = None) -> tuple[list[Edge], dict[str, str]]:
    """The edges of `read_graph_file`, and the labels of the terms that have ids."""
    graph = read_graph_file(path, columns or {})
    return graph.edges, graph.labels


def read_graph_file(path: Path, columns: Mapping[str, str]) -> GraphFile:
    """The graph in a file, or in the folder that a tool wrote.

    `columns` gives the file's own names for `head`, `relation`, `tail` and a node's `name`, where they are unusual.
    """
    graph = _read_folder(path, columns) if path.is_dir() else _read_file(GraphCollector(path, columns))
    if not graph.edges:
        raise MissDiagError(f"{path}: the graph has no triples. It was read as {graph.description}.")
    return graph


def holds_graph(folder: Path) -> bool:
    return folder.is_dir() and bool(_tools_file(folder) or list(neo4j.tables_in(folder, neo4j.is_relationships)))


def _tools_file(folder: Path) -> Path | None:
    return next((folder / name for name in _IN_A_TOOLS_FOLDER if (folder / name).is_file()), None)


def _read_folder(folder: Path, columns: Mapping[str, str]) -> GraphFile:
    if file := _tools_file(folder):
        return _read_file(GraphCollector(file, columns))
    if files := list(neo4j.tables_in(folder, neo4j.is_relationships)):
        return table.read_neo4j_folder(GraphCollector(folder, columns), files)
    raise MissDiagError(f"{folder}: this folder has no graph of GraphRAG, LightRAG, LlamaIndex or Neo4j. Give a file.")


def _read_file(collector: GraphCollector) -> GraphFile:
    path = collector.path
    if binary := binary_format(path):
        return table.read_parquet(collector) if binary == PARQUET else table.read_workbook(collector)
    start = first_text(path)
    if _XML.match(start):
        if re.search(r"<(\w+:)?graphml[\s>]", start):
            return read_graphml(collector)
        if "22-rdf-syntax-ns#" in start and "ontologyIRI" not in start:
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
