"""A service gets back all that it hid and keeps nothing that was added, whatever happens."""

import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from importlib import import_module

import pytest

import missdiag
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.version import Version
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.user_modules import load
from precompute.contract import Request
from precompute.engine.engine import Engine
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
FALSE = ("Danube", "flows through", "Paris"), ("Seine", "flows through", "Vienna")
EDITED = Version(RIVER, (0,), FALSE)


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


class Adding(Checked):
    """The trouble in `add` comes half way, and that in `undo` before any false fact is hidden."""

    def hide(self, triples):
        self._note("hide" if set(triples) <= WHOLE else "undo")
        self.triples -= set(triples)

    def add(self, triples):
        assert json.loads(journals()[0].read_text())["added"] == list(map(list, triples))
        self.triples.add(triples[0])
        self._note("add")
        self.triples |= set(triples)

    def ask(self, question):
        self.seen = set(self.triples)
        return super().ask(question)


class AsyncAdding(Adding):
    async def add(self, triples):
        super().add(triples)


def answer_to(version, index, name="mine", **settings):
    with closing(Engine()) as engine:
        (((_, answer),),) = engine.answer(system_of(index, name, **settings), [Request(version)])
    return answer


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
    with pytest.raises(MissDiagError, match="left 2 triples hidden in another service"):
        answers_of(system_of(other, "other"))
    assert not other.calls
    index.troubles.clear()
    assert answers_of(system_of(index))[0].answers == ["7"]
    assert "restored 2 triples" in caplog.text


def test_an_object_keeps_its_journal_and_identity_when_an_edit_unloads_its_package(tmp_path, monkeypatch):
    (package := tmp_path / "shop").mkdir()
    methods = "".join(f"    def {name}(self, _):\n        return []\n" for name in ("hide", "restore", "ask"))
    (package / "index.py").write_text(f"class Index:\n{methods}")
    (tmp_path / "mine.py").write_text("from shop import settings\n\ndef answer(*_):\n    return []\n")
    monkeypatch.syspath_prepend(tmp_path)
    index, seen = import_module("shop.index").Index(), []
    for version in (1, 2):
        (package / "settings.py").write_text(f"VERSION = {version}\n")
        load(f"{tmp_path}/mine.py:answer")
        seen.append((system_of(index).place, system_of(index).identity(), fingerprint(index)))
    assert "shop.index" not in sys.modules
    assert seen[0] == seen[1] and seen[0][0] == str(package / "index.py")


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


# Added edges


@pytest.mark.parametrize("kind", [Adding, AsyncAdding])
def test_it_is_asked_with_exactly_the_added_edges_and_keeps_none(kind):
    answer = answer_to(EDITED, index := kind())
    assert (index.seen, sorted(answer.trace.retrieved)) == (set(EDITED.edges), [*range(8)])
    assert (index.calls, index.triples, journals()) == (["hide", "add", "ask", "undo", "restore"], WHOLE, [])


@pytest.mark.parametrize(("wants_ids", "added"), [(False, ("Danube", "near", "Paris")), (True, ("Danube", "P1", "Q1"))])
def test_only_additions_within_reach_are_made_in_labels_or_ids(wants_ids, added):
    edges = ("Danube", "P1", "Q1"), ("far", "from", "here")
    version = Version(replace(RIVER, sources=("Danube",), reach=3), (), edges, {"P1": "near", "Q1": "Paris"})
    (index := Adding()).wants_ids = wants_ids
    answer_to(version, index)
    assert (index.seen, index.calls, index.triples) == (WHOLE | {added}, ["add", "ask", "undo"], WHOLE)


def test_an_addition_that_the_index_has_is_true_and_stays():
    answer_to(EDITED, index := Adding(true := WHOLE | {FALSE[0]}))
    assert (index.seen, index.triples) == (set(EDITED.edges), true)


@pytest.mark.parametrize("removed", [(), (0,)])
def test_an_addition_with_the_labels_of_a_given_or_a_removed_edge_costs_no_true_fact(removed):
    head, relation, tail = RIVER.edges[0]
    answer_to(Version(RIVER, removed, ((head, relation, "Q1"),), {"Q1": tail}), index := Adding())
    assert (index.calls, index.triples) == (["ask"], WHOLE)


