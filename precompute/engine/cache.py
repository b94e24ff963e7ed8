"""A model's replies, so that no call is made twice."""

import json
from dataclasses import replace
from typing import Protocol

from missdiag_core.answers import OK, TOO_LONG
from precompute.backends.base import ModelInfo, Reply


class CallStore(Protocol):
    """Where replies outlast a run."""

    def replies_of(self, model_key: str) -> dict[str, str]:
        """Every reply of a model, as JSON, by call key."""

    def add_call(self, model_key: str, call_key: str, prompt: str, reply: str, replacing: bool) -> None:
        """Keep a reply. `replacing` says that the store already has one under this key."""


class CallCache:
    """All of one model's replies in this run, and those of earlier runs that are worth giving again."""

    def __init__(self, model: ModelInfo, store: CallStore | None = None) -> None:
        self._model, self.store = model, store
        stored = {
            key: Reply(**json.loads(text)) for key, text in (store.replies_of(model.key) if store else {}).items()
        }
        self.replies = {key: reply for key, reply in stored.items() if self._is_final(reply)}
        self._to_replace = stored.keys() - self.replies.keys()

    def remember(self, key: str, reply: Reply) -> None:
        """For this run only."""
        self.replies[key] = replace(reply, prompt="")

    def keep(self, key: str, reply: Reply) -> None:
        """For later runs too, unless asking again might go better."""
        if self.store and self._is_final(reply):
            fields = {name: value for name, value in vars(reply).items() if name != "prompt"}
            self.store.add_call(self._model.key, key, reply.prompt, json.dumps(fields), key in self._to_replace)

    def _is_final(self, reply: Reply) -> bool:
        if reply.status == TOO_LONG:
            # A server can be started again with more room. A local model's limit is part of its key.
            return self._model.backend != "openai"
        return reply.status == OK and not (reply.cut_off and not reply.text.strip())
