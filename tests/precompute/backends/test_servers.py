"""Stubs that behave as kinds of chat server do."""

import json
import threading
import time
from dataclasses import replace
from unittest.mock import ANY

import pytest

from missdiag_core.errors import MissDiagError
from precompute.backends.base import Call
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from tests.support.servers import refusal, serving

CALL = Call("Be brief.", ("Where?",), 20)
STANDARD = {"model", "messages", "temperature", "max_tokens", "max_completion_tokens", "stop"}


def said(content, finish="stop", tokens=(7, 2), fingerprint=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]} if tokens else None
    return 200, {}, {"choices": [choice], "usage": usage, "system_fingerprint": fingerprint}


def ask(respond, calls=(CALL,), **settings):
    """The replies, and the bodies of the requests."""
    bodies = []

    def record(_, body):
        bodies.append(body)
        return respond(body)

    with serving(record) as address:
        model = resolve_model("m", ModelSettings(base_url=address, **{"retries": 0, "concurrency": 1} | settings))
        return load_backend(model)(calls), bodies


def writer(text, shown=lambda written: {"content": written}):
    """Writes `text` at a character a token, and obeys the budget and the stop strings."""

    def respond(body):
        written = text[: body["max_tokens"]]
        for stop in body.get("stop", ()):
            written = written.partition(stop)[0]
        finish = "length" if len(written) == body["max_tokens"] else "stop"
        return said(finish=finish, tokens=(7, len(written)), **shown(written))

    return respond


@pytest.mark.parametrize(("thinking", "effort", "budget"), [(False, "none", 20), (True, "medium", 120)])
def test_a_lenient_server_gets_every_switch(thinking, effort, budget):
    _, (body,) = ask(lambda _: said("Lima"), thinking=thinking, thinking_tokens=100)
    assert (body["chat_template_kwargs"]["enable_thinking"], body["reasoning_effort"]) == (thinking, effort)
    assert (body["temperature"], body["repetition_penalty"], body["max_tokens"]) == (0, 1, budget)


@pytest.mark.parametrize("complaint", ["We do not know: {unknown}", "Bad request", "Bad request: {body}"])
def test_a_strict_server_gets_only_what_it_knows_and_is_not_tried_again(complaint):
    def respond(body):
        unknown = sorted(body.keys() - STANDARD)
        return refusal(400, complaint.format(unknown=unknown, body=body)) if unknown else said("Lima")

    replies, bodies = ask(respond, [CALL] * 3)
    assert [reply.text for reply in replies] == ["Lima"] * 3
    assert (len(bodies), bodies[-1].keys()) == (4 + 3, {"model", "messages", "temperature", "max_tokens"})


def test_a_reasoning_model_gets_completion_tokens_and_no_temperature(caplog):
    def respond(body):
        if "max_tokens" in body:
            return refusal(400, "Send max_completion_tokens in place of max_tokens")
        if unknown := body.keys() - {"model", "messages", "max_completion_tokens"}:
            return refusal(400, f"Not with this model: {max(unknown)}")
        room = body["max_completion_tokens"]
        return said("LimaSTOP.", tokens=(7, 300)) if room > 300 else said("", "length", (7, room))

    replies, _ = ask(respond, [replace(CALL, stop=("STOP",))] * 2)
    assert [(reply.status, reply.text, reply.cut_off) for reply in replies] == [("ok", "Lima", False)] * 2
    assert (caplog.text.count("sampled"), caplog.text.count("cannot be told not to think")) == (1, 1)


def test_an_error_about_one_prompt_changes_nothing_for_the_others():
    def respond(body):
        return refusal(400, f"Bad: {body}") if body["messages"][-1]["content"].endswith("Bad") else said("Lima")

    bad = replace(CALL, turns=("Bad",))
    replies, bodies = ask(respond, [bad, CALL, bad, CALL])
    assert [reply.status for reply in replies] == ["failed", "ok"] * 2
    assert bodies[-1] == bodies[0] | {"messages": CALL.messages()}


def in_field(name):
    def shown(written):
        reasoning, _, answer = written.partition("</think>")
        return {"content": answer or None} | ({name: reasoning} if name else {})

    return shown


def in_parts(written):
    reasoning, _, answer = written.partition("</think>")
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": reasoning}]}
    return {"content": [thought, {"type": "text", "text": answer}]}


THOUGHT = "Quito? STOP. No, that is in Ecuador."
SHOWN = {
    "reasoning_content": in_field("reasoning_content"),
    "reasoning": in_field("reasoning"),
    "parts": in_parts,
    "tags": lambda written: {"content": f"<think>{written}"},
    "opened by the template": lambda written: {"content": written},
    "hidden": in_field(None),
}


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("way", SHOWN)
def test_reasoning_is_kept_apart_and_has_its_own_budget(way, thinking):
    respond = writer(f"{THOUGHT}</think>LimaSTOP.", SHOWN[way])
    replies, bodies = ask(respond, [replace(CALL, stop=("STOP",))] * 2, thinking=thinking)
    expected = "Lima", "" if way == "hidden" else THOUGHT, False
    assert [(reply.text, reply.reasoning, reply.cut_off) for reply in replies] == [expected] * 2
    assert len(bodies) == (2 if thinking else 3)


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("way", SHOWN)
def test_reasoning_that_is_cut_off_is_no_answer(way, thinking):
    (reply,), _ = ask(writer(f"{THOUGHT}</think>Lima", SHOWN[way]), thinking=thinking, thinking_tokens=5)
    assert (reply.status, reply.text, reply.cut_off, reply.cut_off_while_thinking) == ("ok", "", True, True)


