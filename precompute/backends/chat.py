"""A local model's chat template, and what rendering it shows about the model."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from missdiag_core.scoring.replies.reasoning import TAGS
from precompute.backends.base import Call
from precompute.backends.reasoning import CHANNEL, FINAL_CHANNEL, template_switches

# Templates that print today's date would change prompts overnight. Llama's takes a date; others ask the clock.
_LLAMA_DATE = "26 Jul 2024"
_CLOCK = datetime(2025, 9, 1)
_ASKS_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_QUESTION = {"role": "user", "content": "question-probe"}
_ANSWER = {"role": "assistant", "content": "answer-probe"}


class ChatFormat:
    """Lays out conversations. It knows no model by name: all that it says comes from trying the template."""

    def __init__(self, tokenizer: Any, thinking: bool) -> None:
        self._tokenizer, self._thinking = tokenizer, thinking
        source = tokenizer.get_chat_template()
        # transformers lets no function into a template, so the clock is stopped in the template's own text.
        self._template = _ASKS_CLOCK.sub(lambda asked: json.dumps(_CLOCK.strftime(asked[2])), source)
        self._system_role = self._keeps_system_role()
        self._sample = self._apply([_QUESTION])
        self._channels = CHANNEL in source
        self._tag = next((tag for tag, closing in TAGS.items() if tag in source or closing in source), None)
        self._opened = next((tag for tag in TAGS if self._sample.rstrip().endswith(tag)), None)
        self._closed = self._sample.rstrip().endswith(tuple(TAGS.values()))
        self._has_switch = self._sample != self._apply([_QUESTION], **template_switches(not thinking))

    @property
    def opens_reasoning(self) -> bool:
        """Whether prompts end inside reasoning, so that a reply has only the closing tag."""
        return self._opened is not None

    @property
    def thinks(self) -> bool:
        """Whether the model was told to think, or cannot be told not to."""
        return self._thinking or self.opens_reasoning or self._channels

    @property
    def may_think(self) -> bool:
        """Whether it is left to the model: the template knows reasoning, and neither starts nor prevents it."""
        return bool(self._tag) and not (self._has_switch or self._closed or self.thinks)

    @property
    def can_think(self) -> bool:
        """Whether the template marks reasoning in a way that lets it be told from the answer."""
        return bool(self._tag) or self._channels

    @property
    def needs_more_than_enable_thinking(self) -> bool:
        """Whether prompts depend on the fixed clock, or on a switch with another name."""
        plain = self._tokenizer.apply_chat_template(
            [_QUESTION], tokenize=False, add_generation_prompt=True, enable_thinking=False, date_string=_LLAMA_DATE
        )
        return plain != self._sample

    def render(self, call: Call) -> str:
        """The prompt, up to where the model begins to write."""
        return self._apply(call.messages(self._system_role))

    def empty_reasoning(self) -> str:
        """What follows the prompt of a model that thinks, so that the answer comes next."""
        if self._channels:
            return FINAL_CHANNEL
        if self._opened:
            return f"\n{TAGS[self._opened]}\n\n"
        return f"{self._tag}\n\n{TAGS[self._tag]}\n\n" if self._tag else ""

    def end_of_turn(self) -> int | None:
        """The token that closes a reply. It need not be the tokenizer's end token: Gemma's is not."""
        # Some templates close a reply only by opening the next turn.
        for messages in ([_QUESTION, _ANSWER], [_QUESTION, _ANSWER, _QUESTION]):
            with suppress(Exception):  # a template may raise anything
                after = self._apply(messages, add_generation_prompt=False).partition(_ANSWER["content"])[2]
                if tokens := self._tokenizer.encode(after.strip(), add_special_tokens=False):
                    return tokens[0] if tokens[0] in self._tokenizer.added_tokens_decoder else None
        return None

    def _keeps_system_role(self) -> bool:
        """Some templates raise on a system message, and some drop it."""
        probe = Call("instructions-probe", ("question",))
        try:
            return probe.instructions in self._apply(probe.messages())
        except Exception:  # a template may raise anything
            return False

    def _apply(self, messages: list[dict[str, str]], **changes: Any) -> str:
        variables = {"add_generation_prompt": True, "date_string": _LLAMA_DATE}
        variables |= template_switches(self._thinking) | changes
        return self._tokenizer.apply_chat_template(messages, chat_template=self._template, tokenize=False, **variables)
