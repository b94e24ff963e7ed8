"""A pipeline's prompts, and how they are laid out for a kind of model."""

from collections.abc import Mapping
from dataclasses import dataclass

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
        write = _labelled if self.chat else prompt.brief.format_map
        shots = prompt.examples[: self.examples if examples else 0]
        turns = (*(turn for asked, told in shots for turn in (write(asked), told)), write(fields))
        return f"{prompt.task} {reply_format}".strip() if self.chat else "", turns


def _labelled(fields: Fields) -> str:
    def line(name: str, value: str) -> str:
        gap = "\n" if name in ("facts", "options") or "\n" in value else " "
        return f"{name.replace('_', ' ').capitalize()}:{gap}{value}"

    return "\n".join(line(name, value) for name, value in fields.items())
