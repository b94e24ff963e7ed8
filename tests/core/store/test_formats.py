"""Files that a release wrote. `tests/released/format1/make.sh` says how."""

import json
from pathlib import Path

import duckdb
import pytest

import missdiag as api
from missdiag_core.analysis.case import Case
from missdiag_core.analysis.study import open_study
from missdiag_core.analysis.view import choose_view
from missdiag_core.protocol.hashing import digest
from missdiag_core.report.profile_text import write_profile
from missdiag_core.store import drafts
from missdiag_core.store.reader import Reader
from missdiag_core.store.schema import FORMAT_VERSION, TABLES
from precompute.backends.base import Call, ModelInfo
from precompute.systems.controls import Hub
from tests.support.data import FORMAT_1_DEMO
from tests.support.processes import missdiag
from tests.support.studies import all_results, altered, format_of, query, sweep, unzipped

ANSWERS = "SELECT dataset, system, instance_id, operator, severity, {} FROM {} ORDER BY ALL"


def test_the_tables_are_those_of_their_format_version():
    """If this fails, a row type has changed: see `FORMAT_VERSION`."""
    layout = {name: list(table.columns.items()) for name, table in TABLES.items()}
    assert (FORMAT_VERSION, digest(layout)) == (2, "9c7686167f7f0dd0b2a6ed07b6898573")


def test_condition_ids_are_those_of_the_release():
    assert [row["condition_id"] for row in api.perturb(api.load("atlas:dev", limit=1, severities=[0.3]))] == [
        "dev-0001/complete/0.0/b17f8f28e80b4005",
        "dev-0001/random/0.3/b1b915cecd941f95",
        "dev-0001/source_context/0.3/a02e566b331d2604",
        "dev-0001/relation/0.3/33b52daa8369f3fe",
        "dev-0001/answer_adjacent/0.3/78bc5dc0578cf066",
    ]


def test_call_keys_are_those_of_the_release():
    model = ModelInfo("google/flan-t5-small", "ctranslate2", "abc", "float32", "cpu", max_prompt_tokens=2048)
    assert model.key == "9f2d15e2dfa1f8b27685d25036dd5ce8"
    assert model.call_key(Call("Be brief.", ("Why?",), 16, ("\n",))) == "59dac700791dc81700f17a2d175e61b3"
    assert model.call_key(Call("", ("Which?",), options=("a", "b"))) == "cad5a7f87d4b2bbc4031c396dc986f82"


def test_the_shipped_file_has_the_same_192_cells_after_migrating(db):
    before = api.Results(unzipped(FORMAT_1_DEMO, db)).curves()
    by_its_own_view = query(
        db, "SELECT system, operator, severity, 100 * avg(delta) FROM results WHERE metric = 'exact_f1' GROUP BY ALL"
    )
    assert format_of(db) == 1
    drafts.migrate(db)
    after = api.Results(db).curves()
    assert (format_of(db), len(after)) == (2, 192)
    assert after.equals(before)
    cells = after.set_index(["system", "operator", "severity"])["delta"].to_dict()
    assert cells == pytest.approx({row[:3]: row[3] for row in by_its_own_view})


def test_reading_gives_what_the_release_printed_and_changes_nothing(old):
    before = old.read_bytes(), old.stat().st_mtime_ns
    view = choose_view(open_study(old, "atlas:dev"))
    assert json.loads(write_profile(view, "json")) == json.loads(Path("profile.json").read_text())
    case = Case.of(view, "dev-0001")
    (exchange,) = view.study.reader.exchanges(case.trace("direct", "complete").steps[0].calls).values()
    assert exchange.text == case.answers["direct", "complete"].text == "Havana"
    missdiag("report", old, "--dataset", "atlas:dev")
    assert (old.read_bytes(), old.stat().st_mtime_ns) == before


def test_a_migration_keeps_every_row(old):
    results, calls = all_results(old), query(old, "FROM calls ORDER BY ALL")
    answers = query(old, ANSWERS.format("CASE WHEN status = 'ok' THEN answers END, status", "answers"))
    errors = query(old, ANSWERS.format("error", "answers"))
    traces = query(old, "SELECT system, instance_id, graph_key, trace FROM traces ORDER BY ALL")
    drafts.migrate(old)
    assert all_results(old) == results
    assert query(old, ANSWERS.format("answers, status", "predictions")) == answers
    assert query(old, ANSWERS.format("error", "outcomes")) == errors
    assert query(old, "SELECT system, instance_id, graph_key, trace FROM traces ORDER BY ALL") == traces
    assert query(old, "FROM calls ORDER BY ALL") == calls
    assert Reader(old).datasets() == ["atlas:dev", "bare"]
    for name, table in TABLES.items():
        assert query(old, f"SELECT count(*) = count(DISTINCT ({', '.join(table.key)})) FROM {name}") == [(True,)], name


def test_scores_that_differ_between_conditions_with_one_graph_stay_apart(old):
    altered(old, "UPDATE scores SET score = 0.125 WHERE system = 'tog' AND operator = 'random'")
    results, before = all_results(old), api.Results(old, dataset="atlas:dev").curves()
    drafts.migrate(old)
    assert all_results(old) == results
    assert api.Results(old, dataset="atlas:dev").curves().equals(before)
    assert Case.of(choose_view(open_study(old, "atlas:dev")), "dev-0001").trace("tog", "random").steps


def test_a_migration_keeps_what_a_user_added_and_the_files_permissions(old):
    with duckdb.connect(old) as connection:
        connection.execute("CREATE TABLE \"my notes\" AS SELECT 'odd' AS note")
        connection.execute("CREATE VIEW losses AS FROM results WHERE delta > 0")
    old.chmod(0o640)
    (link := Path("link.duckdb")).symlink_to(old)
    losses = query(old, "SELECT count(*) FROM losses")
    drafts.migrate(link)
    assert (format_of(old), link.is_symlink(), old.stat().st_mode & 0o777) == (2, True, 0o640)
    assert (query(old, 'FROM "my notes"'), query(old, "SELECT count(*) FROM losses")) == ([("odd",)], losses)


def test_an_old_config_resumes_with_only_its_failures_left_to_do(old, monkeypatch):
    before = all_results(old)
    ((failed_graphs,),) = query(old, "SELECT count(DISTINCT graph_key) FROM answers WHERE status = 'failed'")
    monkeypatch.setenv("DIARY", "diary")
    said = missdiag("run", "--config", "sweep.toml").stderr
    for system in ("hub", "oracle", "theirs", "nsm"):
        assert f"{system}: 78 of 78 conditions are already stored" in said
    assert len(Path("diary").read_text().splitlines()) == failed_graphs > 0
    assert format_of(old) == 2
    assert set(before) < set(all_results(old))

    missdiag("run", "--config", "sweep.toml", "--db", "new.duckdb")
    same_systems = "FROM results WHERE dataset = 'atlas:dev' AND system IN ('hub', 'oracle', 'mine', 'theirs', 'nsm')"
    assert query(old, f"{same_systems} ORDER BY ALL") == all_results("new.duckdb")


def test_a_raised_revision_is_refused_with_what_to_do_and_nothing_is_migrated(old, monkeypatch):
    before = old.read_bytes()
    monkeypatch.setattr(Hub, "revision", 2)
    with pytest.raises(api.MissDiagError, match=r"revision 1 of hub, and revision 2 answers differently.*--fresh"):
        sweep(old, "atlas:dev", ["hub"], limit=6)
    assert old.read_bytes() == before
