"""What a sweep reads and writes about one data set. Writes are queued, until the writer commits them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from missdiag_core.answers import CUT_OFF, OK, Answer
from missdiag_core.protocol.conditions import Condition, Place
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators.base import Operator
from missdiag_core.protocol.version import Version
from missdiag_core.store import codecs
from missdiag_core.store.reader import Reader
from missdiag_core.store.rows import (
    AnswerKey,
    AnswerRow,
    CallRow,
    ConditionRow,
    DatasetRow,
    EquivalentRow,
    GraphRow,
    NamesRow,
    OperatorRow,
    OutcomeRow,
    ScoreRow,
    SpendingRow,
    SystemRow,
)
from missdiag_core.store.schema import BY_ANSWER, DROP_UNCONFIRMED, FORMAT_VERSION, OF_SYSTEM, TABLES
from missdiag_core.store.writer import Writer

GraphKeys = dict[Place, str | None]
"""For each condition of an instance: the graph's key, or None if the condition is infeasible."""
_ROWS_PER_BATCH = 50_000


class StoredReplies(Mapping[str, str]):
    """Each reply as JSON, by call key. They are read once: opening the file for one takes longer than many a call."""

    def __init__(self, reader: Reader, model_key: str) -> None:
        keys, replies = [np.empty(0, "S")], []
        with reader.together() as database:
            found = database.sql("SELECT encode(call_key), reply FROM calls WHERE model_key = ?", params=[model_key])
            for batch in found.to_arrow_reader(_ROWS_PER_BATCH):
                keys.append(batch[0].to_numpy(zero_copy_only=False).astype("S"))
                replies.append(batch[1])
        self._keys, self._replies = np.concatenate(keys), pa.chunked_array(replies, pa.string())
        self._rows = self._keys.argsort(kind="stable")
        self._keys = self._keys[self._rows]

    def __getitem__(self, call_key: str) -> str:
        place = self._keys.searchsorted(key := call_key.encode(), side="right") - 1
        if place < 0 or self._keys[place] != key:
            raise KeyError(call_key)
        return self._replies[self._rows[place]].as_py()

    def __iter__(self) -> Iterator[str]:
        return (key.decode() for key in self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class DatasetStore:
    def __init__(self, writer: Writer, dataset: str) -> None:
        self.writer, self.reader, self.dataset = writer, writer.reader, dataset

    # The data set

    def add_dataset(self, protocol: Mapping[str, Any], about: Mapping[str, Any]) -> None:
        """Describe the data set, unless the file has it."""
        stored = self.reader.select("datasets", "")
        if all(row.dataset != self.dataset for row in stored):
            position = max((row.position + 1 for row in stored), default=0)
            row = DatasetRow(self.dataset, position, json.dumps(protocol), json.dumps(about), judge=None)
            self.writer.add("datasets", [row])
            self.writer.commit()

    def operators(self) -> dict[str, OperatorRow]:
        return {row.operator: row for row in self.reader.select("operators", "WHERE dataset = ?", self.dataset)}

    def add_operators(self, operators: Iterable[Operator]) -> None:
        """List those that the file lacks."""
        stored = self.operators()
        new = [each for each in operators if each.name not in stored]
        first = max((row.position + 1 for row in stored.values()), default=0)
        rows = [
            OperatorRow(self.dataset, each.name, at, each.description, each.has_severity, each.kind, each.source)
            for at, each in enumerate(new, first)
        ]
        self.writer.add("operators", rows)

    def add_names(self, hashes: bytes) -> None:
        """Keep the packed names of the data set's nodes, unless the file has these."""
        row = NamesRow(self.dataset, blake2b(hashes, digest_size=16).hexdigest(), hashes)
        if not self.reader.rows("SELECT 1 FROM names WHERE dataset = ? AND digest = ?", row.dataset, row.digest):
            self.writer.add("names", [row])

    def judge(self) -> dict[str, Any] | None:
        """The settings of the judge behind the stored semantic scores, if there is one."""
        described = self.reader.dataset(self.dataset)
        return json.loads(described.judge) if described and described.judge else None

    def set_judge(self, judge: Mapping[str, Any]) -> None:
        self.writer.execute("UPDATE datasets SET judge = ? WHERE dataset = ?", json.dumps(judge), self.dataset)

    def digests(self) -> dict[str, str]:
        """The digest of each stored instance, by id."""
        return dict(self.reader.rows("SELECT instance_id, digest FROM instances WHERE dataset = ?", self.dataset))

    def graph_keys(self) -> dict[str, GraphKeys]:
        """The stored conditions of each instance, by its id."""
        keys: dict[str, GraphKeys] = {}
        for instance_id, operator, severity, draw, key in self.reader.rows(
            "SELECT instance_id, operator, severity, draw, CASE WHEN reason IS NULL THEN graph_key END "
            "FROM conditions WHERE dataset = ?",
            self.dataset,
        ):
            keys.setdefault(instance_id, {})[Place(operator, severity, draw)] = key
        return keys

    def add_instance(self, instance: Instance, position: int) -> None:
        self.writer.add("instances", [codecs.instance_row(self.dataset, instance, position)])
        self.writer.add("graphs", [GraphRow(self.dataset, instance.id, codecs.pack_instance(instance))])
        self.writer.add("labels", [codecs.labels_row(self.dataset, instance)], listed=3 * len(instance.edges))

    def add_conditions(self, conditions: Iterable[Condition]) -> None:
        rows = [codecs.condition_row(self.dataset, each) for each in conditions]
        self.writer.add("conditions", rows, listed=sum(len(row.removed) for row in rows))

    # Systems

    def systems(self) -> dict[str, SystemRow]:
        """The stored systems, by name."""
        return self.reader.systems(self.dataset)

    def put_system(self, row: SystemRow) -> None:
        """Add a system that is about to run, or replace what is stored about it."""
        self.writer.announce(self.dataset, row.system)
        self.writer.replace("systems", [row])

    def supersede(self, system: str, verdict: str | None = None) -> None:
        """Store at once that a run did not go on with these answers. A file of an earlier format is left as it was."""
        if self.reader.format_version == FORMAT_VERSION:
            statement = f"UPDATE systems SET superseded = true, verdict = coalesce(?, verdict) {OF_SYSTEM}"
            self.writer.execute(statement, verdict, self.dataset, system)
            self.writer.commit()

    def set_verdict(self, system: str, verdict: str) -> None:
        self.writer.execute(f"UPDATE systems SET verdict = ? {OF_SYSTEM}", verdict, self.dataset, system)
        self.writer.execute(DROP_UNCONFIRMED)

    def put_spending(self, row: SpendingRow) -> None:
        self.writer.replace("spending", [row])

    def set_rules(self, system: str, version: int) -> None:
        self.writer.execute(f"UPDATE systems SET rules = ? {OF_SYSTEM}", version, self.dataset, system)

    # Outcomes and answers

    def outcomes(self, system: str) -> list[OutcomeRow]:
        return self.reader.outcomes(self.dataset, system)

    def unscored_outcomes(self, system: str) -> list[OutcomeRow]:
        """Those that failed, or were too long."""
        return self.reader.select("outcomes", f"{OF_SYSTEM} AND status <> ?", self.dataset, system, OK)

    def outcome_places(self, system: str) -> list[tuple[str, str, float, int]]:
        """The instance's id, operator, severity and draw of each outcome."""
        query = f"SELECT instance_id, operator, severity, draw FROM outcomes {OF_SYSTEM}"
        return self.reader.rows(query, self.dataset, system)

    def add_outcomes(self, rows: Sequence[OutcomeRow], replacing: Sequence[OutcomeRow] = ()) -> None:
        self.writer.delete("outcomes", TABLES["outcomes"].key, replacing)
        self.writer.add("outcomes", rows)

    def drop_outcomes(self, system: str) -> None:
        self.writer.execute(f"DELETE FROM outcomes {OF_SYSTEM}", self.dataset, system)

    def answers(self, system: str, without: str | None = None) -> list[AnswerRow]:
        """A system's answers, instance by instance: all, or those that have no score under the metric `without`."""
        unscored = f"ANTI JOIN (FROM scores WHERE metric = ?) {BY_ANSWER} {OF_SYSTEM} ORDER BY instance_id"
        return self.reader.select("answers", unscored, without or "", self.dataset, system)

    def traces(self, system: str) -> dict[tuple[str, str], str]:
        """A system's traces, packed, by the instance's id and the graph's key."""
        rows = self.reader.rows(f"SELECT instance_id, graph_key, trace FROM traces {OF_SYSTEM}", self.dataset, system)
        return {(instance_id, key): trace for instance_id, key, trace in rows}

    def by_graph(self, answers: Sequence[AnswerRow]) -> Iterator[tuple[Instance, list[AnswerRow]]]:
        """Rows in the order given, with their instances as extended by the edges that were added to their graphs."""
        groups = {name: list(rows) for name, rows in groupby(answers, key=lambda row: row.instance_id)}
        unpack = self.reader.instances(self.dataset, list(groups))
        return self.reader.with_additions(self.dataset, ((unpack(name), rows) for name, rows in groups.items()))

    def readings(self, system: str) -> list[tuple[str | None, int | None, str | None]]:
        """Each combination of `reading`, `reader_version` and `reader` that a system's answers have."""
        query = f"SELECT DISTINCT reading, reader_version, reader FROM answers {OF_SYSTEM}"
        return self.reader.rows(query, self.dataset, system)

    def answered(self, system: str) -> set[AnswerKey]:
        """The graphs that a system has answered, for a condition or for a probe."""
        query = f"SELECT {', '.join(AnswerKey._fields)} FROM answers {OF_SYSTEM}"
        return {AnswerKey(*row) for row in self.reader.rows(query, self.dataset, system)}

    def sample(self, system: str, size: int) -> list[tuple[Version, AnswerRow]]:
        """The same few of a system's stored answers each time: of many instances, and a third on complete graphs."""
        with self.reader.together():
            found = self.reader.rows(
                f"""
                WITH graphs AS (
                    SELECT DISTINCT ON (instance_id, graph_key) *, operator = 'complete' AS whole FROM outcomes
                    {OF_SYSTEM} AND status = 'ok' ORDER BY operator <> 'complete', operator, severity, draw
                ), turns AS (
                    SELECT *, row_number() OVER (PARTITION BY instance_id, whole ORDER BY graph_key) AS turn FROM graphs
                ), chosen AS (
                    SELECT *, row_number() OVER (PARTITION BY whole ORDER BY turn, graph_key) * (1 + whole::INT) AS rank
                    FROM turns ORDER BY rank, whole LIMIT ?
                )
                SELECT conditions, said FROM chosen JOIN answers said {BY_ANSWER}
                JOIN conditions USING (dataset, instance_id, operator, severity, draw) ORDER BY rank, whole
                """,
                *(self.dataset, system, size),
            )
            unpack = self.reader.instances(self.dataset, [row["instance_id"] for row, _ in found])
        return [
            (codecs.condition_of(unpack(row["instance_id"]), ConditionRow(**row)).version, AnswerRow(**said))
            for row, said in found
        ]

    def add_answers(self, answered: Sequence[tuple[AnswerKey, Answer]]) -> None:
        self.writer.add("answers", [codecs.answer_row(key, answer) for key, answer in answered])
        self.writer.add("traces", [codecs.trace_row(key, answer.trace) for key, answer in answered if answer.trace])

    def replace_answers(self, rows: Sequence[AnswerRow]) -> None:
        self.writer.delete("answers", AnswerKey._fields, rows)
        self.writer.add("answers", rows)

    def withdraw_answers(self, system: str, rows: Sequence[AnswerRow], error: str) -> None:
        """Turn answers into the failures that they were: replies cut off before any answer."""
        for table in ("answers", "traces", "probes"):
            self.writer.delete(table, AnswerKey._fields, rows)
        keys = set(map(codecs.key_of, rows))
        affected = [row for row in self.outcomes(system) if codecs.key_of(row) in keys]
        self.add_outcomes([row._replace(status=CUT_OFF, error=error) for row in affected], replacing=affected)

    # Scores

    def metrics(self, system: str) -> set[str]:
        """Those under which anything of a system is scored."""
        query = f"SELECT DISTINCT metric FROM scores {OF_SYSTEM}"
        return {metric for (metric,) in self.reader.rows(query, self.dataset, system)}

    def add_scores(self, key: AnswerKey, values: Mapping[str, float], equivalent: Iterable[tuple[str, str]]) -> None:
        self.writer.add("scores", [ScoreRow(*key, metric, score) for metric, score in values.items()])
        self.writer.add("equivalents", [EquivalentRow(*key, *pair) for pair in equivalent])

    def drop_scores(self, system: str, metrics: Sequence[str], with_equivalents: bool) -> None:
        chosen = f"{OF_SYSTEM} AND list_contains(?::VARCHAR[], metric)"
        self.writer.execute(f"DELETE FROM scores {chosen}", self.dataset, system, list(metrics))
        if with_equivalents:
            self.writer.execute(f"DELETE FROM equivalents {OF_SYSTEM}", self.dataset, system)

    # Model calls, which all data sets share

    def replies_of(self, model_key: str) -> Mapping[str, str]:
        """Every stored reply of a model, as JSON, by call key."""
        return StoredReplies(self.reader, model_key)

    def has_replies_of(self, model_key: str) -> bool:
        return bool(self.reader.rows("SELECT 1 FROM calls WHERE model_key = ? LIMIT 1", model_key))

    def add_call(self, model_key: str, call_key: str, prompt: str, reply: str, replacing: bool) -> None:
        row = CallRow(model_key, call_key, prompt, reply)
        if replacing:
            self.writer.delete("calls", ["call_key"], [row])
        self.writer.add("calls", [row])
