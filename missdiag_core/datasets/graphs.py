"""Reading a graph file: delimited triples, a table of them, or N-Triples."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats import ntriples, tables
from missdiag_core.datasets.formats.detect import XLSX, binary_format, read_records
from missdiag_core.datasets.formats.record import Record
from missdiag_core.datasets.formats.streams import read_lines
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.terms import TRIPLE_FIELDS, GraphBuilder
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.graph import Edge

_HEADERS = (*TRIPLE_FIELDS, ("source", "relation", "target"), ("h", "r", "t"), ("s", "p", "o"))
_HEADER_ADVICE = "a file with a title or further columns needs the header head, relation, tail"


def read_graph(path: Path) -> tuple[list[Edge], dict[str, str]]:
    """The edges, and the labels of the terms that have ids."""
    start = [] if binary_format(path) else list(islice(filter(str.strip, read_lines(path)), 200))
    if any(ntriples.STATEMENT.fullmatch(line) for line in start):
        edges, labels = ntriples.read_ntriples(path)
    else:
        graph = GraphBuilder()
        for record in _records(path, start):
            try:
                if record.problem or not (names := _header_in(list(record.fields))):
                    raise BadRow(record.problem or "expected the fields head, relation and tail")
                graph.add(*(record.fields[name] for name in names))
            except BadRow as problem:
                raise MissDiagError(f"{path}, {record.place}: {problem}.") from None
        edges, labels = list(graph.edges), graph.labels
    if not edges:
        raise MissDiagError(f"{path}: the graph has no triples.")
    return edges, labels


def _header_in(names: list[str]) -> Sequence[str] | None:
    return next((header for header in _HEADERS if set(header) <= set(names)), None)


def _records(path: Path, start: list[str]) -> Iterator[Record]:
    found = read_records(path, lambda names: _header_in(names) is not None)
    if found and found[0] != XLSX:
        return found[1]
    if found:
        rows = (row for sheet in tables.workbook_rows(path).values() for row in sheet)
        return iter(list(found[1]) or _without_header(rows))
    delimiter = max(tables.DELIMITERS, key=lambda mark: sum(len(_cells(line, mark)) == 3 for line in start))
    return _without_header((f"line {n}", _cells(line, delimiter)) for n, line in enumerate(read_lines(path), start=1))


def _without_header(rows: Iterator[tuple[str, Sequence[Any]]]) -> Iterator[Record]:
    for place, cells in rows:
        if len(cells) == 3 and not all(map(tables.is_blank, cells)):
            yield Record(place, dict(zip(_HEADERS[0], cells, strict=True)))
        elif not all(map(tables.is_blank, cells)):
            yield Record(place, problem=f"a triple has 3 parts, and this has {len(cells)} ({_HEADER_ADVICE})")


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.rstrip("\n")
    try:
        cells = next(csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True), [])
    except csv.Error:
        cells = line.split(delimiter)
    while len(cells) > 3 and not cells[-1].strip():
        cells.pop()
    return cells
