"""What data may join a results file: none that would be pooled with graphs made another way."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from missdiag_core.datasets.dataset import Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.conditions import COMPLETE, Condition, conditions_of
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.protocol.placebo import REORDER
from missdiag_core.store.differences import differences
from missdiag_core.store.ledger import GraphKeys, Ledger
from precompute.sweep.plan import Plan, Planned

_ADVICE = "Give this run another --name, or another --db."

Place = tuple[str, float, int]
"""A condition's operator, severity and draw."""


def plan_against(ledger: Ledger, dataset: Dataset) -> Plan:
    """The run's plan, checked against what the file holds under the data set's name. Nothing is written.

    A stored row keeps its graph. Rows appended to a file that is its own background would otherwise give it other
    context edges.
    """
    stored = ledger.reader.dataset(dataset.name)
    if stored and (changed := differences(json.loads(stored.protocol), dataset.identity)):
        raise MissDiagError(
            f"{ledger.writer.path}: {dataset.name!r} was stored with another protocol: {changed}. {_ADVICE}"
        )
    check = _StoredRows(ledger, dataset)
    plan = Plan(check.planned())
    if check.grows:
        check.check_the_others()
    if check.kept:
        notify(
            f"{count(check.kept, 'row')} of {dataset.name!r} keep the graphs that they were stored with. In a new "
            "results file, or from `missdiag perturb`, they would now get other context edges or gold nodes."
        )
    if check.stored_draws > dataset.draws:
        notify(
            f"The file holds {check.stored_draws} draws of {dataset.name!r}, and this run covers {dataset.draws}. "
            "Each system's figures are the mean of its own draws. "
            f"To cover all, use `missdiag run --draws {check.stored_draws}`."
        )
    return plan


def admit(ledger: Ledger, dataset: Dataset, plan: Plan) -> None:
    """Store the data set's description, and the instances and conditions that the file lacks."""
    ledger.add_dataset(dataset.identity, dataset.about)
    if dataset.node_names:
        ledger.add_names(dataset.node_names)
    stored = ledger.graph_keys()
    for instance, conditions in plan:
        if instance.id not in stored:
            ledger.add_instance(instance, position=len(stored))
        known = stored.setdefault(instance.id, {})
        ledger.add_conditions(instance, [each for each in conditions if _place(each) not in known])
        if ledger.writer.due:
            ledger.writer.commit_part()
    ledger.writer.commit_last_part()


class _StoredRows:
    """Compares a run's rows with the stored ones, and the stored graphs with what today's operators make."""

    def __init__(self, ledger: Ledger, dataset: Dataset) -> None:
        self._ledger, self._dataset = ledger, dataset
        with ledger.reader.together():
            self._digests, self._unchecked = ledger.digests(), ledger.graph_keys()
        self.stored_draws = max((draw + 1 for keys in self._unchecked.values() for _, _, draw in keys), default=0)
        self.kept = 0
        self.grows = False
        """Whether the run adds any condition to the file."""

    def planned(self) -> Iterator[Planned]:
        dataset = self._dataset
        operators = [(operator, severity) for operator in OPERATORS for severity in dataset.severities]
        operators += [(REORDER, 0.0)] if dataset.placebo else []
        places = {(COMPLETE, 0.0, 0), *((*each, draw) for each in operators for draw in range(dataset.draws))}
        for instance in dataset:
            stored = self._unchecked.pop(instance.id, {})
            conditions = _covering(instance, [*places, *stored])
            if stored and (instance.digest != self._digests[instance.id] or _first_change(conditions, stored)):
                instance = self._stored_twin(instance)
                conditions = self._checked_conditions(instance, [*places, *stored], stored)
                self.kept += 1
            wanted = [each for each in conditions if _place(each) in places]
            self.grows |= any(_place(each) not in stored for each in wanted)
            yield Planned(instance, wanted)

    def check_the_others(self) -> None:
        """The stored rows that the run leaves out share profiles with those that it adds."""
        for instance_id, stored in self._unchecked.items():
            self._checked_conditions(self._instance(instance_id), list(stored), stored)

    @cached_property
    def _instance(self) -> Callable[[str], Instance]:
        return self._ledger.reader.instances(self._ledger.dataset, list(self._digests))

    def _stored_twin(self, instance: Instance) -> Instance:
        twin = self._instance(instance.id)
        if twin.row_digest != instance.row_digest:
            raise MissDiagError(
                f"{self._ledger.writer.path}: the row {instance.id!r} of {self._ledger.dataset!r} has changed since it "
                f"was stored. {_ADVICE}"
            )
        return twin

    def _checked_conditions(self, instance: Instance, places: Sequence[Place], stored: GraphKeys) -> list[Condition]:
        conditions = _covering(instance, places)
        if changed := _first_change(conditions, stored):
            raise MissDiagError(
                f"{self._ledger.writer.path}: {changed.operator} at α = {changed.severity:g} now removes other edges "
                f"from {instance.id!r} of {self._ledger.dataset!r} than it did, so the operator has changed. {_ADVICE}"
            )
        return conditions


def _place(condition: Condition) -> Place:
    return condition.operator, condition.severity, condition.draw


def _covering(instance: Instance, places: Sequence[Place]) -> list[Condition]:
    """Conditions for all of `places`, and perhaps for more."""
    severities = sorted({severity for operator, severity, _ in places if operator not in (COMPLETE, REORDER)})
    draws = 1 + max(draw for _, _, draw in places)
    return conditions_of(instance, severities, draws, placebo=any(operator == REORDER for operator, _, _ in places))


def _first_change(conditions: Sequence[Condition], stored: GraphKeys) -> Condition | None:
    for condition in conditions:
        key = condition.graph_key if condition.feasible else None
        if stored.get(_place(condition), key) != key:
            return condition
    return None
