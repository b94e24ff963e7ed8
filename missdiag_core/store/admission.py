"""What may join a results file: nothing that would be pooled with results made another way."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from missdiag_core.answers import OK
from missdiag_core.datasets.load import Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.conditions import Condition
from missdiag_core.protocol.instance import Instance
from missdiag_core.store.codecs import pack_instance
from missdiag_core.store.writer import Writer


def differences(stored: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    """The settings that differ, in words; empty if none does."""
    given = json.loads(json.dumps(given))
    changed = [key for key in {**stored, **given} if stored.get(key) != given.get(key)]
    return "; ".join(f"{key} was {stored.get(key)!r} and is now {given.get(key)!r}" for key in changed)


def check_dataset(writer: Writer, dataset: Dataset) -> None:
    advice = "Give this run another --name, or another --db."
    for (protocol,) in writer.query("SELECT protocol FROM datasets WHERE dataset = ?", dataset.name):
        if changed := differences(json.loads(protocol), dataset.identity):
            raise MissDiagError(
                f"{writer.path}: {dataset.name!r} was stored with another protocol: {changed}. {advice}"
            )
    stored = dict(writer.query("SELECT instance_id, digest FROM instances WHERE dataset = ?", dataset.name))
    for instance in dataset if stored else ():
        if instance.id in stored and stored[instance.id] != instance.digest:
            also = " (or, since the file is its own background, its context edges have)"
            raise MissDiagError(
                f"{writer.path}: the row {instance.id!r} of {dataset.name!r} has changed since it was stored"
                f"{also if dataset.identity['background'] == 'own' else ''}. {advice}"
            )


def check_system(writer: Writer, dataset: str, system: str, settings: Mapping[str, Any]) -> None:
    """A system that has not answered anything yet may still change its settings."""
    for (stored,) in writer.query(
        "SELECT settings FROM systems SEMI JOIN (SELECT * FROM answers WHERE status = ?) USING (dataset, system) "
        "WHERE dataset = ? AND system = ?",
        OK,
        dataset,
        system,
    ):
        if changed := differences(json.loads(stored), settings):
            raise MissDiagError(
                f"{writer.path}: the system {system!r} was run with other settings: {changed}. "
                "Give it another name (--system NAME=KIND:ARG), or use another --db."
            )


def check_judge(writer: Writer, dataset: str, judge: Mapping[str, Any]) -> None:
    for (stored,) in writer.query("SELECT judge FROM datasets WHERE dataset = ? AND judge IS NOT NULL", dataset):
        if changed := differences(json.loads(stored), judge):
            raise MissDiagError(
                f"{writer.path}: semantic_f1 of {dataset!r} was scored by another judge: {changed}. "
                "Pass the same --judge, leave the metric out with --metric, or change it for all with `missdiag "
                "rescore`."
            )


def record_dataset(writer: Writer, dataset: Dataset) -> None:
    if not writer.query("SELECT 1 FROM datasets WHERE dataset = ?", dataset.name):
        described = json.dumps(dataset.identity), json.dumps(dataset.about)
        writer.execute("INSERT INTO datasets VALUES (?, ?, ?, NULL)", dataset.name, *described)


def record_judge(writer: Writer, dataset: str, judge: Mapping[str, Any]) -> None:
    writer.execute("UPDATE datasets SET judge = ? WHERE dataset = ?", json.dumps(judge), dataset)


def admit_dataset(writer: Writer, dataset: Dataset, planned: Iterable[tuple[Instance, Sequence[Condition]]]) -> None:
    """Store the instances and conditions that the file lacks."""
    name = dataset.name
    stored = {
        instance_id: set(severities)
        for instance_id, severities in writer.query(
            "SELECT instance_id, list((operator, severity)) FROM conditions WHERE dataset = ? GROUP BY ALL", name
        )
    }
    for instance, conditions in planned:
        if instance.id not in stored:
            writer.add("instances", [_instance_row(name, instance, position=len(stored))])
            writer.add("graphs", [(name, instance.id, pack_instance(instance))])
        known = stored.setdefault(instance.id, set())
        new = [condition for condition in conditions if (condition.operator, condition.severity) not in known]
        writer.add("conditions", [_condition_row(name, instance, condition) for condition in new])
        if writer.due:
            writer.commit(wait=False)
    writer.commit()


def _instance_row(dataset: str, instance: Instance, position: int) -> tuple[Any, ...]:
    described = instance.question, instance.answers, instance.group, json.dumps(instance.metadata)
    sizes = len(instance.gold), len(instance.edges) - len(instance.context), len(instance.context), instance.hops
    return dataset, instance.id, position, instance.digest, *described, *sizes


def _condition_row(dataset: str, instance: Instance, condition: Condition) -> tuple[Any, ...]:
    of_context = len(instance.context.intersection(condition.removed))
    identity = dataset, instance.id, condition.operator, condition.severity, condition.graph_key
    removal = condition.removed, len(condition.removed) - of_context, of_context
    return *identity, condition.reason, *removal, condition.evidence, condition.answer_present
