"""Reading a results file of any format. Every read opens and closes it, so that a sweep can write in between."""

import json
import shlex
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from missdiag_core.answers import Answer
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.protocol.conditions import Condition
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.name_hashes import NameHashes
from missdiag_core.store import codecs, connection, locks
from missdiag_core.store.rows import AnswerRow, DatasetRow, OutcomeRow, SystemRow
from missdiag_core.store.schema import BY_ANSWER, OF_SYSTEM, TABLES, VIEWS

_OF_INSTANCE = "WHERE dataset = $1 AND instance_id = $2"
_AT_SEVERITY = f"{_OF_INSTANCE} AND (severity = $3 AND draw = $4 OR operator = 'complete')"
_ROWS_PER_BATCH = 10_000


@dataclass(frozen=True)
class Exchange:
    """A stored model call."""

    prompt: str
    text: str
    cut_off: bool
    scores: Sequence[float]
    """For a ranking: the log-likelihood of each option."""
    reasoning: str

    @classmethod
    def of(cls, prompt: str, reply: str) -> Self:
        """From a prompt and its reply as JSON, which is how calls are stored."""
        said = json.loads(reply)
        return cls(prompt, said["text"], said["cut_off"], said["scores"], said.get("reasoning", ""))


class Progress(NamedTuple):
    system: str
    done: int
    planned: int


