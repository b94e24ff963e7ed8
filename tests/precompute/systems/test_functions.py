"""What a user's function may be, take and return."""

import asyncio
import json
import subprocess
import sys
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
import pytest

from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.version import Version
from precompute.contract import Request, system_input
from precompute.engine.engine import Engine
from precompute.sweep.config import SweepConfig
from precompute.sweep.specs import model_settings, with_set, with_settings
from precompute.systems.registry import SystemSpec, parse_spec
from tests.support.asking import RIVER, answers_of, system_of
from tests.support.data import instance_of, row, without, write_rows
from tests.support.studies import query


def answer_to(result, *arguments):
    return answers_of(system_of(lambda *_: result), *arguments)[0]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (pd.DataFrame({"name": ["Danube", "Rhine"]}), ["Danube", "Rhine"]),
        ({"answers": pd.DataFrame({"year": [1921]})}, ["1921"]),
        (pd.DataFrame(), []),
        (np.array([3, 4]), ["3", "4"]),
        ([np.float32(0.1), np.True_, np.datetime64("1921-07-28T00:00", "ns")], ["0.1", "true", "1921-07-28"]),
        ({"b", "a"}, ["a", "b"]),
    ],
)
def test_tables_and_arrays_give_their_values(result, expected):
    assert answer_to(result).answers == expected


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (pd.DataFrame({"name": ["Danube"], "score": [1]}), "needs one column, not 2"),
        (count(), "more answers than the limit of 10,000"),
        (["x" * 10_001], "an answer has 10,001 characters"),
        (["x" * 9_000] * 200, "together are longer"),
        ("x" * 1_000_001, "the text has 1,000,001 characters"),
        ({"answers": [], "notes": "x" * 1_000_001}, "`notes` has"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_too_large_or_unclear_fails_and_is_never_shortened(result, message):
    answer = answer_to(result)
    assert (answer.status, answer.answers) == ("failed", [])
    assert message in answer.error


def test_prints_go_to_standard_error(capfd):
    def noisy(*_):
        print("from Python")
        subprocess.run([sys.executable, "-S", "-c", "print('from a child')"])
        return []

    answers_of(system_of(noisy))
    print("ours")
    assert tuple(capfd.readouterr()) == ("ours\n", "from Python\nfrom a child\n")


def test_async_functions_overlap_up_to_their_limit_also_under_a_running_loop():
    running, seen, loops = set(), [], set()

    async def slow(question, sources, triples):
        running.add(task := asyncio.current_task())
        seen.append(len(running))
        loops.add(asyncio.get_running_loop())
        await asyncio.sleep(0.001 * len(triples))
        running.remove(task)
        return [len(triples)]

    async def cell():
        return answers_of(system_of(slow, concurrency=3), [range(n % 7) for n in range(21)])

    assert [each.answers for each in asyncio.run(cell())] == [[str(7 - n % 7)] for n in range(21)]
    assert (max(seen), len(seen), len(loops)) == (3, 21, 1)


def test_a_call_that_is_cancelled_exits_or_hangs_fails_alone():
    async def fickle(question, sources, triples):
        if len(triples) == 6:
            asyncio.current_task().cancel()
        if len(triples) == 5:
            sys.exit(3)
        await asyncio.sleep(60 if len(triples) in (4, 6) else 0)
        return ["Danube"]

    def cancelled(*_):
        raise asyncio.CancelledError

    errors = [each.error for each in answers_of(system_of(fickle, timeout=0.5), map(range, range(4)))]
    assert errors[:3] == [None, "CancelledError", "SystemExit: 3"]
    assert "more than 0.5 s" in errors[3]
    assert answers_of(system_of(cancelled))[0].error == "CancelledError"


def test_a_class_gets_settings_in_its_constructor_and_its_async_method():
    class Batched:
        def __init__(self, first="a", token=""):
            self.first, self.token = first, token

        def identity(self):
            return vars(self)

        async def answer_batch(self, inputs, second="b"):
            return [[self.first, second]] * len(inputs)

    assert answers_of(system_of(Batched, first="x", second="y"))[0].answers == ["x", "y"]
    assert "sesame" not in str(system_of(Batched, token="open-sesame").identity())
    with pytest.raises(MissDiagError, match="Did you mean 'second'"):
        system_of(Batched, secnd="y")


def test_set_gives_each_keyword_the_type_that_it_has():
    def typed(question, sources, triples, topK: int = 1, code="x", heat=0, on=False, free=None, seed=7):
        return [repr((topK, code, heat, on, free, seed))]

    spec = SystemSpec("f", "python", "f", defaults={"seed": 0}, target=typed)
    (chosen,) = with_set([spec], {"topk": "3", "code": "007", "heat": "0.5", "on": "True", "free": "[1]"})
    assert answers_of(chosen.build())[0].answers == ["(3, '007', 0.5, True, [1], 7)"]
    assert "keywords" not in spec.build().identity()
    with pytest.raises(MissDiagError, match="topK: Input should be a valid integer"):
        with_set([spec], {"topk": "many"})[0].build()
    with pytest.raises(MissDiagError, match="Did you mean 'heat'"):
        with_set([spec], {"heet": "1"})


def test_open_keywords_get_only_what_no_other_system_names(caplog):
    specs = [SystemSpec("f", "python", "f", target=lambda *task, **rest: []), parse_spec("hub")]
    assert [spec.settings for spec in with_set(specs, {"seed": "1", "k": "2"})] == [{"k": 2}, {"seed": "1"}]
    assert "seed does not go to the **keywords of f" in caplog.text
    values = {"k": "2", "max_tokens": 5}
    assert [spec.settings for spec in with_settings(specs, values)] == [{"k": "2"}, {}]
    assert model_settings(values) == {"max_tokens": 5}


def test_settings_are_stored_and_guard_resuming_but_secrets_are_not(db, tmp_path, capfd):
    (tmp_path / "mine.py").write_text(
        "print('loading')\n"
        "def answer(question, sources, triples, k=1, api_key=''):\n"
        "    assert len(triples) > 3, f'refused {api_key}'\n"
        "    return {'answers': [k], 'notes': api_key, 'retrieved': triples[1:2]}\n"
    )
    table = {"spec": f"m=python:{tmp_path}/mine.py:answer", "k": 2}
    data = write_rows(tmp_path / "rivers.jsonl", [row()])
    config = SweepConfig(data=str(data), db=str(db), system=[table], metrics=("exact_f1",))
    assert config.sweep("toml", {"api_key": "open-sesame"}).run(db) > 0
    ((settings,),) = query(db, "SELECT settings FROM systems")
    assert json.loads(settings)["keywords"] == {"k": 2, "api_key": "***"}
    assert query(db, "SELECT DISTINCT error FROM outcomes WHERE status = 'failed'")[0][0].endswith("refused ***")
    assert query(db, "SELECT DISTINCT trace->>'notes', trace->>'retrieved' FROM traces") == [("***", "[1]")]
    assert not capfd.readouterr().out
    with pytest.raises(MissDiagError, match=r"'k': 2.*'k': 3"):
        config.sweep("toml", {"api_key": "another", "k": "3"}).run(db)


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        pd.DataFrame,
        lambda triples: [" -> ".join(triple).upper().replace("S T", "S_T") for triple in triples],
        lambda triples: [dict(zip(("head", "relation", "tail"), triple, strict=True)) for triple in triples],
    ],
)
def test_retrieved_triples_become_positions_among_the_retained_edges(form):
    given = form([RIVER.edges[5], ("Rhine", "mouth", "North Sea"), RIVER.edges[2]])
    trace = answer_to({"text": "Danube", "retrieved": given, "notes": {"hops": 2}}, [(0, 3)]).trace
    assert (trace.retrieved, trace.notes) == ([3, 1], '{"hops": 2}')


