"""The one writer of a results file: it gathers rows, and commits them together."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from filelock import FileLock, Timeout

from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify
from missdiag_core.store import connection
from missdiag_core.store.schema import TABLES

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "BLOB": pa.large_binary(),
    "VARCHAR[]": pa.list_(pa.string()),
    "INTEGER[]": pa.list_(pa.int32()),
}
COMMIT_SECONDS = 1.5
_ROWS_PER_CHUNK = 200_000
_LONG_WAIT_SECONDS = 600


class Writer:
    """Use it as a context manager. A second writer of the same file is refused."""

    def __init__(self, path: Path) -> None:
        self.path = path
        target = path.resolve()
        self._lock = FileLock(target.with_name(f"{target.name}.lock"), blocking=False)
        self._statements: list[tuple[str, Sequence[Any]]] = []
        self._rows: defaultdict[str, list[Sequence[Any]]] = defaultdict(list)
        self._chunks: list[tuple[str, pa.Table]] = []
        self._committed_at = time.monotonic()

    def __enter__(self) -> Self:
        if self.path.exists() and (self.path.is_dir() or self.path.stat().st_size):
            connection.verify(self.path)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise MissDiagError(
                f"{self.path}: another sweep is writing to this file. Wait for it to end, or use another --db."
            ) from None
        except OSError as error:
            raise MissDiagError(f"{self.path}: its folder cannot be written to: {error.strerror}.") from error
        try:
            if not self.path.exists() or not self.path.stat().st_size:
                connection.create(self.path.resolve())
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def query(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """Read what has been committed."""
        with connection.connect(self.path, patience=_LONG_WAIT_SECONDS) as database:
            return database.execute(sql, parameters).fetchall()

    def execute(self, sql: str, *parameters: Any) -> None:
        """Queue a statement. A commit runs its statements first, and then adds its rows."""
        self._statements.append((sql, parameters))

    def add(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        self._rows[table].extend(rows)
        if len(self._rows[table]) > _ROWS_PER_CHUNK:
            self._pack(table)

    @property
    def due(self) -> bool:
        return time.monotonic() - self._committed_at >= COMMIT_SECONDS

    def commit(self, wait: bool = True) -> None:
        """Store all that is queued, or none of it. Without `wait`, a busy file puts it off until the next commit."""
        for table in list(self._rows):
            self._pack(table)
        try:
            self._transact(patience=2)
        except connection.Busy:
            if wait:
                notify(f"Waiting for another program to close {self.path} ...")
                self._transact(patience=_LONG_WAIT_SECONDS)
        self._committed_at = time.monotonic()

    def _pack(self, table: str) -> None:
        if rows := self._rows.pop(table):
            columns = zip(TABLES[table].items(), zip(*rows, strict=True), strict=True)
            arrays = {name: pa.array(values, _ARROW_TYPES[kind]) for (name, kind), values in columns}
            self._chunks.append((table, pa.table(arrays)))

    def _transact(self, patience: float) -> None:
        if not (self._statements or self._chunks):
            return
        connection.require_room(self.path, sum(chunk.nbytes for _, chunk in self._chunks))
        with connection.connect(self.path, write=True, patience=patience) as database:
            # Taken off the queue first: after an error or an interrupt, nothing can then be stored twice.
            statements, chunks, self._statements, self._chunks = self._statements, self._chunks, [], []
            database.begin()
            for sql, parameters in statements:
                database.execute(sql, parameters)
            for table, chunk in chunks:
                database.register("incoming", chunk)
                database.execute(f"INSERT INTO {table} SELECT * FROM incoming")
            database.commit()
