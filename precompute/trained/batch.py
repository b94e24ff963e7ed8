"""Graphs as tensors. A batch is the disjoint union of its graphs, so nothing is padded but text."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from missdiag_core.protocol.graph import nodes_of
from missdiag_core.protocol.hashing import hasher
from precompute.contract import SystemInput

Encode = Callable[[Sequence[str]], list[Tensor]]
"""The frozen state of each token of each text."""


def relation_text(name: str) -> str:
    """`people.person.place_of_birth` becomes `person place of birth`. A name with spaces is words already."""
    fields = name if " " in name else " ".join(name.replace("/", ".").replace("__", ".").split(".")[-2:])
    return " ".join(fields.replace("_", " ").split())


def inverse_text(text: str) -> str:
    return " ".join(reversed(text.split()))


@dataclass(frozen=True)
class Example:
    """One graph, in an order that depends on neither the order of its input nor its answers."""

    question: str
    nodes: list[str]
    edges: list[tuple[int, str, int]]
    seeds: list[int]
    gold: list[int]

    @classmethod
    def of(cls, task: SystemInput, gold: Collection[str] = ()) -> Self:
        inventory = {*task.source_ids, *nodes_of(task.edges), *(task.node_ids or ())}
        nodes = sorted(inventory, key=hasher("node", task.question))
        index = {node: position for position, node in enumerate(nodes)}
        edges = sorted((index[head], task.label(relation), index[tail]) for head, relation, tail in task.edges)
        seeds = sorted({index[source] for source in task.source_ids})
        return cls(task.question, nodes, edges, seeds, sorted(index[node] for node in gold))

    def texts(self) -> list[str]:
        relations = {relation_text(relation) for _, relation, _ in self.edges}
        return [self.question, *sorted(relations), *sorted(map(inverse_text, relations))]


@dataclass(frozen=True)
class Batch:
    relation_names: list[str]
    """An edge's relation is a position here. The position after the last is the self loop that every node has."""
    question: Tensor
    question_mask: Tensor
    relation_text: Tensor
    """The relations' token states, then those of their inverses."""
    relation_mask: Tensor
    head: Tensor
    relation: Tensor
    tail: Tensor
    graph: Tensor
    """For each node, the question that it belongs to."""
    is_seed: Tensor
    is_gold: Tensor

    @classmethod
    def of(cls, examples: Sequence[Example], encode: Encode) -> Self:
        names = sorted({relation for example in examples for _, relation, _ in example.edges})
        number = {name: position for position, name in enumerate(names)}
        edges: list[tuple[int, int, int]] = []
        graph: list[int] = []
        seeds, gold = [], []
        for position, example in enumerate(examples):
            start = len(graph)
            edges += [(start + head, number[relation], start + tail) for head, relation, tail in example.edges]
            seeds += [start + node for node in example.seeds]
            gold += [start + node for node in example.gold]
            graph += [position] * len(example.nodes)
        edges += [(node, len(names), node) for node in range(len(graph))]

        def flags(nodes: list[int]) -> Tensor:
            return torch.zeros(len(graph), dtype=torch.bool).index_fill_(0, torch.tensor(nodes, dtype=torch.long), True)

        texts = [relation_text(name) for name in names]
        questions = _padded(encode([example.question for example in examples]))
        relations = _padded(encode([*texts, *map(inverse_text, texts)])) if names else [part[:0] for part in questions]
        head, relation, tail = torch.tensor(edges).T.contiguous()
        tensors = [*questions, *relations, head, relation, tail, torch.tensor(graph), flags(seeds), flags(gold)]
        return cls(names, *tensors)

    def __len__(self) -> int:
        return len(self.question)

    def to(self, device: str) -> Self:
        tensors = [getattr(self, field.name).to(device) for field in fields(self)[1:]]
        return type(self)(self.relation_names, *tensors)

    @cached_property
    def edge_graph(self) -> Tensor:
        return self.graph[self.head]

    @cached_property
    def is_loop(self) -> Tensor:
        """The added self loops, as against any that the data has."""
        return self.relation == len(self.relation_names)

    def per_graph(self, values: Tensor) -> Tensor:
        """The sum over each question's nodes."""
        return values.new_zeros(len(self), *values.shape[1:]).index_add(0, self.graph, values)

    def per_node(self, receivers: Tensor, values: Tensor) -> Tensor:
        """The sum of the edges' values at the node that receives each."""
        return values.new_zeros(len(self.graph), *values.shape[1:]).index_add(0, receivers, values)

    def uniform(self, nodes: Tensor) -> Tensor:
        """Equal shares among each question's marked nodes; all zero for a question with none."""
        return nodes / self.per_graph(nodes.float()).clamp(min=1)[self.graph]

    def softmax(self, scores: Tensor, allowed: Tensor) -> Tensor:
        """Over each question's allowed nodes; all zero for a question with none."""
        scores = scores.masked_fill(~allowed, -1e30)
        highest = scores.new_full((len(self),), -1e30).scatter_reduce(0, self.graph, scores.detach(), "amax")
        weights = (scores - highest[self.graph]).exp() * allowed
        return weights / self.per_graph(weights).clamp(min=1)[self.graph]


def _padded(states: list[Tensor]) -> list[Tensor]:
    lengths = torch.tensor([len(each) for each in states])
    return [pad_sequence(states, batch_first=True), torch.arange(int(lengths.max())) < lengths[:, None]]