class Reader:
    """A verified file. `rows`, `frame` and `select` are for the store's own modules: no other writes SQL."""

    def __init__(self, path: Path, patience: float = 30) -> None:
        self.format_version = connection.verify(path)
        self.path, self._patience = path, patience
        self._open = threading.local()

    @contextmanager
    def together(self) -> Iterator[DuckDBPyConnection]:
        """The reads within share one connection, and so see one state of the file. Nothing can write meanwhile."""
        if database := getattr(self._open, "database", None):
            yield database
            return
        with connection.reading(self.path, self._patience) as self._open.database:
            try:
                yield self._open.database
            finally:
                self._open.database = None

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self.together() as database:
            return database.execute(sql, parameters).fetchall()

    def frame(self, sql: str, *parameters: Any, **tables: pd.DataFrame) -> pd.DataFrame:
        """`tables` are frames that the query may name."""
        with self.together() as database:
            for name, table in tables.items():
                database.register(name, table)
            return database.execute(sql, parameters).df()

    def select(self, table: str, clauses: str, *parameters: Any) -> list[Any]:
        """Whole rows of one table, each as its type from `rows.py`."""
        return [TABLES[table].row(*values) for values in self.rows(f"FROM {table} {clauses}", *parameters)]

    def datasets(self) -> list[str]:
        """The names of the data sets, oldest first."""
        return [row.dataset for row in self.select("datasets", "ORDER BY position")]

    def dataset(self, name: str) -> DatasetRow | None:
        """How a data set was made; None if the file lacks it."""
        return next(iter(self.select("datasets", "WHERE dataset = ?", name)), None)

    def systems(self, dataset: str) -> dict[str, SystemRow]:
        """A data set's systems by name, oldest first."""
        return {row.system: row for row in self.select("systems", "WHERE dataset = ? ORDER BY position", dataset)}

    def outcomes(self, dataset: str, system: str) -> list[OutcomeRow]:
        return self.select("outcomes", OF_SYSTEM, dataset, system)

    def dataset_named(self, name: str | None) -> str:
        """`name`, checked; or the only data set there is."""
        names = self.datasets()
        if not names:
            raise MissDiagError(f"{self.path}: holds no results yet. Fill it with: {fill_command(self.path)}")
        if name is None and len(names) > 1:
            raise MissDiagError(f"{self.path}: holds several data sets. Choose one with --dataset: {', '.join(names)}.")
        if name is not None and name not in names:
            raise unknown_name("data set", name, names)
        return name or names[0]

    def instances(self, dataset: str, ids: Sequence[str]) -> Callable[[str], Instance]:
        """Reads these instances at once. Returns the function that unpacks one of them, by its id."""
        query = "SELECT instance_id, graph FROM graphs WHERE dataset = ? AND instance_id IN (SELECT unnest(?))"
        packed = dict(self.rows(query, dataset, list(ids))) if ids else {}

        def unpack(instance_id: str) -> Instance:
            try:
                return codecs.unpack_instance(packed[instance_id])
            except (KeyError, ValueError) as error:
                raise MissDiagError(f"{self.path}: the graph of {instance_id!r} is missing or damaged.") from error

        return unpack

    def with_additions(
        self, dataset: str, answers: Iterable[tuple[Instance, list[AnswerRow]]]
    ) -> Iterator[tuple[Instance, list[AnswerRow]]]:
        """The same answers, each with its instance as extended by the edges that were added to its graph."""
        query = " UNION ".join(
            f"SELECT instance_id, graph_key, added, added_ids FROM {table} WHERE dataset = $1 AND len(added) > 0"
            for table in ("conditions", "probes")
        )
        additions = {(name, key): added for name, key, *added in self.rows(query, dataset)}
        for instance, rows in answers:
            for added, alike in groupby(rows, key=lambda row: additions.get((row.instance_id, row.graph_key))):
                yield codecs.version_of(instance, (), *added).extended if added else instance, list(alike)

    def node_names(self, dataset: str) -> NameHashes:
        """The nodes of all that was read for a data set. A file of an earlier format knows only its instances'."""
        with self.together():
            if stored := self.select("names", "WHERE dataset = ?", dataset):
                return NameHashes(row.hashes for row in stored)
            ids = [name for (name,) in self.rows("SELECT instance_id FROM instances WHERE dataset = ?", dataset)]
            unpack, names = self.instances(dataset, ids), NameHashes()
        for instance in map(unpack, ids):
            names.add(instance.edges, instance.labels)
        return names

    def conditions(self, dataset: str, instance: Instance, severity: float, draw: int = 0) -> dict[str, Condition]:
        """The complete graph and those of one severity and draw, by operator."""
        rows = self.select("conditions", _AT_SEVERITY, dataset, instance.id, severity, draw)
        return {row.operator: codecs.condition_of(instance, row) for row in rows}

    def answers(self, dataset: str, instance_id: str, severity: float, draw: int = 0) -> dict[tuple[str, str], Answer]:
        """By system and operator, for the complete graph and those of one severity and draw."""
        rows = self.rows(
            "SELECT system, operator, status, error, answers, text, reading, trace "
            f"FROM (FROM outcomes {_AT_SEVERITY}) "
            f"LEFT JOIN (FROM answers {_OF_INSTANCE}) {BY_ANSWER} LEFT JOIN (FROM traces {_OF_INSTANCE}) {BY_ANSWER}",
            *(dataset, instance_id, severity, draw),
        )
        return {
            (system, operator): Answer(
                answers or [], codecs.unpack_trace(trace) if trace else None, status, error, text, reading=reading
            )
            for system, operator, status, error, answers, text, reading, trace in rows
        }

    def exchanges(self, keys: Sequence[str]) -> Mapping[str, Exchange]:
        """The prompts and replies of the calls that a trace names."""
        rows = self.select("calls", "WHERE call_key IN (SELECT unnest(?::VARCHAR[]))", list(keys))
        return {row.call_key: Exchange.of(row.prompt, row.reply) for row in rows}

    def unfinished(self) -> list[Progress]:
        """The systems, of any data set, that a live sweep has yet to finish."""
        live = locks.running(self.path)
        return [each for dataset, each in self._short_of_plan() if (dataset, each.system) in live]

    def stopped(self, dataset: str) -> list[Progress]:
        """A data set's unfinished systems that no sweep is working on."""
        live = locks.running(self.path)
        return [each for name, each in self._short_of_plan() if name == dataset and (name, each.system) not in live]

    def _short_of_plan(self) -> list[tuple[str, Progress]]:
        rows = self.rows(
            "SELECT dataset, system, count(status) AS done, planned FROM systems "
            "LEFT JOIN outcomes USING (dataset, system) "
            "GROUP BY dataset, system, position, planned HAVING done < planned ORDER BY done = 0, position"
        )
        return [(dataset, Progress(*row)) for dataset, *row in rows]

    @contextmanager
    def view(self, name: str) -> Iterator[pa.RecordBatchReader]:
        """All rows of one of the public views, in a fixed order, a batch at a time."""
        if name not in VIEWS:
            raise unknown_name("view", name, VIEWS)
        with connection.reading(self.path, self._patience, with_labels=True) as database:
            rows = database.sql(f"FROM ({VIEWS[name]}) ORDER BY ALL")
            yield rows.to_arrow_reader(_ROWS_PER_BATCH)


def fill_command(path: Path) -> str:
    """A command that gives an empty file something to show."""
    return f"missdiag run atlas:dev --system direct:google/flan-t5-small --system hub --db {shlex.quote(str(path))}"
