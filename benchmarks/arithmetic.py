"""How fast this machine multiplies float32 matrices, and how much multiplying a sweep's calls take."""

import json
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch

from precompute.backends.base import ModelInfo
from precompute.backends.prefix_tree import shared_length
from precompute.backends.vocabulary import Tokens


class Work(NamedTuple):
    """One call."""

    prompt: Tokens
    replies: list[int]
    """The length of its reply, or of each option, with the end token."""


def peak_rate() -> float:
    """Operations a second on all cores: the best of NumPy and PyTorch, on large square matrices."""
    rates = []
    for size in (1024, 2048):
        matrix = np.random.default_rng(0).random((size, size), dtype=np.float32)
        for each in (matrix, torch.from_numpy(matrix)):
            rates.append(2 * size**3 / _best_seconds(each.__matmul__, each))
    return max(rates)


def _best_seconds(multiply: Callable[[Any], Any], matrix: Any) -> float:
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        multiply(matrix)
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def operations(model: ModelInfo, calls: Iterable[Work]) -> int:
    """Two for each multiply-add in the weights and in attention. Nothing is counted for padding or for repeats."""
    assert model.folder
    config = json.loads((model.folder / "config.json").read_bytes())
    if config["model_type"] == "t5":
        return 2 * sum(_of_t5(config, call) for call in calls)
    if config["model_type"] == "llama":
        return 2 * _of_llama(config, sorted(calls))
    raise SystemExit(f"The operations of {config['model_type']} cannot be counted, only those of t5 and llama.")


def _of_t5(config: dict[str, Any], call: Work) -> int:
    """As `packed_t5` runs it, which spares the prompt's keys and values."""
    width, inner, length = config["d_model"], config["num_heads"] * config["d_kv"], len(call.prompt)
    feed_forward = (3 if "gated" in config.get("feed_forward_proj", "") else 2) * width * config["d_ff"]
    to_encode = config["num_layers"] * (4 * width * inner + feed_forward + 2 * length * inner)
    to_decode = config["num_decoder_layers"] * (8 * width * inner + feed_forward + 2 * length * inner)
    return length * to_encode + sum(call.replies) * (to_decode + width * config["vocab_size"])


def _of_llama(config: dict[str, Any], calls: list[Work]) -> int:
    """A prefix that several prompts share is counted once."""
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    shared_width = width // config["num_attention_heads"] * config["num_key_value_heads"]
    weights = layers * width * (2 * width + 2 * shared_width + 3 * config["intermediate_size"])
    total = 0
    before: Tokens = []
    for prompt, replies in calls:
        positions = [*range(shared_length(before, prompt), len(prompt))]
        positions += [len(prompt) + at for length in replies for at in range(length - 1)]
        total += len(positions) * weights + 2 * layers * width * sum(positions)
        total += sum(replies) * width * config["vocab_size"]
        before = prompt
    return total


if __name__ == "__main__":
    print(f"{peak_rate() / 1e9:.0f} GFLOP/s")