def test_retrieving_nothing_differs_from_not_saying(caplog):
    assert answer_to({"answers": [], "retrieved": []}).trace.retrieved == []
    assert answer_to({"answers": [], "notes": "hm"}).trace.retrieved is None
    chunks = answer_to({"answers": ["Danube"], "retrieved": ["chunk 7"]})
    assert (chunks.answers, chunks.trace) == (["Danube"], None)
    assert "`retrieved` that is not stored" in caplog.text
    answers_of(system_of(lambda *_: {"answers": [], "retrieved": [("n1", "r", "n2")]}), [()] * 10)
    assert "retrieved no edge of any question's graph" in caplog.text


def test_a_removed_edge_that_is_retrieved_is_a_leak_unless_its_twin_remains(caplog):
    twins = instance_of([("Q1", "on", "x"), ("Q2", "on", "x")], labels={"Q1": "Paris", "Q2": "Paris"})
    result = {"answers": [], "retrieved": [("Paris", "on", "x")]}
    assert answer_to(result, [(0,)], twins).trace.retrieved == [0]
    assert not caplog.text
    first, _ = answers_of(system_of(lambda *_: result), [(0, 1)] * 2, twins)
    assert (first.status, first.error[:13]) == ("failed", "it is leaking")


def test_a_true_edge_beyond_the_reach_is_no_leak():
    """A service is never told to hide it."""
    far = ("Atlantis", "lies in", "Lemuria")
    version = Version(replace(RIVER, reach=2), reached=(far,))
    assert len(RIVER.edges) in version.withheld
    system = system_of(lambda *_: {"answers": ["Danube"], "retrieved": [far, version.edges[0]]})
    (((_, answer),),) = Engine().answer(system, [Request(version)])
    assert (answer.error, answer.trace.retrieved) == (None, [0])


