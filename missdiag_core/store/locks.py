"""The sole right to write to a results file, and which systems its holder is running."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from missdiag_core.errors import MissDiagError
from missdiag_core.files import replacing
from missdiag_core.store import connection

# `running` takes the lock for a moment, which must not turn a sweep away.
_PATIENCE_SECONDS = 0.5


def lock_of(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f"{target.name}.lock")


def _list_of(path: Path) -> Path:
    return lock_of(path).with_suffix(".running")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Refuses a file that is not ours, and a second writer."""
    if not connection.is_absent(path):
        connection.verify(path)
    lock = FileLock(lock_of(path), timeout=_PATIENCE_SECONDS)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        # A killed sweep leaves its list behind.
        _list_of(path).unlink(missing_ok=True)
    except Timeout:
        raise MissDiagError(
            f"{path}: another sweep is writing to this file. Wait for it to end, or use another --db."
        ) from None
    except OSError as error:
        raise MissDiagError(f"{path}: its folder cannot be written to: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            _list_of(path).unlink()
        lock.release()


def list_as_running(path: Path, systems: Collection[tuple[str, str]]) -> None:
    """For the holder of the lock, until it lets go. Each is a data set and a system."""
    # Only the dashboard reads it. If the disk is full, the next commit says so.
    with suppress(MissDiagError), replacing(_list_of(path)) as stream:
        json.dump(sorted(systems), stream)


def running(path: Path) -> set[tuple[str, str]]:
    """The data set and name of each system that a live sweep has run, is running or will run."""
    try:
        listed = {(dataset, system) for dataset, system in json.loads(_list_of(path).read_bytes())}
    except (OSError, ValueError):
        return set()
    # Where the lock cannot be tried, as in another user's folder, the list is believed.
    with suppress(OSError), connection.ONE_AT_A_TIME, FileLock(lock_of(path), blocking=False):
        return set()
    return listed
