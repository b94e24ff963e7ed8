"""`--explain` on systems that vary: chance is no culprit, and a true one stays."""

import shutil
from collections import Counter
from functools import cache
from random import Random

import pytest

import missdiag as api
from missdiag_core.store import managing
from missdiag_core.viewer.case import Case
from missdiag_core.viewer.sentences import on_culprits
from precompute.sweep import system_run
from tests.support.servers import completion, serving
from tests.support.studies import altered, query, view_of

VERIFIED = "SELECT instance_id, operator, head, relation, tail FROM culprits WHERE verified"


@cache
def dataset(limit=60):
    return api.load("atlas:dev", limit=limit, severities=[0.3])


class Noisy:
    """Right on a `share` of its calls. If it `reads`, it also needs an edge at the answer."""

    def __init__(self, share, reads=False, seed=0):
        self.share, self.reads, self.random, self.asked = share, reads, Random(seed), Counter()
        self.gold = {each.question: each.answers for each in dataset()}

    def identity(self):
        return {}

    def __call__(self, question, sources, triples):
        self.asked[question] += 1
        nodes = {end for head, _, tail in triples for end in (head, tail)}
        known = [name for name in self.gold[question] if name in nodes or not self.reads]
        return known if self.random.random() < self.share else ["Atlantis"]


def explain(db, system, limit=60, **options):
    return api.run(dataset(limit), {"m": system}, db, metrics="exact_f1", **{"explain": True} | options)


@pytest.mark.parametrize("share", [0.9, 0.6])
def test_a_system_that_never_reads_the_graph_gets_next_to_no_culprit(db, share):
    results = explain(db, Noisy(share))
    losses = results.losses().groupby("kind")["losses"].sum()
    assert losses["chance"] >= max(15, 0.97 * losses.sum())
    assert len(query(db, VERIFIED)) <= 1 and results.fragility()["fragile"].item() <= 1
    assert query(db, "SELECT verdict FROM systems") == [("varying",)]

    ((instance, operator), *_) = query(db, "SELECT instance_id, operator FROM results WHERE delta > 0 ORDER BY ALL")
    assert "No edge is blamed" in on_culprits(Case.of(view_of(db), instance), "m", operator)


def test_one_that_reads_the_graph_and_slips_keeps_its_true_culprits(db, tmp_path):
    explain(steady := tmp_path / "steady.duckdb", Noisy(1, reads=True))
    explain(db, Noisy(0.95, reads=True))
    true, found = set(query(steady, VERIFIED)), set(query(db, VERIFIED))
    assert len(found & true) >= 0.8 * len(true) > 50 and len(found - true) <= 0.03 * len(found)
    effects = "SELECT instance_id, head, relation, tail, delta FROM edge_effects WHERE delta <> 0"
    assert set(query(db, effects)) <= set(query(steady, effects))

    # What was confirmed is stored, so only the spot check asks again.
    explain(db, again := Noisy(0.95, reads=True, seed=1))
    assert set(query(db, VERIFIED)) == found and len(again.asked) <= 30


def test_variation_that_the_spot_check_missed_is_found_by_the_findings_themselves(db, monkeypatch, caplog):
    monkeypatch.setattr(system_run, "check_answers", lambda *_: "same")
    explain(db, Noisy(0.9), limit=20)
    assert "gave one graph two scores" in caplog.text
    assert not query(db, VERIFIED) and query(db, "SELECT verdict FROM systems") == [("varying",)]


def test_asking_again_keeps_to_the_budget(db):
    explain(db, system := Noisy(0.9), limit=20, explain=False)
    swept = system.asked.total()
    explain(db, system, limit=20, explain_budget=12)
    ((spent,),) = query(db, "SELECT sum(graphs) FROM spending")
    assert spent == system.asked.total()
    assert query(db, "SELECT max(n) FROM (SELECT sum(len(scores)) n FROM repeats GROUP BY instance_id)")[0][0] <= 12
    assert system.asked.total() - swept <= 20 * 12 + 6 * 30


def test_culprits_that_were_never_confirmed_go_once_the_system_is_known_to_vary(db, tmp_path):
    explain(db, Noisy(1, reads=True), limit=12)
    altered(
        copy := shutil.copy(db, tmp_path / "copy.duckdb"), "UPDATE systems SET verdict = 'varying'; TRUNCATE searches"
    )
    for order, files in enumerate([[db, copy], [copy, db]]):
        managing.merge(merged := tmp_path / f"{order}.duckdb", files)
        assert not query(merged, "FROM culprits")
    assert query(db, "FROM culprits")
    explain(db, Noisy(0.9, reads=True), limit=12, explain=False)
    assert not query(db, "FROM culprits")


def test_a_served_model_is_asked_again_past_the_cache(db):
    random, gold = Random(0), {each.question: " | ".join(each.answers) for each in dataset(12)}

    def respond(_, body):
        (answer,) = (answer for question, answer in gold.items() if question in body["messages"][-1]["content"])
        return completion(answer if random.random() < 0.85 else "Atlantis")

    with serving(respond) as address:
        settings = {"base_url": address, "concurrency": 1}
        assert explain(db, "direct:m", limit=12, settings=settings).losses()["losses"].sum() > 0
    assert not query(db, VERIFIED)
