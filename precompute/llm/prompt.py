"""A pipeline's prompts, and how they are laid out for a kind of model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

Fields = Mapping[str, str]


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
    """`generate` parses what the model writes; `rank` compares the likelihoods of the allowed replies."""
    examples: int
    max_tokens: int
    max_calls: int

    def lay_out(self, prompt: Prompt, fields: Fields, reply_format: str, examples: bool) -> tuple[str, tuple[str, ...]]:
        """The instructions and the turns."""
        write = partial(_labelled, cue=prompt.cue) if self.chat else prompt.brief.format_map
        shots = prompt.examples[: self.examples if examples else 0]
        turns = (*(turn for asked, told in shots for turn in (write(asked), told)), write(fields))
        return f"{prompt.task} {reply_format}".strip() if self.chat else "", turns


def _labelled(fields: Fields, cue: str) -> str:
    def line(name: str, value: str) -> str:
        gap = "\n" if name in ("facts", "options") or "\n" in value else " "
        return f"{name.replace('_', ' ').capitalize()}:{gap}{value}"

    # Given the facts last, a small model goes on with the list instead of answering.
    names = sorted(fields, key=lambda name: name not in ("facts", "evidence"))
    return "\n".join(filter(None, [*(line(name, fields[name]) for name in names), cue]))
