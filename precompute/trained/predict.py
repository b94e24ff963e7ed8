"""From a network's probabilities to answers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from precompute.backends.encoder import TextEncoder
from precompute.trained.batch import Batch, Encode, Example
from precompute.trained.parts import Network

# Nodes that are alike in structure differ by rounding alone, which must not decide their order.
_DECIMALS = 5


class CachedEncoder:
    """The encoder is frozen, so each text is read once."""

    def __init__(self, encoder: TextEncoder, alone: bool = False) -> None:
        """With `alone`, no two texts share a batch, so that not even rounding depends on the other texts."""
        self._encoder, self._alone = encoder, alone
        self._states: dict[str, Tensor] = {}

    def __call__(self, texts: Sequence[str]) -> list[Tensor]:
        new = [text for text in dict.fromkeys(texts) if text not in self._states]
        for group in [[text] for text in new] if self._alone else [new]:
            self._states.update(zip(group, self._encoder.token_states(group), strict=True))
        return [self._states[text] for text in texts]


@contextmanager
def sums_in_order() -> Iterator[None]:
    """Otherwise a GPU adds a node's messages in whatever order they arrive, and rounds differently each time."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("warn")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


@torch.no_grad()
@sums_in_order()
def probabilities(network: Network, examples: Sequence[Example], encode: Encode, device: str) -> list[dict[str, float]]:
    """For each example, its nodes by falling probability; none if it has no source to start from."""
    seeded = [example for example in examples if example.seeds]
    values = iter(network.eval()(Batch.of(seeded, encode).to(device)).tolist() if seeded else [])
    found = [{node: round(next(values), _DECIMALS) for node in each.nodes if each.seeds} for each in examples]
    return [dict(sorted(each.items(), key=lambda item: -item[1])) for each in found]


def answer_nodes(ranked: Mapping[str, float], threshold: float) -> list[str]:
    """The likeliest nodes, up to the one that takes their sum past `threshold`."""
    chosen, total = [], 0.0
    for node, probability in ranked.items():
        if total > threshold or not probability or probability < (1 - threshold) / len(ranked):
            break
        chosen.append(node)
        total += probability
    return chosen
