"""Text from models, functions and files: stored, read, counted, and never scored when it was cut off."""

import csv
import json

import pytest

import missdiag as api
from missdiag_core.errors import MissDiagError
from missdiag_core.findings.doubts import doubts
from missdiag_core.report.document import write_report
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.writer import Writer
from precompute.engine.prose_reader import ProseReader
from precompute.sweep.rescore import rescore
from precompute.systems.registry import parse_spec
from tests.support.data import write_rows
from tests.support.processes import missdiag
from tests.support.servers import completion, refusal, serving
from tests.support.studies import NeverJudge, altered, query, sweep, view_of

SAID = "SELECT DISTINCT answers, text, status FROM predictions"
SCORES = "SELECT DISTINCT metric, score FROM results ORDER BY metric"
BOTH = ("exact_f1", "hits_in_text")


@pytest.mark.parametrize(
    ("returned", "answers", "status", "scores"),
    [
        ("Based on the graph, the answer is **Danube**.", ["Danube"], "ok", [1, 1]),
        ({"text": "Answer: Austria\nThe Danube does not fit."}, ["Austria"], "ok", [0, 1]),
        ({"answers": ["Danube"], "text": "I won't say."}, ["Danube"], "ok", [1, 0]),
        ("I don't know.", [], "abstained", [0, 0]),
    ],
)
def test_functions_and_files_give_text_alike(db, data, tmp_path, returned, answers, status, scores):
    fields = returned if isinstance(returned, dict) else {"text": returned}
    rows = [{"condition_id": each["condition_id"]} | fields for each in api.perturb(api.load(data))]
    systems = [("function", lambda *_: returned), f"file=file:{write_rows(tmp_path / 'p.jsonl', rows)}"]
    assert sweep(db, data, systems, BOTH) == sweep(db, data, systems, BOTH) == 0
    assert query(db, SAID) == [(answers, fields["text"], status)]
    assert query(db, SCORES) == list(zip(BOTH, scores, strict=True))


def test_a_table_of_predictions_may_give_answers_in_some_rows_and_text_in_others(db, data, tmp_path):
    with (path := tmp_path / "p.csv").open("w", newline="") as stream:
        rows = csv.writer(stream)
        rows.writerow(["condition_id", "answers", "text"])
        for number, each in enumerate(api.perturb(api.load(data))):
            rows.writerow([each["condition_id"], *(["Danube", ""] if number % 2 else ["", "It is the Danube."])])
    sweep(db, data, [f"file:{path}"], BOTH)
    assert query(db, SCORES) == [("exact_f1", 1), ("hits_in_text", 1)]


def test_an_answer_from_memory_is_read_the_same_after_its_node_has_gone(db, data):
    sweep(db, data, [("recalls", lambda *_: "As far as I recall it would be the Black Sea here.")], severities=(1,))
    assert query(db, "SELECT DISTINCT answers FROM predictions") == [(["Black Sea"],)]


def test_a_function_whose_reply_ends_in_its_reasoning_fails(db, data, caplog):
    assert sweep(db, data, [("thinker", lambda *_: "<think>The Danube, or maybe")]) == 39
    assert query(db, "SELECT count(*) FROM scores") == [(0,)]
    assert "limit on tokens" in caplog.text


@pytest.mark.parametrize("content", [None, "", "Let me go through the facts one by"])
def test_cut_off_replies_fail_loudly_are_not_cached_and_a_larger_budget_goes_on(db, data, content):
    def respond(request, body):
        if "17 or 71" in json.dumps(body):
            return completion("71")
        return completion("Danube") if body["max_tokens"] == 9999 else completion(content, finish="length")

    with serving(respond) as address:
        command = "run", data, "--system", "m=direct:m", "--base-url", address, "--metric", "exact_f1", "--db", db
        done = missdiag(*command, expect=1)
        assert done.stdout == ""
        assert all(part in done.stderr for part in ("generate mode", "raise max_tokens (now 128)", "--set", "--fresh"))
        assert query(db, "SELECT (SELECT count(*) FROM scores), (SELECT count(*) FROM calls)") == [(0, 0)]
        assert query(db, "SELECT DISTINCT status FROM predictions") == [("cut_off",)]
        missdiag(*command, "--set", "max_tokens=9999", "--fresh")
    assert query(db, SCORES) == [("exact_f1", 1)]


@pytest.mark.parametrize(
    "trouble", [refusal(400, "This model's maximum context length is 9 tokens."), completion("", "content_filter")]
)
def test_a_servers_too_long_or_filtered_reply_is_asked_again(db, data, trouble):
    with serving(lambda *_: response) as address:
        spec, response = parse_spec("m=direct:m", {"base_url": address}), trouble
        sweep(db, data, [spec], limit=1)
        assert query(db, "SELECT (SELECT count(*) FROM scores), (SELECT count(*) FROM calls)") == [(0, 0)]
        response = completion("Danube")
        assert sweep(db, data, [spec], limit=1) == 0
    assert query(db, "SELECT count(*), min(score) FROM results") == [(12, 1)]


