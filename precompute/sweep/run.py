"""A sweep: every system on every condition, stored as it goes and resumed by default."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from missdiag_core.answers import FAILED, OK, TOO_LONG
from missdiag_core.datasets.load import Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.conditions import conditions_of
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.spool import Spool
from missdiag_core.store import admission
from missdiag_core.store.writer import Writer
from missdiag_core.versions import versions
from precompute.contract import Configured, Lookup
from precompute.engine.answering import Answerer, Finished
from precompute.engine.workers import Workers
from precompute.llm.pipeline import Pipeline
from precompute.sweep.interrupts import interrupt_deferred
from precompute.sweep.plan import Backlog, Work
from precompute.sweep.progress import progress_bar
from precompute.sweep.record import record_answers
from precompute.sweep.rescore import score_missing
from precompute.systems.registry import SystemSpec

_OF_SYSTEM = "WHERE dataset = ? AND system = ?"


@dataclass
class Sweep:
    dataset: Dataset
    specs: Sequence[SystemSpec]
    scorer: Scorer
    workers: Workers = field(default_factory=Workers)
    quiet: bool = False

    def __post_init__(self) -> None:
        for name, uses in Counter(spec.name for spec in self.specs).items():
            if uses > 1:
                raise MissDiagError(f"Two systems are named {name!r}. Tell them apart with NAME=KIND:ARG.")
        self._systems = {spec.name: spec.build() for spec in self.specs}
        self._settings = {spec.name: _settings_of(spec, self._systems[spec.name]) for spec in self.specs}
        self._plan = Spool((instance, conditions_of(instance, self.dataset.severities)) for instance in self.dataset)
        self._ids = {
            (instance.id, condition.operator, condition.severity): condition.id_in(instance)
            for instance, conditions in self._plan
            for condition in conditions
            if condition.feasible
        }

    def run(self, path: Path) -> int:
        """Returns how many conditions failed. The next run tries those again."""
        with Writer(path) as writer, closing(Answerer(writer, self.workers)) as answerer:
            self._check(writer)
            with interrupt_deferred():
                self._register(writer)
            admission.admit_dataset(writer, self.dataset, self._plan)
            return sum(self._run_system(writer, answerer, spec) for spec in self._by_model())

    def _backlog(self, writer: Writer, system: str) -> Backlog:
        return Backlog(writer, self.dataset.name, system, list(self._ids))

    def _check(self, writer: Writer) -> None:
        admission.check_dataset(writer, self.dataset)
        if self.scorer.matcher:
            admission.check_judge(writer, self.dataset.name, self.scorer.matcher.judge.settings)
        for name, system in self._systems.items():
            admission.check_system(writer, self.dataset.name, name, self._settings[name])
            if isinstance(system, Lookup):
                done = self._backlog(writer, name).done
                stored = {self._ids[slot]: answer.answers for slot, (_, answer) in done.items() if slot in self._ids}
                system.check(list(self._ids.values()), stored)

    def _register(self, writer: Writer) -> None:
        """All systems are listed before any starts, so that the dashboard can show what is still to come."""
        dataset = self.dataset.name
        admission.record_dataset(writer, self.dataset)
        if self.scorer.matcher:
            admission.record_judge(writer, dataset, self.scorer.matcher.judge.settings)
        stored = dict(writer.query("SELECT system, settings FROM systems WHERE dataset = ?", dataset))
        for spec in self.specs:
            settings = self._settings[spec.name]
            if spec.name not in stored or admission.differences(json.loads(stored[spec.name]), settings):
                # `check_system` let these settings through, so there are no answers to lose: only failures.
                writer.execute(f"DELETE FROM answers {_OF_SYSTEM}", dataset, spec.name)
                writer.execute(f"DELETE FROM systems {_OF_SYSTEM}", dataset, spec.name)
                described = spec.kind, spec.family, json.dumps(settings), json.dumps(versions())
                writer.add("systems", [(dataset, spec.name, *described, len(self._ids), 0.0)])
            else:
                planned = self._backlog(writer, spec.name).planned
                writer.execute(f"UPDATE systems SET planned = ? {_OF_SYSTEM}", planned, dataset, spec.name)
        writer.commit()

    def _by_model(self) -> list[SystemSpec]:
        """Systems that share a model run one after another, so that it is loaded once."""
        groups: dict[object, list[SystemSpec]] = {}
        for spec in self.specs:
            system = self._systems[spec.name]
            groups.setdefault(system.model if isinstance(system, Pipeline) else spec.name, []).append(spec)
        return [spec for group in groups.values() for spec in group]

    def _run_system(self, writer: Writer, answerer: Answerer, spec: SystemSpec) -> int:
        dataset, system = self.dataset.name, self._systems[spec.name]
        backlog = self._backlog(writer, spec.name)
        if backlog.done:
            score_missing(writer, dataset, spec.name, self.scorer)
            notify(
                f"{spec.name}: {len(self._ids) - backlog.remaining:,} of {len(self._ids):,} conditions are already "
                "stored."
            )
        if not backlog.remaining:
            return 0
        if retried := [slot for slot in backlog.failed if slot in self._ids]:
            writer.execute(
                f"DELETE FROM answers {_OF_SYSTEM} AND (instance_id, operator, severity) IN (SELECT unnest(?), "
                "unnest(?), unnest(?))",
                *(dataset, spec.name, *map(list, zip(*retried, strict=True))),
            )
        unsaved: Finished = []
        started = time.monotonic()

        def unanswered() -> Iterator[Work]:
            for work in backlog.work(self._plan, share_answers=not isinstance(system, Lookup)):
                if work.known:
                    unsaved.append((work, work.known))
                    advance(len(work.conditions))
                else:
                    yield work

        def save(wait: bool) -> None:
            nonlocal started
            with interrupt_deferred():
                finished, unsaved[:] = list(unsaved), []
                record_answers(writer, self.scorer, dataset, spec.name, finished)
                seconds, started = time.monotonic() - started, time.monotonic()
                writer.execute(f"UPDATE systems SET seconds = seconds + ? {_OF_SYSTEM}", seconds, dataset, spec.name)
                writer.commit(wait)

        try:
            with progress_bar(spec.name, backlog.remaining, self.quiet) as advance:
                for finished in answerer.answer(spec, system, unanswered()):
                    unsaved += finished
                    advance(sum(len(work.conditions) for work, _ in finished))
                    if writer.due:
                        save(wait=False)
        except BaseException:
            with suppress(MissDiagError):
                save(wait=False)
            raise
        save(wait=True)
        return self._report_trouble(writer, spec.name)

    def _report_trouble(self, writer: Writer, system: str) -> int:
        rows = writer.query(
            f"SELECT status, error, instance_id, operator, severity FROM answers {_OF_SYSTEM} AND status <> ?",
            *(self.dataset.name, system, OK),
        )
        if too_long := {row[2]: row[1] for row in rows if row[0] == TOO_LONG}:
            example = next(iter(too_long.values()))
            notify(
                f"{system}: {count(len(too_long), 'instance')} too long for the model, and left out whole ({example})."
            )
        if failed := [row[1] for row in rows if row[0] == FAILED and row[2:] in self._ids]:
            notify(f"{system}: {count(len(failed), 'condition')} failed and not scored. The first: {failed[0]}")
        return len(failed)


def _settings_of(spec: SystemSpec, system: Configured[Any]) -> dict[str, Any]:
    return {"kind": spec.kind, "code_revision": system.revision} | system.identity()
