"""Telling a model's reasoning from its reply, however the reasoning is marked."""

import re
from collections.abc import Iterable

TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|inner_prefix|>": "<|inner_suffix|>",
    "<|channel>thought": "<channel|>",
}
"""Each tag that opens reasoning, with the one that closes it. Backends look for these in chat templates too."""

# A reply from elsewhere may also follow a prompt that asked for marks of its own.
_ASKED_FOR = {"<|begin_of_thought|>": "<|end_of_thought|>"}
_NAMES = r"(?:\w{1,10}:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad|analysis|inner_monologue)"


def _any_of(tags: Iterable[str]) -> str:
    """A word in square brackets is a tag only in its own case."""
    return "|".join(f"(?-i:{re.escape(tag)})" if tag.startswith("[") else re.escape(tag) for tag in tags)


_TAG = re.compile(
    rf"<(?P<slash>/)?(?P<name>{_NAMES})(?: [^<>\n]{{0,80}})?>"
    rf"|{_any_of(TAGS | _ASKED_FOR)}|(?P<closing>{_any_of((TAGS | _ASKED_FOR).values())})",
    re.IGNORECASE,
)
_FINAL_CHANNEL = re.compile(r"<\|channel\|>\s*final\b(?:[^<]{0,20}<\|constrain\|>[^<]{0,20})?\s*(?:<\|message\|>)?")
# A decoder that skips special tokens leaves only the channels' names, run together with their text.
_BARE_FINAL_CHANNEL = "assistantfinal"
_OTHER_CHANNEL = re.compile(r"<\|channel\|>|\A\s*analysis(?=[A-Z][a-z]* )")
_CONTROL_TOKEN = re.compile(r"<\|\w{1,30}\|>|<end_of_turn>|</s>|</?(?:response|output)>")
_LOOP = re.compile(r"(.{8,120}?)\1{2}", re.DOTALL)


def without_reasoning(text: str) -> str:
    """`text` without what the model marks as its reasoning. Reasoning that never ends takes the rest with it."""
    return split_reasoning(text)[0]


def split_reasoning(text: str) -> tuple[str, bool]:
    """What is left of `text` without its reasoning, and whether it ends in the middle of some."""
    text = _FINAL_CHANNEL.split(text)[-1].rpartition(_BARE_FINAL_CHANNEL)[2]
    if channel := _OTHER_CHANNEL.search(text):
        if not _TAG.search(text):
            return _tidy(text[: channel.start()].removesuffix("<|start|>assistant")), True
        text = text[: channel.start()]

    kept: list[str] = []
    start = 0
    inside: str | None = None
    for tag in _TAG.finditer(text):
        name = (tag["name"] or "think").lower()
        closes = tag["slash"] or tag["closing"]
        if inside is None and not closes:
            kept.append(text[start : tag.start()])
            inside = name
        elif closes and inside in (None, name):
            if inside is None:
                # The chat template opened it, so all up to here was reasoning.
                kept.clear()
            inside, start = None, tag.end()
    if inside is None:
        kept.append(text[start:])
    return _tidy("\n".join(kept)), inside is not None or channel is not None


def repeats_itself(text: str) -> bool:
    """Whether `text` ends with the same piece, over and over."""
    return bool(_LOOP.match(text[:-400:-1]))


def _tidy(text: str) -> str:
    return _CONTROL_TOKEN.sub("", text).strip()
