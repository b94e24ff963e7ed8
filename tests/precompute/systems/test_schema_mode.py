"""`schema` mode, with a scripted server that obeys whatever schema it is sent."""

import json
from dataclasses import replace

import pytest

from missdiag_core.answers import CUT_OFF, FAILED
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.hashing import digest
from precompute.backends.base import Call, ModelInfo, Reply
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from precompute.contract import SystemInput
from precompute.llm import forms
from precompute.systems.registry import parse_spec
from tests.support.scripted import PIPELINES, options_in, play, task_of
from tests.support.servers import completion, serving

TASK = task_of("Ann r Bob; Ann r Cy; Eve s Ann; Bob t Dee; Cy u Fay")


def obeying(schema):
    """The first value that fits."""
    if "enum" in schema:
        return schema["enum"][-1 if schema["type"] == "number" else 0]
    if schema["type"] == "object":
        return {key: obeying(part) for key, part in schema["properties"].items()}
    if schema["type"] == "array":
        return [obeying(schema["items"])]
    return {"string": "Ann", "boolean": False}[schema["type"]]


def obedient(_, call):
    return json.dumps(obeying(json.loads(call.schema))) if call.schema else "Prose."


def assert_strict(schema):
    assert set(schema) <= {
        "type",
        "enum",
        "items",
        "minItems",
        "maxItems",
        "properties",
        "required",
        "additionalProperties",
    }
    assert len(set(schema.get("enum", "x"))) == len(schema.get("enum", "x")) > 0
    if schema["type"] == "object":
        assert (schema["required"], schema["additionalProperties"]) == (list(schema["properties"]), False)
    for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        assert_strict(part)


@pytest.mark.parametrize("kind", ["direct", "closed_book", *PIPELINES])
def test_every_schema_is_strict_and_every_obedient_reply_is_read(kind):
    run = play(kind, TASK, obedient, "schema")
    assert run.answer.answers == ["Ann"]
    assert all(step.parsed for step in run.answer.trace.steps)
    for (step, prompt), call in zip(run.calls, run.sent, strict=True):
        assert bool(call.schema) != (step in ("plan", "update memory", "retell neighbours"))
        if call.schema:
            assert_strict(schema := json.loads(call.schema))
            assert all(list(json.loads(example)) == schema["required"] for example in call.turns[1::2])
            assert not options_in(prompt) or json.dumps(options_in(prompt)) in call.schema


def test_gog_invents_and_finishes_in_json():
    def act(verb, *arguments):
        return json.dumps({"thought": "So.", "action": verb, "arguments": arguments})

    script = {
        "think and act": [act("Generate", "who"), act("Finish", "Salem, Oregon", "Zed")],
        "generate triples": '{"triples": [{"head": "Ann", "relation": "r", "tail": "Zed"}]}',
    }
    answer = play("gog", TASK, script, "schema").answer
    assert (answer.answers, answer.trace.invented) == (["Salem, Oregon", "Zed"], [("Ann", "r", "Zed")])


def test_structgpt_must_pick_exactly_one():
    chosen = json.loads(play("structgpt", TASK, obedient, "schema").sent[0].schema)["properties"]["chosen"]
    assert (chosen["minItems"], chosen["maxItems"]) == (1, 1)


def test_options_that_a_server_would_refuse_still_map_back():
    options = ['"Rex"', "'Rex'", "a\\b\nc"]
    shape = forms.choice(options, None, True).shape
    literals = shape.properties["chosen"]["items"]["enum"]
    assert not set('"\\\n') & set("".join(literals))
    assert shape.read(json.dumps({"chosen": literals}), False) == options


def test_more_options_than_a_server_takes_are_checked_afterwards():
    task = SystemInput("What?", ("Ann",), tuple(("Ann", f"r{n}", "Bob") for n in range(1001)), {})
    run = play(
        "structgpt",
        task,
        {"pick a relation": '{"chosen": ["r7"]}', "read": '{"enough": true, "answers": ["Bob"]}'},
        "schema",
    )
    assert "enum" not in run.sent[0].schema
    assert "Ann -> r7 -> Bob" in run.calls[-1][1]


def test_of_json_that_was_cut_off_the_whole_parts_count():
    scores = '{"scores": [{"option": "a", "score": 0.5}, {"option": "b", "score": 0.'
    assert forms.scores(["a", "b"], None).shape.read(scores, True) == {"a": 0.5}
    answer = play("direct", TASK, {"answer": Reply(text='{"answers": ["Bob", "C', cut_off=True)}, "schema").answer
    assert answer.answers == ["Bob"]
    assert (
        play("direct", TASK, {"answer": Reply(text='{"answers": ["B', cut_off=True)}, "schema").answer.status == CUT_OFF
    )


@pytest.mark.parametrize("reply", ["Bob", '{"answer": "Bob"}', '{"answers": "Bob"}'])
def test_a_server_that_ignores_the_schema_is_a_failure(reply):
    answer = play("direct", TASK, {"answer": reply}, "schema").answer
    assert answer.status == FAILED
    assert "schema" in answer.error


def test_a_local_model_is_refused():
    system = parse_spec("tog:local", {"mode": "schema"}).build()
    system.model = ModelInfo("local", "transformers")
    with pytest.raises(MissDiagError, match="mode 'schema' needs a server"):
        system.identity()


def test_the_schema_is_sent_and_keys_only_the_calls_that_have_one():
    bodies = []
    plain = Call("", ("Q",), 8)
    held = replace(plain, schema=forms.ANSWERS.shape.schema)
    with serving(lambda _, body: bodies.append(body) or completion("{}")) as address:
        model = resolve_model("m", ModelSettings(base_url=f"{address}/v1", concurrency=1))
        load_backend(model)([plain, held])
    assert "response_format" not in bodies[0]
    assert bodies[1]["response_format"]["json_schema"] == {
        "name": "reply",
        "strict": True,
        "schema": json.loads(held.schema),
    }
    assert model.call_key(held) != model.call_key(plain) == digest(model.key, "", ("Q",), 8, (), ())
