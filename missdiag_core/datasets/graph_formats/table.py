"""Graphs in tables with a header: delimited text, xlsx and Parquet."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from missdiag_core.datasets.formats import tables, workbook
from missdiag_core.datasets.formats.record import field_name
from missdiag_core.datasets.formats.tables import HEADER_SEARCH_ROWS, Cells, Line, width_of
from missdiag_core.datasets.graph_formats import headerless, neo4j
from missdiag_core.datasets.graph_formats.collector import EdgeLayout, GraphCollector, GraphFile, unquoted
from missdiag_core.datasets.graph_formats.rows import add_rows, filled, is_comment
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.parts import PROSE, bare, find_parts, is_measure, missing_end, usual_columns
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify

_RELATION = re.compile(r"relation|predicate|relationship|type\(\w+\)")


def read_delimited(collector: GraphCollector) -> GraphFile:
    for may_be_header in (partial(_may_be_header, collector), _may_be_incomplete_header):
        if delimiter := tables.delimiter_of(collector.path, may_be_header):
            rows = tables.delimited_rows(collector.path, delimiter)
            start = list(islice(rows, headerless.SAMPLE_ROWS))
            if (at := _header_position(collector, start, may_be_header)) is not None:
                return _read(collector, start[at], chain(start[at + 1 :], rows), "TSV" if delimiter == "\t" else "CSV")
    headerless.add_table(collector, headerless.split_lines(collector.path))
    return collector.finish("text without a header")


def read_workbook(collector: GraphCollector) -> GraphFile:
    sheets = workbook.sheets_of(collector.path)
    for may_be_header in (partial(_may_be_header, collector), _may_be_incomplete_header):
        starts = {title: rows[: headerless.SAMPLE_ROWS] for title, rows in sheets.items()}
        headers = {title: _header_position(collector, rows, may_be_header) for title, rows in starts.items()}
        if headed := {title: sheets[title][at:] for title, at in headers.items() if at is not None}:
            with_rows = {title: rows for title, rows in headed.items() if len(rows) > 1}
            header, *rows = workbook.only_sheet(collector.path, with_rows or headed)
            return _read(collector, header, _padded(rows, len(header[1])), "xlsx")
    read = []
    for title, rows in sheets.items():
        if (width := headerless.usual_width(rows[: headerless.SAMPLE_ROWS])) >= 3:
            headerless.add_table(collector, _padded(rows, width))
            read.append(title)
    if sum(map(bool, sheets.values())) > 1:
        notify(f"{collector.path}: no sheet has a header. Those read as triples are: {', '.join(read) or 'none'}.")
    return collector.finish("xlsx without a header")


def read_parquet(collector: GraphCollector) -> GraphFile:
    with tables.open_parquet(collector.path) as table:
        names = table.schema_arrow.names
        layout = collector.by_position(3) if names == ["0", "1", "2"] else _layout(collector, ("its columns", names))
        # Other columns can be far larger, as GraphRAG's lists of text units are.
        used = [layout.head, layout.tail, *layout.relations, *layout.ids]
        used += [at for at, name in enumerate(layout.names) if collector.details and name.endswith((*PROSE, "type"))]
        wanted, relations = [names[at] for at in used], tuple(range(2, 2 + len(layout.relations)))
        ids = tuple(map(used.index, layout.ids))
        layout = replace(layout, head=0, tail=1, relations=relations, names=tuple(map(bare, wanted)), ids=ids)
        add = partial(collector.add_row, layout)
        batches = table.iter_batches(batch_size=4096, columns=list(set(wanted)), use_threads=False)
        rows = (row for batch in batches for row in zip(*(batch[name].to_pylist() for name in wanted), strict=True))
        add_rows(collector.path, ((f"row {number}", row) for number, row in enumerate(rows, start=1)), wanted, add)
    entities = collector.path.with_name(collector.path.name.replace("relationships", "entities"))
    if collector.details and entities != collector.path and entities.is_file():  # GraphRAG's
        for record in tables.read_parquet(entities):
            name, kind = record.fields.get("title") or record.fields.get("name"), record.fields.get("type")
            if isinstance(name, str) and isinstance(kind, str):
                collector.details.kinds[collector.terms.term(unquoted(name))] = kind
    return collector.finish("Parquet")


def read_neo4j_folder(collector: GraphCollector, files: Iterable[tuple[Path, str]]) -> GraphFile:
    """The graph of several files of relationships, each given with its delimiter."""
    for path, delimiter in files:
        _, header = next(rows := tables.delimited_rows(path, delimiter))
        neo4j.add_relationships(collector, path, header, rows)
    return _with_neo4j_nodes(collector, collector.path)


def _with_neo4j_nodes(collector: GraphCollector, folder: Path) -> GraphFile:
    files = neo4j.add_nodes(collector, folder)
    return collector.finish("Neo4j's import CSV" + (f", with the nodes of {', '.join(files)}" if files else ""))


def _read(collector: GraphCollector, header: Line, rows: Iterable[Line], file_format: str) -> GraphFile:
    names = header[1][: width_of(header[1])]
    if neo4j.is_relationships(names):
        neo4j.add_relationships(collector, collector.path, names, rows)
        return _with_neo4j_nodes(collector, collector.path.parent)
    if neo4j.is_apoc(names):
        neo4j.add_apoc(collector, names, rows)
        return collector.finish("APOC's CSV")
    add_rows(collector.path, rows, names, partial(collector.add_row, _layout(collector, (header[0], names))))
    return collector.finish(file_format)


def _layout(collector: GraphCollector, header: Line) -> EdgeLayout:
    place, names = header
    try:
        if _names_only_the_relation(names):
            head, tail, relation = sorted("123", key=lambda number: _is_relation(names[int(number) - 1]))
            collector.chosen = {"head": head, "relation": relation, "tail": tail} | collector.chosen
        return collector.layout(["" if name is None else name for name in names])
    except BadRow as problem:
        raise MissDiagError(f"{collector.path}, {place}: {problem}.") from None


def _is_relation(name: object) -> bool:
    return _RELATION.fullmatch(field_name(name)) is not None


def _names_only_the_relation(names: Cells) -> bool:
    """As `drug, relation, disease` does, and a Cypher query's `n.name, type(r), m.name`."""
    if missing_end(names) and any(map(is_measure, names)):
        return False
    return len(names) == 3 and sum(map(_is_relation, names)) == 1 and not find_parts(tuple(names))


