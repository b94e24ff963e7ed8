import json
import os
from dataclasses import fields

import pytest

import missdiag
from missdiag_core.errors import MissDiagError
from missdiag_core.findings import causes
from missdiag_core.report.printouts import write_profiles
from missdiag_core.store import managing
from missdiag_core.viewer.case import Case
from precompute.backends.local import LocalBackend
from precompute.contract import SystemInput
from precompute.sweep.config import SweepConfig
from precompute.systems import registry
from tests.support.data import DANUBE, REPOSITORY, row, write_rows
from tests.support.scripted import PIPELINES
from tests.support.studies import all_results, matcher, query, sweep, view_of


def test_a_system_cannot_be_handed_what_it_must_not_see():
    assert [field.name for field in fields(SystemInput)] == ["question", "source_ids", "graph", "labels", "node_ids"]


def test_equal_graphs_are_answered_once_also_across_runs(db, data):
    asked = []

    def counting(question, sources, triples):
        asked.append(triples)
        return [str(triples)]

    sweep(db, data, [("counting", counting)], severities=(0.3,), limit=2)
    asked.clear()  # The spot check asks these few once more.
    sweep(db, data, [("counting", counting)], severities=(0, 0.3, 0.31))
    assert query(db, "SELECT count(DISTINCT (instance_id, graph_key)), count(*) FROM outcomes") == [(len(asked), 39)]
    assert query(db, "SELECT count(*) FROM answers") == [(len(asked),)]
    assert query(db, "SELECT count(DISTINCT answers) FROM predictions WHERE severity = 0") == [(3,)]


def test_extending_a_file_equals_one_run(db, tmp_path):
    systems, metrics = ["hub", ("matcher", matcher)], ["exact_f1", "recall"]
    sweep(db, "atlas:dev", systems[:1], limit=3, severities=(0.3,))
    sweep(db, "atlas:dev", systems, metrics, limit=8)
    sweep(whole := tmp_path / "whole.duckdb", "atlas:dev", systems, metrics, limit=8)
    assert all_results(db) == all_results(whole)
    assert view_of(db).study.systems["planned"].tolist() == [104, 104]


def test_what_would_be_pooled_is_refused(db, data):
    sweep(db, data, ["mine=hub"])
    before = all_results(db)
    with pytest.raises(MissDiagError, match="seed was 0 and is now 1"):
        sweep(db, data, ["guess"], seed=1)
    with pytest.raises(MissDiagError, match="kind was 'hub' and is now 'guess'"):
        sweep(db, data, ["mine=guess"])
    with pytest.raises(MissDiagError, match=r"question 'q0'.* has changed"):
        sweep(db, write_rows(data, [row(0, triples=DANUBE[1:])]), ["mine=hub"])
    assert all_results(db) == before


def test_an_exception_fails_one_condition_which_is_retried_and_never_scored(db, data, monkeypatch):
    monkeypatch.setenv("BROKEN", "yes")

    class Fussy:
        def answer_batch(self, inputs):
            return [["Danube"] if len(task.edges) > 3 or "BROKEN" not in os.environ else 1 / 0 for task in inputs]

    failed = sweep(db, data, [("fussy", Fussy())])
    assert 0 < failed < 39
    assert query(db, "SELECT count(*), min(score) FROM outcomes NATURAL JOIN scores") == [(39 - failed, 1)]
    monkeypatch.delenv("BROKEN")
    assert sweep(db, data, [("fussy", Fussy())]) == 0
    assert query(db, "SELECT count(*), min(status) FROM predictions") == [(39, "ok")]


def test_predictions_from_a_file_are_accounted_for(db, data, tmp_path, caplog):
    first, second, *rest = (
        {"condition_id": each["condition_id"], "answers": ["Danube"]} for each in missdiag.perturb(missdiag.load(data))
    )
    stale = second | {"condition_id": second["condition_id"][:-1] + "z"}
    path = write_rows(tmp_path / "p.jsonl", [first, first, stale, {"condition_id": "other", "answers": []}, *rest])
    assert sweep(db, data, [f"file:{path}"]) == 1
    assert all(f"1 condition id {word}" in caplog.text for word in ("repeated", "stale", "unknown", "missing"))
    assert query(db, "SELECT count(*), min(score) FROM outcomes NATURAL JOIN scores") == [(38, 1)]
    write_rows(path, [first | {"answers": ["Rhine"]}])
    with pytest.raises(MissDiagError, match="differ from those stored"):
        sweep(db, data, [f"file:{path}"])


