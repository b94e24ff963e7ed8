"""A table as CSV, Markdown or booktabs LaTeX. Whatever a name looks like, it stays text."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from missdiag_core.narrative.wording import points

_FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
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
    "†": r"\dag{}",
}
# What pdfLaTeX sets with no package loaded.
_PLAIN = re.compile("[ -~ßæÆøØœŒłŁı–—‘’“”]")
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def cell_text(value: Any) -> str:
    """As a reader should see it: one decimal for floats, and nothing for what is missing."""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    return points(value) if isinstance(value, float) else str(value)


def text_rows(table: pd.DataFrame) -> list[list[str]]:
    return [[cell_text(value) for value in row] for row in table.itertuples(index=False)]


def right_aligned(table: pd.DataFrame) -> list[bool]:
    return [is_numeric_dtype(kind) and not is_bool_dtype(kind) for kind in table.dtypes]


def spreadsheet_text(value: Any) -> Any:
    """`value`, with an apostrophe in front if it is text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA_START.match(value) else value


def to_csv(table: pd.DataFrame) -> str:
    """Text stays text in a spreadsheet, and numbers keep their digits."""
    guarded = table.map(spreadsheet_text).rename(columns=spreadsheet_text)
    return guarded.to_csv(index=False, float_format="%.10g", lineterminator="\r\n")


def to_markdown(table: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", cell) for cell in cells)
        return f"| {' | '.join(' '.join(cell.split()) for cell in escaped)} |\n"

    rule = f"|{'|'.join('---:' if right else '---' for right in right_aligned(table))}|\n"
    return line(list(map(str, table.columns))) + rule + "".join(map(line, text_rows(table)))


def to_latex(table: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    columns = "".join("r" if right else "l" for right in right_aligned(table))
    head = [
        r"% Needs \usepackage{booktabs}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        line(list(map(str, table.columns))),
    ]
    return "\n".join([*head, r"\midrule", *map(line, text_rows(table)), r"\bottomrule", r"\end{tabular}", ""])


def _latex(text: str) -> str:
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


@dataclass(frozen=True)
class TableFormat:
    title: str
    suffix: str
    write: Callable[[pd.DataFrame], str]


FORMATS = {
    "csv": TableFormat("CSV", "csv", to_csv),
    "markdown": TableFormat("Markdown", "md", to_markdown),
    "latex": TableFormat("LaTeX", "tex", to_latex),
}
