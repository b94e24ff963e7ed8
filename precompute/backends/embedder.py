"""Sentence embeddings for retrieval. A text is embedded once in a process, however many graphs and systems hold it."""

import json
import os
import tempfile
import weakref
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from missdiag_core.errors import MissDiagError
from precompute.backends.encoder import shared_encoder
from precompute.backends.weights import model_files

Vectors = NDArray[np.float32]

_WINDOW_TOKENS = 256
_BATCH_TOKENS, _BATCH_ROWS = 256, 16


class Embedder:
    def __init__(self, name: str, revision: str | None) -> None:
        self._pools_first = _pools_first(name, model_files(name, revision)[0])
        self._encoder = shared_encoder(name, revision)
        # A benchmark of WebQSP's size has millions of triples, whose vectors would fill the memory.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets: dict[str, int] = {}

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        """The cosine of `query` with each text, which does not depend on the other texts."""
        self._add([text for text in dict.fromkeys([query, *texts]) if text not in self._offsets])
        vectors = np.stack([self._stored(text) for text in (query, *texts)])
        # Not a matrix product, whose rounding can depend on a row's position.
        return (vectors[1:] * vectors[0]).sum(axis=1).tolist()

    def _stored(self, text: str) -> Vectors:
        self._file.seek(self._offsets[text])
        return np.frombuffer(self._file.read(4 * self._encoder.width), np.float32)

    def _add(self, texts: Sequence[str]) -> None:
        windows = {text: self._windows(text) for text in texts}
        vectors = self._embed({window: length for parts in windows.values() for window, length in parts})
        self._file.seek(0, os.SEEK_END)
        for text, parts in windows.items():
            total = np.sum([length * vectors[window] for window, length in parts], axis=0)
            offset = self._file.tell()
            self._file.write((total / (np.linalg.norm(total) or 1)).astype(np.float32).tobytes())
            self._offsets[text] = offset

    def _windows(self, text: str) -> list[tuple[str, int]]:
        """The parts that are read apart, with their lengths in tokens. A long text is never cut short."""
        if (length := self._encoder.length(text)) <= _WINDOW_TOKENS and self._encoder.fits(text):
            return [(text, length)]
        middle = len(text) // 2
        space = text.rfind(" ", middle // 2 + 1, middle + 1)
        cut = space if space > 0 else middle
        return self._windows(text[:cut]) + self._windows(text[cut:])

    def _embed(self, lengths: dict[str, int]) -> dict[str, Vectors]:
        by_length: dict[int, list[str]] = {}
        for text, length in lengths.items():
            by_length.setdefault(length, []).append(text)
        vectors = {}
        for length, alike in by_length.items():
            # Rounding follows a batch's shape, so the text's own length fixes that, and copies fill what is spare.
            rows = max(1, min(_BATCH_ROWS, _BATCH_TOKENS // length))
            for start in range(0, len(alike), rows):
                batch = alike[start : start + rows]
                states = self._encoder.token_states(batch + batch[:1] * (rows - len(batch)))
                for text, each in zip(batch, states, strict=False):
                    vectors[text] = (each[0].clone() if self._pools_first else each.mean(0)).numpy()
        return vectors


shared_embedder = cache(Embedder)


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
