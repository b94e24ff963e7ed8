"""The model that reads prose: when it is asked, which one it is, and that two are never pooled."""

from contextlib import contextmanager

import pytest

import missdiag as api
from missdiag_core.errors import MissDiagError
from missdiag_core.scoring.replies import DEFAULT_READER, NO_READER, READER_VERSION
from missdiag_core.store.managing import merge
from precompute.engine import prose_reader
from tests.support.processes import missdiag
from tests.support.servers import completion, refusal, serving
from tests.support.studies import query, view_of

PROSE = "Austria, a land of mountains, is crossed by the Danube on its way east."
READ = "SELECT DISTINCT answers, reading, reader FROM answers"


def chatty(question, sources, triples):
    return PROSE


def run(db, data, systems=(chatty,), **options):
    return api.run(api.load(data), list(systems), db, metrics=["exact_f1"], **options)


def rescore(db, *options):
    return missdiag("rescore", db, "--metric", "exact_f1", *options)


@contextmanager
def reading_server(says):
    """Yields its address and the prompts that it was sent."""
    asked = []

    def respond(_, body):
        asked.append(body["messages"][-1]["content"])
        return completion(says) if isinstance(says, str) else says

    with serving(respond) as url:
        yield f"{url}/v1", asked


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setattr(prose_reader, "has_torch", lambda: False)


def test_the_default_model_reads_prose_and_is_stored(db, data):
    run(db, data)
    assert query(db, READ) == [(["Danube"], "answered", DEFAULT_READER)]
    assert query(db, "SELECT DISTINCT reader_version FROM answers") == [(READER_VERSION,)]


@pytest.mark.parametrize(
    "text", ["Danube", '{"answers": ["Danube"]}', "They are:\n1. Danube\n2. Black Sea", "I don't know."]
)
def test_what_is_set_apart_loads_no_model(db, data, monkeypatch, text):
    monkeypatch.setattr(prose_reader, "model_files", None)
    monkeypatch.setattr(prose_reader, "_by_default_models", lambda _: pytest.fail("a model was asked"))
    run(db, data, [lambda *_: text])
    assert query(db, "SELECT DISTINCT reader, reading = 'unreadable' FROM answers") == [(None, False)]


def test_without_the_extra_prose_is_unreadable_and_fails_the_gate_until_it_is_rescored(db, data, no_extra, caplog):
    api.run(api.load(data), {"new": chatty, "old": chatty}, db, metrics=["exact_f1"])
    assert query(db, READ) == [([], "unreadable", NO_READER)]
    assert (
        '`missdiag rescore` on this file, with --reader or with the `sweep` extra (pip install ".[sweep]")'
        in caplog.text
    )
    gate = ["compare", db, "new", "old", "--max-drop", "0"]
    assert "prose that no model has read" in missdiag(*gate, expect=1).stderr
    rescore(db)
    assert query(db, READ) == [(["Danube"], "answered", DEFAULT_READER)]
    assert query(db, "SELECT DISTINCT score FROM scores") == [(1,)]
    missdiag(*gate)


def test_a_served_reader_is_asked_once_for_each_reply_and_sees_no_gold(db, data):
    with reading_server("danube") as (url, asked):
        options = {"reader": "big", "settings": {"base_url": url}}
        run(db, data, **options)
        questions = {question for (question,) in query(db, "SELECT question FROM instances")}
        assert sorted(asked) == sorted(f"Question: {each}\n\nReply: {PROSE}\n\nIts answers:" for each in questions)
        api.run(api.load(data), {"twin": chatty}, db, metrics=["exact_f1"], **options)
        assert len(asked) == len(questions)
    ((answers, _, reader),) = query(db, READ)
    assert (answers, reader[:5]) == (["Danube"], "big (")


@pytest.mark.parametrize(
    ("says", "answers", "reading"),
    [
        ("Rhine", [], "unreadable"),
        ("The reply says that it is the Danube.", ["Danube"], "answered"),
        (completion("", "content_filter"), [], "unreadable"),
        ("Rhine | Danube", ["Danube"], "answered"),
        ("unanswerable", [], "abstained"),
        ("Austria | the river is not mentioned", [], "abstained"),
    ],
)
def test_what_a_reader_knows_and_the_reply_lacks_is_no_answer(db, data, says, answers, reading):
    with reading_server(says) as (url, _):
        run(db, data, reader="big", settings={"base_url": url})
    assert query(db, "SELECT DISTINCT answers, reading FROM answers") == [(answers, reading)]


def test_a_baseline_that_cannot_be_read_passes_no_gate(db, data):
    with reading_server("Rhine") as (url, _):
        systems = {"new": lambda *_: ["Rhine"], "old": chatty}
        api.run(api.load(data), systems, db, metrics=["exact_f1"], reader="big", settings={"base_url": url})
    assert "old has no readable answer" in missdiag("compare", db, "new", "old", "--max-drop", "0", expect=1).stderr


def test_a_local_language_model_may_read(db, data):
    run(db, data, reader="google/flan-t5-small")
    ((answers, _, reader),) = query(db, READ)
    assert answers and all(name in PROSE for name in answers)
    assert reader.startswith("google/flan-t5-small (")


def test_two_readers_are_never_pooled(db, data, tmp_path):
    with reading_server("Austria") as (url, _):
        run(db, data, reader="big", settings={"base_url": url})
    with pytest.raises(MissDiagError, match=r"was read by big .*Pass the same --reader"):
        run(db, data)
    other = tmp_path / "other.duckdb"
    api.run(api.load(data), {"other": chatty}, other, metrics=["exact_f1"])
    with pytest.raises(MissDiagError, match=r"was read by .* and by"):
        merge(tmp_path / "both.duckdb", [db, other])
    refused = missdiag("compare", db, "chatty", "other", "--baseline-db", other, expect=1)
    assert "the model that reads prose" in refused.stderr
    assert "no reply is read again" in rescore(db).stderr
    assert query(db, "SELECT DISTINCT answers FROM answers") == [(["Austria"],)]
    rescore(db, "--reader", "default")
    merge(both := tmp_path / "both.duckdb", [db, other])
    assert view_of(both).systems == ["chatty", "other"]


def test_another_reader_must_renew_every_metric(db, data):
    api.run(api.load(data), [lambda *_: "Danube"], db, metrics=["exact_f1", "recall"])
    refused = missdiag("rescore", db, "--metric", "exact_f1", "--reader", "default", expect=1)
    assert "recall must be scored again too" in refused.stderr


def test_replies_outlast_a_reader_that_fails(db, data):
    with (
        reading_server(refusal(401, "no")) as (url, _),
        pytest.raises(MissDiagError, match="replies so far are stored"),
    ):
        run(db, data, reader="big", settings={"base_url": url})
    assert query(db, "SELECT DISTINCT text, reader FROM answers") == [(PROSE, NO_READER)]
    rescore(db)
    run(db, data)
    assert query(db, READ) == [(["Danube"], "answered", DEFAULT_READER)]


def test_a_pipelines_prose_is_read_when_it_has_ended(db, data):
    with serving(lambda *_: completion(PROSE)) as url:
        run(db, data, ["direct:m", "tog:m"], settings={"base_url": f"{url}/v1"})
    assert query(db, READ) == [(["Danube"], "answered", DEFAULT_READER)]
