"""A table in booktabs LaTeX that fits the line, whatever its names and however many columns it has."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from textwrap import wrap

import pandas as pd

from missdiag_core.report.cells import Cell, cell_of, cell_rows, right_aligned

_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # After a row's end, a bracket or a star would be read as its argument.
    "[": "{[}",
    "*": "{*}",
    "Δ": r"$\Delta$",
    "δ": r"$\delta$",
    "α": r"$\alpha$",
    "−": "$-$",
    "≈": r"$\approx$",
    "†": r"\dag{}",
}
# What pdfLaTeX sets with no package loaded.
_PLAIN = re.compile("[ -~ßæÆøØœŒłŁı–—‘’“”]")
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)

# In points. The text of an `article` is the narrowest that a table must fit; on a wider page it stretches.
_LINE = 345
_GAPS = {8: 6, 7: 6, 6: 4, 5: 2}
"""Between columns, for each font size."""
_LONGEST_RUN = 10
_ASIDE_SCALE = 0.94
_MOST_NAMING_COLUMNS = 4


@dataclass
class _Column:
    cells: Sequence[Cell]
    """The heading, and then one for each row."""
    right: bool

    @cached_property
    def least_width(self) -> float:
        return max(map(_least_width, self.cells))


def to_latex(table: pd.DataFrame, notes: Sequence[str] = ()) -> str:
    """A `tabular` with `notes` below it, to put in a `table` or `table*`. A Family column becomes headings.

    Columns that are too many for the smallest font go on in further `tabular`s.
    """
    families = table["Family"].tolist() if "Family" in table else [""] * len(table)
    table = table.drop(columns="Family", errors="ignore")
    heading = [cell_of(str(name)) for name in table.columns]
    by_column = zip(heading, *cell_rows(table), strict=True)
    parts = _parts([_Column(cells, right) for cells, right in zip(by_column, right_aligned(table), strict=True)])
    size = next((size for size in _GAPS if all(_spare(part, size) >= 0 for part in parts)), min(_GAPS))
    lines = [
        r"% Needs \usepackage{booktabs}",
        rf"\begingroup\fontsize{{{size}}}{{{size + 2}}}\selectfont",
        rf"\setlength{{\tabcolsep}}{{{_GAPS[size] // 2}pt}}\noindent",
        "\n\\medskip\\noindent\n".join(_tabular(part, families, size) for part in parts),
    ]
    if notes:
        lines.append(rf"\smallskip\raggedright {_breakable(' '.join(notes))}\par")
    return "\n".join([*lines, r"\endgroup", ""])


def _parts(columns: list[_Column]) -> list[list[_Column]]:
    """The fewest groups of columns that each fit the line. Each repeats the columns that say which row is which."""
    names = columns[: _naming_columns(columns)]
    rest = columns[len(names) :]
    for count in range(1, len(rest) + 1):
        each = math.ceil(len(rest) / count)
        parts = [names + rest[start : start + each] for start in range(0, len(rest), each)]
        if all(_spare(part, min(_GAPS)) >= 0 for part in parts):
            return parts
    return [columns]


def _naming_columns(columns: Sequence[_Column]) -> int:
    """How many columns, from the left, it takes to tell the rows apart."""
    for count in range(1, _MOST_NAMING_COLUMNS):
        rows = list(zip(*([cell.text for cell in column.cells[1:]] for column in columns[:count]), strict=True))
        if len(set(rows)) == len(rows):
            return count
    return _MOST_NAMING_COLUMNS


def _tabular(columns: Sequence[_Column], families: Sequence[str], size: int) -> str:
    room = rf"(\linewidth-{_GAPS[size] * (len(columns) - 1)}pt)"
    widths = "".join(rf"p{{\dimexpr{room}*{int(1000 * share)}/1000\relax}}" for share in _shares(columns, size))
    heading, *rows = (
        " & ".join(_cell(column.cells[position], column.right, size) for column in columns) + r" \tabularnewline"
        for position in range(len(families) + 1)
    )
    lines = [rf"\begin{{tabular}}{{@{{}}{widths}@{{}}}}", r"\toprule", heading]
    for position, (family, row) in enumerate(zip(families, rows, strict=True)):
        if position == 0 or family != families[position - 1]:
            lines.append(r"\midrule")
            if family:
                name = rf"\emph{{{_escaped(family)}}}"
                lines.append(rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{{name}}} \tabularnewline")
        lines.append(row)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}\par"])


def _cell(cell: Cell, right: bool, size: int) -> str:
    text = (r"\raggedleft " if right else r"\raggedright ") + _breakable(cell.text)
    if cell.mark:
        text += rf"\textsuperscript{{{_escaped(cell.mark)}}}"
    if cell.aside:
        smaller = max(size - 1, min(_GAPS))
        text += rf"\par\fontsize{{{smaller}}}{{{size}}}\selectfont {_breakable(_aside(cell))}"
    return text


def _aside(cell: Cell) -> str:
    return f"[{cell.aside.replace(' to ', ', ')}]"


def _spare(columns: Sequence[_Column], size: int) -> float:
    """What is left of the line when no run of text is wider than its column."""
    room = (_LINE - _GAPS[size] * (len(columns) - 1)) / _scale(size)
    return room - sum(column.least_width for column in columns)


def _shares(columns: Sequence[_Column], size: int) -> list[float]:
    """Each column's share of the line. What is left over goes first to the columns that would wrap, and then to all."""
    least = [column.least_width for column in columns]
    whole = [max(column.least_width, *(_width(cell.text) for cell in column.cells[1:]), 0) for column in columns]
    wanted = sum(whole) - sum(least)
    given = min(1, max(0, _spare(columns, size)) / wanted) if wanted else 0
    widths = [narrowest + given * (widest - narrowest) for narrowest, widest in zip(least, whole, strict=True)]
    return [width / sum(widths) for width in widths]


