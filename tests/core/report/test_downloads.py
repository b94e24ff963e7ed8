"""What goes into a paper."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import missdiag
from missdiag_core.findings import all_findings
from missdiag_core.render.downloads import FORMATS, to_markdown
from missdiag_core.render.latex import to_latex
from missdiag_core.sections.cells import GROUPED, Cell
from missdiag_core.sections.section import Chart, Folded, Options, Table
from tests.support.studies import matcher, view_of

TALL = pd.DataFrame(
    [(f"system {n}", f"family {n // 9}", f"cell{n}x{column}") for n in range(27) for column in range(4)],
    columns=["System", "Family", "Cell"],
)
BEST, OTHER = Cell("9.0", {"": 9.0}, "*", "1 to 2", bold=True), Cell("1.0", {"": 1.0})
SIDE_BY_SIDE = pd.DataFrame(
    {"System": ["a", "b"]} | {f"set_{n}{GROUPED}Op {column}": [BEST, OTHER] for n in range(3) for column in range(5)}
)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize("options", ["", "[twocolumn]"])
def test_a_tall_table_breaks_across_pages_and_loses_no_row(tmp_path, options):
    long_names = TALL.assign(System=TALL["System"] + " of a very long name" * 3).head(40)
    tables = [to_latex(each, ["A note. " * 60]) for each in (TALL, long_names, SIDE_BY_SIDE)]
    assert [each.startswith("% Too tall for a float") for each in tables] == [True, True, False]
    start = rf"\documentclass{options}{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}Text.\par"
    (tmp_path / "t.tex").write_text("\n".join([start, *tables, r"\end{document}"]), encoding="utf-8")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout
    assert re.findall(r"cell\d+x\d", tables[0]) == TALL["Cell"].tolist()
    for part in tables[0].split(r"\begin{tabular}")[1:]:
        assert re.search(r"System & Cell \\\\\n\\midrule\n.*family \d.*\n.*cell\d+x0", part), "headed, and by system"


def test_data_sets_stand_side_by_side_with_the_best_in_bold():
    parts = to_latex(SIDE_BY_SIDE).split(r"\begin{tabular}")[1:]
    assert [re.findall(r"\\multicolumn\{5\}\{c\}\{set\\_(\d)\}", part) for part in parts] == [["0", "1"], ["2"]]
    assert re.findall(r"\\textbf\{([\d.]+)", "".join(parts)) == ["9.0"] * 15
    shown = MarkdownIt().enable("table").render(to_markdown(SIDE_BY_SIDE))
    assert shown.count("<strong>9.0*</strong> [1 to 2]") == shown.count("<strong>") == 15


def test_a_table_sorted_across_families_keeps_its_order_and_gets_a_column_for_them():
    mixed = TALL.iloc[[0, 40, 1]]
    text = to_latex(mixed)
    assert "System & Family & Cell" in text and r"\emph" not in text
    assert re.findall(r"cell\d+x\d", text) == mixed["Cell"].tolist()


def exhibits_of(sections):
    for each in (exhibit for section in sections for exhibit in section.exhibits):
        yield from exhibits_of(each.sections()) if isinstance(each, Folded) else [each]


def test_no_download_gives_advice_and_each_chart_names_its_intervals(db):
    """Of a file with work left to do: one system has no placebo, and the other is only partly explained."""
    missdiag.run(missdiag.load("atlas:dev", limit=8), [matcher], db, explain=True, metrics="exact_f1")
    missdiag.run(missdiag.load("atlas:dev", limit=24, severities=[0.3, 0.5]), [matcher, "hub"], db, metrics="exact_f1")
    missdiag.run(missdiag.load("atlas:dev", limit=24, placebo=True), ["hub"], db, metrics="exact_f1")
    view, charts = view_of(db), 0
    for name, finding in all_findings().items():
        for each in exhibits_of(finding.sections(view, Options())):
            if isinstance(each, Chart):
                text, charts = " ".join(each.caption()), charts + 1
                has_intervals = re.search(r'"error_[xy]"|"toself"|\d to −?\d[^"]*span', each.draw().to_json())
                assert "95%" in text or not has_intervals, name
                assert len(set(each.caption())) == len(each.caption()), name
            else:
                text = FORMATS["markdown"].write(each.frame, each.stamp) if isinstance(each, Table) else ""
            assert not re.search(r"(?<![-|])--[a-z]|missdiag [a-z]", text.rpartition("\nData: ")[2]), name
    assert charts > 5
