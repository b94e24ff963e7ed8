"""NuTrea (Choi et al., 2023): expansion, then a look ahead into subtrees, from nodes weighted by RF-IEF."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from precompute.trained.batch import Batch, Example
from precompute.trained.parts import Instructions, Network, Relations, Revision, matches, send_both_ways
from precompute.trained.settings import NuTreaSettings


class Rarity:
    """IEF: how few training nodes are the head, or the tail, of each relation."""

    def __init__(
        self, nodes: int = 1, heads: dict[str, int] | None = None, tails: dict[str, int] | None = None
    ) -> None:
        self.nodes, self.heads, self.tails = int(nodes), Counter(heads), Counter(tails)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Rarity":
        heads = Counter(name for example in examples for _, name in {edge[:2] for edge in example.edges})
        tails = Counter(name for example in examples for name, _ in {edge[1:] for edge in example.edges})
        return cls(sum(len(example.nodes) - len(example.seeds) + 1 for example in examples), heads, tails)

    def weights(self, names: Sequence[str]) -> Tensor:
        """A row for heads and one for tails. The self loop, last, weighs nothing: every node has it."""
        rows = [[math.log(self.nodes / max(1, role[name])) for name in names] for role in (self.heads, self.tails)]
        return torch.tensor([[*row, 0.0] for row in rows]).clamp(min=0)


def backup(batch: Batch, matched: Tensor, depth: int, backwards: bool = False) -> Tensor:
    """The best match within `depth` edges below each neighbour of a source. As upstream, that frontier never moves."""
    near, far = (batch.tail, batch.head) if backwards else (batch.head, batch.tail)
    frontier, within = batch.is_seed, [torch.zeros_like(batch.is_seed)]
    for _ in range(depth):
        frontier = batch.per_node(far, (frontier[near] & (near != far)).float()) > 0
        within.append(within[-1] | frontier)
    offered = matched.flatten(1)
    for reached in reversed(within[1:]):
        best = offered.new_zeros(len(reached), offered.shape[1])
        pooled = best.scatter_reduce(0, near[:, None].expand_as(offered), offered, "amax") * reached[:, None]
        offered = pooled[far]
    return pooled


def _two_maps(inputs: int, settings: NuTreaSettings) -> nn.Module:
    width = settings.width
    return nn.Sequential(
        nn.Dropout(settings.dropout), nn.Linear(inputs * width, width), nn.ReLU(), nn.Linear(width, width)
    )


class Layer(nn.Module):
    def __init__(self, settings: NuTreaSettings) -> None:
        super().__init__()
        self._settings = settings
        self.expansion_map = nn.Linear(settings.width, settings.width)
        self.backup_map = nn.Linear(settings.width, settings.width)
        self.expand = _two_maps(2 * settings.instructions + 1, settings)
        self.back_up = _two_maps(2 * settings.constraints + 1, settings)

    def forward(
        self, batch: Batch, belief: Tensor, states: Tensor, instructions: Tensor, relations: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The states after expansion, and after backup."""
        expansions, constraints = instructions.split([self._settings.instructions, self._settings.constraints], 1)
        along, against = map(self.expansion_map, relations)
        expanded = self.expand(torch.cat([states, *send_both_ways(batch, belief, along, against, expansions)], -1))
        pooled = [
            backup(batch, matches(batch, self.backup_map(vectors), constraints), self._settings.backup_depth, backwards)
            for vectors, backwards in zip(relations, (False, True), strict=True)
        ]
        return expanded, self.back_up(torch.cat([expanded, *pooled], -1))


class NuTrea(Network):
    def __init__(self, settings: NuTreaSettings, text_width: int) -> None:
        super().__init__(settings, text_width)
        self._settings = settings
        self.rarity = Rarity()
        self.instructions = Instructions(settings, text_width, settings.instructions)
        self.constraints = Instructions(settings, text_width, settings.constraints)
        self.relations = Relations(settings.width)
        self.start = nn.Linear(settings.width, settings.width)
        self.layers = nn.ModuleList(Layer(settings) for _ in range(settings.layers))
        self.expansion_score = nn.Linear(settings.width, 1)
        self.backup_score = nn.Linear(settings.width, 1)
        self.revision = Revision(settings.width, settings.instructions + settings.constraints)

    def prepare(self, examples: Sequence[Example]) -> None:
        self.rarity = Rarity.of(examples)

    def statistics(self) -> dict[str, Any]:
        return vars(self.rarity)

    def restore(self, statistics: dict[str, Any]) -> None:
        self.rarity = Rarity(statistics["nodes"], statistics["heads"], statistics["tails"])

    def starting_states(self, batch: Batch, relations: tuple[Tensor, Tensor]) -> Tensor:
        weights = self.rarity.weights(batch.relation_names).to(batch.head.device)
        as_head, as_tail = (weight[:, None] * self.start(role) for weight, role in zip(weights, relations, strict=True))
        return batch.per_node(batch.head, as_head[batch.relation]) + batch.per_node(batch.tail, as_tail[batch.relation])

    def forward(self, batch: Batch) -> Tensor:
        instructions = torch.cat([self.instructions(batch), self.constraints(batch)], 1)
        relations = self.relations(batch, self.instructions.project)
        states = self.starting_states(batch, relations)
        for done in range(self._settings.rounds):
            if done:
                instructions = self.revision(batch, instructions, states)
            belief = batch.uniform(batch.is_seed)
            for layer in self.layers:
                expanded, states = layer(batch, belief, states, instructions, relations)
                scores = self.expansion_score(self.dropout(expanded))
                scores = scores + self._settings.backup_weight * self.backup_score(self.dropout(states))
                belief = batch.softmax(scores[:, 0], self.candidates(batch))
        return belief
