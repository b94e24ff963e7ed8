"""Edges at an answer, then those one step away."""

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators.base import Operator, Ties


def _candidates(instance: Instance, ties: Ties, severity: float) -> list[int]:
    at_answer = [step for node in instance.answer_nodes for step in instance.adjacency.get(node, ())]
    rho = {position: 1 for neighbour in dict(at_answer) for _, position in instance.adjacency[neighbour]}
    rho |= {position: 0 for _, position in at_answer}
    return ties.rising(rho)


OPERATOR = Operator("answer_adjacent", "edges at an answer, then those one step away", _candidates, needs_answers=True)
