"""Reading a results file. Every read opens and closes it, so that a sweep can write in between."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from missdiag_core.answers import Answer, Trace
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.protocol.conditions import Condition
from missdiag_core.protocol.instance import Instance
from missdiag_core.store import connection
from missdiag_core.store.codecs import unpack_instance

_OF_INSTANCE = "WHERE dataset = ? AND instance_id = ?"


@dataclass(frozen=True)
class Exchange:
    """A stored model call."""

    prompt: str
    text: str
    cut_off: bool
    scores: Sequence[float]
    """For a ranking: the log-likelihood of each option."""


class Reader:
    def __init__(self, path: Path) -> None:
        connection.verify(path)
        self.path = path

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with connection.connect(self.path) as database:
            return database.execute(sql, parameters).fetchall()

    def frame(self, sql: str, *parameters: Any, **tables: pd.DataFrame) -> pd.DataFrame:
        """`tables` are frames that the query may name."""
        with connection.connect(self.path) as database:
            for name, table in tables.items():
                database.register(name, table)
            return database.execute(sql, parameters).df()

    def datasets(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT dataset FROM datasets ORDER BY rowid")]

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

    def instance(self, dataset: str, instance_id: str) -> Instance:
        try:
            return unpack_instance(self.rows(f"SELECT graph FROM graphs {_OF_INSTANCE}", dataset, instance_id)[0][0])
        except (zlib.error, ValueError, LookupError, TypeError) as error:
            raise MissDiagError(f"{self.path}: the graph of {instance_id!r} is missing or damaged.") from error

    def conditions(self, dataset: str, instance_id: str, severity: float) -> dict[str, Condition]:
        """The complete graph and those of one severity, by operator."""
        rows = self.rows(
            "SELECT operator, severity, removed, graph_key, evidence, answer_present, reason "
            f"FROM conditions {_OF_INSTANCE} AND (severity = ? OR operator = 'complete')",
            *(dataset, instance_id, severity),
        )
        return {operator: Condition(operator, alpha, tuple(removed), *rest) for operator, alpha, removed, *rest in rows}

    def answers(self, dataset: str, instance_id: str, severity: float) -> dict[tuple[str, str], Answer]:
        """By system and operator, for the complete graph and those of one severity."""
        rows = self.rows(
            "SELECT system, operator, answers, trace, status, error "
            f"FROM (SELECT * FROM answers {_OF_INSTANCE} AND (severity = ? OR operator = 'complete')) "
            f"LEFT JOIN (SELECT * FROM traces {_OF_INSTANCE}) USING (system, graph_key)",
            *(dataset, instance_id, severity, dataset, instance_id),
        )
        return {
            (system, operator): Answer(answers, Trace.from_json(trace) if trace else None, status, error)
            for system, operator, answers, trace, status, error in rows
        }

    def exchanges(self, keys: Sequence[str]) -> Mapping[str, Exchange]:
        rows = (
            self.rows("SELECT call_key, prompt, reply FROM calls WHERE call_key IN (SELECT unnest(?))", list(keys))
            if keys
            else []
        )
        replies = {key: (prompt, json.loads(reply)) for key, prompt, reply in rows}
        return {
            key: Exchange(prompt, reply["text"], reply["cut_off"], reply["scores"])
            for key, (prompt, reply) in replies.items()
        }


def fill_command(path: Path) -> str:
    return f"missdiag run atlas:dev --system direct:google/flan-t5-small --system hub --db {path}"
