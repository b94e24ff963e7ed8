"""Stubs that answer as hosted providers do, by their documentation and by responses that have been published."""

import json
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from email.utils import formatdate
from functools import partial
from types import SimpleNamespace

import pytest

from missdiag_core import rate_limits
from missdiag_core.errors import MissDiagError
from precompute.backends.base import Call
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from precompute.engine.pool import LocalPool
from precompute.systems.registry import parse_spec
from tests.support.asking import answers_of
from tests.support.data import instance_of
from tests.support.servers import completion, refusal, serving

KEY = "made-up-test-key"
CALL = Call("Be brief.", ("Where?",), 100)
LIMA = completion("Lima")


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in waits, and at once."""
    clock = SimpleNamespace(now=0.0)

    def sleep(_, seconds):
        clock.now += max(seconds, 1e-6)

    monkeypatch.setattr(rate_limits, "monotonic", lambda: clock.now)
    monkeypatch.setattr(rate_limits.RateLimiter, "sleep", sleep)
    return clock


def ask(respond, calls=(CALL,), **settings):
    """The replies, and the bodies of the requests. A list gives its responses in turn, and repeats the last."""
    bodies = []

    def record(_, body):
        bodies.append(body)
        return respond[min(len(bodies), len(respond)) - 1] if isinstance(respond, list) else respond(body)

    with serving(record) as address:
        model = resolve_model("m", ModelSettings(base_url=address, **{"concurrency": 1} | settings))
        return load_backend(model)(calls), bodies


def ended(reason, content=None, written=0, thought=0, **more):
    """As Gemini has it: no content where there is none, and thinking in the total only."""
    message = {"role": "assistant"} | ({"content": content} if content else {})
    usage = {"prompt_tokens": 7, "completion_tokens": written, "total_tokens": 7 + written + thought}
    return 200, {}, {"choices": [{"finish_reason": reason, "message": message, **more}], "usage": usage}


def from_gemini(status, message, *details):
    return status, {}, [{"error": {"code": status, "message": message, "status": "SOME", "details": details}}]


def from_openrouter(code, message, status=None, **metadata):
    return status or code, {}, {"error": {"code": code, "message": message, "metadata": metadata}}


def gemini_quota(period):
    message = "You exceeded your current quota, please check your plan and billing details. Please retry in 41.5s."
    return from_gemini(429, message, {"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}]})


@pytest.mark.parametrize(
    ("response", "words", "requests"),
    [
        (ended("content_filter: RECITATION"), "RECITATION", 1),
        (ended("SAFETY", "Lima | Qui", 4), "SAFETY", 1),
        ((200, {}, {"choices": [{"finish_reason": "content_filter: OTHER"}]}), "content filter", 1),
        (ended("stop", "Li", 1, native_finish_reason="refusal"), "refusal", 1),
        (ended("stop", thought=50), "all reasoning", 1),
        (ended("function_call_filter: MALFORMED_FUNCTION_CALL"), "MALFORMED", 1),
        (ended(None), "empty reply (no reason given)", 4),
        (ended("stop"), "empty reply", 4),
        (ended("something_new", written=3), "something_new", 4),
    ],
)
def test_a_reply_that_is_withheld_or_empty_fails(clock, response, words, requests):
    (reply,), bodies = ask([response])
    assert (reply.status, reply.text, words in reply.error, len(bodies)) == ("failed", "", True, requests)


def test_an_answer_stands_under_any_other_reason_unless_it_filled_its_budget(caplog):
    responses = [ended(reason, "Lima", 2) for reason in ("eos", "STOP", None, "something_new")]
    replies, _ = ask([*responses, ended(None, "Lima " * 100, 100)], [CALL] * 5)
    assert [(reply.status, reply.cut_off) for reply in replies] == [("ok", False)] * 4 + [("ok", True)]
    assert (caplog.text.count("unknown reason"), "something_new" in caplog.text) == (1, True)


@pytest.mark.parametrize("thought", [90, 400])
def test_thinking_that_shows_only_in_the_total_gets_its_budget(thought):
    names = [f"Municipality{number}," for number in range(15)]

    def respond(body):
        spent = min(thought, body["max_tokens"] - 3)
        written = names[: body["max_tokens"] - 3 - spent]
        return ended("stop" if written == names else "length", " ".join(written), len(written), spent)

    replies, bodies = ask(respond, [CALL] * 2)
    expected = " ".join(names), False, thought + len(names)
    assert [(reply.text, reply.cut_off, reply.reply_tokens) for reply in replies] == [expected] * 2
    assert [body["max_tokens"] for body in bodies] == [100, 4196, 4196]


SHAPES = {
    "list": partial(from_gemini, 400),
    "detail": lambda message: (400, {}, {"detail": message}),
    "text": lambda message: (400, {"Content-Type": "text/plain"}, message.encode()),
    "error as text": lambda message: (422, {}, {"error": message, "error_type": "validation"}),
    "passed on": lambda message: from_openrouter(400, "Provider returned error", raw=json.dumps({"message": message})),
    "inside a 200": lambda message: from_openrouter(400, message, status=200),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_an_error_of_any_shape_is_read(shape):
    def respond(body):
        if body["messages"][0]["role"] == "system":
            return shape("Developer instruction is not enabled for models/gemma-3-27b-it")
        if "Long" in str(body):
            return shape("The input token count (9000) exceeds the maximum number of tokens allowed (8192).")
        return shape(f"No such region for {KEY} and swordfish") if "Odd" in str(body) else LIMA

    calls = [CALL, Call("", ("Long",), 16), Call("", ("Odd",), 16)]
    (plain, long, odd), bodies = ask(respond, calls, extra_body={"tenant": "swordfish"})
    assert (plain.text, plain.prompt, bodies[1]["reasoning_effort"]) == ("Lima", "[user]\nBe brief.\n\nWhere?", "none")
    assert (long.status, odd.status) == ("too_long", "failed")
    assert odd.error.endswith("No such region for [key] and ***")


def test_a_validation_error_is_read_without_the_request_that_it_repeats():
    def respond(body):
        problem = {"type": "extra_forbidden", "loc": ["body", "temperature"], "msg": "Not permitted", "input": body}
        return (422, {}, {"detail": [problem]}) if "temperature" in body else LIMA

    (reply,), bodies = ask(respond, [Call("", ("What is the context length of a stop?",), 9)])
    assert (reply.text, reply.sampled, len(bodies)) == ("Lima", True, 2)


FLAGGED = from_openrouter(403, "m requires moderation on X. Your input was flagged.", flagged_input="Ann's secret")


def test_a_flagged_input_fails_alone():
    replies, _ = ask([FLAGGED, LIMA, refusal(403, "Request blocked"), LIMA], [CALL] * 4)
    assert [reply.status for reply in replies] == ["failed", "ok"] * 2
    assert replies[0].error == "error 403: m requires moderation on X. Your input was flagged"


def test_no_number_of_flagged_graphs_ends_a_run():
    edges = range(len(instance_of().edges))
    removals = [(a, b, c) for a in edges for b in edges[:a] for c in edges[:b]]
    with serving(lambda *_: FLAGGED) as address:
        answers = answers_of(parse_spec("direct:m", {"base_url": address}).build(), removals)
    assert [answer.status for answer in answers] == ["failed"] * 35


@pytest.mark.parametrize(
    "trouble",
    [
        from_openrouter(502, "Upstream is down", status=200),
        ended("error", "Li", 1, error={"code": 502, "message": "Upstream is down"}),
        (200, {}, {"error": "Upstream is down"}),
        (529, {}, {"type": "error", "error": {"type": "overloaded_error", "message": "Upstream is down"}}),
        (502, {}, b"<html><head><title>Upstream is down</title></head></html>"),
    ],
)
def test_a_passing_error_is_retried_so_many_times(clock, trouble):
    (failed, answered), bodies = ask([trouble] * 5 + [LIMA], [CALL] * 2, retries=2)
    assert (failed.error.partition(": ")[2], answered.text, len(bodies)) == ("Upstream is down", "Lima", 6)
    assert clock.now == 2 * (0.5 + 1)


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (refusal(429, "Slow down", **{"Retry-After": "70"}), 70),
        (refusal(429, "Slow down", **{"Retry-After": "soon"}), 1),
        (refusal(429, "On tokens per minute (TPM). Please try again in 1m2.5s. Upgrade today at /billing"), 62.5),
        (gemini_quota("Minute"), 41.5),
        (from_openrouter(429, "Rate limit exceeded: free-models-per-min", status=200), 1),
        (refusal(503, "Loading", **{"Retry-After": "20"}), 20),
    ],
)
def test_the_wait_that_a_server_asks_for_is_kept(clock, limit, seconds):
    (reply,), _ = ask([limit, LIMA])
    assert (reply.text, clock.now) == ("Lima", seconds)


def test_a_wait_may_be_given_as_a_date(clock):
    ask([refusal(429, "Slow down", **{"Retry-After": formatdate(time.time() + 200, usegmt=True)}), LIMA])
    assert 100 < clock.now <= 200


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_limit_by_the_minute_is_waited_out(clock, caplog, concurrency):
    answered, lock = [], threading.Lock()

    def respond(_):
        with lock:
            if sum(at > clock.now - 60 for at in answered) >= 10:
                return 429, {}, b"Too Many Requests"
            answered.append(clock.now)
            return LIMA

    replies, bodies = ask(respond, [CALL] * 25, retries=0, concurrency=concurrency)
    assert ([reply.text for reply in replies], caplog.text.count("slows down")) == (["Lima"] * 25, 1)
    if concurrency == 1:
        assert (len(bodies) < 40, clock.now < 180, answered[11] - answered[10] > 1) == (True, True, True)


@pytest.mark.parametrize(
    ("response", "words"),
    [
        ((429, {}, {"error": {"message": "You exceeded your current quota", "type": "insufficient_quota"}}), "spent"),
        (gemini_quota("Day"), "spent"),
        (refusal(400, "Budget has been exceeded! Current cost: 5.1"), "spent"),
        (refusal(429, "余额不足"), "spent"),
        (refusal(429, "Rate limit reached on tokens per day (TPD). Please try again in 9m38.016s."), "spent"),
        (from_openrouter(429, "Rate limit exceeded: free-models-per-day"), "spent"),
        (from_openrouter(402, f"Add credits to {KEY}"), "spent"),
        (refusal(400, "Your credit balance is too low to access the Anthropic API."), "spent"),
        (refusal(429, "Slow down", **{"Retry-After": "3600"}), "more than 5 minutes"),
        (from_gemini(400, "API key not valid. Please pass a valid API key."), "OPENAI_API_KEY"),
        (refusal(403, "Country, region, or territory not supported"), "OPENAI_API_KEY"),
    ],
)
def test_what_no_wait_would_mend_stops_the_run_at_once(clock, response, words):
    with pytest.raises(MissDiagError, match=words) as error:
        ask([response, LIMA])
    assert (clock.now, KEY in str(error.value)) == (0, False)


def test_a_limit_that_never_lifts_stops_the_run(clock):
    with pytest.raises(MissDiagError, match=r"more than 5 minutes.*resume"):
        ask([refusal(429, "Slow down")])
    assert 240 < clock.now <= 300


def test_a_run_that_ends_leaves_no_call_waiting():
    asked = threading.Event()

    def respond(*_):
        asked.set()
        return refusal(429, "Slow down", **{"Retry-After": "100"})

    with serving(respond) as address, ThreadPoolExecutor() as threads:
        pool = LocalPool(partial(load_backend, resolve_model("m", ModelSettings(base_url=address))), owns_model=False)
        waiting = threads.submit(list, pool.map([[CALL]]))
        assert asked.wait(60)
        pool.close()
        with pytest.raises(CancelledError):
            waiting.result(60)
