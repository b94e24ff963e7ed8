"""What `--explain` stores and reads back: probes, repeats, searches and repairs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from missdiag_core.protocol.version import Version
from missdiag_core.store.codecs import condition_of
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.reader import Reader
from missdiag_core.store.rows import AnswerKey, ProbeRow, RepeatRow, SearchRow
from missdiag_core.store.schema import BY_ANSWER, EDGE_EFFECTS, EXPLAINED, OF_SYSTEM, SEARCHES, TABLES, TRIPLE_OF_EDIT


class ProbeStore:
    """One system's probes and searches. Writes are queued, until the writer commits them."""

    def __init__(self, store: DatasetStore, system: str) -> None:
        self._writer, self._reader, self._names = store.writer, store.reader, (store.dataset, system)

    def scores(self, metric: str) -> dict[AnswerKey, float]:
        """Of every graph that the system has answered, for a condition or for a probe."""
        query = f"SELECT {', '.join(AnswerKey._fields)}, score FROM scores {OF_SYSTEM} AND metric = ?"
        return {AnswerKey(*key): score for *key, score in self._reader.rows(query, *self._names, metric)}

    def probe_counts(self) -> dict[str, int]:
        """How many probes and repeats of each instance are answered, by its id."""
        query = (
            "SELECT instance_id, sum(n) FROM ("
            f"SELECT DISTINCT ON (instance_id, graph_key) instance_id, 1 AS n FROM probes {OF_SYSTEM} "
            f"AND status = 'ok' UNION ALL SELECT instance_id, len(scores) FROM repeats {OF_SYSTEM}) GROUP BY ALL"
        )
        return dict(self._reader.rows(query, *self._names, *self._names))

    def single_removals(self) -> set[tuple[str, int]]:
        """The instance's id and the edge, for each answered probe that removed one edge and added none."""
        single = "status = 'ok' AND len(removed) = 1 AND len(added) = 0"
        return set(
            self._reader.rows(f"SELECT instance_id, removed[1] FROM probes {OF_SYSTEM} AND {single}", *self._names)
        )

    def add_probes(self, rows: Sequence[ProbeRow]) -> None:
        self._writer.add("probes", rows)

    def drop_failed_probes(self) -> None:
        self._writer.execute(f"DELETE FROM probes {OF_SYSTEM} AND status <> 'ok'", *self._names)

    def repeats(self, metric: str) -> list[RepeatRow]:
        return self._reader.select("repeats", f"{OF_SYSTEM} AND metric = ?", *self._names, metric)

    def put_repeats(self, rows: Sequence[RepeatRow]) -> None:
        self._writer.replace("repeats", rows)

    def searches(self) -> list[SearchRow]:
        return self._reader.select("searches", OF_SYSTEM, *self._names)

    def put_search(self, row: SearchRow, replacing: SearchRow | None) -> None:
        self._writer.delete("searches", TABLES["searches"].key, [replacing] if replacing else [])
        self._writer.add("searches", [row])

    def repairs(self) -> list[SearchRow]:
        return self._reader.select("repair_searches", OF_SYSTEM, *self._names)

    def put_repairs(self, rows: Sequence[SearchRow]) -> None:
        self._writer.replace("repair_searches", rows)

    def drop_searches(self, metric: str, instance_ids: Sequence[str]) -> None:
        """Their probes stay, so searching again costs few answers or none."""
        chosen = f"{OF_SYSTEM} AND metric = ? AND instance_id IN (SELECT unnest(?::VARCHAR[]))"
        for table in (*SEARCHES, "repeats"):
            self._writer.execute(f"DELETE FROM {table} {chosen}", *self._names, metric, list(instance_ids))


def explained(reader: Reader, dataset: str) -> pd.DataFrame:
    """Each `system` and `instance_id` that was explained: its `metric`, `complete` score, and `every_edge` tested."""
    return reader.frame(f"SELECT * EXCLUDE (dataset, swept, varies) FROM ({EXPLAINED}) WHERE dataset = ?", dataset)


