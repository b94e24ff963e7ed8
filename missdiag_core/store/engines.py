"""DuckDB takes far longer to start than to open a file. So an engine is kept, and holds its file only while in use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

CONFIG: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_OWN_FILES = ("", ".wal", ".wal.checkpoint", ".wal.recovery")
# A fresh run goes back and forth between two files.
_MOST_IDLE = 2
_SMALL_BYTES = 8_000_000
# A quarter of DuckDB's usual, since each commit leaves blocks part empty. Smaller ones compress text badly.
_BLOCK_BYTES = 65_536
_IDLE: dict[Path, duckdb.DuckDBPyConnection] = {}


def attach(engine: duckdb.DuckDBPyConnection, path: Path, alias: str, write: bool) -> None:
    """Open the file in `engine`, under the name `alias`."""
    # Absolute, so that a name such as md:x is not taken for a service.
    quoted = str(path.absolute()).replace("'", "''")
    options = ", READ_ONLY" if not write else "" if path.exists() else f", BLOCK_SIZE {_BLOCK_BYTES}"
    engine.execute(f"ATTACH '{quoted}' AS {alias} (TYPE duckdb{options})")


def is_worth_threads(path: Path) -> bool:
    """On a small file, starting a thread for each core and handing out the work takes longer than the work."""
    return path.stat().st_size > _SMALL_BYTES


@contextmanager
def interruptible(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """After a Ctrl-C during a query, DuckDB raises an error of its own, and lets the query run on."""
    try:
        yield
    except RuntimeError as error:
        if str(error) != "Query interrupted":
            raise
        connection.interrupt()
        raise KeyboardInterrupt from None


@contextmanager
def opened(path: Path, write: bool) -> Iterator[duckdb.DuckDBPyConnection]:
    """A new connection to the file, which can reach no other. The caller keeps other threads out."""
    path = path.resolve()
    is_large = is_worth_threads(path)
    engine = _IDLE.pop(path, None) or _engine_for(path)
    try:
        attach(engine, path, "stored", write)
    except (duckdb.IOException, duckdb.ResourceInUseException):
        _keep(path, engine)  # Most often the file is busy, and is tried again at once.
        raise
    try:
        with engine.cursor() as connection, interruptible(connection):
            yield connection.execute("USE stored" + "; RESET threads" * is_large)
        # An idle engine has no threads of its own, so the process can still be forked.
        engine.execute("DETACH stored" + "; SET threads = 1" * is_large)
    except BaseException:
        engine.close()
        raise
    _keep(path, engine)


def _engine_for(path: Path) -> duckdb.DuckDBPyConnection:
    """An engine that may touch just what DuckDB allows itself for this file: the file, its logs and a spill folder."""
    spill = f"{path}.tmp"
    engine = duckdb.connect(config=CONFIG | {"enable_external_access": True, "temp_directory": spill, "threads": 1})
    engine.execute("SET allowed_paths = ?", [[f"{path}{ending}" for ending in _OWN_FILES]])
    return engine.execute("SET enable_external_access = false")


def _keep(path: Path, engine: duckdb.DuckDBPyConnection) -> None:
    _IDLE[path] = engine
    if len(_IDLE) > _MOST_IDLE:
        _IDLE.pop(next(iter(_IDLE))).close()