def test_a_leak_is_seen_although_the_index_writes_accents_apart():
    graph = instance_of([("Z\u00fcrich", "lies on", "Limmat"), ("Bern", "lies on", "Aare")])
    answer = answer_to({"answers": [], "retrieved": [("ZU\u0308RICH", "lies_on", "Limmat")]}, [(0,)], graph)
    assert "is leaking" in answer.error


def test_a_prediction_row_may_say_what_was_retrieved_and_has_the_same_limits(tmp_path):
    rows = [
        {
            "condition_id": "a",
            "text": "Danube",
            "retrieved": json.dumps(system_input(without(RIVER, [0])).triples[2:3]),
        },
        {"condition_id": "b", "answers": '["Danube"]', "notes": "sure"},
    ]
    pd.DataFrame(rows).to_csv(path := tmp_path / "p.csv", index=False)
    requests = [Request(without(RIVER, [0]), condition_id=name) for name in "ab"]
    found = [answer for ((_, answer),) in Engine().answer(parse_spec(f"file:{path}").build(), requests)]
    assert [(each.answers, each.trace.retrieved, each.trace.notes) for each in found] == [
        (["Danube"], [2], None),
        (["Danube"], None, "sure"),
    ]
    path = write_rows(tmp_path / "p.jsonl", [{"condition_id": "a", "answers": ["x"] * 10_001}])
    with pytest.raises(MissDiagError, match=r"p.jsonl, line 1: there are more answers than the limit"):
        parse_spec(f"file:{path}").build()


@pytest.mark.parametrize(
    ("fields", "answers", "warning"),
    [
        ({"answers": ""}, [], "scored as giving no answer"),
        ({"answers": " ", "text": "Danube"}, ["Danube"], ""),
        ({"answers": '["Vienna; Budapest"]'}, ["Vienna; Budapest"], ""),
        ({"answers": "2,850"}, ["2,850"], ""),
        ({"answers": "[]"}, [], ""),
    ],
)
def test_a_prediction_that_can_be_read_in_two_ways_is_reported(tmp_path, caplog, fields, answers, warning):
    path = write_rows(tmp_path / "p.jsonl", [{"condition_id": "a"} | fields])
    (system := parse_spec(f"file:{path}").build()).check_stored(["a"], {})
    (((_, answer),),) = Engine().answer(system, [Request(without(RIVER, []), condition_id="a")])
    assert answer.answers == answers
    assert warning in caplog.text if warning else not caplog.text


def test_a_spec_may_name_a_file_in_the_home_folder(tmp_path, monkeypatch):
    """No shell expands a tilde that follows a colon."""
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.py").write_text("def answer(*task): return ['Danube']")
    write_rows(tmp_path / "p.jsonl", [{"condition_id": "a", "answers": ["Rhine"]}])
    assert answers_of(parse_spec("python:~/mine.py:answer").build())[0].answers == ["Danube"]
    assert parse_spec("file:~/p.jsonl").build().look_up(Request(without(RIVER, []), condition_id="a")).answers == [
        "Rhine"
    ]
