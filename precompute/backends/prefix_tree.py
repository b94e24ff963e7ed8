"""Running a causal model on a batch of prompts with every shared prefix computed once.

The prompts form a tree of tokens, which goes through the model as one unpadded sequence. Each token has the position
that it has in its own prompt and attends only to its ancestors, so it sees exactly what it would see alone. Replies
and options are further branches, and a reply that has ended costs nothing more.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from precompute.backends import narrow_attention
from precompute.backends.base import Call
from precompute.backends.local import Job
from precompute.backends.padded import REPLY_ALLOWANCE, SCORED_TOKENS
from precompute.backends.vocabulary import Tokens

TOKEN_BUDGETS = {"cpu": 4096, "cuda": 8192, "mps": 4096}
# Architectures whose only notion of order is `position_ids` and the attention mask.
_ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")
# A full batch on a GPU goes through in one piece, with a mask of 128 MB. One long prompt takes several.
_MASK_CELLS = 8192**2
# On a CPU, attention covers only what a piece sees, so a short one costs less for each token.
_NARROW_PIECE = 512


def supports(network: Any) -> bool:
    """Whether this transformers model can be run as a tree."""
    config = network.config
    windowed = getattr(config, "sliding_window", None) and getattr(config, "use_sliding_window", True)
    return config.model_type in _ARCHITECTURES and not windowed


def batches(jobs: Sequence[Job], budget: int) -> Iterator[list[int]]:
    """Positions of jobs with like beginnings, so many at a time that their tree stays within `budget` tokens."""
    batch: list[int] = []
    size = 0
    for index in sorted(range(len(jobs)), key=lambda index: jobs[index].prompt):
        job = jobs[index]
        whole = len(job.prompt) + sum(map(len, job.options))
        added = whole - shared_length(jobs[batch[-1]].prompt, job.prompt) if batch else whole
        replies = (len(batch) + 1) * job.call.max_tokens
        if batch and (size + added > budget or replies > REPLY_ALLOWANCE * budget):
            yield batch
            batch, size, added = [], 0, whole
        batch.append(index)
        size += added
    if batch:
        yield batch


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """How many tokens two prompts have in common at their start."""
    differing = (index for index, (ours, theirs) in enumerate(zip(first, second, strict=False)) if ours != theirs)
    return next(differing, min(len(first), len(second)))


class _Tree:
    """Nodes are numbered as they are added, so an ancestor always has a lower number."""

    def __init__(self) -> None:
        self.tokens: Tokens = []
        self.depths: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        self._paths: list[list[int]] = []
        self._path_through: list[int] = []

    def add(self, tokens: Tokens) -> list[int]:
        """The nodes along `tokens`."""
        path, node = [], -1
        for depth, token in enumerate(tokens):
            node = self._children.setdefault((node, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.depths.append(depth)
                self._path_through.append(len(self._paths))
            path.append(node)
        self._paths.append(path)
        return path

    def visible(self, nodes: Sequence[int], width: int, device: torch.device) -> torch.Tensor:
        """For each of `nodes`, which of the first `width` nodes it attends to: those before it on any of its paths."""
        paths, rows = torch.tensor([self._path_through[node] for node in nodes]).unique(return_inverse=True)
        on_path = torch.zeros(len(paths), len(self.tokens), dtype=torch.bool)
        for row, path in enumerate(paths.tolist()):
            on_path[row, self._paths[path]] = True
        earlier = torch.arange(width, device=device) <= torch.tensor(nodes, device=device)[:, None]
        return on_path[:, :width].to(device)[rows.to(device)] & earlier


def _forward(network: Any, tokens: Tokens, depths: list[int], visible: torch.Tensor, **more: Any) -> Any:
    if narrow_attention.is_installed(network):
        more["seen"] = visible.any(0).nonzero()[:, 0]
        visible = visible[:, more["seen"]]
    mask = torch.zeros(visible.shape, dtype=network.dtype, device=network.device)
    return network(
        input_ids=torch.tensor([tokens], device=network.device),
        position_ids=torch.tensor([depths], device=network.device),
        attention_mask=mask.masked_fill_(~visible, torch.finfo(network.dtype).min)[None, None],
        **more,
    )


def _read(network: Any, tree: _Tree, wanted: list[int], keep_cache: bool) -> Iterator[tuple[list[int], Any]]:
    """Runs the tree in pieces, so that neither the mask nor the logits grow without bound.

    `wanted` are the nodes whose logits are needed, in rising order. Yields those in each piece, with its output.
    """
    size = len(tree.tokens)
    piece = max(1, _MASK_CELLS // size)
    if narrow_attention.is_installed(network):
        piece = min(piece, _NARROW_PIECE)
    start, cache = 0, None
    while start < size:
        first = bisect_left(wanted, start)
        beyond = wanted[first + SCORED_TOKENS] if first + SCORED_TOKENS < len(wanted) else size
        end = min(start + piece, beyond)
        nodes = wanted[first : bisect_left(wanted, end)]
        output = _forward(
            network,
            tree.tokens[start:end],
            tree.depths[start:end],
            tree.visible(range(start, end), end, network.device),
            use_cache=keep_cache or end - start < size,
            cache=cache,
            # A tensor would be on the first GPU, and could not index the states on the last.
            logits_to_keep=[node - start for node in nodes],
        )
        yield nodes, output
        start, cache = end, output.cache if end < size else None


def generate(network: Any, jobs: list[Job], ends: Tokens, has_stopped: Callable[[Call, Tokens], bool]) -> list[Tokens]:
    """Greedy replies, without their end token."""
    tree, call = _Tree(), jobs[0].call
    tips = [tree.add(job.prompt)[-1] for job in jobs]
    first_tokens: dict[int, int] = {}
    for nodes, output in _read(network, tree, sorted(set(tips)), keep_cache=True):
        first_tokens.update(zip(nodes, output.logits[0].argmax(-1).tolist(), strict=True))
    chosen = [first_tokens[tip] for tip in tips]
    replies: list[Tokens] = [[] for _ in jobs]
    live, visible = list(range(len(jobs))), tree.visible(tips, len(tree.tokens), network.device)
    while True:
        going_on = []
        for row, token in enumerate(chosen):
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
        chosen = output.logits[0].argmax(-1).tolist()


def rank(network: Any, jobs: list[Job], _budget: int) -> list[list[float]]:
    """The log-likelihood of each option of each job."""
    tree = _Tree()

    def steps(prompt: Tokens, option: Tokens) -> list[tuple[int, int]]:
        """Each token of the option, after the node that predicts it."""
        return list(zip(tree.add(prompt + option[:-1])[-len(option) :], option, strict=True))

    options = [[steps(job.prompt, option) for option in job.options] for job in jobs]
    needed = {step for of_job in options for option in of_job for step in option}
    likelihood: dict[tuple[int, int], float] = {}
    for nodes, output in _read(network, tree, sorted({node for node, _ in needed}), keep_cache=False):
        rows = {node: row for row, node in enumerate(nodes)}
        if here := [step for step in needed if step[0] in rows]:
            table = output.logits[0].float().log_softmax(-1)
            found = table[[rows[node] for node, _ in here], [token for _, token in here]]
            likelihood.update(zip(here, found.tolist(), strict=True))
    return [[sum(likelihood[step] for step in option) for option in of_job] for of_job in options]
