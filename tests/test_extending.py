"""An operator, a wrapper and a finding each take one file and one line, as `docs/architecture.md` says."""

import os
import shutil
import subprocess
import sys

from tests.support.data import REPOSITORY

TOYS = {
    "shortcut": ("missdiag_core/protocol/operators/__init__.py", "_MODULES = (", '"shortcut", '),
    "perfect": ("missdiag_core/findings/__init__.py", '    "checks",\n', '    "perfect",\n'),
    "first_only": (
        "precompute/systems/registry.py",
        "_BUILT_IN = {\n",
        '    "first_only": Kind(f"{_HERE}.first_only:FirstOnly", "", WRAPS, "a toy"),\n',
    ),
}
USE = """
import sys
from typer.testing import CliRunner
from streamlit.testing.v1 import AppTest
from missdiag.cli import app

def command(line):
    done = CliRunner().invoke(app, line, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout

def page(name, **parameters):
    app = AppTest.from_file(sys.argv[1], default_timeout=120).switch_page(f"pages/{name}.py")
    app.query_params.update(parameters)
    assert not app.run().exception
    said = " ".join(each.proto.body for each in app.main.get("html"))
    assert "said error" not in said and "The link names" not in said, said
    return said + " ".join(each.proto.spec for each in app.get("plotly_chart"))

printed = command(
    "run atlas:dev --limit 14 --metric exact_f1 --severity 0.3 --db results.duckdb --explain --operator paper "
    "--operator shortcut --system ends=python:ends.py:answer --system first=first_only:python:ends.py:answer"
)
command("report results.duckdb")
for medium in (printed, open("report.html", encoding="utf-8").read(), page("profiles", more="True")):
    for words in ("adds an edge to Atlantis", "first", "questions wholly right"):
        assert words in medium, words
assert "Atlantis</i> alone is enough" in page("instance", operator="shortcut", system="first")
for name in ("severity", "slices", "causes", "critical", "metrics", "compare", "runs", "published", "report"):
    page(name, operators="shortcut")
assert "Edges added" in page("causes", operators="shortcut")
assert "shortcut" in command("compare results.duckdb first ends")
"""
ENDS = "def answer(question, sources, triples):\n    return sorted(t for h, _, t in triples if h in sources)\n"


def test_a_toy_of_each_kind_appears_in_the_terminal_the_report_and_the_pages(tmp_path):
    for folder in ("missdiag", "missdiag_core", "precompute", "pages", "data"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    shutil.copy(REPOSITORY / "app.py", tmp_path)
    for toy, (registry, after, line) in TOYS.items():
        path = tmp_path / registry
        shutil.copy(REPOSITORY / "tests" / "toys" / f"{toy}.py", path.parent)
        text = path.read_text(encoding="utf-8")
        assert text.count(after) == 1
        path.write_text(text.replace(after, after + line), encoding="utf-8")
    (tmp_path / "ends.py").write_text(ENDS)
    (tmp_path / "use.py").write_text(USE)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "use.py", tmp_path / "app.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
