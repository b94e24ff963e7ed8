"""Local models that think, with templates that stand for each way of doing it."""

import json

import pytest

from missdiag_core.errors import MissDiagError
from precompute.backends import padded, prefix_tree
from precompute.backends.base import Call
from precompute.backends.reasoning import SplitReply, split_reasoning
from tests.support.models import loaded, make_it_write, resolved, template, tiny_model

SWITCHED = template("{% if not enable_thinking %}<think></think>{% endif %}")
OPENED = template("<think>\n")
OWN_CHOICE = template(preamble="{# replies may begin with [THINK] #}")
CHANNELS = template(end="<|return|>", preamble="{# <|channel|> #}It is {{ strftime_now('%Y-%m-%d') }}. ")
ON_CHANNELS = "<|channel|>analysis<|message|>Not Quito. STOP<|end|><|start|>assistant<|channel|>final<|message|>Lima"
RANKING = Call("", ("Where?",), options=("Lima", "Quito"))


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (" Lima\n", SplitReply(" Lima\n")),
        ("analysis shows Lima", SplitReply("analysis shows Lima")),
        ("<think>\n\n</think>\n\nLima", SplitReply("Lima")),
        ("Quito?</think>Lima", SplitReply("Lima", "Quito?")),
        ("Lima<think>Quito?", SplitReply("Lima", "Quito?", unfinished=True)),
        ("<think>a </think><think>b</think>Lima", SplitReply("Lima", "a b")),
        ("<|channel>thought\nQuito?<channel|>Lima", SplitReply("Lima", "Quito?")),
        (ON_CHANNELS, SplitReply("Lima", "Not Quito. STOP")),
        ("<|channel|>final <|constrain|>json<|message|>{}<|return|>", SplitReply("{}")),
        ("<|channel|>analysis<|message|>The final one<|end|><|start|>assi", SplitReply("", "The final one", True)),
        ("analysisQuito?assistantfinalLima", SplitReply("Lima", "Quito?")),
    ],
)
def test_reasoning_is_split_off(text, parts):
    assert split_reasoning(text) == parts


@pytest.mark.parametrize("runner", [prefix_tree, padded])
@pytest.mark.parametrize(
    ("layout", "thinking", "written"),
    [
        (SWITCHED, True, "<think>Not Quito. STOP</think>\n\nLima"),
        (SWITCHED, False, "<think>Not Quito. STOP</think>\n\nLima"),
        (OPENED, False, "Not Quito. STOP</think>Lima"),
        (OWN_CHOICE, False, "[THINK]Not Quito. STOP[/THINK]Lima"),
        (CHANNELS, False, ON_CHANNELS),
    ],
    ids=["asked", "unasked", "opened", "special-tokens", "channels"],
)
def test_reasoning_has_its_own_budget_and_no_stop_strings(tmp_path, layout, thinking, written, runner):
    backend = make_it_write(loaded(tiny_model(tmp_path, layout), thinking=thinking), f"{written}STOP and so on")
    backend.runner = runner
    (reply,) = backend([Call("", ("Where?",), 12, stop=("STOP",))])
    assert (reply.text, reply.reasoning, reply.cut_off) == ("Lima", "Not Quito. STOP", False)
    assert reply.reply_tokens == len(backend.vocabulary.encode(f"{written}STOP"))


@pytest.mark.parametrize(
    ("layout", "written", "expected"),
    [
        (OPENED, "Lima, or perhaps somewhere else", ("", 20, True)),
        (OPENED, "Hm</think>Lima, or perhaps not", ("Lima, or p", 20, False)),
        (SWITCHED, "Lima, or perhaps somewhere else", ("Lima,", 5, False)),
    ],
)
def test_a_cut_off_reply_says_which_budget_ran_out(tmp_path, layout, written, expected):
    backend = make_it_write(loaded(tiny_model(tmp_path, layout), thinking_tokens=15), written)
    (reply,) = backend([Call("", ("Where?",), 5)])
    assert (reply.status, reply.cut_off) == ("ok", True)
    assert (reply.text, reply.reply_tokens, reply.cut_off_while_thinking) == expected


def test_thinking_is_off_by_default_and_gets_the_room_that_is_left_when_on(tmp_path):
    folder, call = tiny_model(tmp_path, SWITCHED, max_position_embeddings=100), Call("", ("Where?",), 2)
    (off,), (on,) = loaded(folder)([call]), make_it_write(loaded(folder, thinking=True), "<think>a</think>b")([call])
    assert (off.status, off.prompt.endswith("<think></think>")) == ("ok", True)
    assert (on.status, "think" in on.prompt, on.text) == ("ok", False, "b")


def test_the_date_in_a_prompt_is_fixed(tmp_path):
    assert loaded(tiny_model(tmp_path, CHANNELS))([RANKING])[0].prompt.startswith("It is 2025-09-01. ")


@pytest.mark.parametrize(
    ("layout", "ending"), [(OPENED, "<think>\n\n</think>\n\n"), (CHANNELS, "<|channel|>final<|message|>")]
)
def test_a_model_that_always_thinks_ranks_after_empty_reasoning(tmp_path, layout, ending):
    backend = loaded(tiny_model(tmp_path, layout))
    assert not backend.model.small
    assert backend([RANKING])[0].prompt.endswith(ending)


def test_a_model_that_opens_its_own_reasoning_does_too(tmp_path):
    backend = make_it_write(loaded(tiny_model(tmp_path, OWN_CHOICE)), "[THINK]Let me see about that")
    assert backend([RANKING])[0].prompt.endswith("[THINK]\n\n[/THINK]\n\n")


def test_thinking_that_cannot_happen_is_refused(tmp_path):
    with pytest.raises(MissDiagError, match="Set mode to 'generate'"):
        loaded(tiny_model(tmp_path / "a", SWITCHED), thinking=True)([RANKING])
    with pytest.raises(MissDiagError, match="marks no reasoning"):
        resolved(tiny_model(tmp_path / "b", template()), thinking=True)


def test_options_and_replies_end_as_the_template_ends_a_turn(tmp_path):
    backend = make_it_write(loaded(tiny_model(tmp_path, template(end="<over>\n"))), "Lima<over>user: And then?")
    tokenizer = backend.vocabulary.tokenizer
    assert tokenizer.decode(backend.vocabulary.encode_option("Lima")) == "Lima<over>"
    assert backend([Call("", ("Where?",), 30)])[0].text == "Lima"


def test_a_template_kept_with_the_processor_is_used(tmp_path):
    (tiny_model(tmp_path) / "chat_template.json").write_text(json.dumps({"chat_template": template()}))
    assert loaded(tmp_path)([RANKING])[0].prompt == "user: Where?<eos>assistant: "


@pytest.mark.parametrize(
    ("layout", "revised"),
    [
        (None, False),
        (template(), False),
        (SWITCHED, False),
        (template(preamble="{{ date_string if date_string is defined else strftime_now('%d') }}"), False),
        (template(preamble="{{ strftime_now('%Y-%m-%d') }}"), True),
        (template("{% if thinking is false %}<think></think>{% endif %}"), True),
        (template(end="<over>"), True),
        (OPENED, True),
        (OWN_CHOICE, True),
    ],
)
def test_stored_replies_keep_their_keys_unless_the_model_is_now_asked_another_way(tmp_path, layout, revised):
    first = {"model", "decoding", "backend", "revision", "dtype", "device", "base_url", "max_prompt_tokens"}
    assert resolved(tiny_model(tmp_path, layout)).identity.keys() - first == (
        {"backend_revision"} if revised else set()
    )
