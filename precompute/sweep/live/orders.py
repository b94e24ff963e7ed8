"""From `--live`, `--config` and `--set` to each worker's orders."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.live.messages import Orders
from missdiag_core.store.connection import is_absent
from missdiag_core.store.reader import Reader
from precompute.sweep.config import SweepConfig, read_config
from precompute.systems.registry import SystemSpec, parse_spec

_FILE = "file"


def orders_from(
    db: Path | None, live: Sequence[str], config: Path | None, overrides: Mapping[str, str], timeout: float
) -> list[Orders]:
    """One worker for each of `live`, which is a spec or the name of a system in `config`; else one for the config.

    Without `db`, the results file is the config's, or the usual one. Nothing is built or loaded here.
    """
    values, origin = read_config(config) if config else {}, str(config or "Options")
    values |= {"data": "", "db": str(db or values.get("db", "results.duckdb"))}
    if live:
        configured = _tables(values, origin) if values.get("system") else {}
        values["system"] = [configured.get(text, {"spec": text}) for text in live]
        # A remedy may know what it wraps only by its name in the config.
        chosen = [parse_spec(table["spec"]) for table in values["system"]]
        if any(spec.wraps for spec in chosen):
            others = {parse_spec(table["spec"]).name: table for table in configured.values()}
            values["system"] += [table for name, table in others.items() if name not in {spec.name for spec in chosen}]
    parsed = SweepConfig.parse(values, origin)
    specs = parsed.specs(origin, {})[: len(live) or None]
    if len({spec.name for spec in specs}) < len(specs):
        raise MissDiagError("Two live systems have one name. Tell them apart with NAME=KIND:ARG.")
    if live:
        _require_stored(specs, Path(parsed.db).expanduser())
    names = [spec.name for spec in specs if spec.layers[-1].kind != _FILE]
    if not names or (live and len(names) < len(specs)):
        raise MissDiagError("A prediction file cannot be live, since it has no answers for new graphs.")
    shared = parsed.model_dump(mode="json"), dict(overrides), origin, str(Path.cwd()), timeout
    return [Orders(systems, *shared) for systems in ([[name] for name in names] if live else [names])]


def _tables(values: Mapping[str, Any], origin: str) -> dict[str, dict[str, Any]]:
    """A config's systems, by name and by spec."""
    tables = [table for table in SweepConfig.parse(values, origin).system if isinstance(table.get("spec"), str)]
    return {key: table for table in tables for key in (table["spec"], parse_spec(table["spec"]).name)}


def _require_stored(specs: Sequence[SystemSpec], db: Path) -> None:
    """A file with no systems yet may be about to get them from a sweep."""
    if is_absent(db):
        return
    with (reader := Reader(db)).together():
        stored = dict.fromkeys(name for dataset in reader.datasets() for name in reader.systems(dataset))
    for spec in specs:
        if stored and spec.name not in stored:
            unknown = unknown_name("system", spec.name, stored)
            raise MissDiagError(f"{db}: {unknown} Give its stored name with --live NAME=KIND:ARG.")
