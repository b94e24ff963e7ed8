"""`--explain` in a real sweep, checked by asking the system directly."""

import json
import os
import shutil
from collections import Counter

import pytest

import missdiag
from missdiag_core.answers import TOO_LONG, Answer
from missdiag_core.report.export import export_view
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store import managing
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.rows import SearchRow
from missdiag_core.store.writer import Writer
from precompute.sweep.config import SweepConfig
from precompute.sweep.explain.explainer import _got_further
from precompute.sweep.rescore import rescore
from precompute.sweep.spot_check import MOST_GRAPHS
from tests.support.data import row, write_rows
from tests.support.processes import wait_for
from tests.support.studies import all_predictions, all_results, query

MOUTH = ("Danube", "mouth", "Black Sea")
CITIES = {("Danube", "flows through", "Vienna"), ("Danube", "flows through", "Budapest")}
TWINS = ("Vienna", "twinned with", "Budapest")


def verdict(triples):
    """Needs the mouth and either city. The twinning distracts it, and makes it add a wrong name."""
    knows = MOUTH in triples and CITIES & set(triples)
    return ["Danube"] * bool(knows) + ["Austria"] * (TWINS in triples)


class River:
    def __init__(self):
        self.asked, self.batches = Counter(), []

    def identity(self):
        return {}

    def answer_batch(self, inputs):
        self.batches.append(len(inputs))
        self.asked.update((each.question, each.edges) for each in inputs)
        if (trouble := os.environ.get("TROUBLE")) and any(
            len(each.edges) == 6 and MOUTH not in each.edges for each in inputs
        ):
            if trouble == "raise":
                raise RuntimeError("no")
            return [
                Answer([], status=TOO_LONG, error="long")
                if len(each.edges) == 6 and MOUTH not in each.edges
                else verdict(each.edges)
                for each in inputs
            ]
        return [verdict(each.edges) for each in inputs]


def load(folder, severities=(0.5,)):
    rows = [
        row(number, question=f"Which river flows through both Vienna and Budapest ({number})?") for number in range(12)
    ]
    return missdiag.load(write_rows(folder / "rivers.jsonl", rows), severities=severities, context=0, name="rivers")


def run(db, dataset, system=None, metrics="exact_f1", **more):
    missdiag.run(dataset, {"river": (system := system or River())}, db, metrics=metrics, **more)
    return system


def explanation(db):
    return [query(db, f"FROM {view} ORDER BY ALL") for view in ("culprits", "edge_effects")]


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained")
    db, dataset, system = folder / "r.duckdb", load(folder), River()
    run(db, dataset, system)
    shutil.copy(db, folder / "plain.duckdb")
    system.batches.clear()
    return db, dataset, run(db, dataset, system, explain=True)


@pytest.fixture
def copy(explained, db):
    return shutil.copy(explained[0], db)


def test_culprits_and_effects_are_those_of_the_system_and_the_profile_stays(explained, tmp_path):
    db, _, system = explained
    plain = db.with_name("plain.duckdb")
    assert (all_results(db), all_predictions(db)) == (all_results(plain), all_predictions(plain))
    # Only the spot check and the confirming of findings ask a graph again.
    ((repeats,),) = query(db, "SELECT sum(len(scores)) FROM repeats")
    assert system.asked.total() - len(system.asked) == MOST_GRAPHS + repeats <= MOST_GRAPHS + 12 * 4
    assert system.batches[:3] == [15, 15, 32]

    effects = query(db, "SELECT head, relation, tail, delta, count(*) FROM edge_effects GROUP BY ALL")
    assert {count for *_, count in effects} == {12} and len(effects) == 7
    assert {tuple(edge): delta for *edge, delta, _ in effects if delta} == pytest.approx({MOUTH: 2 / 3, TWINS: -1 / 3})

    found = query(
        db, "SELECT instance_id, operator, list([head, relation, tail]), bool_and(verified) FROM culprits GROUP BY ALL"
    )
    assert {place[:2] for place in found} == set(query(db, "SELECT instance_id, operator FROM results WHERE delta > 0"))
    assert {(frozenset(map(tuple, edges)), verified) for *_, edges, verified in found} == {
        (frozenset([MOUTH]), True),
        (frozenset(CITIES), True),
    }
    assert export_view(db, "edge_effects", out := tmp_path / "effects.jsonl") == 84
    columns = ["dataset", "system", "instance_id", "head", "relation", "tail", "context", "delta"]
    assert list(json.loads(out.read_text().splitlines()[0])) == columns


