"""A service gets back all that it hid, whatever happens."""

import asyncio
import json
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import missdiag
from missdiag_core.errors import MissDiagError
from missdiag_core.scoring.scorer import Scorer
from precompute.engine.journal import journal_folder
from precompute.engine.workers import Workers
from precompute.sweep.fingerprint import fingerprint
from precompute.sweep.named_system import NamedSystem
from precompute.sweep.run import Sweep
from precompute.systems.registry import SystemSpec, parse_spec
from tests.support.asking import RIVER, answers_of, system_of
from tests.support.data import DANUBE, REPOSITORY, instance_of
from tests.support.studies import query

WHOLE = set(DANUBE)


@pytest.fixture(autouse=True)
def own_journals(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def journals():
    return list(journal_folder().glob("*.json"))


class Index:
    """`troubles` are called as each method begins, but in `hide` after its work."""

    def __init__(self, triples=DANUBE, **troubles):
        self.triples, self.troubles, self.calls = set(triples), troubles, []

    def _note(self, method):
        self.calls.append(method)
        self.troubles.get(f"in_{method}", lambda: None)()

    def hide(self, triples):
        assert json.loads(journals()[0].read_text())["triples"] == list(map(list, triples))
        self.triples -= set(triples)
        self._note("hide")

    def restore(self, triples):
        self._note("restore")
        self.triples |= set(triples)

    def ask(self, question):
        self._note("ask")
        return {"answers": [len(self.triples)], "retrieved": self.triples}


class Checked(Index):
    def present(self, triples):
        return self.triples & set(triples)


class Async(Index):
    async def hide(self, triples):
        super().hide(triples)

    async def restore(self, triples):
        super().restore(triples)

    async def ask(self, question, pause=0):
        await asyncio.sleep(pause)
        return super().ask(question)


def raising(error):
    def trouble():
        raise error

    return trouble


def stubborn():
    """Like a client that retries on any error."""
    for _ in range(600):
        try:
            time.sleep(0.1)
        except Exception:
            continue


@pytest.mark.parametrize("kind", [Index, Checked, Async])
def test_it_is_asked_with_exactly_the_removed_edges_hidden_and_never_in_workers(kind, caplog):
    answers = answers_of(system_of(index := kind()), [(), (1, 4)], workers=Workers(2))
    assert [(each.answers, sorted(each.trace.retrieved)) for each in answers] == [
        (["7"], [*range(7)]),
        (["5"], [*range(5)]),
    ]
    assert (index.calls, index.triples, journals()) == (["ask", "hide", "ask", "restore"], WHOLE, [])
    assert [record.message for record in caplog.records] == [
        "Warning: mine has one index, so it answers one graph at a time, in this process."
    ]


@pytest.mark.parametrize(
    ("make", "settings", "error"),
    [
        (lambda: Index(in_ask=raising(OSError("down"))), {}, "OSError: down"),
        (lambda: Index(in_hide=raising(OSError("half"))), {}, "OSError: half"),
        (lambda: Async(in_ask=raising(asyncio.CancelledError())), {}, "CancelledError"),
        (lambda: Index(in_ask=stubborn), {"timeout": 0.5}, "more than 0.5 s"),
        (Async, {"timeout": 0.5, "pause": 60}, "more than 0.5 s"),
    ],
)
def test_an_error_or_a_time_out_fails_the_graph_and_restores(make, settings, error):
    (answer,) = answers_of(system_of(index := make(), **settings), [(0, 1)])
    assert error in answer.error
    assert (index.triples, journals()) == (WHOLE, [])


def test_nothing_more_is_hidden_while_an_ask_that_cannot_be_stopped_goes_on():
    index = Index(in_ask=(released := threading.Event()).wait)
    with ThreadPoolExecutor() as outside_main, pytest.raises(MissDiagError, match="still running"):
        outside_main.submit(answers_of, system_of(index, timeout=0.5), [(0,), (1,)]).result()
    assert (index.calls, index.triples, journals()) == (["hide", "ask", "restore"], WHOLE, [])
    released.set()


@pytest.mark.parametrize("method", ["hide", "ask", "restore"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_takes_effect_once_the_index_is_whole(method, number, request):
    index = Index(**{f"in_{method}": lambda: signal.raise_signal(number)})
    previous = signal.signal(number, lambda *_: sys.exit(len(index.triples)))
    request.addfinalizer(lambda: signal.signal(number, previous))
    with pytest.raises((KeyboardInterrupt, SystemExit)) as stop:
        answers_of(system_of(index), [(0, 1), (2,)])
    assert stop.value.args == (() if number == signal.SIGINT else (7,))
    assert (index.calls.count("hide"), index.triples, journals()) == (1, WHOLE, [])


def test_a_failing_restore_stops_every_run_until_it_works(caplog):
    index = Index(in_restore=raising(OSError("down")))
    for removals in ([(0, 1), ()], [()]):
        with pytest.raises(MissDiagError, match=r"restore failed \(OSError: down\).*may lack 2 triples"):
            answers_of(system_of(index), removals)
    assert index.calls.count("ask") == 1
    other = Index()
    with pytest.raises(MissDiagError, match="left hidden in another service"):
        answers_of(system_of(other, "other"))
    assert not other.calls
    index.troubles.clear()
    assert answers_of(system_of(index))[0].answers == ["7"]
    assert "restored 2 triples" in caplog.text


def test_a_hide_that_timed_out_may_still_land_so_its_journal_stays():
    with pytest.raises(MissDiagError, match="hide failed"):
        answers_of(system_of(index := Index(in_hide=raising(TimeoutError()))), [(0,)])
    assert (index.triples, len(journals())) == (WHOLE, 1)


@pytest.mark.parametrize(("method", "message"), [("hide", "still has"), ("restore", "still lacks")])
def test_present_catches_a_method_that_does_nothing(method, message):
    setattr(index := Checked(), method, lambda triples: None)
    with pytest.raises(MissDiagError, match=message):
        answers_of(system_of(index), [(0,)])


def test_what_the_index_never_had_is_not_added(caplog):
    instance, rest = replace(RIVER, context=frozenset({0})), set(RIVER.edges[2:])
    answers_of(system_of(index := Checked(rest)), [(0, 2)], instance)
    assert not caplog.text
    answers_of(system_of(index), [(1,)], instance)
    assert index.triples == rest
    assert "does not have" in caplog.text
    answers_of(system_of(Index()), [(0,)], instance)
    assert "restore context edges too" in caplog.text


def test_two_ids_with_one_label_are_told_apart_only_by_id(caplog):
    twins = instance_of([("Q1", "on", "x"), ("Q2", "on", "x")], labels={"Q1": "Paris", "Q2": "Paris"})
    by_label, by_id = Index([("Paris", "on", "x")]), Index(twins.edges)
    by_id.wants_ids = True
    for index in (by_label, by_id):
        assert [each.answers for each in answers_of(system_of(index), [(0,), (0, 1)], twins)] == [["1"], ["0"]]
    assert caplog.text.count("wants_ids") == 1


def test_two_runs_on_one_service_take_turns():
    index = Index(in_ask=lambda: time.sleep(0.005))
    with ThreadPoolExecutor() as runs:
        both = list(runs.map(answers_of, [system_of(index), system_of(index)], [[()] * 8, [(0, 1)] * 8]))
    assert [{answer.answers[0] for answer in answers} for answers in both] == [{"7"}, {"5"}]


def test_masked_names_are_refused(db):
    with pytest.raises(MissDiagError, match="holds the real names"):
        missdiag.run(missdiag.load("atlas:dev", limit=1, context=0, mask_names=True), Index(), db, metrics="exact_f1")
    assert not db.exists()


IN_SQLITE = """
import os, sqlite3

class Service:
    def __init__(self, path, password):
        self.db = sqlite3.connect(path, isolation_level=None)
    def hide(self, triples):
        self.db.executemany("DELETE FROM edges WHERE (h, r, t) = (?, ?, ?)", triples)
    def restore(self, triples):
        self.db.executemany("INSERT OR IGNORE INTO edges VALUES (?, ?, ?)", triples)
    def ask(self, question):
        os.kill(os.getpid(), 9)
"""


def test_after_a_kill_the_next_run_restores_that_index_whatever_its_code_and_settings(tmp_path, caplog):
    (code := tmp_path / "service.py").write_text(IN_SQLITE)
    used, other = (sqlite3.connect(tmp_path / name, isolation_level=None) for name in ("used", "other"))
    for index in (used, other):
        index.execute("CREATE TABLE edges (h, r, t, UNIQUE (h, r, t))")
    used.executemany("INSERT INTO edges VALUES (?, ?, ?)", DANUBE)
    spec, settings = f"python:{code}:Service", {"path": str(tmp_path / "used"), "password": "open-sesame"}
    program = (
        "from precompute.systems.registry import parse_spec; from tests.support.asking import answers_of\n"
        f"answers_of(parse_spec({spec!r}, {settings!r}).build(), [(0, 1)])"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=REPOSITORY).returncode == -9
    assert len(used.execute("SELECT * FROM edges").fetchall()) == 5
    assert "open-sesame" not in journals()[0].read_text()

    NamedSystem(SystemSpec("unrelated", "python", "s", target=Index()), None).recover()
    assert f"left 2 triples of {code} hidden" in caplog.text
    code.write_text(f"{IN_SQLITE}# edited")
    NamedSystem(parse_spec(spec, settings | {"path": str(tmp_path / "other")}), None).recover()
    assert [set(index.execute("SELECT * FROM edges")) for index in (used, other)] == [WHOLE, set()]
    assert not journals()


def test_the_llamaindex_example_hides_in_its_real_store(db, monkeypatch, caplog):
    monkeypatch.chdir(REPOSITORY)
    spec = parse_spec("llama=python:examples/llamaindex_service.py:Service")
    service, fact = spec.build(), ("Tessick Lines", "founded by", "Mirela Dunhaven")
    before = service.ask(question := "Who founded the company that runs the Orvale Ferry?")
    assert before["answers"][-1] == fact[2]
    service.hide([fact])
    assert service.ask(question)["retrieved"] == [each for each in before["retrieved"] if each != list(fact)]
    service.restore([fact])
    assert service.ask(question) == before

    dataset = missdiag.load("examples/questions.csv", columns={"id": "key", "question": "query"})
    assert Sweep(dataset, [spec], Scorer(["exact_f1"]), quiet=True, explain=True, explain_budget=50).run(db) == 0
    assert ("Tessick Lines", "founded by", "Mirela Dunhaven", True) in query(
        db, "SELECT head, relation, tail, verified FROM culprits"
    )
    assert "Warning" not in caplog.text
    said = query(db, "SELECT answers, removed FROM predictions WHERE instance_id = 'lake'")
    for answers, removed in said:
        assert set(answers) == {"Skelder", "Wend Beck"} - {triple[0] for triple in map(list, removed)}
    assert len({tuple(answers) for answers, _ in said}) > 1


def test_taking_a_fingerprint_leaves_a_llamaindex_object_whole():
    from llama_index.core.llms import MockLLM

    index = Index()
    index.llm = MockLLM(completion_to_prompt=lambda text: text)
    fingerprint(index)
    assert "completion_to_prompt" in vars(index.llm)