def test_an_error_in_place_of_a_cut_off_reply_is_one():
    (reply,), bodies = ask(lambda _: refusal(400, "Unfinished: the model output limit was reached"))
    assert (reply.status, reply.cut_off_while_thinking, len(bodies)) == ("ok", True, 2)


def test_a_model_that_repeats_itself_is_not_taken_for_one_that_thinks():
    (reply,), _ = ask(lambda body: writer("Lima " * 999 if "Where?" in str(body) else "71")(body))
    assert (reply.text, reply.cut_off, reply.cut_off_while_thinking) == ("Lima " * 4, True, False)


def test_a_model_that_is_only_wordy_keeps_its_budget_and_gets_stop_strings():
    replies, bodies = ask(writer("Lima, which is on the coast of Peru."), [replace(CALL, stop=("Peru",))] * 2)
    assert {(reply.text, reply.cut_off, reply.cut_off_while_thinking) for reply in replies} == {
        ("Lima, which is on th", True, False)
    }
    assert (len(bodies), bodies[-1]["max_tokens"], bodies[-1]["stop"]) == (3, 20, ["Peru"])


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (said("Li", "content_filter"), "content filter"),
        (said(None, refusal="Not this one"), "Not this one"),
        (said("Li", "abort"), "broke off"),
        (said(None, reasoning_content="Lima"), "reasoning parser"),
        (refusal(500, "no memory for a context size of 8"), "no memory"),
    ],
)
def test_what_is_not_the_models_answer_fails(response, words):
    (reply,), _ = ask(lambda _: response)
    assert (reply.status, reply.text, words in reply.error) == ("failed", "", True)


def test_extra_body_wins_is_stored_and_is_never_given_up():
    extra = {"temperature": 0.6, "repeat_penalty": None, "chat_template_kwargs": {"style": "dry"}}
    (reply,), (body,) = ask(lambda _: refusal(500, "bad temperature"), extra_body=extra)
    assert (reply.status, body["temperature"], "repeat_penalty" in body) == ("failed", 0.6, False)
    assert body["chat_template_kwargs"].items() >= {"style": "dry", "enable_thinking": False}.items()

    def model(**settings):
        return resolve_model("m", ModelSettings.parse({"base_url": "http://127.0.0.1:9/v1"} | settings, "here"))

    assert model(extra_body=json.dumps(extra)).identity == model().identity | {
        "extra_body": extra | {"chat_template_kwargs": {"style": ANY}},
        "decoding": "sampled",
    }
    assert len({model().key, model(thinking=True).key, model(thinking_tokens=9).key, model(extra_body=extra).key}) == 4
    for wrong in ({"max_tokens": 5}, "{", "[1]"):
        with pytest.raises(MissDiagError, match="extra_body"):
            model(extra_body=wrong)


def test_a_schema_is_sent_and_never_given_up():
    (reply,), bodies = ask(lambda _: refusal(400, "response_format"), [replace(CALL, schema='{"type": "object"}')])
    assert reply.status == "failed"
    assert bodies[-1]["response_format"]["json_schema"] == {
        "name": "reply",
        "strict": True,
        "schema": {"type": "object"},
    }


def test_max_prompt_tokens_holds_for_a_server():
    statuses = [ask(lambda _: said("Lima", tokens=(80, 2)), max_prompt_tokens=n)[0][0].status for n in (81, 82)]
    assert statuses == ["too_long", "ok"]
    with pytest.raises(MissDiagError, match="no token counts"):
        ask(lambda _: said("Lima", tokens=None), max_prompt_tokens=100)


def cutting(kept, fingerprint, reply_tokens):
    """A window of 2,048 tokens, at a word a token. Old turns go first, and then the prompt is cut to `kept`."""

    def respond(body):
        sizes = [len(message["content"].split()) for message in body["messages"]]
        while sum(sizes) > 2048 and len(sizes) > 1:
            sizes.pop(0)
        count = sum(sizes) if sum(sizes) <= 2048 else kept
        return said("Lima " * reply_tokens, tokens=(count, reply_tokens), fingerprint=fingerprint)

    return respond


@pytest.mark.parametrize("kept", [2048, 1026])
@pytest.mark.parametrize(
    ("words", "fingerprint", "reply_tokens", "status", "requests"),
    [
        ([400], "fp_ollama", 2, "ok", 1),
        ([1900], "fp_ollama", 2, "ok", 2),
        ([2060], "fp_ollama", 2, "too_long", 2),
        ([200, 5, 1900], "fp_ollama", 2, "too_long", 2),
        ([1900], "fp_ollama", 400, "too_long", 2),
        ([1900], None, 2, "ok", 1),
        ([1024], None, 2, "ok", 2),
        ([2060], None, 2, "too_long", 2),
        ([1500, 5, 600], None, 2, "too_long", 2),
    ],
)
def test_a_prompt_that_the_server_cuts_is_too_long(kept, words, fingerprint, reply_tokens, status, requests):
    call = Call("", tuple("ab " * count for count in words), 500)
    (reply,), bodies = ask(cutting(kept, fingerprint, reply_tokens), [call])
    assert (reply.status, len(bodies)) == (status, requests)


def test_a_crowded_server_is_asked_again_alone_and_never_makes_a_prompt_too_long():
    full, alone = refusal(500, "Context size has been exceeded."), threading.Lock()

    def respond(_):
        if not alone.acquire(blocking=False):
            return full
        time.sleep(0.05)
        alone.release()
        return said("Lima")

    assert [reply.text for reply in ask(respond, [CALL] * 4, concurrency=4)[0]] == ["Lima"] * 4
    (reply,), _ = ask(lambda _: full)
    assert (reply.status, "concurrency" in reply.error) == ("failed", True)
    assert ask(lambda _: refusal(400, "the request exceeds the available context size"))[0][0].status == "too_long"
