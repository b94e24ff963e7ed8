"""The paper's four operators. Each ranks candidate edges, and removes as many of the first as the budget allows."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from missdiag_core.protocol.hashing import shuffled
from missdiag_core.protocol.operators.base import Draw, Infeasible, Operator
from missdiag_core.protocol.version import Version


def _removing(draw: Draw, severity: float, candidates: Sequence[int]) -> Version:
    if (size := draw.budget(severity)) and not candidates:
        raise Infeasible("no_candidates")
    return Version(draw.instance, tuple(candidates[:size]))


def _nested(rank: Callable[[Draw], list[int]]) -> Callable[[Draw, float], Version]:
    """One ranking serves all the severities of a draw, so that the removed sets only grow."""
    ranked = lru_cache(maxsize=1)(rank)
    return lambda draw, severity: _removing(draw, severity, ranked(draw))


def _random(draw: Draw, severity: float) -> Version:
    return _removing(draw, severity, shuffled(len(draw.instance.edges), "random", *draw.scope, severity))


def _source_context(draw: Draw) -> list[int]:
    instance = draw.instance
    sources, answers = set(instance.sources), set(instance.answer_nodes)
    if not (sources and answers):
        raise Infeasible("no_answer_node" if sources else "no_sources")
    # One end is a source, so τ is 0 if the other is too, and otherwise 1.
    tau = {
        position: int(neighbour not in sources)
        for source in sources - answers
        for neighbour, position in instance.adjacency.get(source, ())
        if neighbour not in answers
    }
    return draw.rising(tau)


def _relation(draw: Draw) -> list[int]:
    graph, unmasked = draw.instance.numbered, draw.instance.unmasked
    relations, to_go = graph.numbers[1::3], draw.budget(draw.highest)
    counts = np.bincount(relations)

    def rank(relation: int) -> tuple[int, bytes]:
        return -int(counts[relation]), draw.tie_breaker(unmasked.get(graph.terms[relation], graph.terms[relation]))

    blocks = np.full(len(counts), -1)
    for block, relation in enumerate(sorted(counts.nonzero()[0].tolist(), key=rank)):
        if to_go <= 0:
            break
        blocks[relation] = block
        to_go -= counts[relation]
    positions = np.flatnonzero(blocks[relations] >= 0)
    return draw.rising(dict(zip(positions.tolist(), blocks[relations[positions]].tolist(), strict=True)))


def _answer_adjacent(draw: Draw) -> list[int]:
    if not (instance := draw.instance).answer_nodes:
        raise Infeasible("no_answer_node")
    at_answer = [step for node in instance.answer_nodes for step in instance.adjacency.get(node, ())]
    rho = {position: 1 for neighbour in dict(at_answer) for _, position in instance.adjacency[neighbour]}
    rho |= {position: 0 for _, position in at_answer}
    return draw.rising(rho)


OPERATORS = (
    Operator("random", "removes any edge, with equal chance", _random),
    Operator(
        "source_context", "removes edges at a question entity that do not touch an answer", _nested(_source_context)
    ),
    Operator(
        "relation", "removes the edges of one relation after another, the most frequent first", _nested(_relation)
    ),
    Operator("answer_adjacent", "removes edges at an answer, then those one step away", _nested(_answer_adjacent)),
)
