"""Telling a model's reasoning from its answer, by the marks that model families put around it."""

import re
from dataclasses import dataclass
from typing import Any

from missdiag_core.scoring.replies.reasoning import TAGS

CHANNEL = "<|channel|>"
"""gpt-oss writes each message to a channel, and only the one named `final` holds the answer."""
FINAL_CHANNEL = f"{CHANNEL}final<|message|>"

MARKS = (*TAGS, *TAGS.values(), CHANNEL, "<|message|>", "<|start|>", "<|end|>", "<|constrain|>")
"""All that must survive decoding, although a tokenizer may count it as special."""

_TAG = re.compile("({})".format("|".join(map(re.escape, [*TAGS, *TAGS.values()]))))
_FINAL_HEADER = re.compile(r"<\|channel\|>\s*final\b.*?<\|message\|>", re.S)
_CHANNEL_MARKUP = re.compile(r"<\|(?:start|channel)\|>.*?(?:<\|message\|>|$)|<\|(?:end|return)\|>", re.S)
# What is left of the channels where a server drops special tokens.
_BARE_CHANNELS = re.compile(r"analysis(.*)assistantfinal(.*)", re.S)


@dataclass(frozen=True)
class SplitReply:
    answer: str
    reasoning: str = ""
    unfinished: bool = False
    """The text ends inside the reasoning."""


def split_reasoning(text: str, opened: bool = False) -> SplitReply:
    """`opened` says that the prompt ended inside reasoning. A text with no marks is all answer, and is not changed."""
    if CHANNEL in text:
        return _by_channel(text)
    if bare := _BARE_CHANNELS.fullmatch(text):
        return SplitReply(bare[2].strip(), bare[1].strip())
    return _by_tags(text, opened) if opened or _TAG.search(text) else SplitReply(text)


def template_switches(thinking: bool) -> dict[str, Any]:
    """The variables by which chat templates turn thinking on or off. A template ignores those that it does not know."""
    switches: dict[str, Any] = {"enable_thinking": thinking, "thinking": thinking, "reasoning": thinking}
    return switches if thinking else switches | {"thinking_budget": 0}


def _by_tags(text: str, inside: bool) -> SplitReply:
    answer: list[str] = []
    reasoning: list[str] = []
    for piece in _TAG.split(text):
        if piece in TAGS:
            inside = True
        elif piece in TAGS.values():
            if not inside:  # the prompt opened it
                reasoning, answer = reasoning + answer, []
            inside = False
        else:
            (reasoning if inside else answer).append(piece)
    return SplitReply("".join(answer).lstrip(), "".join(reasoning).strip(), inside)


def _by_channel(text: str) -> SplitReply:
    before, *final = _FINAL_HEADER.split(text, maxsplit=1)
    answer = _CHANNEL_MARKUP.split(final[0])[0] if final else ""
    return SplitReply(answer.lstrip(), _CHANNEL_MARKUP.sub("\n", before).strip(), unfinished=not final)
