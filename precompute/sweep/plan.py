"""What a sweep is to answer, and what of that a system has left."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from missdiag_core.answers import OK
from missdiag_core.protocol.conditions import Condition
from missdiag_core.protocol.instance import Instance
from missdiag_core.spool import Spool
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.rows import AnswerKey, OutcomeRow
from precompute.contract import Request
from precompute.sweep.compact import compact


class Planned(NamedTuple):
    instance: Instance
    conditions: list[Condition]


class Slot(NamedTuple):
    """A condition's place in its data set."""

    instance_id: str
    operator: str
    severity: float
    draw: int


def slot_of(instance: Instance, condition: Condition) -> Slot:
    return Slot(instance.id, condition.operator, condition.severity, condition.draw)


def slot_of_outcome(row: OutcomeRow) -> Slot:
    return Slot(row.instance_id, row.operator, row.severity, row.draw)


class Plan:
    """A run's instances with their conditions, kept on disk."""

    def __init__(self, planned: Iterable[Planned]) -> None:
        self.condition_ids: dict[Slot, str] = {}
        """Of the feasible conditions."""
        self._planned = Spool(map(self._noted, planned))

    def __iter__(self) -> Iterator[Planned]:
        return iter(self._planned)

    def __len__(self) -> int:
        return len(self._planned)

    def _noted(self, planned: Planned) -> Planned:
        instance, conditions = planned
        self.condition_ids |= {slot_of(instance, each): each.id_in(instance) for each in conditions if each.feasible}
        return Planned(compact(instance), conditions)


@dataclass(frozen=True)
class Work(Request):
    """One graph to answer, for all the conditions that leave it. The placebo's `instance` is a reordered copy."""

    key: AnswerKey
    conditions: list[Condition]


class Backlog:
    """One system's stored outcomes, set against the plan. Only those that are `OK` count as done."""

    def __init__(self, ledger: Ledger, system: str, plan: Plan) -> None:
        self.system, self._dataset, self._plan = system, ledger.dataset, plan
        self.outcomes = {slot_of_outcome(row): row for row in ledger.outcomes(system)}
        self.done = {slot: row for slot, row in self.outcomes.items() if row.status == OK}
        self.remaining = len(plan.condition_ids.keys() - self.done.keys())

    def work(self, by_condition: bool) -> Iterator[Work]:
        """The conditions that are not done, graph by graph; or, with `by_condition`, one by one."""
        for instance, conditions in self._plan:
            groups: dict[AnswerKey, list[Condition]] = {}
            for each in conditions:
                if each.feasible and slot_of(instance, each) not in self.done:
                    variant = f"{each.operator}/{each.severity}/{each.draw}" if by_condition else ""
                    key = AnswerKey(self._dataset, self.system, instance.id, each.graph_key, variant)
                    groups.setdefault(key, []).append(each)
            for key, group in groups.items():
                first = group[0]
                yield Work(first.arranged(instance), first.removed, key, group, condition_id=first.id_in(instance))
