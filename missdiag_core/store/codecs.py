"""How instances, conditions, answers and traces are written down in a results file."""

import json
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa

from missdiag_core.answers import Answer, Step, Trace
from missdiag_core.protocol.conditions import Condition
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.numbered import Numbered
from missdiag_core.protocol.version import Version
from missdiag_core.store.rows import (
    AnswerKey,
    AnswerRow,
    ConditionRow,
    InstanceRow,
    LabelsRow,
    OutcomeRow,
    ProbeRow,
    TraceRow,
)
from missdiag_core.store.schema import Table

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "BLOB": pa.large_binary(),
    "VARCHAR[]": pa.list_(pa.string()),
    "VARCHAR[][]": pa.list_(pa.list_(pa.string())),
    "INTEGER[]": pa.list_(pa.int32()),
    "DOUBLE[]": pa.list_(pa.float64()),
}
_as_json = json.JSONEncoder(separators=(",", ":")).encode


def to_arrow(table: Table, rows: Sequence[Sequence[Any]]) -> pa.Table:
    """Rows of `table` in columns, which is how DuckDB takes many at once."""
    kinds = table.columns
    columns = zip(*rows, strict=True) if rows else [()] * len(kinds)
    return pa.table(
        {name: pa.array(values, _ARROW_TYPES[kinds[name]]) for name, values in zip(kinds, columns, strict=True)}
    )


def pack_instance(instance: Instance) -> bytes:
    """Compressed: a line of JSON with each term written once, and then the edges' numbers as bytes."""
    fields: dict[str, Any] = {name: getattr(instance, name) for name in Instance.__dataclass_fields__}
    fields |= {"terms": instance.numbered.terms, "context": sorted(instance.context)}
    del fields["edges"]
    return zlib.compress(b"%b\n%b" % (_as_json(fields).encode(), instance.numbered.packed_numbers()), level=1)


def unpack_instance(packed: bytes) -> Instance:
    """The inverse of `pack_instance`. Raises ValueError if the bytes are damaged."""
    try:
        line, _, numbers = zlib.decompress(packed).partition(b"\n")
        fields = json.loads(line)
        terms = fields.pop("terms")
        # Formats 1 and 2 have the numbers in the JSON.
        in_json = np.array(fields["edges"], int) if "edges" in fields else None
        fields["edges"] = Numbered.unpacked(terms, numbers) if in_json is None else Numbered(terms, in_json)
        fields |= {name: tuple(fields[name]) for name in ("answers", "sources", "answer_nodes")}
        fields["aliases"] = {answer: tuple(names) for answer, names in fields["aliases"].items()}
        fields["context"] = frozenset(fields["context"])
        return Instance(**fields)
    except (zlib.error, LookupError, TypeError) as error:
        raise ValueError(str(error)) from error


def instance_row(dataset: str, instance: Instance, position: int) -> InstanceRow:
    return InstanceRow(
        dataset=dataset,
        instance_id=instance.id,
        position=position,
        digest=instance.digest,
        question=instance.question,
        answers=list(instance.answers),
        group_id=instance.group,
        metadata=json.dumps(instance.metadata),
        answer_count=len(instance.gold),
        support_edges=len(instance.edges) - len(instance.context),
        context_edges=len(instance.context),
        hops=instance.hops,
    )


def labels_row(dataset: str, instance: Instance) -> LabelsRow:
    terms, numbers = instance.numbered.terms, instance.numbered.numbers
    labels = list(map(instance.labels.get, terms, terms))
    # Arrow takes an array for a list, in a fraction of the time.
    from_one = cast("list[int]", numbers.astype("int32") + 1)
    return LabelsRow(dataset, instance.id, list(instance.gold.answers), labels, from_one, sorted(instance.context))


def condition_row(dataset: str, condition: Condition) -> ConditionRow:
    version = condition.version
    of_context = len(version.instance.context.intersection(version.removed))
    edits = _edit_columns(version)
    edits["added_ids"] += [[*edge, *version.extended.triple(edge)] for edge in version.lacking]
    return ConditionRow(
        dataset=dataset,
        instance_id=version.instance.id,
        operator=condition.operator,
        severity=condition.severity,
        draw=condition.draw,
        graph_key=version.key,
        reason=condition.reason,
        support_removed=len(version.removed) - of_context,
        context_removed=of_context,
        evidence=condition.evidence,
        answer_present=condition.answer_present,
        shuffle=version.shuffle,
        reached=len(version.reached),
        **edits,
    )


def probe_row(key: AnswerKey, version: Version, status: str, error: str | None) -> ProbeRow:
    return ProbeRow(*key, status=status, error=error, **_edit_columns(version))


def _edit_columns(version: Version) -> dict[str, Any]:
    added = [list(version.extended.triple(edge)) for edge in version.beyond]
    return {"removed": list(version.removed), "added": added, "added_ids": list(map(list, version.beyond))}


def version_of(
    instance: Instance, removed: Iterable[int], added: Any, added_ids: Any, shuffle: int | None = None, reached: int = 0
) -> Version:
    """From the columns of these names."""
    beyond, rest = tuple(map(tuple, added_ids[: len(added)])), added_ids[len(added) :]
    lacking, edits = tuple(tuple(each[:3]) for each in rest), len(beyond) - reached
    pairs = zip(chain(*beyond, *lacking), chain(*added, *(each[3:] for each in rest)), strict=True)
    labels = {term: label for term, label in pairs if term != label}
    return Version(instance, tuple(map(int, removed)), beyond[:edits], labels, shuffle, beyond[edits:], lacking)


def condition_of(instance: Instance, row: ConditionRow) -> Condition:
    version = version_of(instance, row.removed, row.added, row.added_ids, row.shuffle, row.reached)
    return Condition(row.operator, row.severity, row.draw, version, row.evidence, row.answer_present, row.reason)


def key_of(row: AnswerRow | OutcomeRow) -> AnswerKey:
    return AnswerKey(row.dataset, row.system, row.instance_id, row.graph_key, row.variant)


def answer_row(key: AnswerKey, answer: Answer) -> AnswerRow:
    return AnswerRow(*key, **{name: getattr(answer, name) for name in AnswerRow._fields[len(key) :]})


def answer_of(row: AnswerRow) -> Answer:
    """Without its trace."""
    return Answer(**{name: getattr(row, name) for name in AnswerRow._fields[len(AnswerKey._fields) :]})


def trace_row(key: AnswerKey, trace: Trace) -> TraceRow:
    return TraceRow(
        *key,
        exit=trace.exit,
        steps=len(trace.steps),
        calls=sum(len(step.calls) for step in trace.steps),
        prompt_tokens=trace.prompt_tokens,
        reply_tokens=trace.reply_tokens,
        parse_failures=sum(not step.parsed for step in trace.steps),
        sampled=trace.sampled,
        trace=pack_trace(trace),
    )


def pack_trace(trace: Trace) -> str:
    return json.dumps(trace, default=vars, ensure_ascii=False, separators=(",", ":"))


def unpack_trace(text: str) -> Trace:
    fields = json.loads(text)
    fields["steps"] = [Step(**step) for step in fields["steps"]]
    for name in ("invented", "inferred"):
        fields[name] = [tuple(triple) for triple in fields.get(name, ())]
    return Trace(**fields)
