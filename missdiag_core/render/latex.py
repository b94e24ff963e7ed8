"""A table in booktabs LaTeX that fits the line and the page, whatever its names and however many cells it has."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from textwrap import wrap
from unicodedata import normalize

import pandas as pd
from pylatexenc import latexencode

from missdiag_core.sections.cells import GROUPED, Cell, cell_rows, right_aligned

_MOST_COLUMNS, _MOST_NAMING_COLUMNS = 12, 4
_HEADING_CHARACTERS, _CELL_CHARACTERS, _WRAPPED_CHARACTERS = 10, 30, 24
# With its headings and notes, a table of so many lines fills a page of the `article` class.
_MOST_LINES = 42
_TOO_TALL = r"% Too tall for a float. \input it outside any, and it breaks across pages."

# pylatexenc's macros for other characters need font encodings or packages that the document may not load.
_IN_EVERY_DOCUMENT = re.compile("(?![«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[ -ſΑ-ω–—‘’“”†‡…€→−≈≤≥]")
_MACROS = {
    code: macro
    for code, macro in latexencode.get_builtin_uni2latex_dict().items()
    if _IN_EVERY_DOCUMENT.match(chr(code))
}
# TeX's default font has other signs in the first three's places, and `\\` would take the last two for its argument.
_MACROS |= str.maketrans({"|": r"\textbar", "`": r"\textasciigrave", '"': r"\texttt{\char34}", "[": "{[}", "*": "{*}"})


def _without_macro(character: str) -> str:
    """XeLaTeX and LuaLaTeX get the character. pdfLaTeX would stop at it, and gets its number."""
    code = rf"\allowbreak{{[}}U+{ord(character):04X}]"
    return rf"\ifdefined\Umathchar {character}\else{code}\fi{{}}" if character.isprintable() else code


_MACROS[0x7F] = _without_macro("\x7f")  # pylatexenc would let DEL through
_ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, _MACROS)],
    unknown_char_policy=_without_macro,
    unknown_char_warning=False,
)


@dataclass
class _Column:
    group: str
    """The heading that it shares with its neighbours, if any."""
    heading: str
    cells: Sequence[Cell]
    right: bool


def to_latex(table: pd.DataFrame, notes: Sequence[str] = ()) -> str:
    """A `tabular` with `notes` below it, to put in a `table` or `table*`. A Family column becomes headings.

    One that is wider than the line is scaled down. Columns that would make it too small, and rows that would not fit
    on the page, go on in further `tabular`s. A `longtable` could be neither scaled nor set on a page of two columns.
    """
    families = table["Family"].tolist() if "Family" in table else [""] * len(table)
    if len(list(groupby(families))) == len(set(families)):
        table = table.drop(columns="Family", errors="ignore")
    else:  # Sorted by something else, it would have a heading every row or two.
        families = [""] * len(table)
    rows = list(cell_rows(table))
    columns = [
        _Column(*str(name).rpartition(GROUPED)[::2], [row[at] for row in rows], right)
        for at, (name, right) in enumerate(zip(table.columns, right_aligned(table), strict=True))
    ]
    parts = [(part, _heights(part, families)) for part in _parts(columns)]
    tabulars = [_tabular(part, families, page) for part, heights in parts for page in _pages(part[0], heights)]
    is_tall = sum(sum(heights) for _, heights in parts) > _MOST_LINES
    lines = [
        *([_TOO_TALL] if is_tall else []),
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begingroup\fontsize{8}{9.5}\selectfont\setlength{\tabcolsep}{3pt}\noindent",
        ("\n" + r"\filbreak" * is_tall + "\\medskip\\noindent\n").join(tabulars),
    ]
    if notes:
        lines.append(rf"\nopagebreak\smallskip\raggedright\noindent {_breakable(' '.join(notes))}\par")
    return "\n".join([*lines, r"\endgroup", ""])


def _shared_out(sizes: Sequence[int], kinds: Sequence[object], most: int) -> list[range]:
    """Places in runs of about one size, and of at most `most`. Neighbours of one kind stay together if they fit."""
    blocks = [list(places) for _, places in groupby(range(len(sizes)), kinds.__getitem__)]
    runs: list[range] = []
    usual = sum(sizes) / max(1, math.ceil(sum(sizes) / most))
    for block in blocks:
        for places in [block] if sum(sizes[at] for at in block) <= most else [[at] for at in block]:
            filled = sum(sizes[at] for at in runs[-1]) if runs else usual
            has_room = filled < usual and filled + sum(sizes[at] for at in places) <= most
            runs.append(range(runs.pop().start if has_room else places[0], places[-1] + 1))
    return runs


def _parts(columns: list[_Column]) -> list[list[_Column]]:
    """The columns in sets that fit the line. Each repeats the columns that say which row is which."""
    if len(columns) <= _MOST_COLUMNS:
        return [columns]
    names = columns[: _naming_columns(columns)]
    rest = columns[len(names) :]
    groups = [column.group or at for at, column in enumerate(rest)]
    return [
        names + [rest[at] for at in run] for run in _shared_out([1] * len(rest), groups, _MOST_COLUMNS - len(names))
    ]


def _pages(first: _Column, heights: Sequence[int]) -> list[range]:
    """The rows in sets that fit the page. Those that start alike, such as a system's, stay together."""
    return _shared_out(heights, [cell.text for cell in first.cells], _MOST_LINES) or [range(0)]


