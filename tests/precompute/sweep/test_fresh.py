"""`--fresh` never swaps in less than there was."""

import os
from functools import cache

import pytest

import missdiag as api
from missdiag_core.errors import MissDiagError
from missdiag_core.store import managing
from precompute.systems.registry import parse_spec
from tests.support.servers import completion, refusal, serving
from tests.support.studies import all_predictions, all_results, matcher, query, sweep


def stoppable(question, sources, triples):
    if os.environ.get("STOP_AT", "\0") in question:
        raise KeyboardInterrupt
    return matcher(question, sources, triples)


def other(question, sources, triples):
    return matcher(question, sources, triples)[:1]


@cache
def dataset(limit):
    return api.load("atlas:dev", limit=limit, severities=[0.3])


def run(db, system, limit=12, metrics=("exact_f1", "recall"), **options):
    api.run(dataset(limit), {"m": system}, db, metrics=metrics, **options)


def contents(db):
    return all_predictions(db), all_results(db), query(db, "FROM culprits ORDER BY ALL")


def test_a_smaller_run_does_not_finish_an_interrupted_one(db, monkeypatch, caplog):
    run(db, stoppable, explain=True)
    before = contents(db)
    assert all(before)
    monkeypatch.setenv("STOP_AT", query(db, "SELECT question FROM predictions WHERE instance_id = 'dev-0009'")[0][0])
    with pytest.raises(KeyboardInterrupt):
        run(db, stoppable, fresh=True)
    monkeypatch.delenv("STOP_AT")
    run(db, stoppable, limit=5)
    assert contents(db) == before and "An unfinished --fresh waits" in caplog.text
    run(db, stoppable)
    assert contents(db) == before and not list(db.parent.glob("*.fresh-????????"))


def test_fewer_rows_wait_for_the_rest_and_all_metrics_and_culprits_are_made_again(db, tmp_path):
    run(db, stoppable, explain=True)
    before = contents(db)
    with pytest.raises(MissDiagError, match="lack 35 of their 60 conditions: 35 not covered by this run"):
        run(db, other, limit=5, fresh=True)
    assert contents(db) == before
    run(db, other, metrics=["recall"])
    run(new := tmp_path / "new.duckdb", other, explain=True)
    assert contents(db) == contents(new) != before


def test_the_user_can_make_do_with_less(db):
    run(db, stoppable, explain=True)
    run(db, other, fresh=True, explain=False)
    assert not query(db, "FROM culprits")
    with pytest.raises(MissDiagError, match="missdiag results remove"):
        run(db, stoppable, limit=5, fresh=True)
    managing.remove(db, None, "m")
    run(db, stoppable, limit=5)
    assert len(all_predictions(db)) == 25


def test_a_server_whose_context_has_shrunk_replaces_nothing(db, data):
    reply = completion("Danube")
    with serving(lambda *_: reply) as address:
        spec = parse_spec("direct:m", {"base_url": address})
        sweep(db, data, [spec])
        before, reply = all_predictions(db), refusal(400, "This model's maximum context length is 8 tokens")
        with pytest.raises(MissDiagError, match="39 too long"):
            sweep(db, data, [spec], fresh=True)
        assert all_predictions(db) == before
        reply = completion("Rhine")
        sweep(db, data, [spec])
    assert query(db, "SELECT DISTINCT answers FROM predictions") == [(["Rhine"],)]
