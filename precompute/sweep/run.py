"""A sweep: every system on every condition, stored as it goes and resumed by default."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from missdiag_core.datasets.dataset import Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.findings import doubts
from missdiag_core.notices import count, notify
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store import behaviour
from missdiag_core.store.connection import is_absent
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.differences import differences
from missdiag_core.store.queries import Queries
from missdiag_core.store.writer import Writer
from precompute.engine.engine import Engine
from precompute.engine.prose_reader import ProseReader
from precompute.engine.workers import Workers
from precompute.sweep import admission
from precompute.sweep.dry_run import Cost, DryRun
from precompute.sweep.explain.search import DEFAULT_BUDGET
from precompute.sweep.fresh import Replacement
from precompute.sweep.loans import Lenders
from precompute.sweep.named_system import NamedSystem
from precompute.sweep.plan import Plan
from precompute.sweep.readings import other_readers
from precompute.sweep.system_run import SystemRun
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
        self._systems = [NamedSystem(spec, has_gpu) for spec in self.specs]
        for named in self._systems:
            named.require_fit_for(self.dataset)
        _refuse_namesakes(self._systems)

    def run(self, path: Path) -> int:
        """Fill the results file at `path`. Returns how many conditions failed; the next run tries those again."""
        for named in self._systems:
            named.recover()
        with ExitStack() as stack:
            store = DatasetStore(stack.enter_context(Writer(path)), self.dataset.name)
            self.dataset = admission.as_stored(store, self.dataset)
            plan = admission.plan_against(store, self.dataset)
            with store.reader.together():
                self._check_scoring(store)
                replacements = self._replacements(store, plan)
            lenders = Lenders(store, [spec.name for spec in self.specs], self.fresh)
            runs = {
                each.name: SystemRun(each, store, plan, self.reader, lenders)
                for each in self._systems
                if each.name not in replacements
            }
            for system_run in runs.values():
                system_run.check()
            engine = stack.enter_context(closing(Engine(self.workers, self.reader)))
            for named in self._systems:
                stack.callback(named.note_run)
            for system_run in runs.values():
                system_run.spot_check(engine)

            self._admit(store, plan)
            if not self.quiet:
                notify(_on_size(plan))
            for named in self._systems:
                if replacement := replacements.get(named.name):
                    store.supersede(named.name)
                    apart = DatasetStore(stack.enter_context(Writer(replacement.path)), self.dataset.name)
                    runs[named.name] = self._run_apart(named, apart, plan, engine, replace(lenders, fresh=True))
                # All are listed before any starts, so that the dashboard can show what is still to come.
                runs[named.name].register()

            failed, shortfalls = 0, []
            for name in self._by_model():
                if name in replacements:
                    more, shortfall = self._replace(replacements[name], runs[name], engine)
                    shortfalls += [shortfall] if shortfall else []
                else:
                    more = runs[name].run(engine, self.scorer, self.quiet)
                failed += more
            # The model of the last system is still loaded.
            for name in self._by_model(last_first=True):
                if self.explain and name not in replacements:
                    runs[name].explain(engine, self.scorer, self.explain_budget, self.quiet, only=None)
            if shortfalls:
                # Any figure shown now would be of the old answers, and be taken for one of the new.
                raise MissDiagError("\n".join(shortfalls))
            with store.reader.together():
                self._sum_up(store, plan)
            return failed

    def costs(self, path: Path) -> list[Cost]:
        """What `run` would still ask. It refuses as that does, as far as it can tell without asking."""
        with ExitStack() as stack:
            if is_absent(path):
                writer = stack.enter_context(Writer(Path(stack.enter_context(TemporaryDirectory())) / "empty.duckdb"))
            else:
                writer = Writer.idle(path)
            store = DatasetStore(writer, self.dataset.name)
            plan = admission.plan_against(store, admission.as_stored(store, self.dataset))
            self._check_scoring(store)
            by_name = {named.name: named for named in self._systems}
            dry_run = DryRun(
                store, plan, Lenders(store, by_name, self.fresh), self.explain_budget if self.explain else 0
            )
            costs = {name: dry_run.cost(by_name[name]) for name in self._by_model()}
            return [costs[name] for name in by_name]

    def _check_scoring(self, store: DatasetStore) -> None:
        if others := other_readers(store.reader, store.dataset, self.reader):
            raise MissDiagError(
                f"{store.writer.path}: the prose of {store.dataset!r} was read by {others[0]}, and this run has "
                f"{self.reader.name}. Pass the same --reader, or change it for all with `missdiag rescore --reader`."
            )
        stored = store.judge()
        if stored and self.scorer.matcher and (changed := differences(stored, self.scorer.matcher.judge.settings)):
            raise MissDiagError(
                f"{store.writer.path}: semantic_f1 of {store.dataset!r} was scored by another judge: {changed}. "
                "Pass the same --judge, leave the metric out with --metric, or change it for all with `missdiag "
                "rescore --judge`."
            )

    def _replacements(self, store: DatasetStore, plan: Plan) -> dict[str, Replacement]:
        """For the systems that are answered afresh: by this run's wish, or by an unfinished one's."""
        found = {}
        for named in self._systems:
            replacement = Replacement(store, named, plan)
            if replacement.begin() if self.fresh else replacement.resume():
                found[named.name] = replacement
        return found

    def _admit(self, store: DatasetStore, plan: Plan) -> None:
        admission.admit(store, self.dataset, plan)
        if self.scorer.matcher:
            store.set_judge(self.scorer.matcher.judge.settings)
            store.writer.commit()

    def _run_apart(
        self, named: NamedSystem, store: DatasetStore, plan: Plan, engine: Engine, lenders: Lenders
    ) -> SystemRun:
        """The run of a system that is answered afresh. `store` is the file in which its new answers wait."""
        admission.plan_against(store, self.dataset)
        self._check_scoring(store)
        system_run = SystemRun(named, store, plan, self.reader, lenders)
        system_run.check()
        system_run.spot_check(engine)
        self._admit(store, plan)
        return system_run

    def _replace(self, replacement: Replacement, system_run: SystemRun, engine: Engine) -> tuple[int, str | None]:
        """Returns how many conditions failed; and, if the old answers stay, why."""
        scorer = replacement.scorer(self.scorer, explains_anew=bool(self.explain))
        failed = system_run.run(engine, scorer, self.quiet)
        if shortfall := replacement.shortfall(system_run.store):
            return failed, shortfall
        if self.explain:
            system_run.explain(engine, scorer, self.explain_budget, self.quiet, only=None)
        elif self.explain is None and replacement.explained:
            notify(
                f"{system_run.named.name}: its old answers are explained, so the new ones are too (or --no-explain)."
            )
            system_run.explain(engine, scorer, self.explain_budget, self.quiet, replacement.explained)
        replacement.finish()
        return failed, None

    def _by_model(self, last_first: bool = False) -> list[str]:
        """The systems' names. Those that share a model come one after another, so that it is loaded once.

        A wrapper comes after what it wraps, whose answers it may borrow.
        """
        groups: dict[object, list[str]] = {}
        for each in sorted(self._systems, key=lambda named: len(named.system.layers)):
            groups.setdefault(each.core.language_model or each.spec.layers[-1].kind, []).append(each.name)
        return [name for group in list(groups.values())[:: -1 if last_first else 1] for name in group]

    def _sum_up(self, store: DatasetStore, plan: Plan) -> None:
        replies = Queries(store.reader, store.dataset).replies()
        replies = replies.loc[[each.name for each in self._systems if each.name in replies.index]]
        for line in doubts.reply_counts(replies):
            notify(line)
        for each in self._systems:
            if (spent := each.spent).calls or spent.cached_calls:
                notify(
                    f"{each.name}: this run made {count(spent.calls, 'call')} of its model, and took "
                    f"{spent.cached_calls:,} more from the cache."
                )
        families = {each.name: each.spec.family for each in self._systems}
        unmoved = doubts.unmoved_warnings(behaviour.changes(store.reader, store.dataset), families)
        for warning in [*doubts.reply_warnings(replies, families), *unmoved]:
            notify(f"Warning: {warning}")
        if (stored := len(store.digests())) > len(plan):
            notify(
                f"This run named {len(plan):,} of the {stored:,} questions that the file holds of {store.dataset!r}. "
                f"Profiles cover all {stored:,}, as far as the systems have answered them. For a profile of only "
                f"these {len(plan):,}, give the run another --name."
            )


def _on_size(plan: Plan) -> str:
    conditions = len(plan.condition_ids)
    return (
        f"{count(len(plan), 'question')} in {count(conditions, 'condition')}: each system answers up to "
        f"{conditions / max(1, len(plan)):.0f} graphs a question. To count the calls first, add --dry-run."
    )


def _refuse_namesakes(systems: Sequence[NamedSystem]) -> None:
    """One process holds one module under a name, so the second system could be running the first one's code."""
    first: dict[str, tuple[str, str]] = {}
    for named in systems:
        for module, digest in named.identity.get("imports", {}).items():
            name, theirs = first.setdefault(module, (named.name, digest))
            if theirs != digest:
                raise MissDiagError(
                    f"The systems {name!r} and {named.name!r} import two different modules named {module}. Run "
                    "each with a command of its own, into the same --db."
                )
