"""An instance's conditions: its complete graph, and a version for each operator, severity and draw."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from missdiag_core.protocol.evidence import evidence_state, gold_with_an_edge
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators.base import Draw, Infeasible, Operator
from missdiag_core.protocol.version import Version

COMPLETE = "complete"


class Place(NamedTuple):
    """Which of an instance's conditions is meant."""

    operator: str
    severity: float
    draw: int


@dataclass(frozen=True)
class Condition:
    operator: str
    severity: float
    draw: int
    version: Version
    evidence: str
    answer_present: bool
    """Whether a given edge names any gold answer."""
    reason: str | None = None
    """Why the operator is infeasible, as a key of `REASONS`. The version is then the complete graph."""

    @classmethod
    def of(cls, place: Place, version: Version, reason: str | None = None) -> Self:
        present = bool(gold_with_an_edge(version.extended, version.withheld))
        return cls(*place, version, evidence_state(version), present, reason)

    @property
    def place(self) -> Place:
        return Place(self.operator, self.severity, self.draw)

    @property
    def feasible(self) -> bool:
        return self.reason is None

    @property
    def id(self) -> str:
        """Unique to the condition. Only the part after the last slash changes when its graph does."""
        draw = f"/draw{self.draw}" if self.draw else ""
        return f"{self.version.instance.id}/{self.operator}/{self.severity}{draw}/{self.version.key}"


def places_of(operators: Iterable[Operator], severities: Sequence[float], draws: int) -> list[Place]:
    """The complete graph, and then draw after draw: each operator at each of its severities."""
    places = [
        Place(operator.name, float(severity), draw)
        for operator in operators
        for draw in range(draws if operator.has_draws else 1)
        for severity in (severities if operator.has_severity else [0])
    ]
    return [Place(COMPLETE, 0.0, 0), *sorted(places, key=lambda place: place.draw)]


def conditions_at(instance: Instance, places: Sequence[Place], operators: Mapping[str, Operator]) -> list[Condition]:
    """One for each of `places`, infeasible ones included. `operators` has those that they name."""
    highest = max((place.severity for place in places), default=0)
    draws = {number: Draw(instance, number, highest) for number in {place.draw for place in places}}
    conditions: list[Condition] = []
    for place in places:
        version, reason = Version(instance), None
        try:
            if place.operator != COMPLETE:
                version = operators[place.operator].apply(draws[place.draw], place.severity)
        except Infeasible as infeasible:
            reason = str(infeasible)
        # An operator that runs out of candidates gives one version at several severities.
        if conditions and conditions[-1].version == version:
            conditions.append(replace(conditions[-1], **place._asdict(), reason=reason))
        else:
            conditions.append(Condition.of(place, version, reason))
    return conditions


def exported(condition: Condition, with_draw: bool, audit: bool) -> dict[str, Any]:
    """As `missdiag perturb` writes it. `audit` adds what a system must not see."""
    version, instance = condition.version, condition.version.extended
    row: dict[str, Any] = {
        "condition_id": condition.id,
        "instance_id": instance.id,
        "operator": condition.operator,
        "severity": condition.severity,
        **({"draw": condition.draw} if with_draw else {}),
        "question": instance.question,
        "sources": [instance.label(source) for source in instance.sources],
        "triples": [list(instance.triple(edge)) for edge in version.edges],
    }
    if not audit:
        return row
    marks = {"context": instance.context, "removed": frozenset(version.removed)}
    marks |= {"added": version.edits - marks["removed"]} if version.added else {}
    marks |= {} if instance.reach is None else {"out_of_reach": version.out_of_reach}
    row |= {
        "feasible": condition.feasible,
        "reason": condition.reason,
        "evidence": condition.evidence if condition.feasible else None,
        "answers": list(instance.answers),
        "source_ids": list(instance.sources),
        "answer_ids": list(instance.answer_nodes),
        "edges": [
            {"head": head, "relation": relation, "tail": tail} | {mark: position in marks[mark] for mark in marks}
            for position, (head, relation, tail) in enumerate(instance.edges)
        ],
    }
    return row | ({"unmasked": dict(instance.unmasked)} if instance.unmasked else {})
