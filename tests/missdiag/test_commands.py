import json
import os
import subprocess
import sys
import tomllib

import pytest

import missdiag as api
from tests.support.data import REPOSITORY, row, write_rows
from tests.support.processes import missdiag
from tests.support.studies import query, sweep


def test_run_ends_with_the_profile_and_keeps_messages_off_standard_output(db):
    done = missdiag("run", "atlas:dev", "--limit", 20, "--system", "hub", "--system", "best=oracle", "--db", db)
    assert done.stdout.startswith("atlas:dev: Δ in points of exact F1 at α = 0.3")
    assert ["best", "20", "100.0"] in [line.split()[:3] for line in done.stdout.splitlines()]
    assert "missdiag dashboard" in done.stderr
    assert query(db, "SELECT count(DISTINCT metric) FROM results") == [(7,)]


def test_the_version_is_that_of_the_project_and_its_citation():
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    assert missdiag("--version").stdout == f"missdiag {version}\n"
    assert f"\nversion: {version}\n" in (REPOSITORY / "CITATION.cff").read_text()


def test_profile_json_has_the_promised_fields(swept):
    rows = json.loads(missdiag("profile", swept, "--format", "json", "--system", "oracle", "--severity", 0.5).stdout)
    assert list(rows[0]) == [
        "dataset",
        "system",
        "operator",
        "severity",
        "metric",
        "n",
        "complete",
        "delta",
        "ci_low",
        "ci_high",
        "n_all",
        "complete_all",
    ]
    assert [(each["n"], each["complete"], each["severity"]) for each in rows] == [(60, 100, 0.5)] * 4
    assert rows[3]["ci_low"] < rows[3]["delta"] < rows[3]["ci_high"]
    assert rows[1]["ci_low"] is None


@pytest.mark.parametrize(
    ("name", "sign"), [("csv", "dataset,system,"), ("markdown", "| System |"), ("latex", r"\toprule")]
)
def test_profile_formats(swept, name, sign):
    assert sign in missdiag("profile", swept, "--format", name).stdout


def test_the_profile_prints_whatever_the_locale(swept):
    assert "Δ in points" in missdiag("profile", swept, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_perturb_is_the_same_in_every_process_and_file_order(tmp_path):
    rows = [
        json.loads(line) for line in (REPOSITORY / "data/atlas/dev.jsonl").read_text(encoding="utf-8").splitlines()[:40]
    ]
    outputs = []
    for step in (1, -1):
        data = write_rows(tmp_path / "d.jsonl", [each | {"triples": each["triples"][::step]} for each in rows[::step]])
        missdiag(
            "perturb",
            data,
            "--out",
            tmp_path / "out.jsonl",
            "--audit",
            env=os.environ | {"PYTHONHASHSEED": str(step + 2)},
        )
        outputs.append(sorted((tmp_path / "out.jsonl").read_text().splitlines()))
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) == 40 * 13


def test_perturb_hides_the_answers_unless_it_audits(tmp_path):
    dataset = api.load(write_rows(tmp_path / "d.jsonl", [row(question="Which?")]), severities=[0.3])
    plain, audited = list(api.perturb(dataset)), list(api.perturb(dataset, audit=True))
    assert list(plain[0]) == ["condition_id", "instance_id", "operator", "severity", "question", "sources", "triples"]
    assert (len(plain), [each["feasible"] for each in audited]) == (4, [True, True, False, True, True])
    assert sum(edge["removed"] for edge in audited[1]["edges"]) == 7 - len(audited[1]["triples"]) == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run nothing.jsonl --system hub --db r.duckdb", "nothing.jsonl: no such file"),
        ("run atlas:dev --db r.duckdb", "--system is missing"),
        ("run atlas:dev --system direct --db r.duckdb", "direct:MODEL"),
        ("run atlas:dev --system hub --severity 2 --db r.duckdb", "severities"),
        ("run atlas:dev --system hub --metric f1 --db r.duckdb", "Unknown metric"),
        ("validate atlas:dev --hops 2", "--kg and --hops go together"),
        ("profile r.duckdb", "no such file"),
        ("train nms --train atlas:train --out x", "Did you mean 'nsm'"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(tmp_path, command, message):
    done = missdiag(*command.split(), expect=1, cwd=tmp_path)
    assert message in done.stderr
    assert (done.stdout, len(done.stderr.splitlines()), list(tmp_path.iterdir())) == ("", 1, [])


def test_a_file_with_several_data_sets_asks_which(db):
    for context in (0, 2):
        sweep(db, "atlas:dev", ["hub"], limit=2, context=context, name=f"context {context}")
    assert "--dataset: context 0, context 2" in missdiag("profile", db, expect=1).stderr
    assert missdiag("profile", db, "--dataset", "context 2").stdout.startswith("context 2:")


def test_help_imports_nothing_heavy():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, missdiag.cli; print(*sys.modules)"], text=True
    ).split()
    assert not {"pandas", "numpy", "duckdb", "torch", "streamlit", "pydantic"} & set(loaded)
    assert "nutrea:FOLDER" in missdiag("systems").stdout


def test_a_system_of_the_api_may_have_an_equals_sign_in_its_name(db, tmp_path):
    api.run(api.load(write_rows(tmp_path / "d.jsonl", [row()])), {"seed=0": "hub"}, db, metrics="exact_f1")
    assert query(db, "SELECT DISTINCT system FROM results") == [("seed=0",)]


def test_the_api_gives_tables_and_figures(swept):
    results = api.Results(swept, systems=["hub", "oracle"], severity=0.5)
    assert (len(results.profile()), len(results.curves())) == (8, 24)
    assert results.causes()["points"].sum() == pytest.approx(results.profile()["delta"].sum())
    assert "1 hop" in set(results.slices("hops")["slice"])
    assert all(results.figure(name).data for name in ("profile", "curves", "slices", "causes"))
