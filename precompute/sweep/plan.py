"""What a sweep is to answer, and what of that a system has left."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from missdiag_core.answers import OK, TOO_LONG
from missdiag_core.datasets.dataset import Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.conditions import COMPLETE, Condition
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators import PAPER_OPERATORS
from missdiag_core.protocol.operators.base import SNAPSHOT
from missdiag_core.spool import Spool
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.rows import AnswerKey, OutcomeRow
from missdiag_core.wording import listed
from precompute.sweep.named_system import NamedSystem
from precompute.sweep.session import Keyed


class Planned(NamedTuple):
    instance: Instance
    conditions: list[Condition]


class Slot(NamedTuple):
    """A condition's place in its data set."""

    instance_id: str
    operator: str
    severity: float
    draw: int


def slot_of(condition: Condition) -> Slot:
    return Slot(condition.version.instance.id, *condition.place)


def slot_of_outcome(row: OutcomeRow) -> Slot:
    return Slot(row.instance_id, row.operator, row.severity, row.draw)


def drops_instance(row: OutcomeRow) -> bool:
    """As `schema.DROPS_INSTANCE`."""
    return row.status == TOO_LONG and row.operator in (COMPLETE, *PAPER_OPERATORS)


class Plan:
    """A run's instances with their conditions, kept on disk."""

    def __init__(self, planned: Iterable[Planned], dataset: Dataset) -> None:
        self.operators, self.background = list(dataset.operators), dataset.background
        self.snapshots = [name for name, operator in dataset.operators.items() if operator.kind == SNAPSHOT]
        self.condition_ids: dict[Slot, str] = {}
        """Of the feasible conditions."""
        self._adding: set[str] = set()
        self._planned = Spool(map(self._noted, planned))

    def __iter__(self) -> Iterator[Planned]:
        return iter(self._planned)

    def __len__(self) -> int:
        return len(self._planned)

    def require_fit(self, named: NamedSystem) -> None:
        """The graphs to which an operator happens to add nothing are no fair sample of it."""
        if self._adding and not named.takes_additions:
            raise MissDiagError(
                f"{named.name}: cannot be given the edges that {listed(sorted(self._adding))} would add. Give it both "
                "add(triples) and present(triples), or run it under the other operators only."
            )

    def _noted(self, planned: Planned) -> Planned:
        feasible = {slot_of(each): each for each in planned.conditions if each.feasible}
        self.condition_ids |= {slot: each.id for slot, each in feasible.items()}
        self._adding.update(each.operator for each in feasible.values() if each.version.given_additions)
        return planned


@dataclass(frozen=True)
class Work(Keyed):
    slot: Slot


class Backlog:
    """One system's stored outcomes, set against the plan. Only those that are `OK` count as done."""

    def __init__(self, store: DatasetStore, named: NamedSystem, plan: Plan) -> None:
        self._named, self._dataset, self._plan = named, store.dataset, plan
        self.outcomes = {slot_of_outcome(row): row for row in store.outcomes(named.name)}
        self.done = {slot: row for slot, row in self.outcomes.items() if row.status == OK}
        self.remaining = plan.condition_ids.keys() - self.done

    def work(self) -> Iterator[Work]:
        """A request for each condition that is not done."""
        for instance, conditions in self._plan:
            for each in conditions:
                if (slot := slot_of(each)) in self.remaining:
                    variant = "/".join(map(str, each.place)) if self._named.core.by_condition else ""
                    key = AnswerKey(self._dataset, self._named.name, instance.id, each.version.key, variant)
                    yield Work(each.version, key, slot, condition_id=each.id)