@pytest.mark.parametrize("method", ["add", "present"])
def test_nothing_is_added_unless_the_index_can_tell_what_it_has(method):
    setattr(index := Adding(true := WHOLE | {FALSE[0]}), method, "no method")
    assert "needs both add and present" in answer_to(EDITED, index).error
    assert (index.calls, index.triples) == ([], true)
    for target, takes in ((index, False), (Adding(), True)):
        assert NamedSystem(SystemSpec("s", "python", "s", target=target), None).takes_additions == takes


def test_a_present_that_returns_nothing_stops_the_run_before_any_edit():
    (index := Adding()).present = lambda triples: None
    with pytest.raises(MissDiagError, match="present must return"):
        answer_to(EDITED, index)
    assert not index.calls


@pytest.mark.parametrize("method", ["hide", "add", "ask"])
def test_an_error_fails_the_graph_and_leaves_no_false_fact(method):
    assert "OSError: down" in answer_to(EDITED, index := Adding(**{f"in_{method}": raising(OSError("down"))})).error
    assert (index.triples, journals()) == (WHOLE, [])


@pytest.mark.parametrize(
    ("trouble", "stop", "message"),
    [
        (stubborn, MissDiagError, "add failed.*may lack 1 triple and hold 2 false facts"),
        (lambda: [signal.raise_signal(signal.SIGINT) for _ in range(2)], KeyboardInterrupt, None),
    ],
)
def test_an_add_that_was_cut_short_and_lands_later_is_undone_by_the_next_run(trouble, stop, message):
    with pytest.raises(stop, match=message):
        answer_to(EDITED, index := Adding(in_add=trouble), timeout=0.5)
    assert index.triples == WHOLE
    index.triples |= set(FALSE)
    answer_to(Version(RIVER), index)
    assert (index.seen, journals()) == (WHOLE, [])