def test_a_package_can_register_a_kind(db, data, tmp_path, monkeypatch, request, caplog):
    (tmp_path / "river_plugin.py").write_text("def answer(question, sources, triples):\n    return ['Danube']\n")
    (info := tmp_path / "river_plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: river-plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[missdiag.systems]\nriver = river_plugin:answer\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry.kinds.cache_clear()
    request.addfinalizer(registry.kinds.cache_clear)
    sweep(db, data, ["river"], context=0)
    assert query(db, "SELECT min(score) FROM scores") == [(1,)]
    sweep(part := tmp_path / "part.duckdb", write_rows(data, [row(id="more", question="And?")]), ["river"], context=0)
    managing.merge(db, [part])
    assert "the answers of 'river'" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('metrcs = []\n[[system]]\nspec = "hub"', "Did you mean 'metrics'"),
        ('[protocol]\ncontxt = 1\n[[system]]\nspec = "hub"', "Did you mean 'context'"),
        ('[[system]]\nspec = "tog:m"\ndepht = 2', r"system 1 \(tog:m\).*Did you mean 'depth'"),
        ('[[system]]\nspec = "hubb"', "Did you mean 'hub'"),
        ("[[system]\n", "not valid TOML.*line 3"),
    ],
)
def test_a_mistyped_config_gets_a_suggestion(tmp_path, text, message):
    (path := tmp_path / "sweep.toml").write_text(f'data = "atlas:dev"\ndb = "x.duckdb"\n{text}')
    with pytest.raises(MissDiagError, match=message):
        SweepConfig.combine(path, {"protocol": {"limit": 1}}).sweep(str(path))


def test_the_papers_config_names_its_thirteen_systems():
    config = SweepConfig.combine(REPOSITORY / "examples" / "paper.toml", {})
    kinds = [registry.parse_spec(system["spec"]).kind for system in config.system]
    assert sorted(kinds) == sorted([*PIPELINES, "nsm", "rearev", "nutrea", *["direct"] * 4, "hub", "guess", "oracle"])


def test_every_pipeline_on_a_real_model_which_is_loaded_once_and_fed_in_batches(db, monkeypatch):
    batches, answer = [], LocalBackend.__call__
    monkeypatch.setattr(
        LocalBackend, "__call__", lambda self, calls: batches.append((self, len(calls))) or answer(self, calls)
    )
    specs = [f"{kind}={kind}:google/flan-t5-small" for kind in (*PIPELINES, "direct", "closed_book")]
    assert sweep(db, "atlas:dev", specs, limit=2, severities=(0.3,)) == 0
    assert len({backend for backend, _ in batches}) == 1
    assert sum(size for _, size in batches) > 3 * len(batches)
    assert query(db, "SELECT sum(calls) > (SELECT count(*) FROM calls), sum(parse_failures) FROM traces") == [(True, 0)]

    view = view_of(db)
    assert all(
        cell["complete"] > 0
        for cell in json.loads(write_profiles([view], "json"))
        if cell["system"] in ("direct", "tog")
    )
    assert set(causes.exits(view).groupby(["system", "operator"])["instances"].sum()) == {2}
    case = Case.of(view, "dev-0001")
    assert case.edges_read("direct", "random") == set(range(len(case.instance.edges))) - set(
        case.conditions["random"].version.removed
    )
    (exchange,) = view.study.reader.exchanges(case.trace("direct", "complete").steps[0].calls).values()
    assert "Cuba capital Havana." in exchange.prompt


def test_a_sweep_begun_under_ctranslate2_goes_on_by_default_with_its_stored_calls(db, monkeypatch):
    spec, protocol = "direct:google/flan-t5-small", {"severities": (0.3,)}
    sweep(db, "atlas:dev", [registry.parse_spec(f"a={spec}", {"backend": "ctranslate2"})], limit=1, **protocol)
    with monkeypatch.context() as patch:
        patch.delattr(LocalBackend, "__call__")
        assert sweep(db, "atlas:dev", [f"b={spec}"], limit=1, **protocol) == 0
    assert sweep(db, "atlas:dev", [f"a={spec}"], limit=2, **protocol) == 0
    assert query(db, "SELECT count(DISTINCT instance_id) FROM outcomes WHERE system = 'a'") == [(2,)]
    with pytest.raises(MissDiagError, match="dtype was 'float32' and is now 'int8'"):
        sweep(db, "atlas:dev", [registry.parse_spec(f"a={spec}", {"dtype": "int8"})], limit=2, **protocol)
