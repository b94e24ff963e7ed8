"""Opening a results file: briefly, patiently, and without trusting it."""

import errno
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import duckdb

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.store import schema

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
# DuckDB refuses to open one file twice in a process with different settings. Taking turns also leaves gaps between
# the reads of many visitors, in which a sweep can write.
_ONE_AT_A_TIME = threading.RLock()
_RETRY_SECONDS = 0.02
_SPARE_BYTES = 4_000_000

FileState = tuple[tuple[int, int, int], ...]


class Busy(MissDiagError):
    """Another process holds the file."""


def file_state(path: Path) -> FileState:
    """Changes whenever the stored results do."""
    state = []
    for file in (path, path.with_name(f"{path.name}.wal")):
        try:
            status = file.stat()
            state.append((status.st_ino, status.st_size, status.st_mtime_ns))
        except OSError:
            continue
    return tuple(state)


def create(path: Path) -> None:
    """Make an empty results file. It appears whole or not at all."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with duckdb.connect(draft, config=_CONFIG) as connection:
            schema.create(connection)
        # A log left by a deleted file would be replayed into this one.
        path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
        draft.replace(path)
    except (duckdb.Error, OSError) as error:
        raise MissDiagError(f"{path}: cannot be created: {first_line(error)}") from error
    finally:
        draft.unlink(missing_ok=True)
        draft.with_name(f"{draft.name}.wal").unlink(missing_ok=True)


@contextmanager
def connect(path: Path, write: bool = False, patience: float = 30) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection, to be closed again at once. Waits up to `patience` seconds for other processes."""
    _check_signature(path)
    with _ONE_AT_A_TIME:
        try:
            with _open(path, write, patience) as connection:
                yield connection
        except duckdb.Error as error:
            if write:
                raise _unwritable(path, first_line(error)) from error
            raise MissDiagError(
                f"{path}: cannot be read; it may be cut off or damaged ({first_line(error)})."
            ) from error


def require_room(path: Path, size: int) -> None:
    """DuckDB rewrites some blocks in place, so a write that fails halfway can damage the file. Do not start one."""
    needed = 2 * size + _SPARE_BYTES
    try:
        if shutil.disk_usage(path.resolve().parent).free < needed:
            raise OSError(errno.ENOSPC, f"the disk has less than {needed / 1e6:,.0f} MB free")
        # Finds a limit on the size of one file. The probe is sparse; on Windows it would not be.
        if os.name == "posix":
            with TemporaryFile(dir=path.resolve().parent) as probe:
                probe.truncate(path.stat().st_size + needed)
    except OSError as error:
        raise _unwritable(path, str(error.strerror)) from error


def _unwritable(path: Path, cause: str) -> MissDiagError:
    return MissDiagError(
        f"{path}: cannot be written ({cause}). What was stored is intact. If the disk is full or the folder is "
        "read-only, mend that and run the same command again to resume."
    )


def verify(path: Path) -> None:
    """Refuse a file that is not ours, is too new, or holds definitions that reading it would run."""
    with connect(path) as connection:
        # Fully qualified, because a macro in the file could stand in for any plain function name.
        macros = connection.execute("SELECT function_name FROM system.main.duckdb_functions() WHERE NOT internal")
        if macro := macros.fetchone():
            raise MissDiagError(f"{path}: holds the macro {macro[0]!r}, which reading it could run. Drop it first.")
        definitions = connection.execute("SELECT table_name, sql FROM system.main.duckdb_tables()").fetchall()
        tables = {name for name, sql in definitions if "GENERATED" not in sql and "CHECK" not in sql}
        columns: dict[str, dict[str, str]] = {}
        for table, column, kind in connection.execute(
            "SELECT table_name, column_name, data_type FROM system.main.duckdb_columns() "
            "WHERE NOT internal AND schema_name = 'main'"
        ).fetchall():
            if table in tables:
                columns.setdefault(table, {})[column] = kind
        if "format_version" not in columns.get("missdiag", {}):
            raise MissDiagError(f"{path}: is a DuckDB database, but not a MissDiag results file. It was left as it is.")
        versions = connection.execute("SELECT format_version FROM missdiag").fetchall()
    if versions != [(schema.FORMAT_VERSION,)]:
        found = versions[0][0] if versions else "none"
        raise MissDiagError(
            f"{path}: has format version {found}, and this MissDiag reads up to {schema.FORMAT_VERSION}. "
            "Upgrade to a newer MissDiag to open it."
        )
    for table, expected in schema.TABLES.items():
        if columns.get(table) != expected:
            raise MissDiagError(f"{path}: the table {table!r} is missing or was altered, so the file cannot be used.")


def _check_signature(path: Path) -> None:
    """DuckDB would open a CSV, Parquet or SQLite file as well."""
    try:
        with _ONE_AT_A_TIME, path.open("rb") as stream:
            start = stream.read(12)
    except FileNotFoundError:
        raise MissDiagError(
            f"{path}: no such file. Make it with: missdiag run atlas:dev --system hub --db {path}"
        ) from None
    except PermissionError:
        return  # Windows says this of a file that another process holds; opening it will tell.
    except OSError as error:
        raise MissDiagError(f"{path}: cannot be read: {error.strerror}.") from error
    if start[8:] != b"DUCK":
        raise MissDiagError(
            f"{path}: is not a MissDiag results file (it is not a DuckDB database). It was left as it is."
        )


def _open(path: Path, write: bool, patience: float) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + patience
    while True:
        try:
            # Absolute, so that a name such as md:x is not taken for a service.
            return duckdb.connect(path.absolute(), read_only=not write, config=_CONFIG)
        except duckdb.Error as error:
            held = ("Could not set lock", "used by another process", "different configuration")
            if not any(sign in str(error) for sign in held):
                raise
            if time.monotonic() >= deadline:
                raise Busy(f"{path}: another connection keeps this file open. Close it and try again.") from error
            time.sleep(_RETRY_SECONDS)
