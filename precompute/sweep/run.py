"""A sweep: every system on every condition, stored as it goes and resumed by default."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from missdiag_core.datasets.dataset import Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.narrative import notices
from missdiag_core.notices import count, notify
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store import behaviour
from missdiag_core.store.differences import differences
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.queries import Queries
from missdiag_core.store.writer import Writer
from precompute.engine.engine import Engine
from precompute.engine.prose_reader import ProseReader
from precompute.engine.workers import Workers
from precompute.llm.pipeline import Pipeline
from precompute.sweep import admission
from precompute.sweep.entrant import Entrant
from precompute.sweep.explain.search import DEFAULT_BUDGET
from precompute.sweep.fresh import Replacement
from precompute.sweep.plan import Plan
from precompute.sweep.readings import other_readers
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
    explain: bool | None = None
    """Whether to explain losses after the sweep. By default, only those of fresh answers whose old ones were."""
    explain_budget: int = DEFAULT_BUDGET
    """The most answers that explaining may ask for on one instance."""
    reader: ProseReader = field(default_factory=ProseReader.named)

    def __post_init__(self) -> None:
        for name, uses in Counter(spec.name for spec in self.specs).items():
            if uses > 1:
                raise MissDiagError(f"Two systems are named {name!r}. Tell them apart with NAME=KIND:ARG.")
        has_gpu = self.workers.has_gpu()
        self._entrants = [Entrant(spec, has_gpu) for spec in self.specs]
        for entrant in self._entrants:
            entrant.require_fit_for(self.dataset)
        _refuse_namesakes(self._entrants)

    def run(self, path: Path) -> int:
        """Fill the results file at `path`. Returns how many conditions failed; the next run tries those again."""
        with ExitStack() as stack:
            ledger = Ledger(stack.enter_context(Writer(path)), self.dataset.name)
            plan = admission.plan_against(ledger, self.dataset)
            with ledger.reader.together():
                self._check_scoring(ledger)
                replacements = self._replacements(ledger, plan)
            stints = {
                each.name: Stint(each, ledger, plan, self.reader)
                for each in self._entrants
                if each.name not in replacements
            }
            for stint in stints.values():
                stint.check()
            engine = stack.enter_context(closing(Engine(self.workers, self.reader)))
            for entrant in self._entrants:
                stack.callback(entrant.note_run)
            for stint in stints.values():
                stint.spot_check(engine)

            self._admit(ledger, plan)
            for entrant in self._entrants:
                if replacement := replacements.get(entrant.name):
                    ledger.supersede(entrant.name)
                    apart = Ledger(stack.enter_context(Writer(replacement.path)), self.dataset.name)
                    stints[entrant.name] = self._stint_apart(entrant, apart, plan, engine)
                # All are listed before any starts, so that the dashboard can show what is still to come.
                stints[entrant.name].register()

            failed, shortfalls = 0, []
            for name in self._by_model():
                if name in replacements:
                    more, shortfall = self._replace(replacements[name], stints[name], engine)
                    shortfalls += [shortfall] if shortfall else []
                else:
                    more = stints[name].run(engine, self.scorer, self.quiet)
                failed += more
            # The model of the last system is still loaded.
            for name in reversed(self._by_model()):
                if self.explain and name not in replacements:
                    stints[name].explain(engine, self.scorer, self.explain_budget, self.quiet, only=None)
            if shortfalls:
                # Any figure shown now would be of the old answers, and be taken for one of the new.
                raise MissDiagError("\n".join(shortfalls))
            with ledger.reader.together():
                self._sum_up(ledger, plan)
            return failed

    def _check_scoring(self, ledger: Ledger) -> None:
        if others := other_readers(ledger.reader, ledger.dataset, self.reader):
            raise MissDiagError(
                f"{ledger.writer.path}: the prose of {ledger.dataset!r} was read by {others[0]}, and this run has "
                f"{self.reader.name}. Pass the same --reader, or change it for all with `missdiag rescore --reader`."
            )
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

    def _stint_apart(self, entrant: Entrant, ledger: Ledger, plan: Plan, engine: Engine) -> Stint:
        """The stint of a replacement, in that replacement's own file."""
        admission.plan_against(ledger, self.dataset)
        self._check_scoring(ledger)
        stint = Stint(entrant, ledger, plan, self.reader)
        stint.check()
        stint.spot_check(engine)
        self._admit(ledger, plan)
        return stint

    def _replace(self, replacement: Replacement, stint: Stint, engine: Engine) -> tuple[int, str | None]:
        """Returns how many conditions failed; and, if the old answers stay, why."""
        scorer = replacement.scorer(self.scorer, explains_anew=bool(self.explain))
        failed = stint.run(engine, scorer, self.quiet)
        if shortfall := replacement.shortfall(stint.ledger):
            return failed, shortfall
        if self.explain:
            stint.explain(engine, scorer, self.explain_budget, self.quiet, only=None)
        elif self.explain is None and replacement.explained:
            notify(f"{stint.entrant.name}: its old answers are explained, so the new ones are too (or --no-explain).")
            stint.explain(engine, scorer, self.explain_budget, self.quiet, replacement.explained)
        replacement.finish()
        return failed, None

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
        for each in self._entrants:
            if (spent := each.spent).calls or spent.cached_calls:
                notify(
                    f"{each.name}: this run made {count(spent.calls, 'call')} of its model, and took "
                    f"{spent.cached_calls:,} more from the cache."
                )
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


def _refuse_namesakes(entrants: Sequence[Entrant]) -> None:
    """One process holds one module under a name, so the second system could be running the first one's code."""
    first: dict[str, tuple[str, str]] = {}
    for entrant in entrants:
        for module, digest in entrant.identity.get("imports", {}).items():
            name, theirs = first.setdefault(module, (entrant.name, digest))
            if theirs != digest:
                raise MissDiagError(
                    f"The systems {name!r} and {entrant.name!r} import two different modules named {module}. Run "
                    "each with a command of its own, into the same --db."
                )
