"""Files that colleagues share."""

import csv
import json
import shutil

import pytest
from pyarrow import parquet

import missdiag as api
from missdiag_core.errors import MissDiagError
from missdiag_core.report.export import export_view
from missdiag_core.store import managing
from missdiag_core.store.reader import Reader
from missdiag_core.store.schema import FORMAT_VERSION, TABLES
from missdiag_core.viewer.case import Case
from precompute.systems.registry import parse_spec
from tests.support.data import DANUBE, row, write_rows
from tests.support.processes import missdiag
from tests.support.servers import completion, serving
from tests.support.studies import all_predictions, all_results, format_of, matcher, query, sweep, view_of


@pytest.fixture
def ours(tmp_path):
    return tmp_path / "ours.duckdb"


@pytest.fixture
def theirs(tmp_path):
    return tmp_path / "their's.duckdb"


def test_a_merge_equals_one_run_and_resumes_as_one(db, ours, theirs, tmp_path, caplog):
    systems = ["hub", "guess", ("matcher", matcher)]
    sweep(ours, "atlas:dev", systems[:2], limit=4)
    sweep(theirs, "atlas:dev", systems[1:], limit=8)
    before = ours.read_bytes(), theirs.read_bytes()
    assert "atlas:dev: hub, guess, matcher" in missdiag("results", "merge", db, ours, theirs).stderr
    assert (ours.read_bytes(), theirs.read_bytes()) == before
    assert view_of(db).study.systems["planned"].to_dict() == {"matcher": 104, "hub": 52, "guess": 104}

    sweep(db, "atlas:dev", systems, limit=8)
    assert "matcher: 104 of 104" in caplog.text
    sweep(whole := tmp_path / "whole.duckdb", "atlas:dev", systems, limit=8)
    assert (all_results(db), all_predictions(db)) == (all_results(whole), all_predictions(whole))
    assert view_of(db).study.instances.equals(view_of(whole).study.instances)


def test_a_merge_takes_format_1_and_an_answer_outranks_a_failure(old, db, theirs):
    before = old.read_bytes()
    sweep(theirs, "atlas:dev", ["mine=python:mine.py:answer", "new=guess"], limit=6)
    managing.merge(db, [old, theirs, old])
    assert set(all_results(db)) == {*all_results(old), *all_results(theirs)}
    assert query(db, "SELECT DISTINCT status FROM predictions WHERE system = 'mine'") == [("ok",)]
    assert (old.read_bytes(), format_of(db)) == (before, FORMAT_VERSION)


def from_environment(question, sources, triples):
    import os

    return [os.environ["WORD"]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed is 0 there and 1 here"),
        ({"systems": ["m=guess"]}, "kind is 'python' there and 'guess' here"),
        ({"rows": [row(0, triples=DANUBE[1:])]}, "the question 'q0'"),
        ({"word": "b"}, r"answered \['a'\] there and \['b'\] here"),
    ],
)
def test_a_clash_says_what_differs_and_writes_nothing(db, ours, theirs, data, monkeypatch, change, message):
    monkeypatch.setenv("WORD", "a")
    sweep(ours, data, [("m", from_environment)])
    monkeypatch.setenv("WORD", change.get("word", "a"))
    write_rows(data, change.get("rows", [row(0)]))
    sweep(theirs, data, change.get("systems", [("m", from_environment)]), seed=change.get("seed", 0))
    before = ours.read_bytes()
    for out, inputs in ((db, [ours, theirs]), (ours, [theirs])):
        with pytest.raises(MissDiagError, match=f"their's.duckdb: clashes with .*ours.duckdb.*{message}"):
            managing.merge(out, inputs)
    assert (db.exists(), ours.read_bytes()) == (False, before)
    assert not list(db.parent.glob("*.draft*"))


def test_two_machines_replies_to_one_prompt_each_stay_with_their_trace(db, ours, theirs, data):
    with serving(lambda *_: completion(reply)) as address:
        for path, reply in ((ours, "Vienna"), (theirs, "Danube")):
            sweep(path, data, [parse_spec(f"{reply}=direct:m", {"base_url": address})])
    managing.merge(db, [ours, theirs])
    case = Case.of(view := view_of(db), "q0")
    for system in ("Vienna", "Danube"):
        (exchange,) = view.study.reader.exchanges(case.trace(system, "random").steps[0].calls).values()
        assert exchange.text == system


