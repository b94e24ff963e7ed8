"""What a function, a service or a prediction file gives is scored only if it can be nothing but answers."""

import csv
import io
import json
from collections import namedtuple
from contextlib import suppress
from datetime import date
from http import HTTPStatus

import numpy as np
import pandas as pd
import pytest
import requests

import missdiag
from missdiag_core.answers import Answer
from missdiag_core.errors import MissDiagError
from precompute.contract import Request
from precompute.systems.registry import parse_spec
from tests.support.asking import RIVER, answers_of, system_of
from tests.support.data import instance_of, row, without, write_rows
from tests.support.studies import query

ERRORS = [
    ({"error": "index is down"}, "error: index is down"),
    ({"Errors": ["quota"]}, "quota"),
    ({"exception": "KeyError: 3"}, "KeyError: 3"),
    ({"error_message": "quota"}, "quota"),
    ({"error": {"code": 429}}, "429"),
    ({"error": True, "message": "quota"}, "message: quota"),
    ({"status": "FAILED"}, "status: FAILED"),
    ({"status": "timed out"}, "timed out"),
    ({"status_code": 503}, "503"),
    ({"success": False}, "success"),
]
NO_ERRORS = [{"error": None}, {"error": " "}, {"errors": []}, {"error": False}, {"error": "None"}, {"status": "ok"}]
NO_ERRORS += [{"status_code": 200}, {"success": True}, {"error": float("nan")}, {"error_rate": 0.5, "confidence": 0.9}]


def answer_to(result):
    return answers_of(system_of(lambda *_: result))[0]


def empty_response():
    response = requests.Response()
    response.status_code, response.raw = 503, io.BytesIO()
    return response


@pytest.fixture(params=["jsonl", "csv"])
def predictions(request, tmp_path):
    def build(*rows):
        rows, path = [{"condition_id": "a"} | each for each in rows], tmp_path / f"p.{request.param}"
        if request.param == "jsonl":
            write_rows(path, rows)
        else:
            with path.open("w", newline="") as file:
                writer = csv.DictWriter(file, list({key: None for each in rows for key in each}))
                writer.writeheader()
                writer.writerows(rows)
        return parse_spec(f"file:{path}").build()

    return build


def looked_up(system, instance=RIVER):
    return system.look_up(Request(without(instance, []), condition_id="a"))


@pytest.mark.parametrize(
    "result",
    [
        ("1900", 0.9),
        ["1900", 0.9],
        [0.9, "1900"],
        (1900, 0.9),
        [1900, 1.0],
        (3.5, 0.9),
        ["Oslo", -3.2],
        ["Oslo", "Bergen", np.float32(0.9)],
        (date(1900, 1, 1), 0.9),
        ("Oslo", 87),
        ("Oslo", None),
        (1900, True),
        ["Oslo", True],
        (["a"], 0.9),
        ([], "index is down"),
        [("a", 0.9), ("b", 0.1)],
        [{"answer": "a"}],
        ("It is Oslo.", {"tokens": 3}),
        {"answers": ("1900", 0.9)},
        {"answers": "Oslo, Bergen"},
        {"answers": '["Oslo"]'},
        namedtuple("Reply", "answer reason")("Oslo", "It is the capital"),
        pd.Series({"answer": "Oslo", "score": 0.9}),
        pd.Series({"Oslo": 0.9, "Bergen": 0.1}),
        pd.Series(["Oslo", "Oslo"]).value_counts(),
        None,
        [None],
        empty_response(),
        io.StringIO("Oslo"),
    ],
    ids=lambda value: repr(value)[:30].partition(" at ")[0],
)
def test_what_can_be_meant_in_two_ways_fails_and_says_what_to_return(result):
    answer = answer_to(result)
    assert (answer.status, answer.answers) == ("failed", [])
    assert "return" in answer.error.lower() or "Give the answers alone" in answer.error


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (("Oslo", "Bergen"), ["Oslo", "Bergen"]),
        (("1900", "0.9"), ["1900", "0.9"]),
        ((1900, 1901), ["1900", "1901"]),
        ([1900, 1901], ["1900", "1901"]),
        ([0.5, 0.9], ["0.5", "0.9"]),
        (np.array([3.5, 0.9]), ["3.5", "0.9"]),
        ([2, 0.5, 7], ["2", "0.5", "7"]),
        (["Oslo", 1900], ["Oslo", "1900"]),
        (["Oslo", 1900.0], ["Oslo", "1900"]),
        (pd.Series({"Oslo": 1048}), ["1048"]),
        ({"answers": "July 4, 1990"}, ["July 4, 1990"]),
        (iter(["Oslo"]), ["Oslo"]),
        ((), []),
    ],
)
def test_lists_of_answers_are_answers(result, expected):
    answer = answer_to(result)
    assert (answer.status, answer.answers) == ("ok", expected)


