"""Keeping DuckDB from rewriting all the graphs that a file holds whenever some are added.

Each commit starts a new group of rows, which DuckDB at once merges with the last one, in memory, while that has under
2,048 rows. That suits small rows. With a graph in each, the time grows with the square of their number.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from duckdb import DuckDBPyConnection

from missdiag_core.errors import MissDiagError
from missdiag_core.store import connection


def left_apart(database: DuckDBPyConnection) -> AbstractContextManager[None]:
    """What is committed within is not merged, until the next commit outside."""
    return _under(database, max_vacuum_tasks="0")


def merge(path: Path) -> None:
    """Merge what was left apart, in little memory. If that cannot be done, the next commit does it in more."""
    with suppress(MissDiagError):
        # DuckDB spills to a folder beside the file.
        connection.require_room(path, 2 * path.stat().st_size)
        with (
            connection.connect(path, write=True, patience=2) as database,
            _under(database, memory_limit="100MB", threads="1"),
        ):
            # A checkpoint does nothing to a file that has not changed.
            flip = "UPDATE missdiag SET format_version = -format_version"
            database.execute(f"BEGIN; {flip}; {flip}; COMMIT")


@contextmanager
def _under(database: DuckDBPyConnection, **settings: str) -> Iterator[None]:
    """Settings outlast the connection, in its engine. After an error that is closed, and so they need no reset."""
    for name, value in settings.items():
        database.execute(f"SET {name} = '{value}'")
    yield
    database.execute("CHECKPOINT")
    for name in settings:
        database.execute(f"RESET {name}")
