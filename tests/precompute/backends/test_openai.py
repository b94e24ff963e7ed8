import threading
import time

import pytest
from typer.testing import CliRunner

from missdiag.cli import app
from missdiag_core.errors import MissDiagError
from precompute.backends.base import Call, ModelInfo, Reply
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from precompute.engine.pool import LocalPool
from precompute.engine.scheduler import dispatcher_for
from precompute.sweep.spot_check import MOST_GRAPHS
from precompute.systems.registry import parse_spec
from tests.support.data import row, write_rows
from tests.support.servers import completion, refusal, serving
from tests.support.studies import query, sweep, view_of

KEY = "made-up-test-key"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def ask(respond, count=1, **settings):
    with serving(respond) as address:
        backend = load_backend(resolve_model("m", ModelSettings(base_url=address, **settings)))
        return backend([Call("Be brief.", (f"Why {number}?",), 9) for number in range(count)])


def served(address, spec="direct:m", **settings):
    return parse_spec(spec, {"base_url": address, "retries": 0} | settings)


@pytest.mark.parametrize(
    ("response", "status", "text", "cut_off"),
    [
        (completion("Oslo"), "ok", "Oslo", False),
        (completion(None), "ok", "", False),
        (completion("Os", "model_length"), "too_long", "", False),
        ((200, {}, {"choices": []}), "failed", "", False),
        ((200, {}, b"<html>"), "failed", "", False),
        (refusal(400, "This model's maximum context length is 8 tokens"), "too_long", "", False),
        (refusal(500, f"bad key {KEY}"), "failed", "", False),
        (None, "failed", "", False),
    ],
)
def test_responses(response, status, text, cut_off):
    (reply,) = ask(lambda *_: response, retries=0)
    assert (reply.status, reply.text, reply.cut_off) == (status, text, cut_off)
    assert KEY not in repr(reply)


def test_a_silent_server_times_out():
    assert ask(lambda *_: time.sleep(1), timeout=0.1, retries=0)[0].status == "failed"


def test_concurrency_is_bounded_and_decoding_greedy():
    slots, seen = threading.Semaphore(3), []

    def respond(request, body):
        seen.append((slots.acquire(blocking=False), body["temperature"], request.headers["Authorization"]))
        time.sleep(0.03)
        slots.release()
        return completion(body["messages"][-1]["content"])

    assert [reply.text for reply in ask(respond, 12, concurrency=3)] == [f"Why {number}?" for number in range(12)]
    assert set(seen) == {(True, 0, f"Bearer {KEY}")}


def test_a_slow_reply_holds_up_no_other_call(db):
    asked, most_are_done, in_time = [], threading.Event(), []

    def respond(_, body):
        asked.append(body)
        if asked[0] is body:
            in_time.append(most_are_done.wait(60))
        elif len(asked) >= 60:
            most_are_done.set()
        return completion("Havana")

    with serving(respond) as address:
        assert sweep(db, "atlas:dev", [served(address, concurrency=2)], limit=10) == 0
    assert in_time == [True]


def test_a_request_follows_one_that_begins_alike_and_has_been_answered():
    calls = {f"{topic}{n}": Call("", (f"{topic}{n}",)) for n in range(5) for topic in "abcd"}
    together, sent = threading.Barrier(4, timeout=60), []

    def backend(batch):
        sent.append(batch[0].turns[0])
        together.wait()
        return [Reply(text=batch[0].turns[0])]

    dispatcher = dispatcher_for(ModelInfo("m", "openai", concurrency=4), LocalPool(lambda: backend))
    waiting = dict(calls)
    while waiting:
        for replies in dispatcher.answer(dict(waiting)):
            for key, reply in replies:
                assert waiting.pop(key).turns == (reply.text,)
    assert [sorted(sent[at : at + 4]) for at in range(0, 20, 4)] == [[f"{t}{n}" for t in "abcd"] for n in range(5)]


def test_a_wrong_key_or_no_address_stops_with_a_message():
    with pytest.raises(MissDiagError, match="OPENAI_API_KEY") as error:
        ask(lambda *_: refusal(401, f"{KEY} is wrong"))
    assert KEY not in str(error.value)
    with pytest.raises(MissDiagError, match="no default"):
        resolve_model("m", ModelSettings(backend="openai"))


def test_a_server_that_dies_halfway_costs_no_finished_work(db):
    asked, alive = [], 40

    def respond(_, body):
        if len(asked) >= alive:
            return None
        asked.append(body["messages"][-1]["content"])
        return completion("Havana")

    with serving(respond) as address:
        with pytest.raises(MissDiagError, match="calls in a row failed"):
            sweep(db, "atlas:dev", [served(address)], limit=20)
        assert (
            query(db, "SELECT count(*) FROM outcomes NATURAL JOIN scores")
            == query(db, "SELECT count(*) FROM predictions WHERE status = 'ok'")
            != [(0,)]
        )
        alive = 10_000
        assert sweep(db, "atlas:dev", [served(address)], limit=20) == 0
    assert len(asked) == len(set(asked)) + MOST_GRAPHS
    assert query(db, "SELECT count(*) FROM outcomes NATURAL JOIN scores") == [(260,)]
    assert KEY not in str([query(db, f"FROM {table}") for table in ("systems", "answers", "calls", "datasets")])


def test_the_cache_tells_models_apart_and_serves_equal_calls(db, tmp_path):
    asked = []

    def respond(_, body):
        asked.append(body["model"])
        return completion(body["model"])

    with serving(respond) as address:
        sweep(
            db,
            write_rows(tmp_path / "d.jsonl", [row()]),
            [served(address, f"{n}=closed_book:{m}") for n, m in ("aA", "bB", "cA")],
        )
    assert sorted(asked) == ["A", "B"]
    assert query(db, "SELECT DISTINCT system, answers FROM answers ORDER BY 1") == [
        ("a", ["A"]),
        ("b", ["B"]),
        ("c", ["A"]),
    ]


def test_one_prompt_too_long_drops_its_instance_and_fakes_no_gain(db, tmp_path):
    def respond(_, body):
        overflows = body["messages"][-1]["content"].count("\n") > 8
        return refusal(400, "exceeds the context length") if overflows else completion("Danube")

    data = write_rows(tmp_path / "d.jsonl", [row(1), row(2, triples=row()["triples"][:5])])
    with serving(respond) as address:
        assert sweep(db, data, [served(address)], context=0) == 0
    assert query(db, "SELECT DISTINCT instance_id FROM results") == [("q2",)]
    assert view_of(db).shared.tolist() == [False, True]
    assert view_of(db).study.systems["too_long"].tolist() == [1]


@pytest.mark.parametrize("others", [[], ["--system", "oracle"]])
def test_a_run_fails_if_every_instance_is_too_long_for_a_system(db, tmp_path, caplog, others):
    data = write_rows(tmp_path / "d.jsonl", [row()])
    with serving(lambda *_: refusal(400, "The maximum context length is 8 tokens")) as address:
        command = ["run", str(data), "--system", "m=pog:m", "--base-url", address, "--metric", "exact_f1"]
        done = CliRunner().invoke(app, [*command, "--db", str(db), "--severity", "0.3", *others])
    assert (done.exit_code, str(done.exception).partition(":")[0]) == (1, "m scored nothing")
    assert ("oracle" in done.stdout, "context length is 8" in caplog.text) == (bool(others), True)