def _may_be_header(collector: GraphCollector, names: Cells) -> bool:
    names = names[: width_of(names)]
    named = {name for name in collector.chosen.values() if not name.isdigit()}
    if (named and named <= set(map(field_name, names))) or neo4j.is_relationships(names):
        return True
    return find_parts(tuple(names)) is not None or _names_only_the_relation(names)


def _may_be_incomplete_header(names: Cells) -> bool:
    """As `source, type, weight` is, which must not pass for a triple."""
    return width_of(names) >= 3 and usual_columns(names) >= 2


def _header_position(collector: GraphCollector, rows: list[Line], may_be_header: Callable[[Cells], bool]) -> int | None:
    """Which of the first rows is the header. A fact such as `start, leads to, end` only looks like one."""
    for at, (place, cells) in enumerate(rows[:HEADER_SEARCH_ROWS]):
        if not may_be_header(cells):
            continue
        names = [field_name(cell) for cell in cells]
        above = [row for _, row in rows[:at] if filled(row) >= filled(cells) and not is_comment(row)]
        if neo4j.is_relationships(cells) or collector.names_all_parts(names):
            if above:
                notify(f"{collector.path}, {place}: this is read as the header, so the rows above it are left out.")
            return at
        below = ([field_name(cell) for cell in row] for _, row in rows[at + 1 :])
        if not above and all(row == names or set(names).isdisjoint(filter(None, row)) for row in below):
            return at
    return None


def _padded(rows: Iterable[Line], width: int) -> Iterator[Line]:
    return ((place, [*cells, *[None] * (width - len(cells))]) for place, cells in rows)
