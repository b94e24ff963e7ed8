"""Data plus protocol: the instances of a data set."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from missdiag_core.datasets.big_graph import big_graph, kept_edges, question_reader, without_skipped
from missdiag_core.datasets.dataset import Dataset, LabelledEdges
from missdiag_core.datasets.formats.in_memory import Data, Source
from missdiag_core.datasets.generated import credit_of
from missdiag_core.datasets.graph_digest import graph_digest
from missdiag_core.datasets.graph_formats.collector import GraphFile, NoSuchColumn
from missdiag_core.datasets.graphs import holds_graph, read_graph, read_graph_file
from missdiag_core.datasets.locate import GRAPHS, Location, graph_path, locate
from missdiag_core.datasets.missing_answers import CUT_OFF, MissingAnswers
from missdiag_core.datasets.operators import Known, operator_makers
from missdiag_core.datasets.options import Protocol
from missdiag_core.datasets.questions import QuestionReader
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.build import Background, build_instance, link_sources
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance, Row
from missdiag_core.protocol.masks import Masks
from missdiag_core.protocol.name_hashes import NameHashes
from missdiag_core.protocol.names_in_text import KnownNames
from missdiag_core.protocol.rdf_graph import RdfGraph
from missdiag_core.spool import Spool

_MASKED = "-masked"


@dataclass(frozen=True)
class LoadedData:
    """A data set, with what `validate` tells of how it was read."""

    dataset: Dataset
    first_row: Row
    graph_file: GraphFile | None
    tally: MissingAnswers


StoredAbout = Callable[[str], Mapping[str, Any]]
"""From a data set's name to what a results file says about it, if a run is to go on with that."""


def load_dataset(data: Data, protocol: Protocol, stored: StoredAbout = lambda _: {}) -> Dataset:
    """The data set of `read_dataset`, with a warning if its answers are not in its graphs."""
    loaded = read_dataset(data, protocol, stored)
    for warning in loaded.tally.warnings():
        notify(warning)
    return loaded.dataset


def read_dataset(data: Data, protocol: Protocol, stored: StoredAbout = lambda _: {}) -> LoadedData:
    """Read and check all input, so that no bad row turns up after something was written."""
    location, makers, reach = locate(data), operator_makers(protocol), protocol.steps_in_reach
    name = protocol.name or location.name
    stored_name = name if protocol.name or not protocol.mask_names else name + _MASKED
    kg = big_graph(protocol, location, lambda: stored(stored_name).get("kg_copy"))
    graph, file = (kg.graph, kg.file) if kg else (None, None)
    rdf = graph if isinstance(graph, RdfGraph) else None
    # An RDF graph is its own background by default, and so is no file to read for that.
    others = tuple(each for each in protocol.background if not (rdf and each == protocol.kg))
    by_default = protocol.context > 0 and not others
    identity: dict[str, Any] = {"seed": protocol.seed, "context": protocol.context, "hops": protocol.hops}
    identity |= {"kg": None, "background": "own" if by_default else None} | ({"reach": reach} if reach else {})
    identity |= kg.identity if kg else {}
    reader = question_reader(protocol, graph)
    anchors: dict[str, set[str]] = {}  # each source, with the ids of its rows
    names = KnownNames() if protocol.mask_names else NameHashes()
    # Masks go by the names of all rows, so that --limit changes none.
    reads_all = (by_default and not rdf) or (protocol.mask_names and not graph)
    if graph:
        names.add(graph.edges, graph.labels)

    def linked() -> Iterator[Row]:
        rows = reader.rows(location.files)
        for position, row in enumerate(rows if reads_all else islice(rows, protocol.limit)):
            if graph and protocol.hops:
                row = graph.support(row, protocol.hops)
            else:
                names.add(row.edges, row.labels)
            if protocol.limit is None or position < protocol.limit:
                row = replace(row, sources=link_sources(row))
                for source in row.sources:
                    anchors.setdefault(source, set()).add(row.id)
            yield row

    spooled = Spool(linked())
    about = _about(location, reader, others) | {"credit": location.credit or credit_of(spooled[0])}
    about |= kg.about if kg else {}
    reader.report()

    background = Background(set(anchors))
    if rdf and (by_default or others != protocol.background):
        # Not the other rows' supports, which an endpoint would have to be asked for whatever the --limit.
        for source in anchors:
            background.touching[source].update(spare := rdf.left_out_at(source))
            background.labels |= {term: rdf.labels[term] for edge in spare for term in edge if term in rdf.labels}
    if by_default and not rdf:
        for row in spooled:
            # A row's own edges are no context for it, and those at its sources are most of what would be kept.
            background.add(row.edges, row.labels, {each for each in row.sources if anchors.get(each) == {row.id}})
        for part in _graphs_in(location.other_splits(), protocol, file):
            background.add(*part)
            names.add(*part)
    elif protocol.context and others:
        parts = set()
        for edges, labels in _graphs_in(_background_files(others), protocol, file):
            background.add(edges, labels)
            names.add(edges, labels)
            parts.add(graph_digest(sorted(edges), labels))
        identity["background"] = digest(sorted(parts))

    chosen, tally = islice(spooled, protocol.limit), MissingAnswers(graph, protocol.hops)
    instances = Spool(
        tally.counting(build_instance(row, protocol.seed, protocol.context, background, reach) for row in chosen)
    )
    if tally.missing[CUT_OFF]:
        about["cut_off_answers"] = tally.missing[CUT_OFF]
    named = Dataset(
        name, instances, identity, about, protocol.severities, {}, protocol.draws, protocol.reach is not None
    )
    named = replace(named, background=partial(_whole_background, location, protocol, others))
    if isinstance(names, KnownNames):
        for row in () if graph else spooled:
            names.add((), row.labels, (*row.sources, *row.answers))
        dataset = with_masked_names(named, names, keep_name=bool(protocol.name))
    else:
        dataset = replace(named, node_names=names.pack())
    # The graph is not read again for an operator.
    today = (lambda: (file.edges, file.labels)) if file and not others else cache(named.background)
    known = Known(named, dataset, graph, today)
    dataset = replace(dataset, operators={name: make(known) for name, make in makers.items()})
    return LoadedData(dataset, spooled[0], file, tally)