def test_a_run_counts_its_replies_and_every_view_warns_of_a_doubtful_system(db, data, caplog):
    babble = "Well, that is quite a question, and there is much that one could say about it."
    systems = {
        "babbles": lambda question, sources, triples: "Danube" if len(triples) == 7 else babble,
        "shy": lambda *_: "I don't know.",
        "fine": lambda *_: "Danube",
    }
    sweep(db, data, list(systems.items()))
    ((graphs,),) = query(db, "SELECT count(DISTINCT (instance_id, graph_key)) FROM conditions")
    assert f"babbles: of {graphs} replies, 0 abstained, {graphs - 3} were unreadable and 0 cut off." in caplog.text
    assert f"shy: of {graphs} replies, {graphs} abstained, 0 were unreadable" in caplog.text
    unreadable, empty = doubts(view := view_of(db))
    assert unreadable.startswith(f"babbles: {(graphs - 3) / graphs:.0%} of its replies were unreadable")
    assert empty.startswith("shy: its answer is empty on 100% of the complete graphs")
    for shown in (caplog.text, write_report(view), missdiag("profile", db).stderr):
        assert unreadable in shown
        assert empty in shown
    assert doubts(view_of(db, "fine")) == []


def test_rescoring_reads_old_replies_again_with_no_system(db, data):
    def system(question, sources, triples):
        return "Answer: **Danube**"

    sweep(db, data, [("m", system)], BOTH)
    altered(db, "UPDATE answers SET answers = ['Danube**'], reader_version = 0; UPDATE scores SET score = 0")
    altered(db, "UPDATE answers SET text = '', truncated = true WHERE instance_id = 'q0'")
    with pytest.raises(MissDiagError, match="another version of the reader"):
        sweep(db, data, [("m", system)])
    dataset = view_of(db).study.dataset
    with Writer(db) as writer:
        rescore(DatasetStore(writer, dataset), Scorer(BOTH[:1], NeverJudge()), ProseReader.named())
        assert query(db, "SELECT DISTINCT answers FROM answers") == [(["Danube**"],)]
        rescore(DatasetStore(writer, dataset), Scorer(BOTH, NeverJudge()), ProseReader.named())
    by_row = "SELECT DISTINCT instance_id, answers, status FROM predictions ORDER BY 1"
    assert query(db, by_row) == [("q0", None, "cut_off"), ("q1", ["Danube"], "ok"), ("q2", ["Danube"], "ok")]
    assert query(db, SCORES) == [("exact_f1", 1), ("hits_in_text", 1)]
    assert sweep(db, data, [("m", system)]) == 0


def test_a_sweep_resumes_if_an_older_reader_read_its_replies_alike(db, data):
    systems = [("m", lambda *_: "<|inner_prefix|>Answer: Rhine<|inner_suffix|>Danube")]
    sweep(db, data, systems, limit=1)
    altered(db, "UPDATE answers SET reader_version = 1")
    assert sweep(db, data, systems, limit=2) == 0
    assert query(db, "SELECT count(DISTINCT reader_version) FROM answers") == [(1,)]
    # Version 1 did not know these tags.
    altered(db, "UPDATE answers SET reader_version = 1")
    altered(db, "UPDATE answers SET answers = ['Rhine'] WHERE rowid = (SELECT min(rowid) FROM answers)")
    with pytest.raises(MissDiagError, match=r"\['Rhine'\] would become \['Danube'\].*rescore"):
        sweep(db, data, systems)
    assert query(db, "SELECT DISTINCT instance_id FROM outcomes ORDER BY 1") == [("q0",), ("q1",)]


@pytest.mark.parametrize(
    ("text", "why"), [("It is the Danube.", "has changed"), ("Danube", "took the whole text for one name")]
)
def test_text_that_format_1_took_whole_is_not_pooled_with_text_that_is_read(db, data, text, why):
    systems = [("m", lambda *_: text)]
    sweep(db, data, systems, limit=1)
    altered(db, "UPDATE answers SET answers = [text], text = NULL, reading = NULL, reader_version = NULL")
    with pytest.raises(MissDiagError, match=f"{why}.*--fresh"):
        sweep(db, data, systems)
    assert query(db, "SELECT DISTINCT instance_id FROM outcomes") == [("q0",)]


def test_semantic_scores_under_older_rules_are_left_out_and_made_again(db, data):
    metrics = ["exact_f1", "semantic_f1"]
    sweep(db, data, ["oracle", "hub"], metrics)
    altered(db, "UPDATE systems SET rules = 1 WHERE system = 'oracle'; UPDATE scores SET score = 0.25")
    assert view_of(db, metric="semantic_f1").systems == ["hub"]
    sweep(db, data, ["oracle"], metrics)
    assert query(db, "SELECT DISTINCT metric FROM scores WHERE system = 'oracle' AND score = 0.25") == [("exact_f1",)]
    assert view_of(db, metric="semantic_f1").systems == ["oracle", "hub"]


def test_set_reaches_the_systems_that_have_the_setting(db, data):
    command = "run", data, "--system", "hub", "--system", "oracle", "--metric", "recall", "--db", db
    assert "Did you mean 'seed'" in missdiag(*command, "--set", "sead=3", expect=1).stderr
    missdiag(*command, "--set", "seed=3")
    assert query(db, "SELECT system, settings ->> 'seed' FROM systems ORDER BY 1") == [("hub", "3"), ("oracle", None)]


def test_a_model_that_is_to_think_is_shown_no_example_that_answers_at_once():
    def examples(**settings):
        return parse_spec("direct:m", {"base_url": "http://127.0.0.1:9/v1", **settings}).build().style.examples

    assert (examples(), examples(thinking=True), examples(thinking=True, examples=1)) == (2, 0, 1)
