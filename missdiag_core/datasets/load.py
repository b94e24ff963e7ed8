"""Data plus protocol: the instances of a data set."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from missdiag_core.datasets.dataset import Dataset
from missdiag_core.datasets.graphs import read_graph
from missdiag_core.datasets.locate import Location, locate
from missdiag_core.datasets.masked import with_masked_names
from missdiag_core.datasets.options import Protocol
from missdiag_core.datasets.questions import QuestionReader
from missdiag_core.notices import count, notify
from missdiag_core.protocol.build import build_instance, link_sources
from missdiag_core.protocol.context import Background
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.spool import Spool

LabelledEdges = tuple[Iterable[Edge], Mapping[str, str]]


def load_dataset(data: str, protocol: Protocol) -> Dataset:
    """Read and check all input, so that no bad row turns up after something was written."""
    location = locate(data)
    reader = QuestionReader(protocol.columns, protocol.skip_invalid, with_triples=protocol.kg is None)
    own_background = protocol.context > 0 and not protocol.background
    rows: Iterable[Row] = reader.rows(location.files)
    identity: dict[str, Any] = {"seed": protocol.seed, "context": protocol.context, "hops": protocol.hops}
    identity |= {"kg": None, "background": "own" if own_background else None}
    if protocol.kg is not None and protocol.hops is not None:
        graph, hops = KnowledgeGraph(*read_graph(Path(protocol.kg).expanduser())), protocol.hops
        identity["kg"] = _graph_digest((graph.edges, graph.labels))
        rows = (graph.support(row, hops) for row in rows)

    anchors: set[str] = set()

    def linked() -> Iterator[Row]:
        for position, row in enumerate(rows if own_background else islice(rows, protocol.limit)):
            if protocol.limit is None or position < protocol.limit:
                row = replace(row, sources=link_sources(row))
                anchors.update(row.sources)
            yield row

    spooled = Spool(linked())
    about = _about(location, reader, protocol)
    _report(reader)

    background = Background(anchors)
    if own_background:
        for row in spooled:
            background.add(row.edges, row.labels)
        for part in _graphs_in(location.other_splits(), protocol):
            background.add(*part)
    elif protocol.context:
        parts = set()
        for part in _graphs_in([file for name in protocol.background for file in locate(name).files], protocol):
            background.add(*part)
            parts.add(_graph_digest(part))
        identity["background"] = digest(sorted(parts))

    chosen = islice(spooled, protocol.limit)
    instances = Spool(build_instance(row, protocol.seed, protocol.context, background) for row in chosen)
    name = protocol.name or location.name
    dataset = Dataset(name, instances, protocol.severities, identity, about, protocol.draws, protocol.placebo)
    return with_masked_names(dataset, keep_name=bool(protocol.name)) if protocol.mask_names else dataset


def _graphs_in(files: Iterable[Path], protocol: Protocol) -> Iterator[LabelledEdges]:
    """A background file is a graph, or questions with their support."""
    for file in files:
        readers = (QuestionReader(columns, protocol.skip_invalid) for columns in (protocol.columns, {}))
        if reader := next((reader for reader in readers if reader.holds_questions(file)), None):
            yield from ((row.edges, row.labels) for row in reader.rows([file]))
            _report(reader)
        else:
            yield read_graph(file)


def _graph_digest(graph: LabelledEdges) -> str:
    return digest(sorted(graph[0]), dict(graph[1]))


def _about(location: Location, reader: QuestionReader, protocol: Protocol) -> dict[str, Any]:
    # Names only: a results file gets handed on, and need not carry the sender's folders.
    return {
        "layout": reader.description,
        "files": [file.name for file in location.files],
        "background": [Path(name).name for name in protocol.background],
        "kg": protocol.kg and Path(protocol.kg).name,
        "credit": location.credit,
        "skipped": len(reader.skipped),
    }


def _report(reader: QuestionReader) -> None:
    if reader.ignored_own_triples:
        notify("The rows have triples of their own. With --kg, the support comes from the graph instead.")
    if reader.skipped:
        more = [f"... and {len(reader.skipped) - 5:,} more."] if len(reader.skipped) > 5 else []
        notify("\n  ".join([f"Skipped {count(len(reader.skipped), 'invalid row')}:", *reader.skipped[:5], *more]))
