"""An instance's conditions: its complete graph, and one graph per operator and severity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from missdiag_core.protocol.budget import budget
from missdiag_core.protocol.evidence import evidence_state, gold_with_an_edge
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.protocol.operators.base import Operator, Ties

COMPLETE = "complete"
REASONS = {
    "no_sources": "no source entity is known for the question",
    "no_answer_node": "no node matches a gold answer",
    "no_candidates": "the graph has no edge of the kind that this operator removes",
}


@dataclass(frozen=True)
class Condition:
    operator: str
    severity: float
    removed: tuple[int, ...]
    """Positions in `Instance.edges`, in removal order."""
    graph_key: str
    """Equal for conditions of one instance that leave the same edges."""
    evidence: str
    answer_present: bool
    """Whether a retained edge names any gold answer."""
    reason: str | None = None
    """Why the operator is infeasible, as a key of `REASONS`."""
    draw: int = 0
    """Which of several removals under one operator and severity this is."""

    @property
    def feasible(self) -> bool:
        return self.reason is None

    def id_in(self, instance: Instance) -> str:
        """Unique to the condition. Only the part after the last slash changes when its graph does."""
        return f"{instance.id}/{self.operator}/{self.severity}/{self.graph_key}"


def conditions_of(instance: Instance, severities: Sequence[float]) -> list[Condition]:
    """The complete graph first. Infeasible conditions are included, with their reason and nothing removed."""
    described: dict[frozenset[int], tuple[str, str, bool]] = {}

    def condition(operator: str, severity: float, removed: Sequence[int] = (), reason: str | None = None) -> Condition:
        gone = frozenset(removed)
        if gone not in described:
            key = graph_key(instance, gone)
            described[gone] = key, evidence_state(instance, gone), bool(gold_with_an_edge(instance, gone))
        return Condition(operator, float(severity), tuple(removed), *described[gone], reason)

    conditions = [condition(COMPLETE, 0)]
    ties = Ties(instance)
    for operator in OPERATORS.values():
        unmet = _unmet_need(operator, instance)
        candidates: list[int] | None = None
        for severity in severities:
            if unmet:
                conditions.append(condition(operator.name, severity, reason=unmet))
                continue
            if candidates is None or not operator.nested:
                candidates = operator.candidates(instance, ties, float(severity))
            count = budget(len(instance.edges), severity)
            reason = "no_candidates" if count and not candidates else None
            conditions.append(condition(operator.name, severity, candidates[:count], reason))
    return conditions


def graph_key(instance: Instance, removed: Iterable[int]) -> str:
    """Names the graph that is left, whether a condition, a probe or a what-if leaves it."""
    return digest(instance.input_digest, sorted(set(removed)))[:16]


def retained_edges(instance: Instance, removed: Iterable[int]) -> tuple[Edge, ...]:
    gone = set(removed)
    return tuple([edge for position, edge in enumerate(instance.edges) if position not in gone])


def _unmet_need(operator: Operator, instance: Instance) -> str | None:
    if operator.needs_sources and not instance.sources:
        return "no_sources"
    if operator.needs_answers and not instance.answer_nodes:
        return "no_answer_node"
    return None
