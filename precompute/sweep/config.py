"""`sweep.toml`, which the command line's options are another way to write."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from missdiag_core.datasets.formats.streams import open_text
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.notices import notify
from missdiag_core.settings import Settings
from missdiag_core.store.connection import is_absent
from missdiag_core.store.reader import Reader
from precompute.engine.prose_reader import ProseReader
from precompute.engine.workers import Workers
from precompute.llm.pipeline import PipelineSettings
from precompute.sweep.explain.search import DEFAULT_BUDGET
from precompute.sweep.judges import make_scorer
from precompute.sweep.run import Sweep
from precompute.sweep.specs import check_systems, with_set, with_wrapped
from precompute.systems.registry import SystemSpec, kinds, parse_spec


class SweepConfig(Settings):
    data: str
    db: str
    protocol: dict[str, Any] = Field(default_factory=dict)
    defaults: dict[str, Any] = Field(default_factory=dict)
    """Settings for every system that has them."""
    system: list[dict[str, Any]] = Field(min_length=1)
    metrics: tuple[str, ...] = ()
    judge: str | None = None
    reader: str | None = None
    workers: int = Field(1, ge=1)
    ray_address: str | None = None
    fresh: bool = False
    dry_run: bool = False
    explain: bool | None = None
    explain_budget: int = Field(DEFAULT_BUDGET, ge=1)

    @classmethod
    def combine(cls, path: Path | None, options: Mapping[str, Any]) -> Self:
        """A file's settings, with those of the command line taking their place."""
        values = read_config(path) if path else {}
        for key, value in options.items():
            values[key] = values[key] | value if isinstance(values.get(key), dict) else value
        for key, hint in {"data": "DATA", "system": "--system", "db": "--db"}.items():
            if key not in values and set(values) <= set(cls.model_fields):
                raise MissDiagError(
                    f"{hint} is missing: give it on the command line, or as `{key}` in the --config file."
                )
        return cls.parse(values, str(path or "Options"))

    def sweep(self, where: str, overrides: Mapping[str, str] | None = None) -> Sweep:
        """The sweep that this describes. `overrides` are those of `--set`, and `where` names the config in messages."""
        specs = self.specs(where, overrides or {})
        workers = Workers(self.workers, self.ray_address)
        check_systems(specs, workers.has_gpu())
        dataset = load_dataset(self.data, self._protocol(where), self._stored_about)
        scorer = make_scorer(self.metrics, self.judge, self.defaults)
        if "explain_budget" in self.model_fields_set and not (self.explain or self.fresh):
            notify("Warning: --explain-budget has no effect without --explain, so nothing is explained.")
        reader = ProseReader.named(self.reader, self.defaults)
        return Sweep(
            dataset,
            specs,
            scorer,
            workers,
            self.fresh,
            explain=self.explain,
            explain_budget=self.explain_budget,
            reader=reader,
        )

    def specs(self, where: str, overrides: Mapping[str, str]) -> list[SystemSpec]:
        """Its systems, each with all its settings."""
        defaults = {"seed": self._protocol(where).seed} | self.defaults
        PipelineSettings.parse(self.defaults, f"{where}, defaults")
        specs = [_spec(table, defaults, f"{where}, system {n}") for n, table in enumerate(self.system, start=1)]
        return with_set(with_wrapped(specs), overrides)

    def _stored_about(self, dataset: str) -> Mapping[str, Any]:
        path = Path(self.db).expanduser()
        stored = None if self.fresh or is_absent(path) else Reader(path).dataset(dataset)
        return json.loads(stored.about) if stored else {}

    def _protocol(self, where: str) -> Protocol:
        return Protocol.parse(self.protocol, f"{where}, protocol")


def read_config(path: Path) -> dict[str, Any]:
    """The file's values, unchecked."""
    with open_text(path) as stream:
        try:
            return tomllib.loads(stream.read())
        except tomllib.TOMLDecodeError as error:
            raise MissDiagError(f"{path}: is not valid TOML: {error}.") from error


def _spec(table: Mapping[str, Any], defaults: Mapping[str, Any], where: str) -> SystemSpec:
    settings = dict(table)
    if not isinstance(text := settings.pop("spec", None), str):
        odd = next((key for key in settings if key not in PipelineSettings.model_fields), None)
        hint = f" {unknown_name('key', odd, ['spec'])}" if odd else ""
        raise MissDiagError(
            f'{where}: needs spec = "[NAME=]KIND[:ARG]", where KIND is one of {", ".join(kinds())}.{hint}'
        )
    spec = parse_spec(text, settings, defaults)
    return replace(spec, origin=f"{where} ({spec.name})")
