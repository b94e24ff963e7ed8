"""Opening a results file: briefly, patiently, and without trusting it."""

import errno
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

import duckdb
import pyarrow as pa

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.store import engines, migrations, schema

# DuckDB refuses to open a file for writing that the same process has open. Taking turns also leaves gaps between the
# reads of many visitors, in which a sweep can write.
ONE_AT_A_TIME = threading.RLock()
_RETRY_SECONDS = 0.02
_SPARE_BYTES = 4_000_000
# DuckDB's own words. On Windows the cause comes from the system, in the user's language, so only the start is matched.
_HELD = ("Could not set lock", "File is already open in", "different configuration", "Unique file handle conflict")
_HELD_ON_WINDOWS = "Cannot open file"

Opened = TypeVar("Opened")
FileState = tuple[tuple[int, ...], ...]
# Of the old file that was read last.
_SURVEYS: dict[FileState, pa.Table | None] = {}
_VERIFIED: dict[Path, tuple[FileState, int]] = {}


class Busy(MissDiagError):
    """Another process holds the file."""


def log_of(path: Path) -> Path:
    """DuckDB's write-ahead log, which a killed writer leaves beside the file."""
    return path.with_name(f"{path.name}.wal")


def is_absent(path: Path) -> bool:
    """Whether there is nothing at `path` but, at most, an empty file."""
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def file_state(path: Path) -> FileState:
    """Changes whenever the stored results do."""
    state = []
    for file in (path, log_of(path)):
        try:
            status = file.stat()
            state.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        except OSError:
            continue
    return tuple(state)


@contextmanager
def connect(path: Path, write: bool = False, patience: float = 30) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection, to be closed again at once. Waits up to `patience` seconds for other processes."""
    _check_signature(path)
    with ONE_AT_A_TIME:
        try:
            with ExitStack() as stack:
                yield when_free(path, lambda: stack.enter_context(engines.opened(path, write)), patience)
        except duckdb.Error as error:
            if write:
                raise unwritable(path, first_line(error)) from error
            raise MissDiagError(
                f"{path}: cannot be read; it may be cut off or damaged ({first_line(error)})."
            ) from error


@contextmanager
def reading(path: Path, patience: float = 30, with_labels: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
    """A read-only connection on which a verified file of any format has today's tables."""
    with connect(path, patience=patience) as connection:
        # Asked each time, since a sweep may migrate the file between two reads.
        ((database, version),) = connection.execute(
            "SELECT current_database(), format_version FROM missdiag"
        ).fetchall()
        if version != schema.FORMAT_VERSION:
            if (state := file_state(path)) not in _SURVEYS:
                _SURVEYS.clear()
                _SURVEYS[state] = migrations.survey(connection, database)
            migrations.present(connection, database, _SURVEYS[state])
            if with_labels:
                migrations.add_labels(connection, database)
        yield connection


def when_free(path: Path, attempt: Callable[[], Opened], patience: float) -> Opened:
    """The result of `attempt`, which opens `path`, tried again for as long as another process holds the file."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return attempt()
        except duckdb.Error as error:
            signs = (*_HELD, _HELD_ON_WINDOWS) if sys.platform == "win32" and path.exists() else _HELD
            if not any(sign in str(error) for sign in signs):
                raise
            if time.monotonic() >= deadline:
                raise Busy(f"{path}: another connection keeps this file open. Close it and try again.") from error
            time.sleep(_RETRY_SECONDS)


def require_room(path: Path, size: int, in_place: bool = True) -> None:
    """DuckDB rewrites some blocks in place, so a write that fails halfway can damage the file. Do not start one."""
    needed = 2 * size + _SPARE_BYTES
    try:
        if shutil.disk_usage(path.resolve().parent).free < needed:
            raise OSError(errno.ENOSPC, f"the disk has less than {needed / 1e6:,.0f} MB free")
        # Finds a limit on the size of one file. The probe is sparse; on Windows it would not be.
        if os.name == "posix":
            with TemporaryFile(dir=path.resolve().parent) as probe:
                probe.truncate(needed + (path.stat().st_size if in_place else 0))
    except OSError as error:
        raise unwritable(path, str(error.strerror)) from error


def unwritable(path: Path, cause: str) -> MissDiagError:
    return MissDiagError(
        f"{path}: cannot be written ({cause}). What was stored is intact. If the disk is full or the folder is "
        "read-only, mend that and run the same command again to resume."
    )


def verify(path: Path) -> int:
    """The file's format. Refuses one that is not ours, is too new, or holds definitions that reading would run."""
    if not is_trusted(path):
        state = file_state(path)
        _VERIFIED[path] = state, _verify(path)
    return _VERIFIED[path][1]


