"""The frozen sentence encoder that retrieval, semantic matching, the prose reader and the trained models share."""

import json
import os
import tempfile
import weakref
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel

from missdiag_core.errors import MissDiagError
from precompute.backends.network import load_network
from precompute.backends.vocabulary import load_tokenizer
from precompute.backends.weights import loading, model_files

Vector = NDArray[np.float32]

_BATCH = 64
_BATCH_TOKENS, _BATCH_ROWS = 256, 16
_PAIRS_AT_ONCE = 256


class TextEncoder:
    """Runs on the CPU wherever the rest does, so that a text has one encoding."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        folder, self.revision = model_files(name, revision)
        self._pools_first = _pools_first(name, folder)
        with loading(name):
            self._tokenizer, _ = load_tokenizer(name, folder)
            self._network = load_network(AutoModel, name, folder, torch.float32)
        self.width: int = self._network.config.hidden_size
        self._longest: int = self._network.config.max_position_embeddings
        self._offsets: dict[int, dict[str, int]] = {}
        """For each window, where each text's vector is in the file."""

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

    def similarities(self, pairs: Sequence[tuple[str, str]], window: int | None = None) -> list[float]:
        """The cosine of each pair, which does not depend on the other pairs. A text is embedded once in a process.

        A text of more than `window` tokens, or than the model takes, is read in parts and never cut short.
        """
        window = min(window or self._longest, self._longest)
        offsets = self._offsets.setdefault(window, {})
        offsets |= self._store([text for text in dict.fromkeys(chain(*pairs)) if text not in offsets], window)
        cosines: list[float] = []
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            some = pairs[start : start + _PAIRS_AT_ONCE]
            vectors = {text: self._stored(offsets[text]) for text in set(chain(*some))}
            firsts, seconds = (np.stack([vectors[text] for text in side]) for side in zip(*some, strict=True))
            # Not a matrix product, whose rounding can depend on a row's position.
            cosines += (firsts * seconds).sum(axis=1).tolist()
        return cosines

    @cached_property
    def _file(self) -> IO[bytes]:
        """A benchmark of WebQSP's size has millions of triples, whose vectors would fill the memory."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _stored(self, offset: int) -> Vector:
        self._file.seek(offset)
        return np.frombuffer(self._file.read(4 * self.width), np.float32)

    def _store(self, texts: Sequence[str], window: int) -> dict[str, int]:
        """Writes each text's unit vector to the file, and returns where."""
        parts_of = {text: self._parts(text, window) for text in texts}
        vectors = self._embed({part: length for parts in parts_of.values() for part, length in parts})
        self._file.seek(0, os.SEEK_END)
        offsets = {}
        for text, parts in parts_of.items():
            total = np.sum([length * vectors[part] for part, length in parts], axis=0)
            offsets[text] = self._file.tell()
            self._file.write((total / (np.linalg.norm(total) or 1)).astype(np.float32).tobytes())
        return offsets

    def _parts(self, text: str, window: int) -> list[tuple[str, int]]:
        """The parts that are read apart, with their lengths in tokens."""
        if (length := self.length(text)) <= window:
            return [(text, length)]
        middle = len(text) // 2
        space = text.rfind(" ", middle // 2 + 1, middle + 1)
        cut = space if space > 0 else middle
        return self._parts(text[:cut], window) + self._parts(text[cut:], window)

    def _embed(self, lengths: dict[str, int]) -> dict[str, Vector]:
        by_length: dict[int, list[str]] = {}
        for text, length in lengths.items():
            by_length.setdefault(length, []).append(text)
        vectors = {}
        for length, alike in by_length.items():
            # Rounding follows a batch's shape, so the text's own length fixes that, and copies fill what is spare.
            rows = max(1, min(_BATCH_ROWS, _BATCH_TOKENS // length))
            for start in range(0, len(alike), rows):
                batch = alike[start : start + rows]
                states = self.token_states(batch + batch[:1] * (rows - len(batch)))
                for text, each in zip(batch, states, strict=False):
                    vectors[text] = (each[0].clone() if self._pools_first else each.mean(0)).numpy()
        return vectors


shared_encoder = cache(TextEncoder)


def _pools_first(name: str, folder: Path) -> bool:
    """Whether the model was trained to be read at its first token, and not as the mean of all."""
    try:
        config = json.loads((folder / "1_Pooling" / "config.json").read_bytes())
    except FileNotFoundError:
        return False
    except (OSError, ValueError) as error:
        raise MissDiagError(f"{name}: its 1_Pooling/config.json cannot be read.") from error
    flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on]
    mode = config.get("pooling_mode") or " and ".join(flags)
    if mode not in ("mean", "mean_tokens", "cls", "cls_token"):
        raise MissDiagError(f"{name}: an embedder must pool by the mean or the first token, and this one by {mode}.")
    return mode.startswith("cls")
