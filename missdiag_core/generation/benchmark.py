"""A benchmark from a bare graph: the drawn queries that make fair questions, as rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice, zip_longest
from random import Random
from typing import Any

from missdiag_core.generation.drawing import Drawn, draw_queries
from missdiag_core.generation.labelled import DESCRIBED, KEYWORDS, LabelledWorld
from missdiag_core.generation.prose import stands_alone
from missdiag_core.generation.queries import Query, Step, TooWide, run_query, walk
from missdiag_core.generation.relations import THING
from missdiag_core.generation.support import Distractors
from missdiag_core.generation.wording import Leg, question_for
from missdiag_core.protocol.descriptions import NEAR, hints_at
from missdiag_core.protocol.graph import Edge, nodes_of
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.linking import Linker
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.rdf_graph import RdfGraph

MOST_ANSWERS, MOST_PROOF, MOST_TRIPLES = 5, 12, 20
_FEW = 20
"""Keywords make vaguer questions than descriptions do, so those are added only to fewer than this."""
_WIDEST, _FACTS_PER_NODE, _USES_OF_A_SENTENCE = 500, 20, 4
_WALKS_PER_TURN, _PATIENCE = 100, 30
"""A kind of question that is rare in a graph misses turns, and after this many in a row it counts as used up."""


def generate(world: LabelledWorld, hops: int, seed: int, is_rdf: bool = False) -> Iterator[dict[str, Any]]:
    """Rows in the generic layout, for as long as new questions turn up.

    Args:
        world: The whole graph. The order of its edges makes no difference.
        hops: The most hops from a source to an answer. Chains and intersections of each length take turns.
        seed: The same seed gives the same rows.
        is_rdf: Whether `--kg` will cut the graph as RDF, and so not walk through a literal.
    """
    writer = _Writer(world, (RdfGraph if is_rdf else KnowledgeGraph)(world.edges, world.labels), hops, Random(seed))
    kinds = [writer.turns(branches, length) for branches in (1, 2) for length in range(1, hops + 1)]
    made = 0
    for row in filter(None, chain.from_iterable(zip_longest(*kinds))):
        made += 1
        yield row
    if made < _FEW:
        yield from writer.by_keywords


class _Writer:
    def __init__(self, world: LabelledWorld, graph: KnowledgeGraph, hops: int, random: Random) -> None:
        self._world, self._graph, self._hops, self._random = world, graph, hops, random
        self.by_keywords: list[dict[str, Any]] = []
        self._distractors = Distractors(cache(self._facts_about), lambda _: True, MOST_TRIPLES)
        self._uses: Counter[str] = Counter()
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
        if not self._is_new(drawn.key(world.meaning_of)):
            return None
        try:
            answers, proof = run_query(world, query, sources, _WIDEST)
        except TooWide:
            return None
        if not self._is_fair(drawn, answers, proof) or not (question := self._question(drawn)):
            return None
        if self._gives_away(question, drawn, answers, proof) or not self._is_within_reach(sources, proof):
            return None
        # Otherwise the few sentences about a hub would end most questions.
        sentences = [name for name, _ in query.steps if name.startswith(DESCRIBED)] * (len(query.steps) > 1)
        if any(self._uses[each] == _USES_OF_A_SENTENCE for each in sentences) or not self._is_new(question):
            return None
        self._uses.update(set(sentences))
        final_relation = min(edge[1] for edge in proof if answers[0] in (edge[0], edge[2]))
        support = self._distractors.around(proof, sources, answers, final_relation, self._random)
        rarest = min(sources, key=lambda source: len(world.touching[source]))
        row = {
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
        if self._is_by_keywords(query):
            self.by_keywords.append(row)
            return None
        return row

    def _is_by_keywords(self, query: Query) -> bool:
        """Whether it rests on keywords, though the graph has descriptions."""
        has_keywords = any(name.startswith(KEYWORDS) for name, _ in query.steps)
        return has_keywords and bool(self._world.details.descriptions) and not self._world.quotes

    def _question(self, drawn: Drawn) -> str | None:
        world, (query, sources) = self._world, drawn
        if self._is_by_keywords(query) and len(query.steps) > 1:
            return None
        branches = [self._legs({source}, steps) for source, steps in zip(sources, query.branches, strict=True)]
        meeting = set.intersection(*(reached for _, reached in branches))
        for (each, _), steps in zip(branches, query.branches, strict=True):
            each[-1] = world.leg(steps[-1], meeting)
        then, _ = self._legs(meeting, query.then)
        legs = [leg for each, _ in branches for leg in each] + then
        later = [leg for each, _ in branches for leg in each[1:]] + then
        if not (world.quotes or all(stands_alone(leg.sentences[0], NEAR) for leg in later if leg.is_prose)):
            return None
        # Of all the things in a text, "a certain entity" says too little, if others can be called by their type.
        if (
            world.details.kinds
            and not world.quotes
            and any(leg.is_prose and leg.kind in ("", THING) for leg in legs[:-1])
        ):
            return None
        # A user may have given a relation only questions, or only one of its two.
        is_asked = len(branches) == 1 or bool(then)
        if not (all(leg.statement for leg in legs[: len(legs) - is_asked]) and legs[-1].sentences):
            return None
        return question_for(
            [(world.label(source), each) for source, (each, _) in zip(sources, branches, strict=True)], then
        )

    def _legs(self, reached: set[str], steps: Sequence[Step]) -> tuple[list[Leg], set[str]]:
        legs = []
        for step in steps:
            reached = {far for node in reached for far, _ in self._world.follow(node, step)}
            legs.append(self._world.leg(step, reached))
        return legs, reached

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
        prose = " ".join(name for name, _ in query.steps if name.startswith((DESCRIBED, KEYWORDS)))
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
