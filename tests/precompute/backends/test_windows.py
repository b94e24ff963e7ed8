"""A reply's budget is a ceiling: a prompt that fits the window is answered with the room that is left."""

import json
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from precompute.backends.base import Call, ModelInfo, Reply
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from precompute.engine.cache import CallCache
from precompute.systems.registry import parse_spec
from tests.support.asking import answers_of
from tests.support.models import loaded, make_it_write, template, tiny_model
from tests.support.servers import completion, refusal, serving

WINDOW = 4096
REFUSALS = {
    "vLLM": refusal(400, "'max_tokens' or 'max_completion_tokens' is too large. The maximum context length is 4096"),
    "TGI": (422, {}, {"error": "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096."}),
    "Anthropic": refusal(400, "input length and `max_tokens` exceed context limit: 900 + 4096 > 4096"),
    "Groq's cap": refusal(400, "`max_tokens` must be less than or equal to `512`"),
    "Groq's rate": refusal(413, "Request too large for model `m` on tokens per minute (TPM): Limit 4096"),
    "OpenAI's rate": refusal(429, "Request too large for m on tokens per min (TPM): Limit 4096, Requested 5000."),
}


def ask(prompt, reply, refused):
    """Takes the tokens of a prompt and of its whole reply. With nothing `refused`, the server stops at its window."""
    budgets = []

    def respond(_, body):
        budgets.append(budget := body["max_tokens"])
        if refused and prompt + budget > WINDOW:
            return refused
        written = min(reply, budget, WINDOW - prompt)
        choice = {"message": {"content": "a" * written}, "finish_reason": "stop" if written == reply else "length"}
        return 200, {}, {"choices": [choice], "usage": {"prompt_tokens": prompt, "completion_tokens": written}}

    with serving(respond) as address:
        (found,) = load_backend(resolve_model("m", ModelSettings(base_url=address)))([Call("", ("Where?",), WINDOW)])
    return found, budgets


@pytest.mark.parametrize("refused", REFUSALS.values(), ids=REFUSALS)
def test_a_budget_that_a_server_refuses_is_lowered(refused):
    reply, budgets = ask(900, 5, refused)
    assert (reply.status, reply.text, reply.cut_off, budgets) == ("ok", "aaaaa", False, [4096, 1024])


@pytest.mark.parametrize(
    ("prompt", "tokens", "status"),
    [(900, 3000, "ok"), (4070, 20, "ok"), (900, 9999, "too_long"), (5000, 5, "too_long")],
)
def test_a_reply_gets_the_room_that_is_left_and_is_too_long_beyond_it(prompt, tokens, status):
    reply, budgets = ask(prompt, tokens, REFUSALS["vLLM"])
    assert (reply.status, reply.text) == (status, "a" * tokens if status == "ok" else "")
    assert len(budgets) <= 8


def test_a_reply_that_a_server_ends_at_its_window_is_too_long():
    reply, budgets = ask(900, 9999, refused=None)
    assert (reply.status, reply.text, "window" in reply.error, budgets) == ("too_long", "", True, [4096])


def test_pog_runs_on_a_window_no_larger_than_its_budget():
    def respond(_, body):
        fits = len(str(body["messages"])) // 4 + body["max_tokens"] <= WINDOW
        return completion("Danube") if fits else REFUSALS["vLLM"]

    with serving(respond) as address:
        (answer,) = answers_of(parse_spec("pog:m", {"base_url": address}).build())
    assert (answer.status, answer.answers) == ("ok", ["Danube"])


def test_a_local_model_gets_the_room_that_is_left(tmp_path):
    backend = make_it_write(loaded(tiny_model(tmp_path, template(), max_position_embeddings=64)), "Lima | Quito")
    around = backend([Call("", ("",), 1)])[0].prompt_tokens
    replies = [backend([Call("", ("x" * (64 - around - room),), 64)])[0] for room in (40, 13, 11, 0)]
    assert [(reply.status, reply.text, reply.cut_off) for reply in replies] == [
        *[("ok", "Lima | Quito", False)] * 2,
        *[("too_long", "", False)] * 2,
    ]


def test_local_prompts_that_leave_unequal_room_share_a_batch(tmp_path):
    backend, batches = loaded(tiny_model(tmp_path, template(), max_position_embeddings=128)), []
    backend.generate = lambda jobs: batches.append(len(jobs)) or [[]] * len(jobs)
    backend([Call("", ("x" * length,), 128) for length in range(20)])
    assert batches == [20]


def test_a_stored_refusal_of_a_prompt_that_fits_is_not_reused():
    stored = {"untried": Reply(prompt_tokens=90), "cut": Reply(prompt_tokens=90, reply_tokens=10)}
    stored["long"] = Reply(prompt_tokens=101)
    texts = {key: json.dumps(asdict(reply) | {"status": "too_long"}) for key, reply in stored.items()}
    cache = CallCache(
        ModelInfo("m", "transformers", max_prompt_tokens=100), SimpleNamespace(replies_of=lambda _: texts)
    )
    assert [key for key in stored if key in cache.replies] == ["cut", "long"]
