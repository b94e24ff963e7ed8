"""The what-if's worker: its checks in this process, and its life and death as a real one."""

import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from missdiag_core.dashboard.live_command import live_command
from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import Question
from missdiag_core.live.worker import Worker
from missdiag_core.stats.study import open_study
from missdiag_core.store.reader import Reader
from precompute.sweep.live.answering import LiveSystems
from precompute.sweep.live.orders import orders_from
from precompute.sweep.named_system import NamedSystem
from precompute.systems.registry import kinds, parse_spec
from tests.support.data import DANUBE, row, without, write_rows
from tests.support.processes import wait_for
from tests.support.studies import altered, sweep

# What it does depends on how many edges are left, and the sweep never leaves fewer than four.
SYSTEM = """
import os, signal, time
from pathlib import Path

def answer(question, sources, triples):
    if len(triples) == 0:
        os._exit(3)
    if len(triples) == 1:
        time.sleep(600)
    if len(triples) < 4:
        signal.signal(signal.SIGTERM, lambda *_: (Path("tidied").touch(), os._exit(0)))
        print("{chatter}", flush=True)
    return ["Danube", str(len(triples)), str(os.getpid()) if len(triples) < 4 else os.environ.get("MOOD", "calm")]
"""
MINE = "mine=python:mine.py:answer"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    (folder / "mine.py").write_text(SYSTEM)
    data, systems = write_rows(folder / "d.jsonl", [row()]), [MINE.replace("mine.py", str(folder / "mine.py")), "hub"]
    sweep(db := folder / "r.duckdb", data, systems, ("exact_f1", "semantic_f1"), name="d", context=0, severities=(0.3,))
    before = db.read_bytes()
    yield db
    assert db.read_bytes() == before


@pytest.fixture
def asking(results, monkeypatch):
    """Makes the question that leaves so many edges."""
    monkeypatch.chdir(results.parent)
    instance = Reader(results).instances("d", ["q1"])("q1")

    def asking(system, left):
        removed = tuple(range(len(DANUBE) - left))
        return Question.about(without(instance, removed), "d", system, "")

    return asking


def test_the_offered_command_gives_the_stored_system_of_every_kind(results, tmp_path):
    """No model is asked: a served one's identity follows from its settings."""
    (tmp_path / "own.py").write_text("def answer(question, sources, triples, k=1, token='', style='a'): return []")
    served = {"base_url": "http://127.0.0.1:9/v1", "max_tokens": 77, "examples": 1, "instructions": "Don't guess."}
    served |= {"mode": "schema", "thinking": True, "extra_body": {"top_k": 3}, "seed": 4}
    own = {"tog": {"depth": 2, "width": 1}, "gog": {"verify": True}, "retrieve": {"k": 9}}
    specs = {f"{kind}:m": served | own.get(kind, {}) for kind, each in kinds().items() if each.argument == "MODEL"}
    specs |= {"grounded:tog:m": specs["tog:m"], "completed:hub": {"seed": 2}}
    specs[f"python:{tmp_path / 'own.py'}:answer"] = {"k": 5, "token": "secret-word", "style": "terse"}
    study = open_study(results)
    for text, settings in specs.items():
        identity = NamedSystem(parse_spec(f"hub={text}", settings), has_gpu=False).identity
        study.systems.at["hub", "settings"] = identity
        command = live_command(study, "hub")
        assert "secret-word" not in command
        filled = command.replace("FILE.py", str(tmp_path / "own.py")).replace("token=VALUE", "token=secret-word")
        spec, *pairs = shlex.split(filled.replace("style=VALUE", "style=terse"))[4::2]
        (orders,) = orders_from(results, [spec], None, dict(pair.split("=", 1) for pair in pairs), 9)
        assert LiveSystems(orders)._named("hub").identity == identity, command


def test_only_the_stored_system_answers_and_no_judge_that_the_file_names(results, asking):
    def systems(**overrides):
        return LiveSystems(*orders_from(results, ["hub"], None, overrides, 9))

    reply = systems().answer(asking("hub", 3))
    assert reply.result.answer.answers
    assert {"exact_f1", "hits_at_1"} <= reply.result.scores.keys()
    assert "semantic_f1" not in reply.result.scores
    assert "another judge" in reply.problem
    for refused in (systems(seed="1").prepare, lambda: systems(seed="1").answer(asking("hub", 3))):
        with pytest.raises(MissDiagError, match="seed was 0 and is now 1"):
            refused()
    with pytest.raises(MissDiagError, match="has changed"):
        systems().answer(replace(asking("hub", 3), graph_key="stale"))


def test_replies_that_an_older_reader_misread_are_not_compared_with_a_new_one(results, asking, db):
    def ask():
        return LiveSystems(*orders_from(db, ["hub"], None, {}, 9)).answer(asking("hub", 3))

    shutil.copy(results, db)
    altered(db, "UPDATE answers SET text = 'Danube', answers = ['Danube'], reading = 'answered', reader_version = 1")
    assert ask().result.answer.answers
    altered(db, "UPDATE answers SET answers = ['Rhine']")
    with pytest.raises(MissDiagError, match="missdiag rescore"):
        ask()


def test_a_system_that_no_longer_gives_its_stored_answer_answers_no_what_if(results, asking, monkeypatch):
    (orders,) = orders_from(results, [MINE], None, {}, timeout=100)
    monkeypatch.setenv("MOOD", "cross")
    with pytest.raises(MissDiagError, match=r"said .*calm.* and now says .*cross"):
        LiveSystems(orders).answer(asking("mine", 5))


def test_the_command_line_names_what_is_live(results, asking):
    config = Path("sweep.toml")
    config.write_text(
        f'db = "r.duckdb"\nsystem = [{{spec = "hub", seed = 4}}, {{spec = "{MINE}"}}, {{spec = "file:p"}}]'
    )
    (everything,) = orders_from(None, [], config, {}, 9)
    assert (everything.systems, everything.config["db"]) == (["hub", "mine"], "r.duckdb")
    hub, mine = orders_from(None, ["hub", "mine"], config, {}, 9)
    assert (hub.systems, mine.systems, hub.config["system"][0]["seed"]) == (["hub"], ["mine"], 4)
    refusals = {"guess": "Unknown system 'guess'", "hub=file:p": "prediction file", "hubb": "Did you mean 'hub'"}
    for spec, why in refusals.items():
        with pytest.raises(MissDiagError, match=why):
            orders_from(results, [spec], None, {}, 9)


def test_a_worker_serves_several_visitors_and_outlasts_a_crash_and_a_hang(results, asking, monkeypatch, request):
    (orders,) = orders_from(results, [MINE], None, {}, timeout=100)
    monkeypatch.chdir(request.config.rootpath)
    worker = Worker([sys.executable, "-m", "precompute.sweep.live"], orders)
    request.addfinalizer(worker.close)

    def reply(left):
        wait_for(lambda: worker.ask(asking("mine", left)).done.is_set())
        return worker.ask(asking("mine", left)).reply

    with ThreadPoolExecutor() as visitors:
        answers = [each.result.answer.answers for each in visitors.map(reply, [2, 3, 2])]
    assert [left for _, left, _ in answers] == ["2", "3", "2"]
    assert reply(2).result.scores["exact_f1"] == 0.5

    worker.timeout = 0.5
    assert "gave no answer within 0.5 s" in reply(1).problem
    worker.timeout = 100
    worker.forget(asking("mine", 2))
    process = int(reply(2).result.answer.answers[2])
    assert process != int(answers[0][2])
    assert (results.parent / "tidied").exists()

    assert "ended with status 3" in reply(0).problem