def test_removing_takes_a_systems_prompts_and_no_others(db, data):
    with serving(lambda *_: completion("Danube")) as address:
        specs = [parse_spec(f"{kind}={kind}:m", {"base_url": address}) for kind in ("direct", "closed_book")]
        sweep(db, data, specs)
    kept = query(db, "FROM results WHERE system = 'closed_book' ORDER BY ALL")
    missdiag("results", "remove", db, "--system", "direct")
    assert all_results(db) == kept
    assert query(db, "SELECT count(*), bool_or(prompt LIKE '%Black Sea%') FROM calls") == [(1, False)]


def test_removing_a_data_set_leaves_nothing_of_it(old):
    kept = [row for row in all_results(old) if row[0] == "bare"]
    managing.remove(old, "atlas:dev", None)
    assert kept
    assert all_results(old) == kept
    assert query(old, "SELECT count(*) FROM calls") == [(0,)]
    for name in TABLES.keys() - {"calls"}:
        assert query(old, f"FROM {name} WHERE dataset <> 'bare'") == []


def test_a_renamed_system_and_data_set_resume_under_their_new_names(db, data, caplog):
    sweep(db, data, ["hub", "guess"], name="a")
    before = query(db, "SELECT * EXCLUDE (dataset, system) FROM results ORDER BY ALL")
    missdiag("results", "rename", db, "o'hub", "--system", "hub")
    managing.rename(db, "b", "a", None)
    assert query(db, "SELECT * EXCLUDE (dataset, system) FROM results ORDER BY ALL") == before
    assert list(Reader(db).systems("b")) == ["o'hub", "guess"]
    sweep(db, data, ["o'hub=hub"], name="b")
    assert "o'hub: 39 of 39" in caplog.text


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda db: managing.remove(db, None, None), "Say what is meant"),
        (lambda db: managing.remove(db, "atlas:dev", ""), "--system is empty"),
        (lambda db: managing.remove(db, None, "hubb"), "Did you mean 'hub'"),
        (lambda db: managing.rename(db, "guess", None, "hub"), "already holds the system 'guess'"),
        (lambda db: managing.rename(db, " ", None, "hub"), "empty"),
        (lambda db: managing.merge(db, [db.with_name("no.duckdb")]), "no such file"),
        (lambda db: export_view(db, "prediction", db.with_name("x.csv")), "Did you mean 'predictions'"),
        (lambda db: export_view(db, "results", db.with_name("x.txt")), "must end in .csv"),
    ],
)
def test_a_mistake_changes_nothing(swept, db, act, message):
    before = shutil.copy(swept, db).read_bytes()
    with pytest.raises(MissDiagError, match=message):
        act(db)
    assert db.read_bytes() == before


def test_predictions_name_what_was_removed_in_labels(db, tmp_path):
    triples = [[f"{head} (Q{len(head)}{ord(head[0])})", relation, tail] for head, relation, tail in DANUBE]
    data = write_rows(tmp_path / "d.jsonl", [row(triples=triples)])
    sweep(db, data, ["oracle"])
    conditions = {(each["operator"], each["severity"]): each["triples"] for each in api.perturb(api.load(data))}
    rows = query(db, "SELECT operator, severity, removed, gold, draw FROM predictions")
    assert len(rows) == len(conditions)
    for operator, severity, removed, gold, draw in rows:
        assert sorted(removed + conditions[operator, severity]) == sorted(map(list, DANUBE))
        assert (gold, draw) == (["Danube"], 0)


def test_every_export_has_the_views_rows_and_text_stays_text(db, data, tmp_path):
    sweep(db, data, [("=1+1", lambda *_: ['a "b",\nc', "é"])])
    for suffix in ("csv", "jsonl", "parquet"):
        assert export_view(db, "predictions", tmp_path / f"out.{suffix}") == 39
    lines = list(map(json.loads, (tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()))
    assert [tuple(line.values()) for line in lines] == all_predictions(db)
    assert parquet.read_table(tmp_path / "out.parquet").to_pylist() == lines
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        cells = next(csv.DictReader(stream))
    assert (
        " ".join(cells)
        == "dataset system instance_id operator severity draw question gold answers text status removed added"
    )
    assert (cells["system"], json.loads(cells["answers"])) == ("'=1+1", ['a "b",\nc', "é"])


def test_a_format_1_file_exports_what_it_would_after_migrating(old, db):
    managing.merge(db, [old])
    for view, expected in {"predictions": all_predictions(db), "results": all_results(old)}.items():
        export_view(old, view, out := old.with_name("out.parquet"))
        assert [tuple(each.values()) for each in parquet.read_table(out).to_pylist()] == expected
