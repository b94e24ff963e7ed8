"""Merging, removing and renaming. Each writes a new file and swaps it in, so it happens whole or not at all."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.store import connection
from missdiag_core.store.drafts import Draft, drafting
from missdiag_core.store.locks import locked
from missdiag_core.store.merging import CALLS_IN, merge_into, retire_calls
from missdiag_core.store.reader import Reader
from missdiag_core.store.schema import TABLES


class Part(NamedTuple):
    """A data set, or one system of it."""

    dataset: str
    system: str | None

    def __str__(self) -> str:
        return f"the system {self.system!r} of {self.dataset!r}" if self.system else f"the data set {self.dataset!r}"

    @property
    def column(self) -> str:
        """The one that holds its name. Only the tables with that column have rows of it."""
        return "system" if self.system else "dataset"

    @property
    def filter(self) -> tuple[str, dict[str, str]]:
        """The SQL condition for its rows, and the values of that condition's parameters."""
        names = {column: name for column, name in self._asdict().items() if name}
        return " AND ".join(f"{column} = ${column}" for column in names), names


def merge(out: Path, inputs: Sequence[Path]) -> None:
    """Add the contents of `inputs`, of any format, to `out`, which is made if it does not exist."""
    distinct = list({path.resolve(): path for path in inputs}.values())
    for path in distinct:
        connection.verify(path)
    with locked(out), drafting(out, distinct) as draft:
        for source in draft.sources:
            merge_into(draft, source)


def remove(path: Path, dataset: str | None, system: str | None) -> Part:
    """Remove a system, or with no `system` a whole data set, with the prompts that only it used. Returns which."""
    part = _find(path, dataset, system)
    with locked(path), drafting(path) as draft:
        _copy_without(draft, part)
    return part


def rename(path: Path, new: str, dataset: str | None, system: str | None) -> Part:
    """Rename a system, or with no `system` a data set. Returns which, under its old name."""
    part = _find(path, dataset, system)
    if not new.strip():
        raise MissDiagError("The new name is empty.")
    with locked(path), drafting(path) as draft:
        renamed = part._replace(**{part.column: new})
        where, names = renamed.filter
        taken = draft.database.execute(f"FROM {draft.sources[0].table(f'{part.column}s')} WHERE {where}", names)
        if taken.fetchone():
            raise MissDiagError(f"{path}: already holds {renamed}. Choose another name, or remove that first.")
        where, names = part.filter
        for name, table in TABLES.items():
            if part.column in table.columns:
                columns = f"* REPLACE (CASE WHEN {where} THEN $new ELSE {part.column} END AS {part.column})"
                draft.copy(draft.sources[0], name, columns, new=new, **names)
            else:
                draft.copy(draft.sources[0], name)
    return part


def replace_system(path: Path, dataset: str, system: str, fresh: Path) -> None:
    """Put the system of the file `fresh` in the place of its namesake. The caller holds the lock of `path`."""
    with drafting(path, [fresh]) as draft:
        old, new = draft.sources
        _copy_without(draft, part := Part(dataset, system))
        # A model may have changed behind its name, so none of its earlier replies may answer a later call.
        models = f"SELECT model_key FROM {new.table('calls')}"
        retire_calls(draft, f"SELECT call_key FROM calls WHERE model_key IN ({models})")
        merge_into(draft, new)
        where, names = part.filter
        place = f"SELECT position FROM {old.table('systems')} WHERE {where}"
        draft.database.execute(f"UPDATE systems SET position = coalesce(({place}), position) WHERE {where}", names)


def retire_model(path: Path, model_key: str) -> None:
    """Let no later call be given a stored reply of this model. The caller holds the lock of `path`."""
    with drafting(path) as draft:
        for table in TABLES:
            draft.copy(draft.sources[0], table)
        retire_calls(draft, "SELECT call_key FROM calls WHERE model_key = ?", model_key)


def _find(path: Path, dataset: str | None, system: str | None) -> Part:
    if not dataset and not system:
        raise MissDiagError("Say what is meant: a --system, or a whole --dataset.")
    if system == "":
        raise MissDiagError("--system is empty.")
    reader = Reader(path)
    dataset = reader.dataset_named(dataset)
    systems = reader.systems(dataset)
    if system and system not in systems:
        raise unknown_name("system", system, systems)
    return Part(dataset, system)


def _copy_without(draft: Draft, part: Part) -> None:
    source, (where, names) = draft.sources[0], part.filter
    for name, table in TABLES.items():
        if part.column in table.columns:
            draft.copy(source, name, where=f"NOT ({where})", **names)
        elif name != "calls":
            draft.copy(source, name)
    shown = f"call_key IN {CALLS_IN.format('traces')}"
    # A call that no trace shows yet is work in hand, if any system is unfinished.
    in_hand = (
        f"call_key NOT IN {CALLS_IN.format(source.table('traces'))} "
        "AND (SELECT sum(planned) FROM systems) > (SELECT count(*) FROM outcomes WHERE status IN ('ok', 'too_long'))"
    )
    draft.copy(source, "calls", where=f"{shown} OR ({in_hand})")