def test_only_the_spot_check_asks_twice_and_a_smaller_budget_undoes_nothing(explained, copy, tmp_path):
    before = explanation(copy)
    assert run(copy, explained[1], explain=True, explain_budget=1).asked.total() == MOST_GRAPHS
    assert explanation(copy) == before
    # At this severity one edge goes, and every such graph was a probe.
    assert run(copy, load(tmp_path, (0.15,))).asked.total() == MOST_GRAPHS
    assert query(copy, "SELECT count(*) FROM answers") == query(explained[0], "SELECT count(*) FROM answers")
    assert explanation(copy) == before


@pytest.mark.parametrize("trouble", ["raise", "too long"])
def test_a_probe_that_fails_leaves_only_that_probe_unknown(explained, db, trouble, monkeypatch, caplog):
    shutil.copy(explained[0].with_name("plain.duckdb"), db)
    monkeypatch.setenv("TROUBLE", trouble)
    run(db, explained[1], explain=True)
    assert "12 probes gave no score" in caplog.text
    assert all_results(db) == all_results(explained[0])
    assert explanation(db)[1] == [each for each in explanation(explained[0])[1] if each[3:6] != MOUTH]
    assert not query(db, "FROM culprits WHERE verified AND relation = 'mouth'")

    monkeypatch.delenv("TROUBLE")
    run(db, explained[1], explain=True)
    assert explanation(db) == explanation(explained[0])


def test_a_prediction_file_says_that_it_cannot_be_explained(explained, db, tmp_path, caplog):
    rows = [{"condition_id": each["condition_id"], "answers": ["Danube"]} for each in missdiag.perturb(explained[1])]
    missdiag.run(
        explained[1], f"file:{write_rows(tmp_path / 'said.jsonl', rows)}", db, metrics="exact_f1", explain=True
    )
    assert "cannot be explained" in caplog.text
    assert explanation(db) == [[], []]


def test_an_explanation_is_under_one_metric_and_goes_with_the_scores_that_it_rests_on(explained, copy, caplog):
    run(copy, explained[1], metrics=["recall", "exact_f1"], explain=True)
    assert query(copy, "SELECT relation, delta, count(*) FROM edge_effects WHERE delta <> 0 GROUP BY ALL") == [
        ("mouth", 1, 12)
    ]

    with Writer(copy) as writer:
        writer.execute("UPDATE scores SET score = 0.5 WHERE instance_id = 'q3' AND metric = 'recall' AND score = 0")
        writer.commit()
        rescore(DatasetStore(writer, "rivers"), Scorer(["recall", "exact_f1"]), reader=None)
    assert "changed in 1 explained question" in caplog.text
    assert {each for (each,) in query(copy, "SELECT instance_id FROM edge_effects")} == {f"q{n}" for n in range(12)} - {
        "q3"
    }


@pytest.mark.parametrize(
    ("options", "warns"), [({"explain_budget": 5}, True), ({"explain_budget": 5, "explain": True}, False), ({}, False)]
)
def test_a_budget_without_explain_is_pointed_out(tmp_path, caplog, options, warns):
    data = write_rows(tmp_path / "rivers.jsonl", [row()])
    given = {"data": str(data), "db": "unused", "system": [{"spec": "hub"}], "metrics": ["exact_f1"]}
    SweepConfig.combine(None, given | options).sweep("Options")
    assert ("--explain-budget has no effect" in caplog.text) == warns


def test_an_explanation_survives_a_merge(explained, db):
    managing.merge(db, [explained[0].with_name("plain.duckdb"), explained[0]])
    assert explanation(db) == explanation(explained[0])


def test_a_killed_search_resumes_where_it_was(job, db, tmp_path):
    options = "--limit", 20, "--severity", 0.5
    job.finish(db, *options)
    whole, swept = shutil.copy(db, tmp_path / "whole.duckdb"), len(job.answered())
    said = job.finish(whole, *options, "--explain").stderr
    needed = len(job.answered()) - swept
    assert "takes about" in said and f"{needed} answers traced" in said

    with job.start(db, 4 / needed, *options, "--explain") as process:
        wait_for(lambda: len(job.answered()) > swept + 1.7 * needed)
        process.kill()
    before = len(job.answered())
    job.finish(db, *options, "--explain")
    assert 0 < len(job.answered()) - before < needed
    assert explanation(db) == explanation(whole)


def test_a_verified_set_makes_way_for_no_wider_one():
    one, two = (SearchRow("d", "s", "q", "random", 0.3, "exact_f1", edges, True) for edges in ([4], [1, 2]))
    assert _got_further(one, two) and not _got_further(two, one)
    assert _got_further(two, one._replace(verified=False)) and not _got_further(one._replace(verified=False), two)