@pytest.mark.parametrize(("fields", "text"), ERRORS)
def test_a_reported_error_fails_with_its_text(predictions, fields, text):
    for others in ({"answers": []}, {"answers": ["Danube"]}, {"text": "Sorry."}, {}):
        for answer in (answer_to(others | fields), looked_up(predictions(others | fields))):
            assert (answer.status, answer.answers) == ("failed", [])
            assert text in answer.error


@pytest.mark.parametrize(
    "result",
    [{"answers": [], "error": TimeoutError()}, {"text": "", "status": HTTPStatus.BAD_GATEWAY}, Answer([], error="no")],
)
def test_an_error_may_be_an_object(result):
    assert answer_to(result).status == "failed"


@pytest.mark.parametrize("fields", NO_ERRORS)
def test_an_empty_error_is_none(predictions, fields):
    given = {"answers": ["Danube"]} | fields
    assert answer_to(given).answers == looked_up(predictions(given)).answers == ["Danube"]


@pytest.mark.parametrize("answers", [["1900", 0.9], ["Oslo", 1.0], [["a"], 0.9], [["a", 0.9], ["b", 0.1]]])
def test_a_prediction_file_with_scores_among_its_answers_is_refused(predictions, answers):
    with pytest.raises(MissDiagError, match=r"line \d: .* Give the answers alone"):
        predictions({"answers": answers})


@pytest.mark.parametrize("answers", [["1900", "0.9"], [0.5, 0.9], ["Oslo", 1900]])
def test_a_prediction_may_be_numbers(predictions, answers):
    assert looked_up(predictions({"answers": answers})).answers == list(map(str, answers))


@pytest.mark.parametrize("cell", ["Vienna; Budapest", "[Vienna, Budapest]", "Vienna,Budapest", "(1900, 0.9)"])
def test_a_cell_that_may_hold_several_names_fails_unless_it_is_one(predictions, cell):
    system = predictions({"answers": cell})
    assert "may hold several names" in looked_up(system).error
    assert looked_up(system, instance_of([("Danube", "passes", cell)])).answers == [cell]


def test_a_retry_replaces_an_error_but_an_error_never_agrees_with_a_stored_answer(predictions):
    error, retry = {"answers": [], "error": "quota"}, {"answers": ["Danube"]}
    assert looked_up(predictions(error, retry)).answers == looked_up(predictions(retry, error)).answers == ["Danube"]
    with pytest.raises(MissDiagError, match="differ from those stored"):
        predictions(error).check_stored(["a"], {"a": Answer([])})


def test_a_reported_error_is_not_scored_and_the_next_run_retries_it(tmp_path):
    reply, db = tmp_path / "reply.json", tmp_path / "r.duckdb"
    (tmp_path / "mine.py").write_text(f"import json\ndef answer(*_): return json.load(open({str(reply)!r}))")
    dataset = missdiag.load(write_rows(tmp_path / "q.jsonl", [row()]), severities=[0.3])
    for returned, status in (({"answers": [], "error": "down"}, "failed"), ({"answers": ["Danube"]}, "ok")):
        reply.write_text(json.dumps(returned))
        with suppress(MissDiagError):  # that nothing is scored
            missdiag.run(dataset, [f"python:{tmp_path}/mine.py:answer"], db, metrics=["exact_f1"])
        assert query(db, "SELECT DISTINCT status FROM outcomes") == [(status,)]
