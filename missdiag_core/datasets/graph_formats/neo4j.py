"""Neo4j's tables: the files of `neo4j-admin database import`, and the one file of `apoc.export.csv`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from missdiag_core.datasets.formats import tables
from missdiag_core.datasets.formats.record import is_blank
from missdiag_core.datasets.formats.streams import first_row
from missdiag_core.datasets.formats.tables import Cells
from missdiag_core.datasets.graph_formats.collector import GraphCollector
from missdiag_core.datasets.graph_formats.rows import add_rows
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify

_ROLE = re.compile(r"[^:]*:(?P<role>id|start_id|end_id|type|label)(?:\((?P<space>[^)]*)\))?(?:\{.*\})?", re.IGNORECASE)


def _roles(header: Cells) -> dict[str, tuple[int, str | None]]:
    """The position and id space of each column such as `:START_ID(Person)`."""
    found = ((at, _ROLE.fullmatch(str(name).strip())) for at, name in enumerate(header))
    return {role["role"].lower(): (at, role["space"]) for at, role in found if role}


def is_relationships(header: Cells) -> bool:
    return {"start_id", "end_id"} <= _roles(header).keys()


def is_apoc(header: Cells) -> bool:
    return {"_id", "_start", "_end", "_type"} <= set(_properties(header))


def _is_nodes(header: Cells) -> bool:
    return "id" in _roles(header) and not is_relationships(header)


def _properties(header: Cells) -> list[str]:
    """The columns' names without their types: `born` for `born:int`."""
    return [str(name).partition(":")[0].strip().lower() for name in header]


def tables_in(folder: Path, is_header: Callable[[Cells], bool]) -> Iterable[tuple[Path, str]]:
    """The CSV files in `folder` that begin with such a header, each with its delimiter."""
    for path in sorted(folder.glob("*.[cCtT][sS][vV]*")):
        if path.is_file() and (delimiter := _delimiter(path, is_header)):
            yield path, delimiter


def _delimiter(path: Path, is_header: Callable[[Cells], bool]) -> str | None:
    try:
        line = first_row(path)
    except MissDiagError:
        return None
    return next((mark for mark in tables.DELIMITERS if is_header(line.replace('"', "").split(mark))), None)


def add_relationships(collector: GraphCollector, path: Path, header: Cells, rows: Iterable[tables.Line]) -> None:
    roles, names = _roles(header), _properties(header)
    (head, head_space), (tail, tail_space) = roles["start_id"], roles["end_id"]
    names[head], names[tail] = ":START_ID", ":END_ID"
    if "type" in roles or "relation" in collector.chosen:
        relation = collector.layout(names).relations[0] if "relation" in collector.chosen else roles["type"][0]
    else:
        relation = None
        notify(f"{path}: there is no column :TYPE, so the relation is the file's name.")

    def add(cells: Cells) -> None:
        start, end = (
            collector.nodes.in_space(head_space, cells[head]),
            collector.nodes.in_space(tail_space, cells[tail]),
        )
        collector.terms.add(start, path.name.partition(".")[0] if relation is None else cells[relation], end)

    add_rows(path, rows, header, add)


def add_nodes(collector: GraphCollector, folder: Path) -> list[str]:
    """Reads the node files in `folder`, and returns their names."""
    files = list(tables_in(folder, _is_nodes))
    for path, delimiter in files:
        _add_node_file(collector, path, delimiter)
    return [path.name for path, _ in files]


def _add_node_file(collector: GraphCollector, path: Path, delimiter: str) -> None:
    _, header = next(rows := tables.delimited_rows(path, delimiter))
    (at, space), names = _roles(header)["id"], _properties(header)
    labels = _roles(header).get("label")

    def add(cells: Cells) -> None:
        properties = {name: cell for name, cell in zip(names, cells, strict=False) if name != "id" or names[at] != "id"}
        collector.nodes.add(collector.nodes.in_space(space, cells[at]), properties, labels and cells[labels[0]])

    add_rows(path, rows, header, add)


def add_apoc(collector: GraphCollector, header: Cells, rows: Iterable[tables.Line]) -> None:
    """The rows without `_start` are nodes, and the others are relationships."""
    names = _properties(header)
    identifier, start = names.index("_id"), names.index("_start")
    # A node and a relationship may both have a property `name`. The node's comes first.
    properties = {name: names.index(name) for name in names if not name.startswith("_")}
    labels = names.index("_labels") if "_labels" in names else None
    wanted = ("_start", "_end", "_type", *collector.chosen.values())
    layout = replace(collector.layout([name if name in wanted else "" for name in names]), names=tuple(names))

    def add(cells: Cells) -> None:
        if is_blank(cells[start]):
            own = {name: cells[at] for name, at in properties.items()}
            collector.nodes.add(cells[identifier], own, None if labels is None else cells[labels])
        else:
            collector.add_row(layout, cells)

    add_rows(collector.path, rows, header, add)
