"""Calls, replies, and what a backend must do with them."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from missdiag_core.answers import OK
from missdiag_core.protocol.hashing import digest
from missdiag_core.secrets import Secrets

THINKING_TOKENS = 4096
RESUME = "Finished work is stored; run the same command again to resume."
_API_CHOICES = ("reasoning_effort", "effort", "verbosity", "service_tier", "type")
"""The parameters of chat servers whose text is one of a few words, and so no secret."""


@dataclass(frozen=True)
class Call:
    """Greedy generation or, with `options`, the likelihood of each option as the whole reply."""

    instructions: str
    turns: tuple[str, ...]
    """Those of the user and the assistant by turns, beginning and ending with the user."""
    max_tokens: int = 0
    stop: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    schema: str = ""
    """A JSON schema, as text, to which a server holds the reply."""

    def messages(self, system_role: bool = True) -> list[dict[str, str]]:
        """Without `system_role`, the instructions move into the first user turn."""
        messages = [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(self.turns)]
        if self.instructions and system_role:
            return [{"role": "system", "content": self.instructions}, *messages]
        if self.instructions:
            messages[0]["content"] = f"{self.instructions}\n\n{self.turns[0]}"
        return messages

    def plain_text(self) -> str:
        """For a model with no chat template."""
        examples = [f"{asked} {told}" for asked, told in zip(self.turns[::2], self.turns[1::2], strict=False)]
        return "\n\n".join(filter(None, [self.instructions, *examples, self.turns[-1]]))

    def before_stop(self, text: str) -> str:
        for stop in self.stop:
            text = text.partition(stop)[0]
        return text


@dataclass(frozen=True)
class Reply:
    prompt: str = ""
    """Exactly what the model was given."""
    text: str = ""
    """The reply without its reasoning."""
    scores: Sequence[float] = ()
    """The log-likelihood of each option."""
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cut_off: bool = False
    status: str = OK
    error: str | None = None
    reasoning: str = ""
    """Empty if the model did not think, or its server does not show what."""
    cut_off_while_thinking: bool = False
    """With `cut_off`: the budget went on reasoning, so it is `thinking_tokens` that was too low."""
    seconds: float | None = field(default=None, compare=False)
    """What it took: a server's time to reply, or its share of a batch. Replies stored by format 2 have none."""
    sampled: bool | None = field(default=None, compare=False)
    """For a server: whether it refused a temperature of 0."""


class FilteredReply(Reply):
    """A failure that is about this prompt only. However many come in a row, the server is working."""


@dataclass(frozen=True)
class ModelInfo:
    """A model as it will be run, known without loading it."""

    name: str
    backend: str
    revision: str | None = None
    dtype: str | None = None
    device: str | None = None
    base_url: str | None = None
    max_prompt_tokens: int | None = None
    folder: Path | None = None
    encoder_decoder: bool = False
    small: bool = False
    """Too small to be trusted with a reply format."""
    concurrency: int = 8
    timeout: float = 120
    retries: int = 3
    source: str | Path = ""
    """Where any machine finds the files: a name on the hub, or a folder. `folder` holds only for this machine."""
    thinking: bool = False
    thinking_tokens: int = THINKING_TOKENS
    """Added to the budget of a call when the model thinks, whether or not it was told to."""
    extra_body: str = "{}"
    """A JSON object that joins every request to a server."""
    backend_revision: int = 1
    """Raised for the models to which a change of ours gives other replies, so that stored ones are not reused."""
    keyed_as: str | None = None
    """Another backend that gives the same replies, and whose stored ones are reused."""

    @property
    def identity(self) -> dict[str, Any]:
        """All that replies depend on."""
        names = ("backend", "revision", "dtype", "device", "base_url", "max_prompt_tokens")
        extra_body = json.loads(self.extra_body)
        identity = {"model": self.name, "decoding": "sampled" if extra_body.get("temperature", 0) != 0 else "greedy"}
        # These are left out at their defaults, so that replies stored without them keep their keys.
        optional = ("thinking", "thinking_tokens", "backend_revision")
        changed = [name for name in optional if getattr(self, name) != getattr(ModelInfo, name)]
        settings = {name: getattr(self, name) for name in (*names, *changed)}
        return identity | settings | ({"extra_body": self.secrets.concealed(extra_body)} if extra_body else {})

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(json.loads(self.extra_body), f"{self.name} {self.base_url}", _API_CHOICES)

    @cached_property
    def key(self) -> str:
        return digest(self.identity | {"backend": self.keyed_as or self.backend})

    def call_key(self, call: Call) -> str:
        schema = [call.schema] if call.schema else []
        return digest(self.key, call.instructions, call.turns, call.max_tokens, call.stop, call.options, *schema)

    def overflow(self, prompt_tokens: int, reply_tokens: int) -> str | None:
        """Why a prompt does not fit with so many tokens after it; None if it does."""
        limit = self.max_prompt_tokens
        if not limit or prompt_tokens + reply_tokens <= limit:
            return None
        if prompt_tokens > limit:
            return f"a prompt of {prompt_tokens:,} tokens exceeds the limit of {limit:,}"
        return f"a prompt of {prompt_tokens:,} tokens leaves too few of the limit of {limit:,} for its reply"

    def room(self, prompt_tokens: int, budget: int) -> int:
        """As much of a reply's budget as fits after its prompt. An encoder-decoder writes in a window of its own."""
        limit = self.max_prompt_tokens
        return min(budget, limit - prompt_tokens) if limit and not self.encoder_decoder else budget


class Backend(ABC):
    def __init__(self, model: ModelInfo) -> None:
        self.model = model

    @abstractmethod
    def __call__(self, calls: Sequence[Call]) -> list[Reply]:
        """One reply per call, in order. A prompt that does not fit is never cut: its reply is `too_long`.

        A call's `max_tokens` is a ceiling, so a reply gets what room its prompt leaves. One that runs out of that room
        is `too_long` as well. Fuller graphs leave less, so to score what it has said would fake a gain.
        """

    def close(self) -> None:  # noqa: B027
        """Gives up the calls that other threads are waiting to make."""
