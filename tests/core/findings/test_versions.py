"""Scores by two versions of the reader or the rules, or by two judges, never stand side by side."""

import json
import shlex
import shutil

import pytest
from typer.testing import CliRunner

import missdiag as api
from missdiag.cli import app
from missdiag_core.findings.metrics import both_metrics
from missdiag_core.report.choices import open_views
from missdiag_core.report.document import write_report
from missdiag_core.resources import DEMO_RESULTS
from missdiag_core.scoring.replies import READER_VERSION
from missdiag_core.scoring.semantic import RULES_VERSION
from missdiag_core.sections.stamp import omissions
from missdiag_core.stats.study import open_study
from tests.support.data import FORMAT_1_DEMO, row, write_rows
from tests.support.studies import altered, sweep, unzipped, view_of

SYSTEMS = [(name, lambda *_: "Answer: Danube") for name in ("old", "new")]
METRICS = ("exact_f1", "semantic_f1")


@pytest.fixture(scope="module")
def alike(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    data = write_rows(folder / "d.jsonl", map(row, range(3)))
    for name in ("d", "other"):
        sweep(folder / "r.duckdb", data, [*SYSTEMS, "hub"], METRICS, name=name, severities=(0.3,))
    return folder / "r.duckdb"


@pytest.fixture
def copy(alike, db):
    shutil.copy(alike, db)
    return db


def view(db, *systems, metric=None):
    return open_views(db, ["d"], systems, metric, None, "common")[0]


def commands_in(error):
    return [shlex.split(line) for line in str(error.value).splitlines()[1:]]


def test_two_readings_of_the_same_replies_are_compared_only_after_the_command_that_the_refusal_gives(tmp_path):
    old, new = (unzipped(FORMAT_1_DEMO, tmp_path / name) for name in ("old one.duckdb", "new.duckdb"))
    assert len(view_of(old).systems) == 16
    for db in (old, new):
        # Only to make rescoring quick.
        spare = "WHERE system <> 'SmolLM2-135M' OR instance_id > 'dev-0004'"
        altered(db, "; ".join(f"DELETE FROM {table} {spare}" for table in ("answers", "scores", "traces")))
        altered(db, "DELETE FROM calls WHERE call_key NOT IN (SELECT trace ->> '$.steps[#-1].calls[#-1]' FROM traces)")
    CliRunner().invoke(app, ["rescore", str(new)], catch_exceptions=False)
    with pytest.raises(
        api.MissDiagError, match=f"mix versions of the reply reader.*; {READER_VERSION} for Smol"
    ) as error:
        api.compare(new, "SmolLM2-135M", "SmolLM2-135M", baseline_db=old)
    (command,) = commands_in(error)
    assert command == ["missdiag", "rescore", str(old), "--dataset", "atlas:dev"]
    CliRunner().invoke(app, command[1:], catch_exceptions=False)
    assert not api.compare(new, "SmolLM2-135M", "SmolLM2-135M", baseline_db=old)["difference"].any()


def test_the_demo_is_up_to_date_so_that_its_live_sweep_pushes_no_system_out(db):
    unzipped(DEMO_RESULTS, db)
    for study in (open_study(db, "atlas:dev"), open_study(db, "geography")):
        assert set().union(*study.reader_versions.values()) == {READER_VERSION}
        assert set(study.systems["rules"]) == {RULES_VERSION}


@pytest.mark.parametrize(
    ("change", "metric"),
    [
        ("UPDATE answers SET reader_version = 1 WHERE system = 'old'", "exact_f1"),
        ("UPDATE systems SET rules = 1 WHERE system = 'old'", "semantic_f1"),
    ],
)
def test_a_stale_system_is_left_out_by_default_and_refused_beside_another_by_name(copy, change, metric):
    altered(copy, change)
    shown = view(copy, metric=metric)
    assert shown.systems == ["new", "hub"]
    (sentence,) = omissions(shown)
    assert sentence.startswith("Left out: old, with scores from another version of")
    assert f"`missdiag rescore {copy} --dataset d --judge never`" in sentence
    assert set(both_metrics(view(copy))["system"]) == {"new", "hub"}
    report = write_report(shown)
    assert "Left out: old, with scores" in report and str(copy) not in report
    assert view(copy, "old", metric=metric).systems == ["old"]
    with pytest.raises(api.MissDiagError, match="would mix versions"):
        view(copy, "old", "new", metric=metric)
    with pytest.raises(api.MissDiagError, match="would mix versions"):
        api.compare(copy, "new", "old", dataset="d", metric=metric, max_drop=100)


def test_only_what_a_score_rests_on_counts(copy):
    altered(copy, "UPDATE answers SET reader_version = 1 WHERE system <> 'hub'")
    altered(copy, "UPDATE systems SET rules = 1 WHERE system <> 'hub'")
    altered(copy, "DELETE FROM scores WHERE system = 'hub' AND metric = 'semantic_f1'")
    assert view(copy).systems == ["old", "new", "hub"]
    assert view(copy, metric="semantic_f1").systems == ["old", "new"]


def test_a_system_that_holds_two_versions_is_never_shown(copy):
    altered(copy, "UPDATE answers SET reader_version = 1 WHERE system = 'new' OR system = 'old' AND instance_id = 'q0'")
    assert view(copy).systems == ["new", "hub"]
    with pytest.raises(api.MissDiagError, match=f"1 and {READER_VERSION} for old"):
        view(copy, "old")
    altered(copy, "DELETE FROM systems WHERE system <> 'old'")
    with pytest.raises(api.MissDiagError, match="would mix versions"):
        view(copy)


def test_two_data_sets_need_the_same_reader_and_the_same_judge(copy):
    judge = json.dumps({"model": "another"})
    altered(copy, f"UPDATE datasets SET judge = '{judge}' WHERE dataset = 'other'")
    api.compare(copy, "new", "new", dataset="d", baseline_dataset="other", max_drop=0)
    with pytest.raises(api.MissDiagError, match=r"two judges \(model is 'never' against 'another'") as error:
        api.compare(copy, "new", "new", dataset="d", baseline_dataset="other", metric="semantic_f1")
    assert commands_in(error) == [["missdiag", "rescore", str(copy), "--dataset", "other", "--judge", "never"]]
    altered(copy, "UPDATE answers SET reader_version = 1 WHERE dataset = 'other' AND system <> 'hub'")
    with pytest.raises(api.MissDiagError, match="would mix versions"):
        open_views(copy, ["d", "other"], (), None, None, "common")
