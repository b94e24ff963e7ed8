"""A benchmark from a bare graph: the drawn queries that make fair questions, as rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import islice, zip_longest
from random import Random
from typing import Any

from missdiag_core.generation.drawing import Drawn, draw_queries
from missdiag_core.generation.labelled import DESCRIBED, LabelledWorld
from missdiag_core.generation.queries import TooWide, run_query, walk
from missdiag_core.generation.support import Distractors
from missdiag_core.generation.wording import question_for
from missdiag_core.protocol.descriptions import hints_at
from missdiag_core.protocol.graph import Edge, nodes_of
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.linking import Linker
from missdiag_core.protocol.neighbourhood import KnowledgeGraph

MOST_ANSWERS, MOST_PROOF, MOST_TRIPLES = 5, 12, 20
_WIDEST, _FACTS_PER_NODE = 500, 20
_WALKS_PER_TURN, _PATIENCE = 100, 30
"""A kind of question that is rare in a graph misses turns, and after this many in a row it counts as used up."""


def generate(edges: Collection[Edge], labels: Mapping[str, str], hops: int, seed: int) -> Iterator[dict[str, Any]]:
    """Rows in the generic layout, for as long as new questions turn up.

    Args:
        edges: The whole graph. Its order makes no difference.
        labels: The label of each term that has an id.
        hops: The most hops from a source to an answer. Chains and intersections of each length take turns.
        seed: The same seed gives the same rows.
    """
    writer = _Writer(KnowledgeGraph(edges, labels), hops, Random(seed))
    kinds = [writer.turns(branches, length) for branches in (1, 2) for length in range(1, hops + 1)]
    for turn in zip_longest(*kinds):
        yield from filter(None, turn)


class _Writer:
    def __init__(self, graph: KnowledgeGraph, hops: int, random: Random) -> None:
        self._graph, self._hops, self._random = graph, hops, random
        self._world = LabelledWorld(graph.edges, graph.labels)
        self._distractors = Distractors(cache(self._facts_about), lambda _: True, MOST_TRIPLES)
        self._tried: set[object] = set()
        self._groups: dict[frozenset[Edge], str] = {}

    def turns(self, branches: int, hops: int) -> Iterator[dict[str, Any] | None]:
        """For each turn of one kind of question: a row, or None if its walks found none."""
        drawn, missed = draw_queries(self._world, branches, hops, self._random), 0
        while missed < _PATIENCE:
            rows = map(self._row, filter(None, islice(drawn, _WALKS_PER_TURN)))
            yield (row := next(filter(None, rows), None))
            missed = 0 if row else missed + 1

    def _row(self, drawn: Drawn) -> dict[str, Any] | None:
        world, (query, sources) = self._world, drawn
        if not self._is_new(drawn.key):
            return None
        try:
            answers, proof = run_query(world, query, sources, _WIDEST)
        except TooWide:
            return None
        if not self._is_fair(drawn, answers, proof):
            return None
        question = question_for(query, list(map(world.label, sources)))
        if self._gives_away(question, drawn, answers, proof) or not self._is_within_reach(sources, proof):
            return None
        if not self._is_new(question):
            return None
        final_relation = min(edge[1] for edge in proof if answers[0] in (edge[0], edge[2]))
        support = self._distractors.around(proof, sources, answers, final_relation, self._random)
        rarest = min(sources, key=lambda source: len(world.touching[source]))
        return {
            # Results are paired by id, so two files share one only where they share the question.
            "id": digest(question)[:12],
            "question": question,
            "answers": sorted(map(world.label, answers)),
            "sources": list(map(world.label, sources)),
            "triples": [list(map(world.label, edge)) for edge in support],
            "group": self._groups.setdefault(frozenset(proof), world.label(rarest)),
            "shape": query.shape,
            "query_hops": query.hops,
        }

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._tried
        self._tried.add(key)
        return is_new

    def _is_fair(self, drawn: Drawn, answers: list[str], proof: set[Edge]) -> bool:
        """Whether it has a few answers that can be named, and needs all of its branches to find them."""
        world, (query, sources) = self._world, drawn
        if not 0 < len(answers) <= MOST_ANSWERS or len(proof) > MOST_PROOF or set(answers) & set(sources):
            return False
        if not all(map(world.can_be_named, answers)) or not all(map(world.is_distinct, nodes_of(proof))):
            return False
        ends = [walk(world, source, steps).keys() for source, steps in zip(sources, query.branches, strict=True)]
        return len(ends) == 1 or not (ends[0] <= ends[1] or ends[1] <= ends[0])

    def _gives_away(self, question: str, drawn: Drawn, answers: list[str], proof: set[Edge]) -> bool:
        """Whether the question names an answer or a node on the way, or an answer's name holds a source's."""
        label, (query, sources) = self._world.label, drawn
        hidden = [label(node) for node in nodes_of(proof) if node not in sources]
        prose = " ".join(name for name, _ in query.steps if name.startswith(DESCRIBED))
        return (
            _mentions(question, hidden)
            or any(hints_at(prose, name) for name in hidden)
            or any(_mentions(label(answer), map(label, sources)) for answer in answers)
        )

    def _is_within_reach(self, sources: tuple[str, ...], proof: set[Edge]) -> bool:
        """Whether `--kg` finds the whole proof, for all its limits on hubs."""
        return proof <= set(self._graph.support(Row("", "", (), sources=sources), self._hops).edges)

    def _facts_about(self, node: str) -> list[Edge]:
        world, edges = self._world, self._world.touching[node]
        some = self._random.sample(edges, min(len(edges), _FACTS_PER_NODE))
        # A row holds labels, in which a namesake would pass for another node.
        return [edge for edge in some if world.is_distinct(edge[0]) and world.is_distinct(edge[2])]


def _mentions(text: str, names: Iterable[str]) -> bool:
    return bool(Linker(names, {}).sources(text, ()))