def _whole_background(location: Location, protocol: Protocol, backgrounds: tuple[str, ...]) -> LabelledEdges:
    if protocol.at_endpoint and not backgrounds:
        raise MissDiagError(
            "False facts and the remedy `completed` draw on the whole graph, which is not fetched from an endpoint. "
            "Give a part of it, as RDF, with --background FILE."
        )
    file = None
    if protocol.kg and not protocol.at_endpoint:
        file = without_skipped(read_graph_file(graph_path(protocol.kg), protocol.kg_columns), protocol)
    edges, labels = (list(file.edges), dict(file.labels)) if file else ([], {})
    files = _background_files(backgrounds) if file or backgrounds else [*location.files, *location.other_splits()]
    distinct: set[Edge] = set()
    for part, own_labels in _graphs_in(files, protocol, file):
        distinct.update(part)
        # Rows may label one id differently; the least label does not depend on their order.
        labels |= {term: min(label, labels.get(term, label)) for term, label in own_labels.items()}
    return [*edges, *distinct], labels


def _background_files(names: Iterable[str]) -> Iterator[Source]:
    for name in names:
        yield from [graph_path(name)] if name in GRAPHS or holds_graph(graph_path(name)) else locate(name).files


def _graphs_in(files: Iterable[Source], protocol: Protocol, kg: GraphFile | None) -> Iterator[LabelledEdges]:
    """A background file is a graph, or questions with their support."""
    for file in files:
        readers = (QuestionReader(columns, protocol.skip_invalid) for columns in (protocol.columns, {}))
        if kg and protocol.kg and file.samefile(graph_path(protocol.kg)):
            yield kg.edges, kg.labels
        elif file.is_file() and (reader := next((reader for reader in readers if reader.holds_questions(file)), None)):
            yield from ((row.edges, row.labels) for row in reader.rows([file]))
            reader.report()
        else:
            assert isinstance(file, Path)
            edges, labels = _background_graph(file, protocol)
            yield kept_edges(edges, protocol), labels


def _background_graph(file: Path, protocol: Protocol) -> LabelledEdges:
    try:
        return read_graph(file, protocol.kg_columns)
    except NoSuchColumn:
        if protocol.kg is None:
            raise
        return read_graph(file)  # the columns were meant for --kg


def _about(location: Location, reader: QuestionReader, backgrounds: Iterable[str]) -> dict[str, Any]:
    # Names only: a results file gets handed on, and need not carry the sender's folders.
    return {
        "layout": reader.description,
        "files": [file.name for file in location.files],
        "background": [Path(name).name for name in backgrounds],
        "kg": None,
        "skipped": len(reader.skipped),
    }


# `--mask-names`: a data set's twin, whose names mean nothing.


def with_masked_names(dataset: Dataset, known: KnownNames, keep_name: bool) -> Dataset:
    """`dataset`, less the rows that cannot be masked. `keep_name` says that the user chose the name."""
    masks, left_out = Masks(dataset.identity["seed"], known), []

    def masked() -> Iterator[Instance]:
        for instance in dataset:
            if twin := masks.masked(instance):
                yield twin
            else:
                left_out.append(instance.id)

    instances = Spool(masked())
    if not instances:
        raise MissDiagError(
            f"--mask-names: no question of {dataset.name!r} names all its sources as the graph does, so none can be "
            "masked. Word the questions with the nodes' labels."
        )
    if left_out:
        notify(
            f"--mask-names left out {len(left_out):,} of {count(len(dataset), 'question')}, such as {left_out[0]!r}, "
            "because a source cannot be found in the question."
        )
    # A protocol of its own, so that it is never pooled with a twin that was stored with the real names in relations.
    extent = "also in relations" if known.in_relations else True
    return replace(
        dataset,
        name=dataset.name if keep_name else dataset.name + _MASKED,
        instances=instances,
        namer=masks.node,
        identity={**dataset.identity, "mask_names": extent},
        about={**dataset.about, "not_masked": len(left_out)},
    )
