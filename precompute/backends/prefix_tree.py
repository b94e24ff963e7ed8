"""Running a causal model on a batch of prompts with every shared prefix computed once.

The prompts form a tree of tokens, which goes through the model as one unpadded sequence. Each token has the position
that it has in its own prompt and attends only to its ancestors, so it sees exactly what it would see alone. Replies
and options are further branches, and a reply that has ended costs nothing more.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from precompute.backends.base import Call
from precompute.backends.local import Job, Tokens

# Architectures whose only notion of order is `position_ids` and the attention mask.
_ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")


def supports(config: Any) -> bool:
    windowed = getattr(config, "sliding_window", None) and getattr(config, "use_sliding_window", True)
    return config.model_type in _ARCHITECTURES and not windowed


def batches(jobs: Sequence[Job], budget: int) -> Iterator[list[int]]:
    """Positions of jobs with like beginnings, so many at a time that their tree stays within `budget` tokens."""
    batch: list[int] = []
    size = 0
    for index in sorted(range(len(jobs)), key=lambda index: jobs[index].prompt):
        job = jobs[index]
        whole = len(job.prompt) + sum(map(len, job.options))
        added = whole - _shared_length(jobs[batch[-1]].prompt, job.prompt) if batch else whole
        if batch and size + added > budget:
            yield batch
            batch, size, added = [], 0, whole
        batch.append(index)
        size += added
    if batch:
        yield batch


def _shared_length(first: Tokens, second: Tokens) -> int:
    differing = (index for index, (ours, theirs) in enumerate(zip(first, second, strict=False)) if ours != theirs)
    return next(differing, min(len(first), len(second)))


class _Tree:
    def __init__(self) -> None:
        self.tokens: Tokens = []
        self.depths: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        self._paths: list[list[int]] = []

    def add(self, tokens: Tokens) -> list[int]:
        """The nodes along `tokens`."""
        path, node = [], -1
        for depth, token in enumerate(tokens):
            node = self._children.setdefault((node, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.depths.append(depth)
            path.append(node)
        self._paths.append(path)
        return path

    def visible(self, device: torch.device) -> torch.Tensor:
        """For each node, which nodes it attends to. An ancestor always has a lower number."""
        together = torch.zeros(len(self.tokens), len(self.tokens), dtype=torch.bool, device=device)
        for path in self._paths:
            nodes = torch.tensor(path, device=device)
            together[nodes] = torch.zeros_like(together[0]).index_fill_(0, nodes, True)
        return together.tril_()


def _forward(network: Any, tokens: Tokens, depths: list[int], visible: torch.Tensor, **more: Any) -> Any:
    mask = torch.zeros(visible.shape, dtype=network.dtype, device=network.device)
    return network(
        input_ids=torch.tensor([tokens], device=network.device),
        position_ids=torch.tensor([depths], device=network.device),
        attention_mask=mask.masked_fill_(~visible, torch.finfo(network.dtype).min)[None, None],
        **more,
    )


def generate(network: Any, jobs: list[Job], ends: Tokens, has_stopped: Callable[[Call, Tokens], bool]) -> list[Tokens]:
    tree, call = _Tree(), jobs[0].call
    tips = torch.tensor([tree.add(job.prompt)[-1] for job in jobs], device=network.device)
    visible = tree.visible(network.device)
    output = _forward(network, tree.tokens, tree.depths, visible, use_cache=True, logits_to_keep=tips)
    replies: list[Tokens] = [[] for _ in jobs]
    live, visible = list(range(len(jobs))), visible[tips]
    while True:
        going_on = []
        for row, token in enumerate(output.logits[0].argmax(-1).tolist()):
            if token not in ends:
                (reply := replies[live[row]]).append(token)
                if len(reply) < call.max_tokens and not has_stopped(call, reply):
                    going_on.append(row)
        if not going_on:
            return replies
        live = [live[row] for row in going_on]
        visible = torch.cat([visible[going_on], torch.eye(len(live), dtype=torch.bool, device=network.device)], dim=1)
        tokens = [replies[index][-1] for index in live]
        depths = [len(jobs[index].prompt) + len(replies[index]) - 1 for index in live]
        output = _forward(network, tokens, depths, visible, use_cache=True, cache=output.cache)


def rank(network: Any, jobs: list[Job]) -> list[list[float]]:
    tree = _Tree()
    readers = [[tree.add(job.prompt + option[:-1])[-len(option) :] for option in job.options] for job in jobs]
    rows = {node: row for row, node in enumerate(sorted({node for job in readers for nodes in job for node in nodes}))}
    kept = torch.tensor(list(rows), device=network.device)
    visible = tree.visible(network.device)
    output = _forward(network, tree.tokens, tree.depths, visible, use_cache=False, logits_to_keep=kept)
    likelihoods = output.logits[0].float().log_softmax(-1)
    return [
        [
            likelihoods[[rows[node] for node in nodes], option].sum().item()
            for nodes, option in zip(of_job, job.options, strict=True)
        ]
        for job, of_job in zip(jobs, readers, strict=True)
    ]
