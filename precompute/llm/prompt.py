"""A pipeline's prompts, and how they are laid out for a kind of model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

Fields = Mapping[str, str]

SMALL_MODEL_TOKENS = 64
"""Small models that are given room for thousands of tokens fill it by repeating themselves."""
_TRIPLE = re.compile(r"^(.+) -> (.+) -> (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Prompt:
    name: str
    """The step's name in traces."""
    task: str
    """The instructions for a chat model."""
    brief: str
    """The whole prompt for an encoder-decoder model, which does better with few words: a template over the fields."""
    examples: tuple[tuple[Fields, str], ...] = ()
    cue: str = ""
    """The last line of each turn, for a chat model."""


@dataclass(frozen=True)
class Style:
    chat: bool
    mode: str
    """`generate` parses what the model writes, `schema` holds it to JSON, and `rank` compares likelihoods."""
    examples: int
    max_tokens: int
    max_calls: int
    instructions: str = ""

    def instructed(self, prompt: Prompt) -> Prompt:
        """With the user's own sentence, for a prompt that may give the final answer."""
        if not self.instructions:
            return prompt
        literal = self.instructions.replace("{", "{{").replace("}", "}}")
        return replace(prompt, task=f"{prompt.task} {self.instructions}", brief=f"{literal}\n{prompt.brief}")

    def lay_out(self, prompt: Prompt, fields: Fields, reply_format: str, examples: bool) -> tuple[str, tuple[str, ...]]:
        """The instructions and the turns."""
        shots = prompt.examples[: self.examples if examples else 0]
        if self.chat:
            turns = (turn for asked, told in shots for turn in (_labelled(asked, prompt.cue), told))
            return f"{prompt.task} {reply_format}".strip(), (*turns, _labelled(fields, prompt.cue))
        turns = (turn for asked, told in shots for turn in (prompt.brief.format_map(_as_sentences(asked)), told))
        return "", (*turns, prompt.brief.format_map(fields))


def write_triple(triple: Sequence[str], chat: bool = True) -> str:
    """A chat model is shown where each part ends. An encoder-decoder does better with a sentence."""
    return ("{} -> {} -> {}" if chat else "{} {} {}.").format(*triple)


def _as_sentences(example: Fields) -> Fields:
    return {name: _TRIPLE.sub(lambda line: write_triple(line.groups(), False), text) for name, text in example.items()}


def _labelled(fields: Fields, cue: str) -> str:
    def line(name: str, value: str) -> str:
        gap = "\n" if name in ("facts", "options") or "\n" in value else " "
        return f"{name.replace('_', ' ').capitalize()}:{gap}{value}"

    # Given the facts last, a small model goes on with the list instead of answering.
    names = sorted(fields, key=lambda name: name not in ("facts", "evidence"))
    return "\n".join(filter(None, [*(line(name, fields[name]) for name in names), cue]))
