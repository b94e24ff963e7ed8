"""The rows of a graph table, checked against its shape."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from missdiag_core.datasets.formats.record import field_name, is_blank
from missdiag_core.datasets.formats.tables import Cells, Line, width_of
from missdiag_core.datasets.limits import BadRow
from missdiag_core.errors import MissDiagError


def is_comment(cells: Cells) -> bool:
    """`# exported facts` is one, and `#1 Record` is a name."""
    return bool(cells) and re.match(r"\s*#+( |$)", str(cells[0])) is not None


def filled(cells: Cells) -> int:
    return sum(not is_blank(cell) for cell in cells)


def add_rows(path: Path, rows: Iterable[Line], header: Cells, add: Callable[[Cells], None]) -> None:
    """Call `add` on each row that is not blank, a comment, or the header again, as it is in files that were joined."""
    width, names = len(header), list(map(field_name, header))
    last = header[-1]
    for place, cells in rows:
        try:
            if len(cells) != width:
                if not (used := width_of(cells)) or is_comment(cells):
                    continue
                if used > width or len(cells) < width:
                    raise BadRow(f"the row has {len(cells)} cells where the others have {width}")
            if cells[width - 1] != last or list(map(field_name, cells[:width])) != names:
                add(cells)
        except BadRow as problem:
            if width_of(cells) and not is_comment(cells):
                raise MissDiagError(f"{path}, {place}: {problem}.") from None
