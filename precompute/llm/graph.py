"""The look-ups that pipelines make. They know the retained edges only, and every result is sorted."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple, Self

import networkx as nx

from missdiag_core.protocol.graph import adjacency_of, distances
from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.text import fold, normalise
from missdiag_core.scoring.replies import ReplyReader
from precompute.contract import SystemInput
from precompute.llm.options import INCOMING
from precompute.llm.prompt import write_triple

_VALUE = re.compile(r"[+-]?\d[\d.,:/TZ+ -]*")
_PATHS_PER_PAIR = 200


class Role(NamedTuple):
    """A relation, seen from one of its ends."""

    relation: str
    incoming: bool

    def __str__(self) -> str:
        return self.relation + INCOMING if self.incoming else self.relation

    @property
    def reverse(self) -> "Role":
        return Role(self.relation, not self.incoming)


class Hop(NamedTuple):
    near: str
    role: Role
    far: str
    edge: int


class Facts(str):
    """Text for a prompt that remembers the edges it shows, for the trace."""

    edges: tuple[int, ...]

    def __new__(cls, text: str, edges: Iterable[int]) -> Self:
        facts = super().__new__(cls, text)
        facts.edges = tuple(edges)
        return facts


class Graph:
    def __init__(self, task: SystemInput, seed: int = 0, chat: bool = True) -> None:
        self.question, self.sources, self.label = task.question, task.source_ids, task.label
        self._task = task
        self._seed, self._chat = seed, chat

    @cached_property
    def triples(self) -> Sequence[tuple[str, str, str]]:
        return self._task.triples

    @cached_property
    def _adjacency(self) -> dict[str, Sequence[tuple[str, int]]]:
        return dict(adjacency_of(self._task.edges))

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        """The sources and the nodes that have an edge, by the normal form of their labels."""
        nodes: dict[str, list[str]] = {}
        for node in sorted({*self.sources, *self._adjacency}):
            if name := normalise(self.label(node)):
                nodes.setdefault(name, []).append(node)
        return nodes

    @cached_property
    def reader(self) -> ReplyReader:
        """For replies that steer the search: it knows no name that a removal took away."""
        return ReplyReader(self.question, lambda: map(self.label, sorted({*self.sources, *self._adjacency})))

    def names(self, nodes: Iterable[str]) -> list[str]:
        return sorted({self.label(node) for node in nodes} - {""})

    def is_literal(self, node: str) -> bool:
        return node not in self._task.labels and bool(_VALUE.fullmatch(node))

    def hops(self, nodes: Iterable[str], role: Role | None = None) -> list[Hop]:
        """The ways out of `nodes`, in either direction; with `role`, only along it."""
        found = [
            Hop(node, Role(self.triples[edge][1], self._task.edges[edge][0] != node), far, edge)
            for node in dict.fromkeys(nodes)
            for far, edge in self._adjacency.get(node, ())
        ]
        wanted = (hop for hop in found if role in (None, hop.role))
        return sorted(wanted, key=lambda hop: (hop.role, self.label(hop.far), hop.far, hop.near))

    def roles(self, nodes: Iterable[str]) -> dict[str, Role]:
        """The relations of `nodes`, by the text under which they are offered to a model."""
        return {str(hop.role): hop.role for hop in self.hops(nodes)}

    def relations_within(self, nodes: Iterable[str], edges: int) -> list[str]:
        near = [node for node, hops in distances(self._adjacency, nodes).items() if hops < edges]
        return sorted({hop.role.relation for hop in self.hops(near)})

    def shortest_paths(self, start: str, end: str, longest: int) -> list[list[Hop]]:
        if distances(self._adjacency, [start], until=[end]).get(end, math.inf) > longest:
            return []
        paths: list[list[Hop]] = []
        for nodes in islice(nx.all_shortest_paths(self._undirected, start, end), _PATHS_PER_PAIR):
            variants: list[list[Hop]] = [[]]
            for near, far in pairwise(nodes):
                parallel = [hop for hop in self.hops([near]) if hop.far == far]
                variants = [[*path, hop] for path in variants for hop in parallel][:_PATHS_PER_PAIR]
            paths += variants
        return paths

    @cached_property
    def _undirected(self) -> nx.Graph:
        return nx.Graph(sorted((head, tail) for head, _, tail in self._task.edges))

    def sample(self, hops: Sequence[Hop], count: int) -> list[Hop]:
        """A random few, drawn so that removing one edge does not change which of the others are drawn."""
        key = hasher("sample", self._seed, self.question)
        drawn = set(sorted(hops, key=lambda hop: key(*self._task.edges[hop.edge]))[:count])
        return [hop for hop in hops if hop in drawn]

    def facts(self, edges: Iterable[int], keep_order: bool = False) -> Facts:
        """Triples in their true direction, one a line."""
        chosen = list(edges) if keep_order else sorted(set(edges), key=self.triples.__getitem__)
        return Facts("\n".join(self.write(self.triples[edge]) for edge in chosen) or "(none)", chosen)

    def write(self, triple: Sequence[str]) -> str:
        """A triple as this model is shown it."""
        return write_triple(triple, self._chat)

    def write_chain(self, edges: Iterable[int]) -> str:
        """Several triples on one line."""
        return ("; " if self._chat else " ").join(self.write(self.triples[edge]) for edge in edges)


def closest(query: str, texts: Sequence[str], count: int) -> list[int]:
    """The positions of the `count` texts that best match `query`, by BM25 with its usual constants."""
    documents = [Counter(re.findall(r"\w+", fold(text))) for text in texts]
    average = sum(document.total() for document in documents) / max(1, len(documents)) or 1
    holders = {word: sum(word in document for document in documents) for word in re.findall(r"\w+", fold(query))}

    def score(document: Counter[str]) -> float:
        damping = 1.5 * (0.25 + 0.75 * document.total() / average)
        return sum(
            math.log(1 + (len(texts) - n + 0.5) / (n + 0.5)) * document[word] / (document[word] + damping)
            for word, n in holders.items()
        )

    return sorted(range(len(texts)), key=lambda index: (-score(documents[index]), texts[index]))[:count]
