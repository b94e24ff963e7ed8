"""Tables of triples without a header, perhaps with a title, an index column or weights."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path

from missdiag_core.datasets.formats.record import is_blank
from missdiag_core.datasets.formats.streams import read_lines
from missdiag_core.datasets.formats.tables import DELIMITERS, Cells, Line, width_of
from missdiag_core.datasets.graph_formats.collector import GraphCollector
from missdiag_core.datasets.graph_formats.rows import add_rows, filled, is_comment
from missdiag_core.datasets.terms import is_qualifier
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify
from missdiag_core.protocol.descriptions import is_description

SAMPLE_ROWS = 200
_BY_NAME = "add --kg-column head=NAME, and likewise for relation and tail."


def split_lines(path: Path) -> Iterator[Line]:
    """The lines, divided at the delimiter that gives most of the first ones the same three or more cells."""
    start = list(islice(filter(str.strip, read_lines(path)), SAMPLE_ROWS))

    def fit(mark: str) -> tuple[int, bool, bool]:
        widths = Counter(width for line in start if (width := width_of(_cells(line, mark))) >= 3)
        width, lines = widths.most_common(1)[0] if widths else (0, 0)
        return lines, mark == "\t", width == 3

    has_marks = any(mark in line for line in start[1:] or start for mark in DELIMITERS)
    delimiter = max(DELIMITERS, key=fit) if has_marks else " "
    for number, line in enumerate(read_lines(path), start=1):
        yield f"line {number}", _cells(line, delimiter)


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.rstrip("\n")
    if '"' in line or delimiter == " ":
        try:
            return next(csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True), [])
        except csv.Error:
            pass
    return line.split(delimiter)


def usual_width(rows: Iterable[Line]) -> int:
    """The commonest width of the rows that are no comments. In a tie 3 wins, and then the greater."""
    widths = Counter(width_of(cells) for _, cells in rows if width_of(cells) and not is_comment(cells))
    return max(widths, key=lambda width: (widths[width], width == 3, width), default=0)


def add_table(collector: GraphCollector, rows: Iterator[Line]) -> None:
    start = list(islice((row for row in rows if width_of(row[1])), SAMPLE_ROWS))
    body = list(dropwhile(lambda row: is_comment(row[1]) or filled(row[1]) < 3, start))
    if not body:
        if place := next((place for place, cells in start if not is_comment(cells)), None):
            raise MissDiagError(f"{collector.path}, {place}: a triple has 3 parts, and no row here has.")
        return
    for place, cells in [row for row in start[: -len(body)] if filled(row[1]) >= 3 or not is_comment(row[1])][:3]:
        title = " ".join(str(cell) for cell in cells if not is_blank(cell))
        notify(f"{collector.path}, {place}: left out {title[:60]!r}, as a title.")
    if _is_numbering(body[0][1]) and not all(str(cell).strip().isdigit() for _, cells in body[1:] for cell in cells):
        del body[0]
    width = max(3, usual_width(body))
    sample = [cells for _, cells in body if width_of(cells) == width and not is_comment(cells)]
    layout = collector.by_position(width, first := _first_column(sample, width))
    if not collector.chosen and sample:
        _check_columns(collector.path, sample, first, width)
    add_rows(collector.path, chain(body, rows), [None] * width, partial(collector.add_row, layout))


def _is_numbering(cells: Cells) -> bool:
    """The header that pandas gives columns without names: 0, 1, 2."""
    names = [str(cell).strip() for cell in cells if not is_blank(cell)]
    return names == [str(number) for number in range(len(names))]


def _first_column(sample: Sequence[Cells], width: int) -> int:
    """Past empty columns, and past one that numbers the rows."""
    first = next((at for at in range(width - 3) if any(not is_blank(cells[at]) for cells in sample)), width - 3)
    numbers = [str(cells[first]).strip() for cells in sample]
    is_index = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    return first + 1 if width - first > 3 and is_index and _relation_is_at(sample, first + 2, first + 1) else first


def _relation_is_at(sample: Sequence[Cells], column: int, other: int) -> bool:
    """Whether `column` is likelier than `other` to hold relations: they are words, and few."""
    values, others = ({str(cells[at]).strip() for cells in sample} for at in (column, other))
    if any(map(is_qualifier, values)) != any(map(is_qualifier, others)):
        return not any(map(is_qualifier, values))
    return not all(is_qualifier(cells[column + 1]) for cells in sample) or len(values) < len(others)


def _likely_parts(sample: Sequence[Cells], first: int, width: int) -> dict[str, int]:
    """The tail is the column that has most names in common with the head, and the relation is next to it."""
    values = [{str(cells[at]).strip() for cells in sample} for at in range(width)]
    shared = {at: len(values[first] & values[at]) for at in range(first + 1, width)}
    # Where no tail is also a head, the relations are still the fewer.
    tail = max(shared, key=lambda at: (shared[at], at < first + 3, len(values[at]), at))
    others = [at for at in shared if at != tail]
    return {"head": first, "relation": min(others, key=lambda at: (shared[at] > 0, abs(at - tail), at)), "tail": tail}


def _check_columns(path: Path, sample: Sequence[Cells], first: int, width: int) -> None:
    for cells in sample:
        if not all(map(is_qualifier, cells[first + 3 : width])):
            parts = _likely_parts(sample, first, width)
            options = " ".join(f"--kg-column {part}={at + 1}" for part, at in parts.items())
            raise MissDiagError(
                f"{path}: its rows have {width} cells, as in {str(list(cells))[:100]}. Name the columns by header or "
                f"number. For example, {options} reads that row as {str([cells[at] for at in parts.values()])[:100]}."
            )
    if width > first + 3:
        notify(f"{path}: the columns after the triple are ignored: {str(list(sample[0][first + 3 : width]))[:100]}.")
    below = [str(cell).strip() for cells in sample[1:] for cell in cells]
    if len({cells[first + 1] for cells in sample}) < len(sample) / 5 and set(map(str, sample[0])).isdisjoint(below):
        notify(f"Warning: {path}: the first row, {list(sample[0])}, is read as a triple. If it is a header: {_BY_NAME}")
    heads, middles, lasts = ({str(cells[at]).strip() for cells in sample} for at in range(first, first + 3))
    # Tails turn up again as heads, and are many; relations do not, and are few.
    recur = heads & middles and not heads & lasts and len(lasts) <= len(middles)
    # Descriptions are many too.
    names = [text for text in middles if not is_description(text, "", "")]
    if recur or (len(names) >= 10 and 1.2 * len(lasts) < len(names)):
        raise MissDiagError(
            f"{path} has no header, and its third column looks like the relation. If it is, add --kg-column "
            f"relation={first + 3} --kg-column tail={first + 2}. If it is the tail, add --kg-column tail={first + 3}."
        )
