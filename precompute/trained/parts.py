"""What the three networks share: instructions, relation vectors, starting states, messages and the loss."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from precompute.trained.batch import Batch, Example
from precompute.trained.settings import TrainSettings

_TINY = 1e-8


class Network(nn.Module):
    def __init__(self, settings: TrainSettings, text_width: int) -> None:
        super().__init__()
        self.text_width = text_width
        self.mask_sources = settings.mask_sources
        self.dropout = nn.Dropout(settings.dropout)

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """Each node's probability of being the answer."""

    def loss(self, batch: Batch) -> Tensor:
        return divergence(batch, batch.uniform(batch.is_gold), self(batch))

    def candidates(self, batch: Batch) -> Tensor:
        return ~batch.is_seed if self.mask_sources else torch.ones_like(batch.is_seed)

    def prepare(self, examples: Sequence[Example]) -> None:
        """A look at the training graphs before training."""

    def statistics(self) -> dict[str, Any]:
        """What `prepare` found, as JSON."""
        return {}

    def restore(self, statistics: dict[str, Any]) -> None:
        """The reverse of `statistics`."""


def divergence(batch: Batch, target: Tensor, predicted: Tensor) -> Tensor:
    """KL(target ‖ predicted), averaged over the batch. A question with no gold node adds nothing."""
    has_gold = batch.per_graph(batch.is_gold.float())[batch.graph] > 0
    return (has_gold * target * ((target + _TINY).log() - (predicted + _TINY).log())).sum() / len(batch)


def _attend(scores: Tensor, mask: Tensor, tokens: Tensor) -> Tensor:
    return (scores.masked_fill(~mask[..., None], -torch.inf).softmax(1) * tokens).sum(1)


class Instructions(nn.Module):
    """Reads the question several times, each time attending to other words."""

    def __init__(self, settings: TrainSettings, text_width: int, count: int, compares: bool = True) -> None:
        super().__init__()
        width, self._compares = settings.width, compares
        self.dropout = nn.Dropout(settings.dropout)
        self.project = nn.Linear(text_width, width)
        self.queries = nn.ModuleList(nn.Linear(width, width) for _ in range(count))
        self.combine = nn.Linear((4 if compares else 2) * width, width)
        self.attention = nn.Linear(width, 1)

    def forward(self, batch: Batch) -> Tensor:
        """Questions × instructions × width."""
        tokens = self.project(batch.question)
        instructions = [torch.zeros_like(tokens[:, 0])]
        for to_query in self.queries:
            last, query = instructions[-1], to_query(self.dropout(tokens[:, 0]))
            parts = [last, query, query - last, query * last] if self._compares else [last, query]
            control = self.combine(self.dropout(torch.cat(parts, -1)))
            scores = self.attention(self.dropout(control[:, None] * tokens))
            instructions.append(_attend(scores, batch.question_mask, tokens))
        return torch.stack(instructions[1:], 1)


class Relations(nn.Module):
    """Vectors from the relations' names, so that a relation unseen in training has one too."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.Linear(width, 1, bias=False)
        self.loop = nn.Parameter(torch.randn(1, width) / width**0.5)

    def forward(self, batch: Batch, project: nn.Module) -> tuple[Tensor, Tensor]:
        """The relations' vectors and their inverses', each followed by the self loop's."""
        tokens, count = project(batch.relation_text), len(batch.relation_names)
        vectors = _attend(self.attention(tokens), batch.relation_mask, tokens)
        return torch.cat([vectors[:count], self.loop]), torch.cat([vectors[count:], self.loop])


def starting_states(batch: Batch, relations: Tensor) -> Tensor:
    """A node begins as the sum of the relations that touch it."""
    of_edges = relations[batch.relation]
    return (batch.per_node(batch.head, of_edges) + batch.per_node(batch.tail, of_edges)).relu()


def matches(batch: Batch, relations: Tensor, instructions: Tensor) -> Tensor:
    """How each edge's relation answers to each instruction: edges × instructions × width."""
    return (relations[batch.relation, None] * instructions[batch.edge_graph]).relu()


def send(batch: Batch, belief: Tensor, matched: Tensor, backwards: bool = False) -> Tensor:
    """What each node receives. A message carries the sender's probability, not its state."""
    sender, receiver = (batch.tail, batch.head) if backwards else (batch.head, batch.tail)
    return batch.per_node(receiver, belief[sender, None] * matched.flatten(1))


def send_both_ways(batch: Batch, belief: Tensor, along: Tensor, against: Tensor, instructions: Tensor) -> list[Tensor]:
    return [
        send(batch, belief, matches(batch, along, instructions)),
        send(batch, belief, matches(batch, against, instructions), backwards=True),
    ]


class Revision(nn.Module):
    """Moves each instruction, through a gate, towards what the sources' states say of the graph."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.proposals = nn.ModuleList(nn.Linear(3 * width, width, bias=False) for _ in range(count))
        self.gates = nn.ModuleList(nn.Linear(3 * width, width, bias=False) for _ in range(count))

    def forward(self, batch: Batch, instructions: Tensor, states: Tensor) -> Tensor:
        seeds = batch.per_graph(states * batch.is_seed[:, None])
        revised = []
        for instruction, propose, gate in zip(instructions.unbind(1), self.proposals, self.gates, strict=True):
            joined = torch.cat([instruction, seeds, instruction - seeds], -1)
            revised.append(torch.lerp(instruction, propose(joined), gate(joined).sigmoid()))
        return torch.stack(revised, 1)
