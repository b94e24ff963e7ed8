"""The manual's commands run, and print what it shows."""

import csv
import re
import shlex
import shutil
import subprocess
import sys

from tests.support.data import REPOSITORY
from tests.support.processes import missdiag


def run(line, folder):
    """A line needs no shell, and so `missdiag` no new interpreter. It may end in `> FILE` or `# exits with 1`."""
    command, _, out = line.partition(" > ")
    program, *arguments = shlex.split(command, comments=True)
    if program == "missdiag":
        done = missdiag(*arguments, cwd=folder, expect=int(line.endswith("# exits with 1")))
    else:
        assert program == "python"
        done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=True)
    if out:
        (folder / out).write_text(done.stdout, encoding="utf-8")
    return done.stdout + done.stderr


def follow(page, folder):
    """Runs a page's shell blocks, but for the one that `test_endpoints.py` runs, and checks the output shown."""
    for name in ("examples", "data"):
        (folder / name).symlink_to(REPOSITORY / name)
    text, printed = (REPOSITORY / "docs" / page).read_text(encoding="utf-8"), ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "toml" and "[[system]]" in block:
            (folder / "sweep.toml").write_text(block, encoding="utf-8")
        elif language == "sh" and "/sparql" not in block:
            printed += "".join(run(line, folder) for line in block.replace("\\\n", "").splitlines())
        elif language == "text":
            for line in block.splitlines():
                assert line.removesuffix("...").rstrip() in printed
    return printed


def test_the_recipe_for_a_paper(tmp_path):
    assert "N = 95 of 100" in follow("paper.md", tmp_path)
    table = (tmp_path / "robustness.tex").read_text(encoding="utf-8")
    assert "{atlas:dev}" in table and "{south}" in table
    assert "ours & 41.6 & 38.4 & 46.0 & 39.7 & 12.2 & " in table
    report = (tmp_path / "paper.html").read_text(encoding="utf-8")
    assert "south" in report and "template-generated" in report


def test_the_recipe_for_a_service(tmp_path):
    follow("service.md", tmp_path)
    today, old = (
        set((REPOSITORY / "data" / "atlas" / name).read_text(encoding="utf-8").splitlines())
        for name in ("today.tsv", "2019.tsv")
    )
    fixes = list(csv.DictReader((tmp_path / "fixes.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert len(fixes) >= 3
    for fix in fixes:
        fact = "\t".join(fix[part] for part in ("head", "relation", "tail"))
        assert fact in (today - old if fix["action"] == "add" else old - today)
    assert fixes[0]["head"] in (tmp_path / "card.html").read_text(encoding="utf-8")


def test_the_recipe_for_a_gate(tmp_path):
    follow("remedy.md", tmp_path)
    shutil.copy(tmp_path / "released.duckdb", tmp_path / "same.duckdb")
    unchanged = "missdiag compare same.duckdb mine mine --baseline-db released.duckdb --max-drop 0"
    assert "The gate is passed" in run(unchanged, tmp_path)


def test_the_examples_of_your_own_system(tmp_path):
    printed = follow("own-system.md", tmp_path)
    assert re.search(r"^theirs +50 +13\.1 ", printed, re.MULTILINE)
    assert re.search(r"^llama +3 +88\.9 ", printed, re.MULTILINE)


def test_the_example_of_a_notebook(tmp_path):
    assert "last_tail" in follow("commands.md", tmp_path)
    assert (tmp_path / "curves.html").exists()
