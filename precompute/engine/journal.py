"""The edits of a service's index, on disk. They belong to the service, so a run with any --db finds them."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.files import drafted
from missdiag_core.notices import count
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.hashing import digest

_PATIENCE_SECONDS, _POLL_SECONDS = 3, 0.01


class Entry(NamedTuple):
    place: str
    origin: Mapping[str, Any]
    hidden: list[Edge]
    added: list[Edge]

    def counted(self, hidden: str = "{} hidden", added: str = "{} added") -> str:
        """Its edits for a message: each kind that it has, counted in the words given."""
        kinds = (hidden, self.hidden, "triple"), (added, self.added, "false fact")
        return " and ".join(words.format(count(len(triples), noun)) for words, triples, noun in kinds if triples)


def journal_folder() -> Path:
    """Not among the caches, which anyone may delete."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "missdiag" / "journals"


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, place: str) -> "Journal":
        """The journal of the services at `place`."""
        return cls(journal_folder() / f"{digest(place)[:16]}.json")

    @contextmanager
    def turn(self, waiting: Callable[[], None]) -> Iterator[None]:
        """Keeps every other run off the service. `waiting` is called if one of them takes long to let go."""
        with ExitStack() as held:
            # Whoever waits holds the door, so that a busy run cannot take turn after turn.
            with self._locked(".door", waiting):
                held.enter_context(self._locked(".lock", waiting))
            yield

    def read(self) -> Entry | None:
        """What may be hidden or added; None if nothing is."""
        try:
            fields = json.loads(self.path.read_bytes())
            lists = (fields["triples"], []) if fields["format"] == 1 else (fields["hidden"], fields["added"])
            hidden, added = ([(head, relation, tail) for head, relation, tail in each] for each in lists)
            return Entry(fields["place"], dict(fields["origin"]), hidden, added)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise MissDiagError(
                f"{self.path}: this journal cannot be read ({first_line(error)}), so the service's index may lack "
                "triples or hold false facts. Rebuild the index, and then delete the journal."
            ) from error

    def write(self, entry: Entry) -> None:
        """Once this returns, the entry outlasts a power cut."""
        fields = {"format": 1, "place": entry.place, "origin": entry.origin, "triples": entry.hidden}
        if entry.added:
            # With no "triples", a release that knows only format 1 refuses it, and does not undo half of it.
            fields = {"format": 2, **entry._asdict()}
        with drafted(self.path) as draft, draft.open("w", encoding="utf-8") as stream:
            json.dump(fields, stream, ensure_ascii=False)
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(OSError):  # Windows cannot open a folder
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)

    def abandoned_others(self) -> Iterator[tuple[Path, Entry]]:
        """The entries of other places that no live run is going to restore."""
        for path in sorted(set(self.path.parent.glob("*.json")) - {self.path}):
            entry = None
            with suppress(OSError, MissDiagError), FileLock(path.with_suffix(".lock"), timeout=0):
                entry = Journal(path).read()
            if entry:
                yield path, entry

    @contextmanager
    def _locked(self, suffix: str, waiting: Callable[[], None]) -> Iterator[None]:
        lock = FileLock(self.path.with_suffix(suffix))
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                lock.acquire(_PATIENCE_SECONDS, _POLL_SECONDS)
            except Timeout:
                waiting()
                lock.acquire(-1, _POLL_SECONDS)
        except OSError as error:
            raise MissDiagError(
                f"{self.path.parent}: no journal can be kept here ({error.strerror or first_line(error)}), so nothing "
                "is hidden or added. Set XDG_STATE_HOME to a folder that you can write to."
            ) from error
        try:
            yield
        finally:
            lock.release()