def is_trusted(path: Path) -> bool:
    """The search for macros is slow, so a file that has passed is checked again only once another has changed it."""
    return path in _VERIFIED and _VERIFIED[path][0] == file_state(path)


def trust(path: Path) -> None:
    """For a file that this process has just written, from verified files or from none."""
    _VERIFIED[path] = file_state(path), schema.FORMAT_VERSION


def _verify(path: Path) -> int:
    with connect(path) as connection:
        # Fully qualified, because a macro in the file could stand in for any plain function name.
        macros = connection.execute("SELECT function_name FROM system.main.duckdb_functions() WHERE NOT internal")
        if macro := macros.fetchone():
            raise MissDiagError(f"{path}: holds the macro {macro[0]!r}, which reading it could run. Drop it first.")
        columns = _plain_tables(connection)
        if "format_version" not in columns.get("missdiag", {}):
            raise MissDiagError(f"{path}: is a DuckDB database, but not a MissDiag results file. It was left as it is.")
        versions = [version for (version,) in connection.execute("SELECT format_version FROM missdiag").fetchall()]
    if len(versions) != 1 or versions[0] not in migrations.FORMATS:
        raise MissDiagError(
            f"{path}: has format version {versions[0] if versions else 'none'}, and this MissDiag reads up to "
            f"{schema.FORMAT_VERSION}. Upgrade to a newer MissDiag to open it."
        )
    for table, expected in migrations.FORMATS[versions[0]].columns.items():
        if columns.get(table) != expected:
            raise MissDiagError(f"{path}: the table {table!r} is missing or was altered, so the file cannot be used.")
    return versions[0]


def _plain_tables(connection: duckdb.DuckDBPyConnection) -> dict[str, dict[str, str]]:
    """The columns of each table that computes nothing when it is read or written."""
    definitions = connection.execute("SELECT table_name, sql FROM system.main.duckdb_tables()").fetchall()
    tables = {name for name, sql in definitions if "GENERATED" not in sql and "CHECK" not in sql}
    columns: dict[str, dict[str, str]] = {}
    for table, column, kind in connection.execute(
        "SELECT table_name, column_name, data_type FROM system.main.duckdb_columns() "
        "WHERE NOT internal AND schema_name = 'main'"
    ).fetchall():
        if table in tables:
            columns.setdefault(table, {})[column] = kind
    return columns


def _check_signature(path: Path) -> None:
    """DuckDB would open a CSV, Parquet or SQLite file as well."""
    try:
        with ONE_AT_A_TIME, path.open("rb") as stream:
            start = stream.read(12)
    except FileNotFoundError:
        raise MissDiagError(f"{path}: no such file. Check the path, or make it with `missdiag run`.") from None
    except PermissionError:
        return  # Windows says this of a file that another process holds; opening it will tell.
    except OSError as error:
        raise MissDiagError(f"{path}: cannot be read: {error.strerror}.") from error
    if start[8:] != b"DUCK":
        raise MissDiagError(
            f"{path}: is not a MissDiag results file (it is not a DuckDB database). It was left as it is."
        )
