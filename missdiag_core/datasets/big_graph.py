"""`--kg`: the one graph that supports are cut from, whether a file or an endpoint has it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from missdiag_core.datasets.dataset import ENDPOINT
from missdiag_core.datasets.graph_digest import graph_digest
from missdiag_core.datasets.graph_formats.collector import GraphFile
from missdiag_core.datasets.graphs import read_graph_file
from missdiag_core.datasets.locate import Location, graph_path
from missdiag_core.datasets.options import Protocol, matches
from missdiag_core.datasets.questions import QuestionReader
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.graph import EDGES_PER_NODE, Edge
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.rdf_graph import RdfGraph


@dataclass(frozen=True)
class BigGraph:
    graph: KnowledgeGraph
    file: GraphFile | None
    identity: dict[str, Any]
    about: dict[str, str]


def big_graph(protocol: Protocol, location: Location, stored_copy: Callable[[], str | None]) -> BigGraph | None:
    if protocol.kg is None:
        return None
    rule: dict[str, Any] = {"max_degree": protocol.most_edges} if protocol.most_edges != EDGES_PER_NODE else {}
    rule |= {"skip_relations": sorted(protocol.skip_relations)} if protocol.skip_relations else {}
    if protocol.at_endpoint:
        graph, about = _at_endpoint(protocol, location, stored_copy())
        return BigGraph(graph, None, {"kg": ENDPOINT, **rule}, about)
    file = read_graph_file(graph_path(protocol.kg), protocol.kg_columns)
    if protocol.skip_relations:
        _warn_of_unused(protocol, {relation for _, relation, _ in file.edges}, "of the graph")
        file = without_skipped(file, protocol)
    graph = (RdfGraph if file.is_rdf else KnowledgeGraph)(file.edges, file.labels, protocol.most_edges, file.ids)
    identity = {"kg": graph_digest(graph.edges, graph.labels), **rule}
    return BigGraph(graph, file, identity, {"kg": Path(protocol.kg).name})


def question_reader(protocol: Protocol, graph: KnowledgeGraph | None) -> QuestionReader:
    return QuestionReader(protocol.columns, protocol.skip_invalid, graph)


def kept_edges(edges: Sequence[Edge], protocol: Protocol) -> Sequence[Edge]:
    """Less those of `--skip-relation`."""
    if not protocol.skip_relations:
        return edges
    skipped = set(filter(protocol.skips, {relation for _, relation, _ in edges}))
    return [edge for edge in edges if edge[1] not in skipped]


def without_skipped(file: GraphFile, protocol: Protocol) -> GraphFile:
    return replace(file, edges=list(kept_edges(file.edges, protocol)))


def _at_endpoint(
    protocol: Protocol, location: Location, stored_copy: str | None
) -> tuple[KnowledgeGraph, dict[str, str]]:
    from missdiag_core.datasets.endpoint.fetching import fetch  # HTTP is slow to import

    def read_rows(graph: RdfGraph) -> Iterable[Row]:
        return islice(question_reader(protocol, graph).rows(location.files), protocol.limit)

    graph, about = fetch(protocol, read_rows, stored_copy)
    rows = list(read_rows(graph))
    lost = [row for row in rows if not any(map(graph.named, row.sources))]
    if lost:
        first = f"{lost[0].id!r}, whose source is {lost[0].sources[0]!r}" if lost[0].sources else repr(lost[0].id)
        message = (
            f"{about['kg']} has no source of {len(lost):,} of {count(len(rows), 'question')}, such as {first}. "
            "A source is an id, an IRI or an exact label, and is not sought in a question's text. Name the field that "
            "has the sources with --column sources=NAME."
        )
        if len(lost) == len(rows):
            raise MissDiagError(message[0].upper() + message[1:])
        notify(f"Warning: {message}")
    if graph.beside_blank_nodes:
        notify(
            f"Warning: edges to blank nodes are left out at {count(len(graph.beside_blank_nodes), 'node')}, such as "
            f"{min(graph.beside_blank_nodes)}, since no query can name one. An RDF file as --kg keeps them."
        )
    _warn_of_unused(protocol, graph.skipped, "near the questions")
    return graph, about


def _warn_of_unused(protocol: Protocol, relations: Collection[str], where: str) -> None:
    unused = [each for each in protocol.skip_relations if not any(matches(each, relation) for relation in relations)]
    if unused:
        notify(f"Warning: --skip-relation fits no relation {where}: {', '.join(map(repr, unused))}.")
