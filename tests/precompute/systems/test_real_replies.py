"""A real model's replies, played back.

`real_replies.jsonl` holds what SmolLM3-3B (8-bit weights, llama.cpp, thinking off) replied on the complete graphs of
the first three questions of `atlas:train`, and beside each reply what it was read as, which a model checked.
"""

import json
from pathlib import Path

import pytest

from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.scoring.replies import ReplyReader
from precompute.backends.base import Reply
from precompute.contract import system_input
from tests.support.data import without
from tests.support.scripted import play

RUNS = list(map(json.loads, Path(__file__).with_name("real_replies.jsonl").read_text(encoding="utf-8").splitlines()))


@pytest.fixture(scope="module")
def instances():
    return {each.id: each for each in load_dataset("atlas:train", Protocol(limit=3))}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run['system']}-{run['mode']}-{run['instance']}")
def test_each_reply_is_read_as_it_was_meant(run, instances):
    instance = instances[run["instance"]]
    replies = (Reply(text=call["reply"], cut_off=call.get("cut_off", False)) for call in run["calls"])
    answer = play(
        run["system"], system_input(without(instance)), lambda *_: next(replies), run["mode"], ReplyReader.of(instance)
    ).answer
    expected = [(call["step"], call.get("read", call["reply"].strip())) for call in run["calls"]]
    assert [(step.name, step.result) for step in answer.trace.steps] == expected
    assert (answer.answers, answer.trace.exit) == (run["answers"], run["exit"])
