"""A sweep: every system on every condition, stored as it goes and resumed by default."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from missdiag_core.datasets.dataset import Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.narrative import notices
from missdiag_core.notices import notify
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store import behaviour
from missdiag_core.store.differences import differences
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.queries import Queries
from missdiag_core.store.writer import Writer
from precompute.engine.engine import Engine
from precompute.engine.workers import Workers
from precompute.llm.pipeline import Pipeline
from precompute.sweep import admission
from precompute.sweep.entrant import Entrant
from precompute.sweep.explain.rounds import explain
from precompute.sweep.fresh import Replacement
from precompute.sweep.plan import Plan
from precompute.sweep.stint import Stint
from precompute.systems.registry import SystemSpec


@dataclass
class Sweep:
    dataset: Dataset
    specs: Sequence[SystemSpec]
    scorer: Scorer
    workers: Workers = field(default_factory=Workers)
    fresh: bool = False
    """Answer again whatever the file holds under these systems' names."""
    quiet: bool = False
    explain_budget: int | None = None
    """If set, losses are explained after the sweep, with at most so many answers for one instance."""

    def __post_init__(self) -> None:
        for name, uses in Counter(spec.name for spec in self.specs).items():
            if uses > 1:
                raise MissDiagError(f"Two systems are named {name!r}. Tell them apart with NAME=KIND:ARG.")
        has_gpu = self.workers.has_gpu()
        self._entrants = [Entrant(spec, has_gpu) for spec in self.specs]
        for entrant in self._entrants:
            entrant.require_fit_for(self.dataset)

    def run(self, path: Path) -> int:
        """Fill the results file at `path`. Returns how many conditions failed; the next run tries those again."""
        with ExitStack() as stack:
            ledger = Ledger(stack.enter_context(Writer(path)), self.dataset.name)
            plan = admission.plan_against(ledger, self.dataset)
            with ledger.reader.together():
                self._check_judge(ledger)
                replacements = self._replacements(ledger, plan)
                stints = {
                    each.name: Stint(each, ledger, plan) for each in self._entrants if each.name not in replacements
                }
                for stint in stints.values():
                    stint.check()

            self._admit(ledger, plan)
            for entrant in self._entrants:
                if replacement := replacements.get(entrant.name):
                    apart = Ledger(stack.enter_context(Writer(replacement.path)), self.dataset.name)
                    stints[entrant.name] = self._stint_apart(entrant, apart, plan)
                # All are listed before any starts, so that the dashboard can show what is still to come.
                stints[entrant.name].register()
                stack.callback(entrant.note_run)

            engine = stack.enter_context(closing(Engine(self.workers)))
            failed = 0
            for name in self._by_model():
                failed += stints[name].run(engine, self.scorer, self.quiet)
                if name in replacements:
                    replacements[name].finish(stints[name].ledger)
            if self.explain_budget:
                # Answers that still wait to be replaced are not this system's.
                waiting = {name for name, replacement in replacements.items() if replacement.path.exists()}
                # The model of the last system is still loaded.
                for name in [name for name in reversed(self._by_model()) if name not in waiting]:
                    explain(stints[name].entrant, ledger, plan, self.scorer, engine, self.explain_budget, self.quiet)
            self._sum_up(ledger, plan)
            return failed

    def _check_judge(self, ledger: Ledger) -> None:
        stored = ledger.judge()
        if stored and self.scorer.matcher and (changed := differences(stored, self.scorer.matcher.judge.settings)):
            raise MissDiagError(
                f"{ledger.writer.path}: semantic_f1 of {ledger.dataset!r} was scored by another judge: {changed}. "
                "Pass the same --judge, leave the metric out with --metric, or change it for all with `missdiag "
                "rescore --judge`."
            )

    def _replacements(self, ledger: Ledger, plan: Plan) -> dict[str, Replacement]:
        """For the systems that are answered afresh: by this run's wish, or by an unfinished one's."""
        found = {}
        for entrant in self._entrants:
            replacement = Replacement(ledger, entrant, plan)
            if replacement.begin() if self.fresh else replacement.resume():
                found[entrant.name] = replacement
        return found

    def _admit(self, ledger: Ledger, plan: Plan) -> None:
        admission.admit(ledger, self.dataset, plan)
        if self.scorer.matcher:
            ledger.set_judge(self.scorer.matcher.judge.settings)
            ledger.writer.commit()

    def _stint_apart(self, entrant: Entrant, ledger: Ledger, plan: Plan) -> Stint:
        """The stint of a replacement, in that replacement's own file."""
        admission.plan_against(ledger, self.dataset)
        self._check_judge(ledger)
        stint = Stint(entrant, ledger, plan)
        stint.check()
        self._admit(ledger, plan)
        return stint

    def _by_model(self) -> list[str]:
        """The systems' names. Those that share a model come one after another, so that it is loaded once."""
        groups: dict[object, list[str]] = {}
        for each in self._entrants:
            groups.setdefault(each.system.model if isinstance(each.system, Pipeline) else each.name, []).append(
                each.name
            )
        return [name for group in groups.values() for name in group]

    def _sum_up(self, ledger: Ledger, plan: Plan) -> None:
        replies = Queries(ledger.reader, ledger.dataset).replies()
        replies = replies.loc[[each.name for each in self._entrants if each.name in replies.index]]
        for line in notices.reply_counts(replies):
            notify(line)
        families = {each.name: each.spec.family for each in self._entrants}
        unmoved = notices.unmoved_warnings(behaviour.changes(ledger.reader, ledger.dataset), families)
        for warning in [*notices.reply_warnings(replies, families), *unmoved]:
            notify(f"Warning: {warning}")
        if (stored := len(ledger.digests())) > len(plan):
            notify(
                f"This run named {len(plan):,} of the {stored:,} rows that the file holds of {ledger.dataset!r}. "
                f"Profiles cover all {stored:,}, as far as the systems have answered them. For a profile of only "
                f"these {len(plan):,}, give the run another --name."
            )
