"""Files that a release wrote. The `make.sh` beside each, in `tests/released`, says how."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

import missdiag as api
from missdiag_core.findings import runs
from missdiag_core.protocol.hashing import digest
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import read_story
from missdiag_core.report.printouts import write_profiles
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import choose_view
from missdiag_core.store import drafts, managing
from missdiag_core.store.migrations import FORMATS
from missdiag_core.store.reader import Reader
from missdiag_core.store.schema import FORMAT_VERSION, TABLES
from missdiag_core.viewer.case import Case
from precompute.backends.base import Call, ModelInfo
from precompute.sweep.spot_check import MOST_GRAPHS
from precompute.systems.controls import Hub
from tests.support.data import FORMAT_1_DEMO, FORMAT_2
from tests.support.processes import missdiag
from tests.support.studies import all_results, altered, format_of, query, sweep, unzipped, view_of

ANSWERS = "SELECT dataset, system, instance_id, operator, severity, {} FROM {} ORDER BY ALL"


def test_the_tables_are_those_of_their_format_version():
    """If this fails, a row type has changed: see `FORMAT_VERSION`."""
    layout = {name: list(table.columns.items()) for name, table in TABLES.items()}
    assert (FORMAT_VERSION, digest(layout)) == (3, "cd7089d4c910eb3b821f3aa76a555103")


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
    assert (format_of(db), len(after)) == (FORMAT_VERSION, 192)
    assert after.equals(before)
    cells = after.set_index(["system", "operator", "severity"])["delta"].to_dict()
    assert cells == pytest.approx({row[:3]: row[3] for row in by_its_own_view})


def test_reading_gives_what_the_release_printed_and_changes_nothing(old):
    before = old.read_bytes(), old.stat().st_mtime_ns
    view = choose_view(open_study(old, "atlas:dev"))
    released, today = json.loads(Path("profile.json").read_text()), json.loads(write_profiles([view], "json"))
    # Later columns come after those that were released.
    assert [list(row.items())[: len(released[0])] for row in today] == [list(row.items()) for row in released]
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
    assert (format_of(old), link.is_symlink(), old.stat().st_mode & 0o777) == (FORMAT_VERSION, True, 0o640)
    assert (query(old, 'FROM "my notes"'), query(old, "SELECT count(*) FROM losses")) == ([("odd",)], losses)


def test_an_old_config_resumes_with_only_its_failures_left_to_do(old, monkeypatch):
    before = all_results(old)
    ((failed_graphs,),) = query(old, "SELECT count(DISTINCT graph_key) FROM answers WHERE status = 'failed'")
    monkeypatch.setenv("DIARY", "diary")
    said = missdiag("run", "--config", "sweep.toml").stderr
    for system in ("hub", "oracle", "theirs", "nsm"):
        assert f"{system}: 78 of 78 conditions are already stored" in said
    assert len(Path("diary").read_text().splitlines()) - MOST_GRAPHS == failed_graphs > 0
    assert format_of(old) == FORMAT_VERSION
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


@pytest.fixture
def format_2(tmp_path, monkeypatch):
    shutil.copytree(FORMAT_2, folder := tmp_path / "format2")
    monkeypatch.chdir(folder)
    return unzipped(folder / "results.duckdb.gz", folder / "results.duckdb")


def test_format_2_opens_as_it_is_with_its_costs_unknown(format_2):
    before = format_2.read_bytes()
    study, printed = open_study(format_2), json.loads(Path("profile.json").read_text())
    now = json.loads(write_profiles([choose_view(study)], "json"))
    assert [{key: row[key] for key in printed[0]} for row in now] == printed
    assert api.Results(format_2).losses()["losses"].sum() > 0 and len(api.Results(format_2).reactions())
    assert runs.spending(study).empty and runs.unknown_spending(study) == ["direct", "mine", "hub"]
    cost = runs.cost_per_answer(study).set_index("system")
    assert cost["seconds"].isna().all() and cost["calls"].dropna().to_dict() == {"direct": 1, "hub": 0}
    assert format_2.read_bytes() == before


def test_format_2_migrates_with_every_row(format_2):
    tables = {name: ", ".join(columns) for name, columns in FORMATS[2].columns.items() if name != "systems"}
    tables |= dict.fromkeys(
        ["predictions", "culprits", "edge_effects"], "COLUMNS(lambda name: name NOT IN ('added', 'edit'))"
    )
    queries = [f"SELECT {columns} FROM {name} ORDER BY ALL" for name, columns in tables.items()]
    before = [query(format_2, each) for each in queries]
    seconds = query(format_2, "SELECT system, seconds FROM systems ORDER BY ALL")
    drafts.migrate(format_2)
    assert format_of(format_2) == FORMAT_VERSION
    assert [query(format_2, each) for each in queries] == before
    assert query(format_2, "SELECT system, seconds FROM spending ORDER BY ALL") == seconds


@pytest.mark.parametrize("migrated", [False, True])
def test_the_pins_of_a_release_show_what_they_did(format_2, migrated):
    if migrated:
        drafts.migrate(format_2)
    stored = format_2.read_bytes()
    Path("pins.json").rename("results.duckdb.pins.json")
    report = write_report(view_of(format_2), read_story(format_2))
    pinned = report.partition('id="story"')[2].partition("The full results")[0]
    assert "A pin cannot be shown" not in pinned
    assert pinned.count('<div class="pin">') == 13 and pinned.count("drawChart(document") == 11
    for words in (
        "scores after each removal",
        "share of edges removed",
        "evidence state",
        "direct scores more than hub",
    ):
        assert words in pinned
    assert "in draw 1 of" in pinned and "the complete graph, with <i>Cuba → capital → Havana</i> cut." in pinned
    assert format_2.read_bytes() == stored


def test_format_2_resumes_and_no_longer_holds_its_passwords(format_2):
    assert "not-a-real-one" in str(query(format_2, "FROM systems"))
    refused = missdiag("run", "--config", "sweep.toml", expect=1).stderr
    assert "['Senegal capital Dakar'] would become ['Dakar']" in refused and format_of(format_2) == 2
    missdiag("rescore", format_2)
    culprits = query(format_2, "FROM culprits ORDER BY ALL")
    refused = missdiag("run", "--config", "sweep.toml", "--set", "rerank_pass=5", expect=1).stderr
    assert "'mine' has changed" in refused
    said = missdiag("run", "--config", "sweep.toml").stderr
    for system in ("hub", "mine", "direct"):
        assert f"{system}: 66 of 66 conditions are already stored" in said
    assert culprits and set(query(format_2, "FROM culprits")) >= set(culprits)
    assert "not-a-real-one" not in str(query(format_2, "FROM systems"))


def test_explanations_under_two_metrics_are_not_merged_nor_counted_twice(format_2):
    before = api.Results(format_2).fragility()
    altered(other := Path(shutil.copy(format_2, "other.duckdb")), "UPDATE searches SET metric = 'hits_any'")
    with pytest.raises(api.MissDiagError, match="explained under exact_f1 and under hits_any"):
        managing.merge(Path("all.duckdb"), [format_2, other])
    # As the release merged them.
    altered(format_2, "INSERT INTO searches SELECT * REPLACE ('hits_any' AS metric) FROM searches")
    assert api.Results(format_2).fragility().equals(before)


@pytest.mark.parametrize(
    ("change", "clash"),
    [
        ("UPDATE answers SET reader_version = 0 WHERE system = 'direct'", "two versions of the reader"),
        ("UPDATE systems SET rules = 0", "two versions of the rules"),
    ],
)
def test_two_readings_or_two_sets_of_rules_are_not_merged(format_2, change, clash):
    altered(format_2, "UPDATE scores SET metric = 'semantic_f1' WHERE metric = 'hits_any'")
    altered(other := Path(shutil.copy(format_2, "other.duckdb")), change)
    managing.rename(other, "renamed", None, "direct")
    with pytest.raises(api.MissDiagError, match=f"{clash}.*missdiag rescore"):
        managing.merge(Path("all.duckdb"), [format_2, other])
