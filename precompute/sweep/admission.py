"""What data may join a results file: none that would be pooled with graphs made another way."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from missdiag_core.datasets.dataset import ENDPOINT, Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.conditions import COMPLETE, Condition, Place, conditions_at
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.store.dataset_store import DatasetStore, GraphKeys
from missdiag_core.store.differences import differences
from precompute.sweep.plan import Plan, Planned

_ADVICE = "Give this run another --name, or another --db."
_RENAME = "Give it another name, with --operator NAME=KIND:ARG, or give this run another --name."


def as_stored(store: DatasetStore, dataset: Dataset) -> Dataset:
    """`dataset` with the reach that the file has for it, unless the user chose one."""
    stored = store.reader.dataset(dataset.name)
    if not stored or dataset.reach_is_chosen:
        return dataset
    protocol = json.loads(stored.protocol)
    if (reach := protocol.get("reach")) == dataset.identity.get("reach") or protocol["hops"] != dataset.identity[
        "hops"
    ]:
        return dataset
    notify(
        f"{dataset.name!r} keeps the reach that it was stored with (--reach {reach or 'all'}). For the default, "
        f"--reach {dataset.identity.get('reach', 'all')}, give this run another --name."
    )
    return dataset.with_reach(reach)


def plan_against(store: DatasetStore, dataset: Dataset) -> Plan:
    """The run's plan, checked against what the file holds under the data set's name. Nothing is written.

    A stored row keeps its graph. Rows appended to a file that is its own background would otherwise give it other
    context edges.
    """
    stored = store.reader.dataset(dataset.name)
    if stored and (changed := differences(json.loads(stored.protocol), dataset.identity)):
        raise MissDiagError(
            f"{store.writer.path}: {dataset.name!r} was stored with another protocol: {changed}. {_ADVICE}"
        )
    for name, row in store.operators().items():
        if (now := dataset.operators.get(name)) and (row.has_severity, row.kind) != (now.has_severity, now.kind):
            raise MissDiagError(f"{store.writer.path}: {dataset.name!r} has another operator named {name!r}. {_RENAME}")
        if now and row.source != now.source:
            raise MissDiagError(f"{store.writer.path}: {name!r} was stored from a file with other triples. {_RENAME}")
    check = _StoredRows(store, dataset)
    plan = Plan(check.planned(), dataset)
    if check.grows:
        check.check_the_others()
    if check.kept:
        notify(
            f"{count(check.kept, 'question')} of {dataset.name!r} keep the graphs that they were stored with. In a "
            "new results file, or from `missdiag perturb`, they would now get other context edges or gold nodes."
        )
    if check.stored_draws > dataset.draws and any(each.has_draws for each in dataset.operators.values()):
        notify(
            f"The file holds {check.stored_draws} draws of {dataset.name!r}, and this run covers {dataset.draws}. "
            "Each system's figures are the mean of its own draws. "
            f"To cover all, use `missdiag run --draws {check.stored_draws}`."
        )
    return plan


def admit(store: DatasetStore, dataset: Dataset, plan: Plan) -> None:
    """Store the data set's description, and the instances and conditions that the file lacks."""
    store.add_dataset(dataset.identity, dataset.about)
    store.add_operators(dataset.operators.values())
    if dataset.node_names:
        store.add_names(dataset.node_names)
    stored = store.graph_keys()
    for instance, conditions in plan:
        if instance.id not in stored:
            store.add_instance(instance, position=len(stored))
        known = stored.setdefault(instance.id, {})
        store.add_conditions(each for each in conditions if each.place not in known)
        if store.writer.due:
            store.writer.commit(wait=False)
    store.writer.commit()


class _StoredRows:
    """Compares a run's rows with the stored ones, and the stored graphs with what today's operators make."""

    def __init__(self, store: DatasetStore, dataset: Dataset) -> None:
        self._store, self._dataset = store, dataset
        with store.reader.together():
            self._digests, self._unchecked = store.digests(), store.graph_keys()
        self.stored_draws = max((draw + 1 for keys in self._unchecked.values() for _, _, draw in keys), default=0)
        self._at_endpoint = dataset.identity["kg"] == ENDPOINT
        self.kept = 0
        self.grows = False
        """Whether the run adds any condition to the file."""

    def planned(self) -> Iterator[Planned]:
        places = self._dataset.places
        for instance in self._dataset:
            stored = self._unchecked.pop(instance.id, {})
            conditions = self._conditions(instance, [*places, *stored])
            if stored and (instance.digest != self._digests[instance.id] or _first_change(conditions, stored)):
                instance = self._stored_twin(instance)
                conditions = self._checked_conditions(instance, [*places, *stored], stored)
                self.kept += 1
            self.grows |= any(place not in stored for place in places)
            yield Planned(instance, conditions[: len(places)])

    def check_the_others(self) -> None:
        """The stored rows that the run leaves out share profiles with those that it adds."""
        if self._at_endpoint and self._unchecked and any(each.id not in self._digests for each in self._dataset):
            raise MissDiagError(
                f"{self._store.writer.path}: {self._store.dataset!r} has questions that this run leaves out, such as "
                f"{next(iter(self._unchecked))!r}, so nothing shows that the endpoint's graph is the same for the new "
                "ones. Give those questions too, or another --name."
            )
        for instance_id, stored in self._unchecked.items():
            built_in = [place for place in stored if place.operator in OPERATORS]
            self._checked_conditions(self._instance(instance_id), built_in, stored)

    @cached_property
    def _instance(self) -> Callable[[str], Instance]:
        return self._store.reader.instances(self._store.dataset, list(self._digests))

    def _stored_twin(self, instance: Instance) -> Instance:
        twin = self._instance(instance.id)
        if self._at_endpoint and (twin.question, twin.edges) != (instance.question, instance.edges):
            raise MissDiagError(
                f"{self._store.writer.path}: the question {instance.id!r} of {self._store.dataset!r}, or the "
                f"endpoint's graph around it, has changed since it was stored. {_ADVICE}"
            )
        if twin.row_digest != instance.row_digest:
            raise MissDiagError(
                f"{self._store.writer.path}: the question {instance.id!r} of {self._store.dataset!r} has changed "
                f"since it was stored. {_ADVICE}"
            )
        return twin

    def _conditions(self, instance: Instance, places: Sequence[Place]) -> list[Condition]:
        """For each of `places`, once. A user's operator is known only to a run that names it."""
        operators = OPERATORS | dict(self._dataset.operators)
        known = [place for place in dict.fromkeys(places) if place.operator in (COMPLETE, *operators)]
        return conditions_at(instance, known, operators)

    def _checked_conditions(self, instance: Instance, places: Sequence[Place], stored: GraphKeys) -> list[Condition]:
        conditions = self._conditions(instance, places)
        if changed := _first_change(conditions, stored):
            at = f" at α = {changed.severity:g}" if changed.severity else ""
            raise MissDiagError(
                f"{self._store.writer.path}: {changed.operator}{at} now gives another graph for {instance.id!r} of "
                f"{self._store.dataset!r} than it did, so the operator has changed. "
                + (_ADVICE if changed.operator in OPERATORS else _RENAME)
            )
        return conditions


def _first_change(conditions: Sequence[Condition], stored: GraphKeys) -> Condition | None:
    for condition in conditions:
        key = condition.version.key if condition.feasible else None
        if stored.get(condition.place, key) != key:
            return condition
    return None
