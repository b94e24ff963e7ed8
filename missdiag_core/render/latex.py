"""A table in booktabs LaTeX that fits the line, whatever its names and however many columns it has."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap
from unicodedata import normalize

import pandas as pd
from pylatexenc import latexencode

from missdiag_core.sections.cells import Cell, cell_rows, right_aligned

_MOST_COLUMNS, _MOST_NAMING_COLUMNS = 12, 4
_HEADING_CHARACTERS, _CELL_CHARACTERS = 10, 30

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
    heading: str
    cells: Sequence[Cell]
    right: bool


def to_latex(table: pd.DataFrame, notes: Sequence[str] = ()) -> str:
    """A `tabular` with `notes` below it, to put in a `table` or `table*`. A Family column becomes headings.

    One that is wider than the line is scaled down. Columns that would make it too small go on in further `tabular`s.
    """
    families = table["Family"].tolist() if "Family" in table else [""] * len(table)
    table = table.drop(columns="Family", errors="ignore")
    rows = list(cell_rows(table))
    columns = [
        _Column(str(name), [row[at] for row in rows], right)
        for at, (name, right) in enumerate(zip(table.columns, right_aligned(table), strict=True))
    ]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begingroup\fontsize{8}{9.5}\selectfont\setlength{\tabcolsep}{3pt}\noindent",
        "\n\\medskip\\noindent\n".join(_tabular(part, families) for part in _parts(columns)),
    ]
    if notes:
        lines.append(rf"\smallskip\raggedright {_breakable(' '.join(notes))}\par")
    return "\n".join([*lines, r"\endgroup", ""])


def _parts(columns: list[_Column]) -> list[list[_Column]]:
    """Groups of columns, of about one size. Each repeats the columns that say which row is which."""
    if len(columns) <= _MOST_COLUMNS:
        return [columns]
    names = columns[: _naming_columns(columns)]
    rest = columns[len(names) :]
    each = math.ceil(len(rest) / math.ceil(len(rest) / (_MOST_COLUMNS - len(names))))
    return [names + rest[start : start + each] for start in range(0, len(rest), each)]


def _naming_columns(columns: Sequence[_Column]) -> int:
    """How many columns, from the left, it takes to tell the rows apart."""
    for count in range(1, _MOST_NAMING_COLUMNS):
        rows = list(zip(*([cell.text for cell in column.cells] for column in columns[:count]), strict=True))
        if len(set(rows)) == len(rows):
            return count
    return _MOST_NAMING_COLUMNS


def _tabular(columns: Sequence[_Column], families: Sequence[str]) -> str:
    kinds = "".join("r" if column.right else "l" for column in columns)
    lines = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}",
        r"\toprule",
        " & ".join(map(_heading, columns)) + r" \\",
    ]
    for position, family in enumerate(families):
        if position == 0 or family != families[position - 1]:
            lines.append(r"\midrule")
            if family:
                lines.append(rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\emph{{{_escaped(family)}}}}} \\")
        cells = [column.cells[position] for column in columns]
        has_asides = any(cell.aside for cell in cells)
        # Figures stand on a long name's last line, so that their intervals come right below them.
        lines.append(" & ".join(_wrapped(cell.text, cell.mark, "b" if has_asides else "t") for cell in cells) + r" \\")
        if has_asides:
            lines.append(" & ".join(map(_aside, cells)) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}\par"])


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