@pytest.mark.parametrize("method", ["hide", "add", "ask", "undo", "restore"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_takes_effect_once_the_false_facts_are_out(method, number, request):
    index = Adding(**{f"in_{method}": lambda: signal.raise_signal(number)})
    previous = signal.signal(number, lambda *_: sys.exit(index.triples == WHOLE))
    request.addfinalizer(lambda: signal.signal(number, previous))
    with pytest.raises((KeyboardInterrupt, SystemExit)) as stop:
        answer_to(EDITED, index)
    assert stop.value.args == (() if number == signal.SIGINT else (True,))
    assert (index.triples, journals()) == (WHOLE, [])


@pytest.mark.parametrize(
    ("trouble", "method", "left"), [("undo", "hide", WHOLE | set(FALSE)), ("restore", "restore", set(RIVER.edges[1:]))]
)
def test_a_failing_undoing_does_its_other_half_and_stops_every_run_until_it_works(trouble, method, left, caplog):
    index = Adding(**{f"in_{trouble}": raising(OSError("down"))})
    for version in (EDITED, Version(RIVER)):
        with pytest.raises(MissDiagError, match=rf"{method} failed \(OSError: down\).*hold 2 false facts"):
            answer_to(version, index)
    assert (index.calls.count("ask"), index.triples) == (1, left)
    with pytest.raises(MissDiagError, match="2 false facts added in another service"):
        answer_to(EDITED, Adding(), "other")
    index.troubles.clear()
    answer_to(Version(RIVER), index)
    assert (index.seen, journals()) == (WHOLE, [])
    assert "restored 1 triple and took out 2 false facts" in caplog.text


@pytest.mark.parametrize(
    ("method", "instead", "message", "kept"),
    [
        ("add", lambda index, triples: None, "after add, its index still lacks", 0),
        ("hide", lambda index, triples: index.triples.difference_update(WHOLE & set(triples)), "still has", 1),
        ("restore", lambda index, triples: index.triples.update(triples, FALSE), "still has", 1),
    ],
)
def test_present_catches_false_facts_that_do_not_come_or_do_not_go(method, instead, message, kept):
    with pytest.raises(MissDiagError, match=message):
        answer_to(EDITED, type("Faulty", (Adding,), {method: instead})())
    assert len(journals()) == kept


def test_a_journal_of_format_1_is_recovered_and_one_with_additions_is_not_read_as_one():
    with pytest.raises(MissDiagError):
        answer_to(EDITED, index := Adding(in_restore=raising(OSError())))
    fields = json.loads((path := journals()[0]).read_text())
    assert "triples" not in fields
    old = {"format": 1, "place": fields["place"], "origin": fields["origin"], "triples": RIVER.edges[:1]}
    path.write_text(json.dumps(old))
    index.troubles.clear()
    answer_to(Version(RIVER), index)
    assert (index.seen, journals()) == (WHOLE, [])


IN_SQLITE = """
import os, sqlite3

class Service:
    def __init__(self, path, password, dies_in=None):
        self.db, self.dies_in = sqlite3.connect(path, isolation_level=None), dies_in
    def each(self, step, statement, triples):
        for triple in triples:
            self.db.execute(statement, triple)
            if step == self.dies_in and "KILL" in os.environ:
                os.kill(os.getpid(), 9)
    def hide(self, triples):
        self.each("undo" if "Paris" in triples[0] else "hide", "DELETE FROM edges WHERE (h, r, t) = (?, ?, ?)", triples)
    def add(self, triples):
        self.each("add", "INSERT INTO edges VALUES (?, ?, ?)", triples)
    def restore(self, triples):
        self.each("restore", "INSERT OR IGNORE INTO edges VALUES (?, ?, ?)", triples)
    def present(self, triples):
        return set(triples) & set(self.db.execute("SELECT * FROM edges"))
    def ask(self, question):
        self.each("ask", "SELECT 1", [()])
"""


@pytest.mark.parametrize(
    ("added", "dies_in", "size"),
    [((), "ask", 5), (FALSE, "add", 6), (FALSE, "ask", 7), (FALSE, "undo", 6), (FALSE, "restore", 6)],
)
def test_after_a_kill_the_next_run_restores_that_index_whatever_its_code_and_settings(
    added, dies_in, size, tmp_path, caplog
):
    (code := tmp_path / "service.py").write_text(IN_SQLITE)
    used, other = (sqlite3.connect(tmp_path / name, isolation_level=None) for name in ("used", "other"))
    for index, triples in ((used, DANUBE), (other, FALSE)):
        index.execute("CREATE TABLE edges (h, r, t, UNIQUE (h, r, t))")
        index.executemany("INSERT INTO edges VALUES (?, ?, ?)", triples)
    spec = f"python:{code}:Service"
    settings = {"path": str(tmp_path / "used"), "password": "open-sesame", "dies_in": dies_in}
    program = (
        "from precompute.systems.registry import parse_spec\n"
        "from tests.support.asking import RIVER, Engine, Request\n"
        "from missdiag_core.protocol.version import Version\n"
        f"list(Engine().answer(parse_spec({spec!r}, {settings!r}).build(), [Request(Version(RIVER, (0, 1), {added}))]))"
    )
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=REPOSITORY, env=os.environ | {"KILL": ""}).returncode == -9
    )
    left = set(used.execute("SELECT * FROM edges"))
    assert (len(left), left != WHOLE) == (size, True)
    assert "open-sesame" not in journals()[0].read_text()

    NamedSystem(SystemSpec("unrelated", "python", "s", target=Index()), None).recover()
    assert f"left 2 triples hidden{' and 2 false facts added' if added else ''} in {code}" in caplog.text
    code.write_text(IN_SQLITE.replace("def add", "def no_longer_add"))
    NamedSystem(parse_spec(spec, settings | {"path": str(tmp_path / "other")}), None).recover()
    assert [set(index.execute("SELECT * FROM edges")) for index in (used, other)] == [WHOLE, set(FALSE)]
    assert not journals()


def test_the_llamaindex_example_adds_to_its_real_store_wrapped_and_under_explain(db, monkeypatch, caplog):
    from examples.llamaindex_service import Service

    monkeypatch.chdir(REPOSITORY)
    service, false = Service(), ("Styx", "feeds", "Lake Orvale")
    before = service.store.graph.model_dump()
    for triples in ([false], [false, ("Styx", "lies in", "Wend")]):
        service.add(triples)
        assert "Styx" in service.ask("Which streams feed Lake Orvale?")["answers"]
        service.hide(triples)
        assert service.store.graph.model_dump() == before

    def rumour(question, sources, answers, triples, budget, rng):
        return [*triples, false, ("Harrowmere", "seat", "Wend")]

    dataset = missdiag.load("examples/questions.csv", columns={"id": "key", "question": "query"}, operators=[rumour])
    spec = parse_spec("llama=grounded:python:examples/llamaindex_service.py:Service")
    assert Sweep(dataset, [spec], Scorer(["exact_f1"]), quiet=True, explain=True, explain_budget=50).run(db) == 0
    assert query(db, "SELECT DISTINCT head, relation, tail, verified FROM culprits") == [(*false, True)]
    assert "not run" not in caplog.text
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
