"""Changing a file all or nothing: the new one is built beside it, and takes its place only when whole."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from missdiag_core.errors import first_line
from missdiag_core.notices import notify
from missdiag_core.store import connection, engines, migrations, schema

_PATIENCE_SECONDS = 30


class Source(NamedTuple):
    """A file that a draft can read from."""

    path: Path
    alias: str

    def table(self, name: str) -> str:
        """What to call one of its tables in SQL. Whatever the file's format, that has today's columns."""
        return f"{self.alias}_{name}"


class Draft(NamedTuple):
    database: duckdb.DuckDBPyConnection
    """Plain table names are those of the new file, and start empty."""
    sources: list[Source]

    def copy(self, source: Source, table: str, columns: str = "*", where: str = "true", **values: object) -> None:
        """Add rows of a source's table. `values` are the named parameters of `columns` and `where`."""
        self.database.execute(f"INSERT INTO {table} SELECT {columns} FROM {source.table(table)} WHERE {where}", values)


@contextmanager
def drafting(path: Path, others: Sequence[Path] = ()) -> Iterator[Draft]:
    """A draft that replaces `path` if the block ends well. The caller holds `locked(path)`.

    Its sources are `path` itself, if there is such a file, and then `others`, which are only read.
    """
    target, exists = path.resolve(), not connection.is_absent(path)
    sources = [Source(each, f"source{n}") for n, each in enumerate([path, *others] if exists else others)]
    # One name will do under the lock, and so the draft of a killed command is cleared by the next.
    draft = target.with_name(f".{target.name}.draft")
    if exists:
        _prepare_replacing(target)
    connection.require_room(target, sum(source.path.stat().st_size for source in sources), in_place=False)
    try:
        delete_file(draft)
        with connection.ONE_AT_A_TIME, _open(draft, sources) as database:
            if exists:
                _keep_users_additions(database, sources[0])
            schema.create(database)
            for source in sources:
                migrations.present(database, source.alias, migrations.survey(database, source.alias), source.table(""))
                migrations.add_labels(database, source.alias, source.table(""))
            yield Draft(database, sources)
            # Closing would do this too, but would keep quiet about a full disk.
            database.execute("CHECKPOINT draft")
        if exists:
            shutil.copymode(target, draft)
        # A log left by a deleted file would be replayed into this one.
        connection.log_of(target).unlink(missing_ok=True)
        draft.replace(target)
        connection.trust(path)
    except (duckdb.Error, OSError, ValueError) as error:
        raise connection.unwritable(path, first_line(error)) from error
    finally:
        delete_file(draft)


def create(path: Path) -> None:
    """Make an empty results file where there is none."""
    with drafting(path):
        pass


def migrate(path: Path) -> None:
    """Rewrite an older file in today's format."""
    notify(f"Updating {path} to results format {schema.FORMAT_VERSION}, which earlier releases cannot open.")
    with drafting(path) as draft:
        for table in schema.TABLES:
            draft.copy(draft.sources[0], table)


def delete_file(path: Path) -> None:
    """Delete a DuckDB file and its log, if they exist."""
    path.unlink(missing_ok=True)
    connection.log_of(path).unlink(missing_ok=True)


def _prepare_replacing(target: Path) -> None:
    # A rename would replace a read-only file too.
    if not os.access(target, os.W_OK):
        raise connection.unwritable(target, "the file is read-only")
    # A file and its log cannot be replaced in one step, so the log goes into the file first.
    if (log := connection.log_of(target)).exists():
        connection.require_room(target, log.stat().st_size)
        with connection.connect(target, write=True) as database:
            database.execute("CHECKPOINT")


@contextmanager
def _open(draft: Path, sources: Sequence[Source]) -> Iterator[duckdb.DuckDBPyConnection]:
    def attach(path: Path, alias: str, write: bool) -> None:
        connection.when_free(path, lambda: engines.attach(database, path, alias, write), _PATIENCE_SECONDS)

    config: dict[str, Any] = engines.CONFIG | {"temp_directory": f"{draft}.tmp", "enable_external_access": True}
    if not any(engines.is_worth_threads(source.path) for source in sources):
        config["threads"] = 1
    with duckdb.connect(config=config) as database, engines.interruptible(database):
        attach(draft, "draft", write=True)
        for source in sources:
            attach(source.path, source.alias, write=False)
        database.execute("USE draft; SET enable_external_access = false")
        yield database


def _keep_users_additions(database: duckdb.DuckDBPyConnection, source: Source) -> None:
    """Carry over the tables and views that someone added to the file."""
    ours = ["missdiag", *migrations.FORMATS[migrations.version_of(database, source.alias)].columns]
    database.execute(f"COPY FROM DATABASE {source.alias} TO draft (SCHEMA)")
    for view in schema.VIEWS:
        database.execute(f"DROP VIEW IF EXISTS {view}")
    for table in ours:
        database.execute(f"DROP TABLE {table}")
    added = database.execute("SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'draft'")
    for parts in added.fetchall():
        name = ".".join(map(migrations.quoted, parts))
        database.execute(f"INSERT INTO draft.{name} FROM {source.alias}.{name}")
