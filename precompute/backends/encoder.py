"""The frozen sentence encoder that semantic matching and the trained models share."""

from collections.abc import Sequence
from functools import cache

import torch
from transformers import AutoModel

from precompute.backends.network import load_network
from precompute.backends.vocabulary import load_tokenizer
from precompute.backends.weights import loading, model_files

_BATCH = 64
_PAIRS_AT_ONCE = 256


class TextEncoder:
    """Runs on the CPU wherever the rest does, so that a text has one encoding."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        folder, self.revision = model_files(name, revision)
        with loading(name):
            self._tokenizer, _ = load_tokenizer(name, folder)
            self._network = load_network(AutoModel, name, folder, torch.float32)
        self.width: int = self._network.config.hidden_size
        self._longest: int = self._network.config.max_position_embeddings

    def length(self, text: str) -> int:
        """In tokens."""
        return len(self._tokenizer.encode(text))

    def fits(self, text: str) -> bool:
        return self.length(text) <= self._longest

    def can_read(self, text: str) -> bool:
        """Texts made of unknown tokens would all look alike."""
        return self.fits(text) and self._tokenizer.unk_token_id not in self._tokenizer.encode(text)

    def token_states(self, texts: Sequence[str]) -> list[torch.Tensor]:
        """The last layer's state of each token. Only texts of one length share a batch, so padding plays no part."""
        by_length: dict[int, list[tuple[int, list[int]]]] = {}
        for index, text in enumerate(texts):
            tokens = self._tokenizer.encode(text)
            by_length.setdefault(len(tokens), []).append((index, tokens))
        states: dict[int, torch.Tensor] = {}
        for alike in by_length.values():
            for start in range(0, len(alike), _BATCH):
                indexes, rows = zip(*alike[start : start + _BATCH], strict=True)
                with torch.no_grad():
                    states.update(zip(indexes, self._network(torch.tensor(rows)).last_hidden_state, strict=True))
        return [states[index] for index in range(len(texts))]

    def similarities(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The cosine of the mean token states, which is how sentence-transformers pools them."""
        texts = sorted({text for pair in pairs for text in pair})
        means = dict(zip(texts, (states.mean(0) for states in self.token_states(texts)), strict=True))
        cosines: list[float] = []
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            sides = zip(*pairs[start : start + _PAIRS_AT_ONCE], strict=True)
            firsts, seconds = (torch.stack([means[text] for text in side]) for side in sides)
            cosines += torch.cosine_similarity(firsts, seconds, dim=1).tolist()
        return cosines


shared_encoder = cache(TextEncoder)
