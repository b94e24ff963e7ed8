"""One system's part of a sweep, in one file: check, register, answer what is left."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from missdiag_core.answers import CHANGED, CUT_OFF, FAILED, TOO_LONG, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.operators import PAPER_OPERATORS
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.scoring.semantic import RULES_VERSION
from missdiag_core.store import managing
from missdiag_core.store.codecs import answer_of, key_of
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.rows import AnswerRow, OutcomeRow, SystemRow
from missdiag_core.versions import versions
from precompute.engine.engine import Engine
from precompute.engine.prose_reader import ProseReader
from precompute.sweep.explain.explainer import Explainer
from precompute.sweep.loans import Lenders
from precompute.sweep.named_system import START_AGAIN, NamedSystem
from precompute.sweep.plan import Backlog, Plan, Slot, Work, drops_instance, slot_of_outcome
from precompute.sweep.progress import progress_bar
from precompute.sweep.readings import is_stale, only_stale, same_readings
from precompute.sweep.rescore import catch_up
from precompute.sweep.reuse import Changed, check_answers, check_calls
from precompute.sweep.session import Answered, Session


class SystemRun:
    def __init__(
        self, named: NamedSystem, store: DatasetStore, plan: Plan, reader: ProseReader, lenders: Lenders
    ) -> None:
        self.named, self.store, self._plan, self._reader, self._lenders = named, store, plan, reader, lenders
        self._slots = plan.condition_ids.keys()
        self._holds_unread_text = False
        """Whether it has answers from format 1, which took a reply's whole text for one name."""
        self._renewed: list[AnswerRow] = []
        """Stored answers that today's reader reads as an earlier one did."""
        self._verdict: str | None = None
        """Of this run's spot check."""
        self._may_use_cache = True

    def check(self) -> None:
        """Refuse a system that is not the one whose answers are stored. One with no answers yet may still change."""
        with self._storing_a_refusal(), self.store.reader.together():
            has_answers = self._check()
        if has_answers:
            self._require_level_operators()
        else:
            self.named.learn(self._plan.background)

    def _check(self) -> bool:
        name, core, path = self.named.name, self.named.core, self.store.writer.path
        self._plan.require_fit(self.named)
        readings = self.store.readings(name)
        if readings:
            self.named.require_own(self.store.systems()[name], path)
            self.named.recall(self.store.systems()[name])
        if any(is_stale(version, model, self._reader) for _, version, model in readings):
            stale = self.store.by_graph(only_stale(self.store.answers(name), self._reader))
            self._renewed = same_readings(path, name, stale, self._reader)
        self._holds_unread_text = not core.by_condition and any(not reading for reading, *_ in readings)
        if core.by_condition:
            answers = {key_of(row): row for row in self.store.answers(name)}
            ids, done = self._plan.condition_ids, Backlog(self.store, self.named, self._plan).done
            stored = {ids[slot]: answer_of(answers[key_of(row)]) for slot, row in done.items() if slot in ids}
            core.check_stored(list(ids.values()), stored if self.named.system is core else {})
        return bool(readings)

    def _require_level_operators(self) -> None:
        """The paper's operators share a cohort, so a system must have them all on the same rows, α and draws."""
        places = self.store.outcome_places(self.named.name)
        had = [Slot(*place) for place in places if place[1] in PAPER_OPERATORS]
        stored = set(self.store.systems()[self.named.name].operators).intersection(PAPER_OPERATORS)
        named = set(self._plan.operators).intersection(PAPER_OPERATORS)
        if not (had and named) or named == stored:
            return
        now = [slot for slot in self._slots if slot.operator in PAPER_OPERATORS]
        rows, levels = {slot.instance_id for slot in self._slots}, {slot[2:] for slot in now}
        grows = not (rows <= {place[0] for place in places} and levels <= {slot[2:] for slot in had})
        falls_short = not all(slot.instance_id in rows and slot[2:] in levels for slot in had)
        if (stored - named and grows) or (named - stored and falls_short):
            every = " ".join(f"--operator {name}" for name in PAPER_OPERATORS if name in stored | named)
            raise MissDiagError(
                f"{self.store.writer.path}: {self.named.name!r} would have the paper's operators on different "
                "questions, severities or draws, and they share one cohort. Run all of them, old and new, with "
                f"{every}, or give this run another --name."
            )

    def spot_check(self, engine: Engine) -> None:
        """Refuse a system that no longer gives its stored answers, and see whether the call cache is out of date."""
        named, store = self.named, self.store
        if not named.core.is_opaque:
            return
        with self._storing_a_refusal():
            self._verdict = check_answers(named, store, engine)
        if model := named.core.language_model:
            lent = self._lenders.graphs_for(named)
            work = Backlog(store, named, self._plan).work()
            work = (each for each in work if (each.key.instance_id, each.key.graph_key) not in lent)
            self._may_use_cache = check_calls(named, model, store, engine, work, self._verdict)

    def register(self) -> None:
        """List the system in the file, with how much it has to do."""
        store, named = self.store, self.named
        systems = store.systems()
        stored, settings = systems.get(named.name), json.dumps(named.identity)
        if stored and not named.objection_to(stored):
            planned = max(stored.planned, len({*self._slots, *store.outcome_places(named.name)}))
            operators = sorted({*stored.operators, *self._plan.operators})
            store.put_system(stored._replace(settings=settings, planned=planned, superseded=False, operators=operators))
            store.replace_answers(self._renewed)
        else:
            # `check` let it through, so all that it can have stored is failures.
            store.drop_outcomes(named.name)
            row = SystemRow(
                dataset=store.dataset,
                system=named.name,
                position=stored.position
                if stored
                else max((each.position + 1 for each in systems.values()), default=0),
                kind=named.spec.kind,
                family=named.spec.family,
                settings=settings,
                versions=json.dumps(versions()),
                planned=len(self._slots),
                rules=RULES_VERSION,
                verdict=None,
                superseded=False,
                operators=sorted(self._plan.operators),
            )
            store.put_system(row)
        if self._verdict:
            store.set_verdict(named.name, self._verdict)
        named.note_spending(store)
        store.writer.commit()
        if (model := named.core.language_model) and not self._may_use_cache:
            managing.retire_model(store.writer.path, model.key)

    def run(self, engine: Engine, scorer: Scorer, quiet: bool) -> int:
        """Answer, score and store all that is left. Returns how many conditions failed."""
        named, backlog = self.named, Backlog(self.store, self.named, self._plan)
        if backlog.done:
            catch_up(self.store, named.name, scorer)
            total = len(self._slots)
            notify(f"{named.name}: {total - len(backlog.remaining):,} of {total:,} conditions are already stored.")
        if not backlog.remaining:
            return 0
        loan = self._lenders.loan(named, engine)
        if loan:
            notify(
                f"{named.name}: revises the stored answers of {loan.lender.name}, and asks only for any that it lacks."
            )
        elif how := named.core.how_it_runs():
            notify(f"{named.name}: {how}")
        with (
            Session(named, engine, scorer, self.store, loan) as session,
            progress_bar(named.name, len(backlog.remaining), quiet) as advance,
        ):
            session.answer(backlog.work(), partial(self._add_outcomes, backlog, advance), self.store)
        return self._report_trouble()

    def explain(self, engine: Engine, scorer: Scorer, budget: int, quiet: bool, only: Collection[str] | None) -> None:
        """Find the culprits of its losses: on all the run's instances, or on those whose ids are in `only`."""
        if self.named.core.is_opaque and not self._verdict:
            with self._storing_a_refusal():
                self._verdict = check_answers(self.named, self.store, engine)
            if self._verdict:
                self.store.set_verdict(self.named.name, self._verdict)
                self.store.writer.commit()
        if self.named.core.by_condition:
            notify(f"{self.named.name}: cannot be explained, since a prediction file has no answers for new graphs.")
        else:
            session = Session(self.named, engine, scorer, self.store, self._lenders.loan(self.named, engine))
            Explainer(self.named, self.store, self._plan, session, scorer, budget, only).run(quiet)

    @contextmanager
    def _storing_a_refusal(self) -> Iterator[None]:
        """A gate that is run next must not pass on the old answers."""
        try:
            yield
        except MissDiagError as refusal:
            with suppress(MissDiagError):
                self.store.supersede(self.named.name, CHANGED if isinstance(refusal, Changed) else None)
            raise

    def _add_outcomes(
        self, backlog: Backlog, advance: Callable[[int], None], finished: Sequence[Answered[Work]]
    ) -> None:
        self._refuse_two_readings([each.answer for each in finished if each.answer])
        rows = [OutcomeRow(*each.request.key, *each.request.slot[1:], *each.status) for each in finished]
        retried = [earlier for each in finished if (earlier := backlog.outcomes.get(each.request.slot))]
        self.store.add_outcomes(rows, replacing=retried)
        advance(len(finished))

    def _refuse_two_readings(self, answers: Sequence[Answer]) -> None:
        if self._holds_unread_text and any(answer.reader_version is not None for answer in answers):
            raise MissDiagError(
                f"{self.store.writer.path}: the system {self.named.name!r} returns text, which is now read as a "
                f"reply, while its stored answers took the whole text for one name. {START_AGAIN}"
            )

    def _report_trouble(self) -> int:
        name = self.named.name
        outcomes = [
            row for row in self.store.unscored_outcomes(name) if slot_of_outcome(row) in self._plan.condition_ids
        ]
        unfit = [row for row in outcomes if row.status == TOO_LONG]
        if too_long := {row.instance_id: row.error for row in unfit if drops_instance(row)}:
            example = next(iter(too_long.values()))
            notify(
                f"{name}: {count(len(too_long), 'question')} too long for the model, and left out whole ({example})."
            )
        others = {(row.operator, row.instance_id) for row in unfit if row.instance_id not in too_long}
        for operator, number in sorted(Counter(operator for operator, _ in others).items()):
            notify(f"{name}: {count(number, 'question')} too long under {operator}, and left out of that alone.")
        if failed := [row for row in outcomes if row.status == FAILED]:
            notify(f"{name}: {count(len(failed), 'condition')} failed and not scored. The first: {failed[0].error}")
        if cut_off := [row for row in outcomes if row.status == CUT_OFF]:
            how = "with --set KEY=VALUE or in the config, " if self.named.core.language_model else ""
            notify(
                f"{name}: {count(len(cut_off), 'condition')} failed and not scored, because {cut_off[0].error}. Do "
                f"that {how}and run again with --fresh, since answers under two budgets are never pooled."
            )
        return len(failed) + len(cut_off)
