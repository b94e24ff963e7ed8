import csv
import io
import re
import shutil
import subprocess

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from missdiag_core.findings import runs
from missdiag_core.findings.profile import numbers as profiles
from missdiag_core.findings.profile.sections import profile_stamp, profile_table
from missdiag_core.findings.severity import curve_points
from missdiag_core.render.downloads import FORMATS, to_csv, to_markdown
from missdiag_core.render.latex import to_latex
from missdiag_core.report.printouts import write_profiles
from missdiag_core.sections.cells import headed
from missdiag_core.sections.stamp import Stamp
from missdiag_core.wording import interval, points
from tests.support.studies import families, view_of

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
WIDE = pd.DataFrame({"System": ["a", "a", "b"], "Set": ["x", "y", "x"]} | {f"Count {n}": 1234567 for n in range(40)})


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


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    return view_of(families(tmp_path_factory.mktemp("shipped") / "demo.duckdb"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize(("options", "float_"), [("", "table"), ("[twocolumn]", "table*"), ("[12pt]", "table")])
def test_latex_compiles_and_fits_the_line(shipped, tmp_path, options, float_):
    profile = profiles.profile(shipped)
    long_names = profile.assign(system="direct:meta-llama/Meta_Llama_3.1_70B_InstructWMWMWMWMWMWM-" + profile["system"])
    tables = [
        TABLE,
        *(profile_table(each) for each in (profile, long_names)),
        curve_points(shipped).head(8),
        headed(runs.work(shipped.study)),
        WIDE,
        TABLE.head(0),
        *(pd.DataFrame({"Letters": ["".join(map(chr, range(at, at + 128)))]}) for at in range(0, 0x480, 128)),
    ]
    written = [FORMATS["latex"].write(table, Stamp.of(shipped)) for table in tables]
    floats = "".join(f"\\begin{{{float_}}}\\centering\n{text}\\end{{{float_}}}\\clearpage\n" for text in written)
    document = (
        rf"\documentclass{options}{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{floats}\end{{document}}"
    )
    (tmp_path / "t.tex").write_text(document, encoding="utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True
    )
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    assert "Overfull" not in log
    assert len(re.findall("Float too large", log)) <= 1, "only the very long names may need a second page"
    starred = points(profile["delta"].max()) + r"\textsuperscript{{*}}"
    assert all(part in written[1] for part in (r"\emph{Trained}", r"NSM\textsuperscript{{\textdagger}}", starred))


def test_latex_continues_a_wide_table_below_and_names_its_rows_again():
    parts = to_latex(WIDE).split(r"\begin{tabular}")[1:]
    assert len(parts) > 1
    assert all("System &" in part and "Set &" in part for part in parts)
    assert re.findall(r"Count (\d+)", "".join(parts)) == [str(number) for number in range(40)]


def test_a_csv_has_each_number_in_a_column_and_says_what_it_is_of(shipped):
    profile = profiles.profile(shipped)
    text = FORMATS["csv"].write(profile_table(profile), profile_stamp(shipped))
    assert text.startswith("\ufeff")
    first = pd.read_csv(io.StringIO(text)).iloc[0]
    assert [first[f"Δ Random{part}"] for part in ("", " low", " high", " p (Holm)")] == pytest.approx(
        profile.loc[0, ["delta", "ci_low", "ci_high", "p_holm"]].tolist()
    )
    about = ["System", "System keeps orphans", "Data set", "Metric", "α", "Cohort"]
    assert first[about].tolist() == ["NSM", True, "atlas:dev", "Δ exact F1", 0.3, "common"]


@pytest.mark.parametrize(
    ("form", "measure", "heading", "caption"),
    [
        ("markdown", "lost", "Δ Random", "Δ exact F1"),
        ("latex", "lost", r"\ensuremath{\Delta} Random", r"\ensuremath{\Delta} exact F1"),
        ("markdown", "left", "Random left", "exact F1 left"),
        ("markdown", "kept", "Random kept (%)", "exact F1 kept (%)"),
    ],
)
def test_a_profile_names_its_measure_in_its_headings_and_its_caption(shipped, form, measure, heading, caption):
    text = write_profiles([shipped], form, measure)
    assert heading in text and f"{caption} at" in text
    assert "Complete, all" not in text, "the cohort is all of the demo's instances"


def test_a_download_is_named_and_captioned_by_its_view(shipped):
    stamp = Stamp.of(shipped, systems=("NSM", "a/b: c"))
    assert stamp.file_name("difference") == "difference_atlas-dev_exact-F1_alpha-0.3_common_NSM_a-b-c"
    text = FORMATS["markdown"].write(profile_table(profiles.profile(shipped)), stamp)
    assert "atlas:dev: exact F1 at α = 0.3, common cohort. Systems: NSM, a/b: c." in text
    assert "† marks a system that keeps nodes" in text
    assert r"\* differs significantly from zero" in text


def test_rounding_shows_no_negative_zero_and_no_empty_interval():
    assert points(-0.01) == "0.0"
    assert points(12.25 + 1e-14) == points(12.25 - 1e-14)
    assert interval(-0.01, 0.03) == "−0.01 to 0.03"
