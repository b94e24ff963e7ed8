"""The one writer of a results file: it gathers rows, and commits them together."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from missdiag_core.notices import notify
from missdiag_core.store import codecs, connection, drafts, locks, row_groups
from missdiag_core.store.reader import Reader
from missdiag_core.store.schema import FORMAT_VERSION, TABLES

COMMIT_SECONDS = 1.5
# DuckDB takes several times this much memory to store it.
_COMMIT_BYTES = 24_000_000
_CHUNK_SIZE = 200_000
_LONG_WAIT_SECONDS = 600


class Writer:
    """Use it as a context manager. A second writer of the same file is refused.

    An older file is migrated just before the first change, so a command that is refused leaves it as it was.
    """

    reader: Reader
    """Reads what has been committed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._statements: list[tuple[str, Sequence[Any]]] = []
        self._rows: defaultdict[str, list[Sequence[Any]]] = defaultdict(list)
        self._sizes: Counter[str] = Counter()
        self._chunks: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._committed_at, self._bytes_since_commit = time.monotonic(), 0
        self._running: set[tuple[str, str]] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(locks.locked(self.path))
            if connection.is_absent(self.path):
                drafts.create(self.path)
            self.reader = Reader(self.path, patience=_LONG_WAIT_SECONDS)
            self._is_current = self.reader.format_version == FORMAT_VERSION
            self._lock = stack.pop_all()
        return self

    @classmethod
    def idle(cls, path: Path) -> Self:
        """For reading through a store. It takes no lock, and must commit nothing."""
        writer = cls(path)
        writer.reader = Reader(path)
        return writer

    def __exit__(self, *error: object) -> None:
        self._lock.close()

    def announce(self, dataset: str, system: str) -> None:
        """Let readers know that this system's run has not stopped, for as long as the writer lives."""
        self._running.add((dataset, system))
        locks.list_as_running(self.path, self._running)

    def execute(self, sql: str, *parameters: Any) -> None:
        """Queue a statement. A commit runs its statements first, and then adds its rows."""
        self._statements.append((sql, parameters))

    def add(self, table: str, rows: Sequence[Sequence[Any]], listed: int = 0) -> None:
        """Queue rows of the table's own type, from `rows.py`. `listed` says how many items their lists hold, if many.

        They wait in columns once there are enough, which takes a fraction of the memory.
        """
        self._rows[table].extend(rows)
        self._sizes[table] += len(rows) + listed
        if self._sizes[table] > _CHUNK_SIZE:
            self._pack(table)

    def delete(self, table: str, columns: Sequence[str], like: Sequence[object]) -> None:
        """Queue the deletion of the committed rows that equal one of `like` in these columns."""
        if like:
            lists = [[getattr(row, column) for row in like] for column in columns]
            unnested = ", ".join(["unnest(?)"] * len(columns))
            self.execute(f"DELETE FROM {table} WHERE ({', '.join(columns)}) IN (SELECT {unnested})", *lists)

    def replace(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        """Queue a few rows that take the place of any with their keys, be those committed or queued by this method."""
        if rows:
            self.delete(table, TABLES[table].key, rows)
            unnested = ", ".join(f"unnest(?::{kind}[])" for kind in TABLES[table].columns.values())
            self.execute(f"INSERT INTO {table} SELECT {unnested}", *map(list, zip(*rows, strict=True)))

    @property
    def due(self) -> bool:
        """Whether it is time for a commit."""
        return time.monotonic() - self._committed_at >= COMMIT_SECONDS or self._bytes_since_commit > _COMMIT_BYTES

    def commit(self, wait: bool = True) -> None:
        """Store all that is queued, or none of it. Without `wait`, a busy file puts it off until the next commit."""
        self._pack(*self._rows)
        try:
            self._transact(patience=2)
        except connection.Busy:
            if wait:
                notify(f"Waiting for another program to close {self.path} ...")
                self._transact(patience=_LONG_WAIT_SECONDS)
        self._committed_at, self._bytes_since_commit = time.monotonic(), 0

    def _pack(self, *tables: str) -> None:
        for table in tables:
            del self._sizes[table]
            if rows := self._rows.pop(table):
                self._chunks[table].append(chunk := codecs.to_arrow(TABLES[table], rows))
                self._bytes_since_commit += chunk.nbytes

    def _transact(self, patience: float) -> None:
        if not (self._statements or self._chunks):
            return
        if not self._is_current:
            drafts.migrate(self.path)
            self._is_current = True
        incoming = {table: pa.concat_tables(chunks) for table, chunks in self._chunks.items()}
        connection.require_room(self.path, sum(rows.nbytes for rows in incoming.values()))
        was_trusted = connection.is_trusted(self.path)
        with connection.connect(self.path, write=True, patience=patience) as database:
            # Taken off the queue first: after an error or an interrupt, nothing can then be stored twice.
            statements, self._statements, self._chunks = self._statements, [], defaultdict(list)
            database.begin()
            for sql, parameters in statements:
                database.execute(sql, parameters)
            for table, rows in incoming.items():
                database.register("incoming", rows)
                database.execute(f"INSERT INTO {table} {row_groups.filled(table, rows)}")
            database.commit()
        if was_trusted:
            connection.trust(self.path)