def _scale(size: int) -> float:
    """Computer Modern's small sizes are wide for their height."""
    return (size + 7) / 15


def _least_width(cell: Cell) -> float:
    runs = [run for word in cell.text.split() for run in _runs(word)]
    text = max(map(_width, runs), default=0) + (4 if cell.mark else 0)
    # An interval stays on one line. The reason for there being none may wrap.
    aside = [_aside(cell)] if " to " in cell.aside else _aside(cell).split()
    return max(text, _ASIDE_SCALE * max(map(_width, aside)) if cell.aside else 0, 1)


def _width(text: str) -> float:
    """Roughly, in points at 8 pt."""

    def of(character: str) -> float:
        if character in " .,:;[]'ijl":
            return 2.6
        if character in "()-frst":
            return 3.4
        if character.isdigit():
            return 4.3
        if character in "MW":
            return 8.8
        if character in "mw−%&<>=+@" or character.isupper():
            return 7
        # What pdfLaTeX cannot set is written as its code point.
        return 4.7 if character.isascii() or character in _LATEX or ord(character) < 0x250 else 40

    return sum(map(of, text))


def _runs(word: str) -> list[str]:
    """The pieces between which a line may break. A number is never broken."""
    if re.fullmatch(r"[\[<−\d.,\]]+", word):
        return [word]
    pieces = re.findall(r"[ -~\xa1-\u024f]+|.", word)
    parts = [part for piece in pieces for part in re.findall(r"[^-/_:]*[-/_:]+|[^-/_:]+", piece)]
    return [run for part in parts for run in wrap(part, _LONGEST_RUN, break_on_hyphens=False)]


def _breakable(text: str) -> str:
    words = unicodedata.normalize("NFC", text).split()
    return " ".join(r"\allowbreak{}".join(map(_escaped, _runs(word))) for word in words)


def _escaped(text: str) -> str:
    def character(mark: str) -> str:
        if mark in _LATEX or _PLAIN.fullmatch(mark):
            return _LATEX.get(mark, mark)
        letter = (parts := unicodedata.normalize("NFD", mark))[0]
        if letter.isascii() and letter.isalpha() and (accent := _ACCENTS.get(parts[1:])):
            return rf"\{accent}{{{letter}}}"
        code = f"{{[}}U+{ord(mark):04X}]"
        # XeLaTeX and LuaLaTeX get the character. pdfLaTeX would stop at it, and gets its number.
        return rf"\ifdefined\Umathchar {mark}\else{code}\fi{{}}" if mark.isprintable() else code

    escaped = "".join(map(character, unicodedata.normalize("NFC", " ".join(text.split()))))
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)
