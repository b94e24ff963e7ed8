"""From calls to tokens and back, for a model whose files are at hand."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from missdiag_core.errors import MissDiagError
from precompute.backends.base import Call, ModelInfo
from precompute.backends.chat import ChatFormat
from precompute.backends.reasoning import MARKS, SplitReply, split_reasoning

Tokens = list[int]


class Vocabulary:
    """A transformers tokenizer, with the model's way of laying out a conversation."""

    def __init__(self, model: ModelInfo) -> None:
        assert model.folder
        self.tokenizer, self._is_mended = load_tokenizer(model.name, model.folder)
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
    def backend_revision(self) -> int:
        """The latest revision of the backends that changed this model's tokens, prompts, option endings or budgets."""
        if self._is_mended:
            return 3
        if not self.chat:
            return 1
        other_layout = not self._own_template or self.chat.needs_more_than_enable_thinking
        other_end = self.ends[:1] != self._declared_ends[:1]
        return 2 if other_layout or other_end or self.chat.thinks or self.chat.may_think else 1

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

    def read(self, reply: Tokens) -> SplitReply:
        """A reply's answer and its reasoning."""
        return split_reasoning(self.decode(reply), opened=bool(self.chat and self.chat.opens_reasoning))


def load_tokenizer(name: str, folder: Path) -> tuple[Any, bool]:
    """The tokenizer, and whether it differs from what transformers gives by default without mistral-common."""
    from transformers import AutoTokenizer

    if (folder / "tekken.json").exists() and not (folder / "tokenizer.json").exists():
        return _from_tekken(name, folder / "tekken.json"), True
    # The tokenizer of mistral-common, which transformers prefers where it is installed, has no template.
    tokenizer = AutoTokenizer.from_pretrained(folder, mistral_format=False)
    # transformers would mend any large vocabulary of a Mistral network, but its pattern is right for Tekken's alone.
    if len(tokenizer) > 100_000 and tokenizer.convert_ids_to_tokens(3) == "[INST]":
        mended = AutoTokenizer.from_pretrained(folder, mistral_format=False, fix_mistral_regex=True)
        if _splitting(mended) != _splitting(tokenizer):
            return mended, True
    return tokenizer, False


def _from_tekken(name: str, file: Path) -> Any:
    """Mistral's own format, in which the template and at times the special tokens are left to its library."""
    from transformers.integrations.mistral import convert_tekken_tokenizer

    with suppress(ImportError):
        if (tokenizer := convert_tekken_tokenizer(str(file))).chat_template:
            return tokenizer
    raise MissDiagError(f"{name}: its tekken.json needs Mistral's library. Run: pip install --upgrade mistral-common")


def _splitting(tokenizer: Any) -> bytes:
    return tokenizer.backend_tokenizer.pre_tokenizer.__getstate__()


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
