"""From calls to tokens and back, for a model whose files are at hand."""

import json
from pathlib import Path
from typing import Any

from precompute.backends.base import Call, ModelInfo
from precompute.backends.chat import ChatFormat
from precompute.backends.reasoning import MARKS, Parts, split_reasoning

Tokens = list[int]


class Vocabulary:
    """A transformers tokenizer, with the model's way of laying out a conversation."""

    def __init__(self, model: ModelInfo) -> None:
        from transformers import AutoTokenizer

        assert model.folder
        self.tokenizer: Any = AutoTokenizer.from_pretrained(model.folder)
        self._encoder_decoder = model.encoder_decoder
        self._own_template = self.tokenizer.chat_template
        self.tokenizer.chat_template = self._own_template or _processor_template(model.folder)
        is_chat = self.tokenizer.chat_template and not model.encoder_decoder
        self.chat = ChatFormat(self.tokenizer, model.thinking) if is_chat else None

        self._declared_ends = _distinct([self.tokenizer.eos_token_id, *_generation_ends(model.folder)])
        self.ends = _distinct([self.chat.end_of_turn() if self.chat else None, *self._declared_ends])
        """The tokens that end a reply. The first is the one that the model is trained to write."""

        added = self.tokenizer.added_tokens_decoder
        special = {token: entry.content for token, entry in added.items() if entry.special}
        self._marks = {token for token, text in special.items() if any(mark.startswith(text) for mark in MARKS)}
        self._unwritten = special.keys() - self._marks

    @property
    def needs_revision_2(self) -> bool:
        """Whether revision 1 of the backends gave this model other prompts, option endings or budgets."""
        if not self.chat:
            return False
        other_layout = not self._own_template or self.chat.needs_more_than_enable_thinking
        return other_layout or self.ends[:1] != self._declared_ends[:1] or self.chat.thinks or self.chat.may_think

    def render(self, call: Call) -> str:
        """The prompt as text."""
        return self.chat.render(call) if self.chat else call.plain_text()

    def encode(self, prompt: str) -> Tokens:
        """A rendered prompt, whole."""
        return self.tokenizer.encode(prompt, add_special_tokens=not self.chat, truncation=False)

    def encode_option(self, option: str) -> Tokens:
        """An option as a whole reply, with its end."""
        text = option if self.chat or self._encoder_decoder else f" {option}"
        return [*self.tokenizer.encode(text, add_special_tokens=False), *self.ends[:1]]

    def decode(self, tokens: Tokens) -> str:
        """The text, with no special tokens but those that mark reasoning."""
        marked = not self._marks.isdisjoint(tokens)
        kept = [token for token in tokens if token not in self._unwritten] if marked else tokens
        return self.tokenizer.decode(kept, skip_special_tokens=not marked, clean_up_tokenization_spaces=False)

    def read(self, reply: Tokens) -> Parts:
        """A reply's answer and its reasoning."""
        return split_reasoning(self.decode(reply), opened=bool(self.chat and self.chat.opens_reasoning))


def _processor_template(folder: Path) -> str | None:
    """Some multimodal checkpoints keep their template with the processor, where the tokenizer does not look."""
    file = folder / "chat_template.json"
    return json.loads(file.read_bytes()).get("chat_template") if file.exists() else None


def _generation_ends(folder: Path) -> list[int | None]:
    from transformers import GenerationConfig

    try:
        declared = GenerationConfig.from_pretrained(folder).eos_token_id
    except OSError:
        return []
    return declared if isinstance(declared, list) else [declared]


def _distinct(tokens: list[int | None]) -> Tokens:
    return list(dict.fromkeys(token for token in tokens if token is not None))
