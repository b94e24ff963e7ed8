import csv
import io
import shutil
import subprocess

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from missdiag_core.narrative.wording import interval, points
from missdiag_core.report.tables import to_csv, to_latex, to_markdown

NAMES = [
    "=1+1",
    "@cmd",
    "-2+3",
    "<b>x</b>",
    "__a__b",
    "$x$",
    "a|b",
    "[1](x)",
    "*",
    r"\input{x}",
    "50% #1 &amp; ^~",
    "Dvořák ō ę 東京 😀",
]
TABLE = pd.DataFrame({"System": NAMES, "Δ at α": -1.25, "N": 3})


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    rows = list(csv.reader(io.StringIO(to_csv(TABLE))))[1:]
    assert [name for name, *_ in rows] == [f"'{name}" for name in NAMES[:3]] + NAMES[3:]
    assert rows[0][1:] == ["-1.25", "3"]


def test_markdown_renders_every_name_as_typed():
    cells = [
        token.children for token in MarkdownIt().enable("table").parse(to_markdown(TABLE)) if token.type == "inline"
    ]
    assert all(part.type == "text" for cell in cells for part in cell)
    assert ["".join(part.content for part in cell) for cell in cells[3::3]] == NAMES


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_latex_compiles(tmp_path):
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{chr(10)}{to_latex(TABLE)}\end{{document}}",
        encoding="utf-8",
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")


def test_rounding_shows_no_negative_zero_and_no_empty_interval():
    assert points(-0.01) == "0.0"
    assert interval(-0.01, 0.03) == "−0.01 to 0.03"