def losses(reader: Reader, dataset: str, severity: float, metric: str) -> pd.DataFrame:
    """The explained instances' losses on draw 0, with their `culprits` and `verified`, both null if not searched."""
    # In steps, since DuckDB would rather hold all the file's scores in memory.
    return reader.frame(
        f"""
        WITH drawn AS MATERIALIZED (
            FROM ({EXPLAINED}) JOIN outcomes USING (dataset, system, instance_id)
            WHERE dataset = $1 AND severity = $2 AND metric = $3 AND draw = 0 AND status = 'ok'
        ), lost AS MATERIALIZED (
            FROM (FROM scores WHERE metric = $3) JOIN drawn USING ({", ".join(AnswerKey._fields)}, metric)
            WHERE score < swept
        )
        SELECT system, instance_id, operator, culprits, verified
        FROM lost LEFT JOIN searches USING (dataset, system, instance_id, operator, severity, metric)
        """,
        *(dataset, severity, metric),
    )


def edge_effects(reader: Reader, dataset: str) -> pd.DataFrame:
    """`system`, `instance_id`, `edge` and `delta` for each edge that was tested alone. δ runs from −1 to 1."""
    return reader.frame(f"SELECT system, instance_id, edge, delta FROM ({EDGE_EFFECTS}) WHERE dataset = ?", dataset)


# Repairs


class UnderSnapshot(NamedTuple):
    instance_id: str
    complete: float
    score: float
    edits: list[tuple[Any, ...]]
    """Each edit's position, what undoes it (`add` or `delete`), and its head, relation and tail."""
    repair: list[int]
    verified: bool


def repaired(reader: Reader, dataset: str) -> dict[tuple[str, str], str]:
    """The metric of each system and operator that has repairs."""
    query = "SELECT system, operator, min(metric) FROM repair_searches WHERE dataset = ? GROUP BY ALL"
    return {(system, operator): metric for system, operator, metric in reader.rows(query, dataset)}


def snapshot_scores(reader: Reader, dataset: str, system: str, operator: str, metric: str) -> list[UnderSnapshot]:
    """Every instance that the system has scored both complete and under the operator, which has no severity."""
    query = f"""
        WITH scored AS (
            SELECT * FROM outcomes JOIN scores {BY_ANSWER}
            WHERE dataset = $1 AND system = $2 AND metric = $4 AND status = 'ok'
        ), edited AS (
            SELECT instance_id, list((edge, if(edge < own, 'add', 'delete'), triple[1], triple[2], triple[3])) AS edits
            FROM (
                SELECT instance_id, edge, own, {TRIPLE_OF_EDIT} AS triple FROM (
                    SELECT *, len(terms) // 3 AS own,
                           unnest(list_concat(removed, range(own, own + len(added) - reached))) AS edge
                    FROM conditions JOIN labels graph USING (dataset, instance_id) WHERE dataset = $1 AND operator = $3
                )
            ) GROUP BY instance_id
        )
        SELECT instance_id, complete, score, coalesce(edits, []), coalesce(culprits, []), coalesce(verified, false)
        FROM (FROM scored WHERE operator = $3)
        JOIN (SELECT instance_id, score AS complete FROM scored WHERE operator = 'complete') USING (instance_id)
        LEFT JOIN edited USING (instance_id)
        LEFT JOIN repair_searches USING (dataset, system, instance_id, operator, metric) ORDER BY instance_id
    """
    return [UnderSnapshot(*row) for row in reader.rows(query, dataset, system, operator, metric)]


def versions(reader: Reader, dataset: str, operator: str, instance_ids: Sequence[str]) -> Iterator[Version]:
    """Those of an operator that has one for each instance."""
    chosen = "WHERE dataset = ? AND operator = ? AND instance_id IN (SELECT unnest(?::VARCHAR[]))"
    rows = reader.select("conditions", chosen, dataset, operator, list(instance_ids))
    unpack = reader.instances(dataset, instance_ids)
    return (condition_of(unpack(row.instance_id), row).version for row in rows)


def graph_scores(reader: Reader, dataset: str, system: str, metric: str) -> dict[tuple[str, str], float]:
    """By the instance's id and the graph's key."""
    query = f"SELECT instance_id, graph_key, score FROM scores {OF_SYSTEM} AND metric = ?"
    return {(instance_id, key): score for instance_id, key, score in reader.rows(query, dataset, system, metric)}
