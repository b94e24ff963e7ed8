"""What to put in a request to a chat server, and what to leave out once the server has refused it.

Servers that share OpenAI's API differ in what they take, and an address says nothing about what is behind it. So the
first request holds all that any of them needs, and gives way one step at a time.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from precompute.backends.base import Call, ModelInfo
from precompute.backends.reasoning import template_switches
from precompute.backends.refusal import Cause, Refusal

# Each thing that can be given up, with the words by which a refusal names it. What matters least comes first, since
# some refusals quote the whole request.
_NAMED_BY = {
    "repeat_penalty": r"repeat_penalty",
    "repetition_penalty": r"repetition_penalty",
    "chat_template_kwargs": r"chat_template|enable_thinking",
    "reasoning_effort": r"reasoning[ _.](effort|value|level)|think value|support (thinking|reasoning)",
    "system_role": (
        r"(system|developer)[ _](role|message|prompt|instruction)|roles must alternate|does not support 'system'"
        r"|messages\W0\W+role"
    ),
    "stop": r"\bstop\b",
    "max_tokens": r"max_completion_tokens",
    "temperature": r"temperature",
}
_EXTRAS = ("repeat_penalty", "repetition_penalty", "chat_template_kwargs", "reasoning_effort")
_NOT_IN_EVERY_REQUEST = ("system_role", "stop")

RESERVED = ("model", "messages", "max_tokens", "max_completion_tokens", "stop", "stream", "n", "response_format")
"""The keys of a request that `extra_body` may not set."""


@dataclass(frozen=True)
class Dialect:
    """The way to ask one server."""

    model: ModelInfo
    given_up: frozenset[str] = frozenset()
    proven: bool = False
    """Whether the server has answered a request made in this way."""

    def messages(self, call: Call) -> list[dict[str, str]]:
        """The conversation, with a system message where the server takes one."""
        return call.messages(system_role="system_role" not in self.given_up)

    def parameters(self, call: Call) -> dict[str, Any]:
        """All of the request but the model and the messages."""
        usual: dict[str, Any] = {
            "temperature": 0,
            "max_tokens": call.max_tokens,
            "stop": list(call.stop) or None,
            # vLLM takes a penalty from the checkpoint unless it is given one. llama.cpp knows it by the second name.
            "repetition_penalty": 1.0,
            "repeat_penalty": 1.0,
            # vLLM and llama.cpp pass the first to the template. Ollama and OpenAI know only the second.
            "chat_template_kwargs": template_switches(self.model.thinking),
            "reasoning_effort": "medium" if self.model.thinking else "none",
        }
        body = {name: value for name, value in usual.items() if name not in self.given_up}
        if "max_tokens" in self.given_up:
            body["max_completion_tokens"] = call.max_tokens
        if call.schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": json.loads(call.schema)},
            }
        for name, value in json.loads(self.model.extra_body).items():
            mergeable = isinstance(value, dict) and isinstance(body.get(name), dict)
            body[name] = body[name] | value if mergeable else value
        return {name: value for name, value in body.items() if value is not None}

    def after_refusal(self, call: Call, refusal: Refusal) -> "Dialect | None":
        """The next way to try; None if the refusal is about nothing that can be given up."""
        # A chat template's objection comes as 500.
        if refusal.cause not in (Cause.OTHER, Cause.PASSING) or refusal.status not in (400, 422, 500):
            return None
        sent = self.parameters(call).keys() - json.loads(self.model.extra_body).keys()
        if call.instructions and "system_role" not in self.given_up:
            sent.add("system_role")
        # What a server has once taken stays, or one stray error would change how the rest of a run is decoded.
        open_to_change = [name for name in (_NOT_IN_EVERY_REQUEST if self.proven else _NAMED_BY) if name in sent]
        named = [name for name in open_to_change if re.search(_NAMED_BY[name], refusal.words, re.I)]
        guessed = [name for name in open_to_change if name in _EXTRAS and refusal.status != 500]
        if not (named or guessed):
            return None
        return Dialect(self.model, self.given_up | {(named or guessed)[0]}, self.proven)
