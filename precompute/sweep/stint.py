"""One system's part of a sweep, in one file: check, register, answer what is left."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from missdiag_core.answers import CHANGED, CUT_OFF, FAILED, TOO_LONG, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.placebo import REORDER
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.scoring.semantic import RULES_VERSION
from missdiag_core.store import managing
from missdiag_core.store.codecs import answer_of, key_of
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.rows import AnswerRow, SystemRow
from missdiag_core.versions import versions
from precompute.contract import Lookup
from precompute.engine.engine import Engine
from precompute.engine.prose_reader import ProseReader
from precompute.llm.pipeline import Pipeline
from precompute.sweep.entrant import START_AGAIN, Entrant
from precompute.sweep.explain.rounds import explain
from precompute.sweep.plan import Backlog, Plan, Work, slot_of_outcome
from precompute.sweep.progress import progress_bar
from precompute.sweep.readings import is_stale, only_stale, same_readings
from precompute.sweep.record import Recorder
from precompute.sweep.rescore import catch_up
from precompute.sweep.reuse import Changed, check_answers, check_calls


class Stint:
    def __init__(self, entrant: Entrant, ledger: Ledger, plan: Plan, reader: ProseReader) -> None:
        self.entrant, self.ledger, self._plan, self._reader = entrant, ledger, plan, reader
        self._holds_unread_text = False
        """Whether it has answers from format 1, which took a reply's whole text for one name."""
        self._renewed: list[AnswerRow] = []
        """Stored answers that today's reader reads as an earlier one did."""
        self._verdict: str | None = None
        """Of this run's spot check."""
        self._may_use_cache = True

    def check(self) -> None:
        """Refuse a system that is not the one whose answers are stored. One with no answers yet may still change."""
        with self._storing_a_refusal(), self.ledger.reader.together():
            self._check()

    def _check(self) -> None:
        name, system, path = self.entrant.name, self.entrant.system, self.ledger.writer.path
        readings = self.ledger.readings(name)
        if readings:
            self.entrant.require_own(self.ledger.systems()[name], path)
        if any(is_stale(version, model, self._reader) for _, version, model in readings):
            stale = self.ledger.by_instance(only_stale(self.ledger.answers(name), self._reader))
            self._renewed = same_readings(path, name, stale, self._reader)
        self._holds_unread_text = not isinstance(system, Lookup) and any(not reading for reading, *_ in readings)
        if isinstance(system, Lookup):
            answers = {key_of(row): row for row in self.ledger.answers(name)}
            ids, done = self._plan.condition_ids, Backlog(self.ledger, name, self._plan).done
            stored = {ids[slot]: answer_of(answers[key_of(row)]) for slot, row in done.items() if slot in ids}
            system.check(list(ids.values()), stored)

    def spot_check(self, engine: Engine) -> None:
        """Refuse a system that no longer gives its stored answers, and see whether the call cache is out of date."""
        entrant, ledger = self.entrant, self.ledger
        if not entrant.system.is_opaque:
            return
        with self._storing_a_refusal():
            self._verdict = check_answers(entrant, ledger, engine)
        if isinstance(entrant.system, Pipeline):
            work = Backlog(ledger, entrant.name, self._plan).work(by_condition=False)
            self._may_use_cache = check_calls(entrant, entrant.system, ledger, engine, work, self._verdict)

    def register(self) -> None:
        """List the system in the file, with how much it has to do."""
        ledger, entrant = self.ledger, self.entrant
        systems = ledger.systems()
        stored, settings = systems.get(entrant.name), json.dumps(entrant.identity)
        if stored and not entrant.objection_to(stored):
            planned = len(self._plan.condition_ids.keys() | ledger.outcome_places(entrant.name))
            ledger.put_system(
                stored._replace(settings=settings, planned=max(stored.planned, planned), superseded=False)
            )
            ledger.replace_answers(self._renewed)
        else:
            # `check` let it through, so all that it can have stored is failures.
            ledger.drop_outcomes(entrant.name)
            row = SystemRow(
                dataset=ledger.dataset,
                system=entrant.name,
                position=stored.position
                if stored
                else max((each.position + 1 for each in systems.values()), default=0),
                kind=entrant.spec.kind,
                family=entrant.spec.family,
                settings=settings,
                versions=json.dumps(versions()),
                planned=len(self._plan.condition_ids),
                rules=RULES_VERSION,
                verdict=None,
                superseded=False,
            )
            ledger.put_system(row)
        if self._verdict:
            ledger.set_verdict(entrant.name, self._verdict)
        entrant.note_spending(ledger)
        ledger.writer.commit()
        if isinstance(entrant.system, Pipeline) and not self._may_use_cache:
            managing.retire_model(ledger.writer.path, entrant.system.model.key)

    def run(self, engine: Engine, scorer: Scorer, quiet: bool) -> int:
        """Answer, score and store all that is left. Returns how many conditions failed."""
        entrant, total = self.entrant, len(self._plan.condition_ids)
        backlog = Backlog(self.ledger, entrant.name, self._plan)
        if backlog.done:
            catch_up(self.ledger, entrant.name, scorer)
            notify(f"{entrant.name}: {total - backlog.remaining:,} of {total:,} conditions are already stored.")
        if not backlog.remaining:
            return 0
        if isinstance(entrant.system, Pipeline):
            notify(f"{entrant.name}: {_how_it_runs(entrant.system)}")
        recorder = Recorder(entrant, self.ledger, scorer, backlog)
        try:
            with progress_bar(entrant.name, backlog.remaining, quiet) as advance:
                unanswered = self._unanswered(backlog, recorder, advance)
                for finished in entrant.answer(engine, unanswered, self.ledger):
                    self._refuse_two_readings(finished)
                    advance(sum(len(work.conditions) for work, _ in finished))
                    recorder.add(finished)
        except BaseException:
            with suppress(MissDiagError):
                recorder.save(wait=False)
            raise
        recorder.save(wait=True)
        return self._report_trouble()

    def explain(self, engine: Engine, scorer: Scorer, budget: int, quiet: bool, only: Collection[str] | None) -> None:
        """Find the culprits of its losses: on all the run's instances, or on those whose ids are in `only`."""
        if self.entrant.system.is_opaque and not self._verdict:
            with self._storing_a_refusal():
                self._verdict = check_answers(self.entrant, self.ledger, engine)
            if self._verdict:
                self.ledger.set_verdict(self.entrant.name, self._verdict)
                self.ledger.writer.commit()
        explain(self.entrant, self.ledger, self._plan, scorer, engine, budget, quiet, only)

    @contextmanager
    def _storing_a_refusal(self) -> Iterator[None]:
        """A gate that is run next must not pass on the old answers."""
        try:
            yield
        except MissDiagError as refusal:
            with suppress(MissDiagError):
                self.ledger.supersede(self.entrant.name, CHANGED if isinstance(refusal, Changed) else None)
            raise

    def _unanswered(self, backlog: Backlog, recorder: Recorder, advance: Callable[[int], None]) -> Iterator[Work]:
        """The work whose graph has no answer yet. The rest is recorded on the way."""
        system = self.entrant.system
        answered = self.ledger.answered(self.entrant.name)
        for work in backlog.work(by_condition=isinstance(system, Lookup) and system.by_condition):
            if work.key in answered:
                advance(len(work.conditions))
                recorder.add([(work, None)])
            else:
                yield work

    def _refuse_two_readings(self, finished: list[tuple[Work, Answer]]) -> None:
        if self._holds_unread_text and any(answer.reader_version is not None for _, answer in finished):
            raise MissDiagError(
                f"{self.ledger.writer.path}: the system {self.entrant.name!r} returns text, which is now read as a "
                f"reply, while its stored answers took the whole text for one name. {START_AGAIN}"
            )

    def _report_trouble(self) -> int:
        name = self.entrant.name
        outcomes = [
            row for row in self.ledger.unscored_outcomes(name) if slot_of_outcome(row) in self._plan.condition_ids
        ]
        unfit = [row for row in outcomes if row.status == TOO_LONG]
        if too_long := {row.instance_id: row.error for row in unfit if row.operator != REORDER}:
            example = next(iter(too_long.values()))
            notify(
                f"{name}: {count(len(too_long), 'instance')} too long for the model, and left out whole ({example})."
            )
        if reordered := {row.instance_id for row in unfit} - too_long.keys():
            notify(f"{name}: {count(len(reordered), 'instance')} too long once reordered, and left out of the placebo.")
        if failed := [row for row in outcomes if row.status == FAILED]:
            notify(f"{name}: {count(len(failed), 'condition')} failed and not scored. The first: {failed[0].error}")
        if cut_off := [row for row in outcomes if row.status == CUT_OFF]:
            how = "with --set KEY=VALUE or in the config, " if isinstance(self.entrant.system, Pipeline) else ""
            notify(
                f"{name}: {count(len(cut_off), 'condition')} failed and not scored, because {cut_off[0].error}. Do "
                f"that {how}and run again with --fresh, since answers under two budgets are never pooled."
            )
        return len(failed) + len(cut_off)


def _how_it_runs(system: Pipeline[Any]) -> str:
    model, style = system.model, system.style
    place = f"at {model.base_url}" if model.base_url else f"on {model.device} ({model.backend}, {model.dtype})"
    thinking = f", and {model.thinking_tokens:,} more for thinking" if model.thinking else ""
    return f"{model.name} {place}, in {style.mode} mode, with {style.max_tokens:,} tokens a reply{thinking}."
