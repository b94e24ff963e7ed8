"""An instance's conditions: its complete graph, one graph per operator, severity and draw, and the placebo."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

from missdiag_core.protocol.budget import budget
from missdiag_core.protocol.evidence import evidence_state, gold_with_an_edge
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.protocol.operators.base import Operator, Ties
from missdiag_core.protocol.placebo import REORDER, placebo_order, reordered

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
    """Equal for conditions of one instance that leave the same edges in the same order."""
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
        draw = f"/draw{self.draw}" if self.draw else ""
        return f"{instance.id}/{self.operator}/{self.severity}{draw}/{self.graph_key}"

    def arranged(self, instance: Instance) -> Instance:
        """The instance from which a system's input is made: `instance` itself, or the placebo's reordered copy."""
        return reordered(instance, self.draw) if self.operator == REORDER else instance

    def given(self, instance: Instance) -> list[int]:
        """The position in `instance.edges` of each edge that a system gets, in order. A trace counts along these."""
        if self.operator == REORDER:
            return placebo_order(instance, self.draw)
        return sorted(set(range(len(instance.edges))).difference(self.removed))


def conditions_of(
    instance: Instance, severities: Sequence[float], draws: int = 1, placebo: bool = False
) -> list[Condition]:
    """The complete graph, and then draw after draw: each operator at each severity, and the placebo if it is wanted.

    Infeasible conditions are included, with their reason and nothing removed.
    """

    @cache
    def described(gone: frozenset[int]) -> tuple[str, str, bool]:
        return graph_key(instance, gone), evidence_state(instance, gone), bool(gold_with_an_edge(instance, gone))

    complete = Condition(COMPLETE, 0.0, (), *described(frozenset()))
    conditions = [complete]
    for draw in range(draws):
        ties = Ties(instance, draw)
        for operator in OPERATORS.values():
            for severity, removed, reason in _removals(operator, instance, ties, severities):
                facts = described(frozenset(removed))
                conditions.append(Condition(operator.name, severity, removed, *facts, reason, draw))
        if placebo:
            key = graph_key(reordered(instance, draw), ())
            conditions.append(replace(complete, operator=REORDER, graph_key=key, draw=draw))
    return conditions


def _removals(
    operator: Operator, instance: Instance, ties: Ties, severities: Sequence[float]
) -> Iterator[tuple[float, tuple[int, ...], str | None]]:
    """Each severity, with the edges that go and, if the operator is infeasible, the reason."""
    unmet = _unmet_need(operator, instance)
    candidates: list[int] | None = None
    for severity in map(float, severities):
        if unmet:
            yield severity, (), unmet
            continue
        if candidates is None or not operator.nested:
            candidates = operator.candidates(instance, ties, float(max(severities)) if operator.nested else severity)
        count = budget(len(instance.edges), severity)
        yield severity, tuple(candidates[:count]), "no_candidates" if count and not candidates else None


def graph_key(instance: Instance, removed: Iterable[int]) -> str:
    """Names the graph that is left, whether a condition, a probe or a what-if leaves it."""
    return digest(instance.input_digest, sorted(set(removed)))[:16]


def retained_edges(instance: Instance, removed: Iterable[int]) -> tuple[Edge, ...]:
    stays = [True] * len(instance.edges)
    for position in removed:
        stays[position] = False
    return tuple(compress(instance.edges, stays))


def _unmet_need(operator: Operator, instance: Instance) -> str | None:
    if operator.needs_sources and not instance.sources:
        return "no_sources"
    if operator.needs_answers and not instance.answer_nodes:
        return "no_answer_node"
    return None