def _heights(columns: Sequence[_Column], families: Sequence[str]) -> list[int]:
    """About how many lines each row takes, with its intervals and any heading above it."""

    def lines(text: str) -> int:
        return math.ceil(len(text) / (_CELL_CHARACTERS if len(text) <= _CELL_CHARACTERS else _WRAPPED_CHARACTERS))

    return [
        max(1, *(lines(column.cells[at].text) for column in columns))
        + max(lines(column.cells[at].aside) for column in columns)
        + bool(family and (at == 0 or family != families[at - 1]))
        for at, family in enumerate(families)
    ]


def _naming_columns(columns: Sequence[_Column]) -> int:
    """How many columns, from the left, it takes to tell the rows apart."""
    for count in range(1, _MOST_NAMING_COLUMNS):
        rows = list(zip(*([cell.text for cell in column.cells] for column in columns[:count]), strict=True))
        if len(set(rows)) == len(rows):
            return count
    return _MOST_NAMING_COLUMNS


def _tabular(columns: Sequence[_Column], families: Sequence[str], rows: range) -> str:
    kinds = "".join("r" if column.right else "l" for column in columns)
    lines = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}",
        *([_across(columns, "Continued")] if rows.start else []),
        r"\toprule",
        *_group_headings(columns),
        " & ".join(map(_heading, columns)) + r" \\",
    ]
    for position in rows:
        if position == rows.start or families[position] != families[position - 1]:
            lines += [r"\midrule", *([_across(columns, families[position])] if families[position] else [])]
        cells = [column.cells[position] for column in columns]
        has_asides = any(cell.aside for cell in cells)
        # Figures stand on a long name's last line, so that their intervals come right below them.
        lines.append(" & ".join(_text(cell, "b" if has_asides else "t") for cell in cells) + r" \\")
        if has_asides:
            lines.append(" & ".join(map(_aside, cells)) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}\par"])


def _across(columns: Sequence[_Column], text: str) -> str:
    return rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\emph{{{_escaped(text)}}}}} \\"


def _group_headings(columns: Sequence[_Column]) -> list[str]:
    """A line that names each group above its columns, and the rules below those names."""
    names, rules, done = [], "", 0
    for group, members in groupby(column.group for column in columns):
        size = len(list(members))
        names.append(rf"\multicolumn{{{size}}}{{c}}{{{_wrapped(group)}}}")
        rules += rf"\cmidrule(l){{{done + 1}-{done + size}}}" if group else ""
        done += size
    return [" & ".join(names) + r" \\", rules] if rules else []


def _text(cell: Cell, align: str) -> str:
    text = _wrapped(cell.text, cell.mark, align)
    return rf"\textbf{{{text}}}" if cell.bold else text


def _heading(column: _Column) -> str:
    if len(lines := wrap(column.heading, _HEADING_CHARACTERS, break_long_words=False)) < 2:
        return _escaped(column.heading)
    stacked = r"\\".join(map(_escaped, lines))
    return rf"\shortstack[{'r' if column.right else 'l'}]{{{stacked}}}"


def _aside(cell: Cell) -> str:
    """An interval, or the reason for there being none."""
    return cell.aside and r"\scriptsize " + _wrapped(f"[{cell.aside.replace(' to ', ', ')}]")


def _wrapped(text: str, mark: str = "", align: str = "t") -> str:
    """A long text takes several lines, or it alone would shrink the table."""
    raised = mark and rf"\textsuperscript{{{_escaped(mark)}}}"
    if len(text) <= _CELL_CHARACTERS:
        return _escaped(text) + raised
    return rf"\parbox[{align}]{{14em}}{{\raggedright\strut {_breakable(text)}{raised}\strut}}"


def _breakable(text: str) -> str:
    """TeX breaks a line at no slash or underscore, and a model's name may have no space."""
    words = (re.findall(r"[!-ɏ]{1,14}(?<=[-/_:])|[!-ɏ]{1,14}|.", word) for word in normalize("NFC", text).split())
    return " ".join(r"\allowbreak{}".join(map(_escaped, pieces)) for pieces in words)


def _escaped(text: str) -> str:
    # Two hyphens or apostrophes would be joined into a dash or a quotation mark.
    return re.sub(r"([-'])(?=\1)", r"\1{}", _ENCODER.unicode_to_latex(" ".join(text.split())))
