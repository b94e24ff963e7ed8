"""A model's replies, so that no call is made twice."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, Protocol

from missdiag_core.answers import OK, TOO_LONG
from precompute.backends.base import Call, ModelInfo, Reply
from precompute.contract import Solving


class CallStore(Protocol):
    """Where replies outlast a run."""

    def replies_of(self, model_key: str) -> Mapping[str, str]:
        """Every reply of a model, as JSON, by call key."""

    def add_call(self, model_key: str, call_key: str, prompt: str, reply: str, replacing: bool) -> None:
        """Keep a reply. `replacing` says that the store already has one under this key."""


class CallCache:
    """All of one model's replies in this run, and those of earlier runs that are worth giving again."""

    def __init__(self, model: ModelInfo, store: CallStore | None = None) -> None:
        self._model, self.store = model, store
        self._stored = store.replies_of(model.key) if store else {}
        self.replies = _Replies(model, self._stored)

    def replay(self, solving: Solving) -> Iterator[tuple[str, Call]]:
        """A job's calls with their keys, up to and with the first that has no reply here. Nothing is asked."""
        sent: Any = None
        with closing(solving), suppress(StopIteration):
            while True:
                key = self._model.call_key(call := solving.send(sent))
                yield key, call
                if key not in self.replies:
                    return
                sent = key, self.replies[key]

    def remember(self, key: str, reply: Reply) -> None:
        """For this run only."""
        self.replies.at_hand[key] = replace(reply, prompt="")

    def keep(self, key: str, reply: Reply) -> None:
        """For later runs too, unless asking again might go better."""
        if self.store and _is_final(reply, self._model):
            fields = {name: value for name, value in vars(reply).items() if name != "prompt"}
            self.store.add_call(self._model.key, key, reply.prompt, json.dumps(fields), key in self._stored)


class _Replies:
    """By call key. Of what may be millions of stored replies, only those that are asked for are decoded."""

    def __init__(self, model: ModelInfo, stored: Mapping[str, str]) -> None:
        self._model, self._stored = model, stored
        self.at_hand: dict[str, Reply] = {}

    def __contains__(self, key: str) -> bool:
        if key not in self.at_hand and (text := self._stored.get(key)):
            reply = Reply(**json.loads(text))
            if _is_final(reply, self._model):
                self.at_hand[key] = reply
        return key in self.at_hand

    def __getitem__(self, key: str) -> Reply:
        if key not in self:
            raise KeyError(key)
        return self.at_hand[key]


def _is_final(reply: Reply, model: ModelInfo) -> bool:
    if reply.status == TOO_LONG:
        # A server can be started again with more room. A local model's limit is part of its key.
        # Earlier releases also refused, untried, a prompt that left less than the whole budget.
        is_certain = reply.reply_tokens or reply.prompt_tokens >= (model.max_prompt_tokens or 0)
        return model.backend != "openai" and bool(is_certain)
    return reply.status == OK and not (reply.cut_off and not reply.text.strip())
