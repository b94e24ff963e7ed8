"""`--fresh`: a system answers into a file of its own, which replaces its old answers once it lacks none of them."""

import shlex
from collections import Counter
from contextlib import suppress
from pathlib import Path

from missdiag_core.answers import OK, TOO_LONG
from missdiag_core.notices import count, notify
from missdiag_core.protocol.hashing import digest
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store import managing
from missdiag_core.store.connection import is_absent
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.drafts import delete_file
from missdiag_core.store.locks import lock_of
from missdiag_core.store.probes import ProbeStore
from missdiag_core.store.reader import Reader
from precompute.sweep.named_system import NamedSystem
from precompute.sweep.plan import Plan, slot_of_outcome


class Replacement:
    """The new answers of one system, while they are being gathered."""

    def __init__(self, store: DatasetStore, named: NamedSystem, plan: Plan) -> None:
        self._store, self._named, self._plan = store, named, plan
        target = store.writer.path.resolve()
        self.path: Path = target.with_name(f"{target.name}.fresh-{digest(store.dataset, named.name)[:8]}")
        self._old = {slot_of_outcome(row) for row in store.outcomes(named.name) if row.status == OK}
        self._old_metrics = store.metrics(named.name)
        searches = ProbeStore(store, named.name).searches()
        self.explained = {row.instance_id for row in searches}
        """The instances whose old answers are explained."""
        self._explained_under = {row.metric for row in searches}

    def begin(self) -> bool:
        """Start from nothing. False if the results file holds nothing that the system would be given again."""
        delete_file(self.path)
        model = self._named.core.language_model
        if not (self._old or (model and self._store.has_replies_of(model.key))):
            return False
        self._announce("answering afresh", len(self._old - self._plan.condition_ids.keys()))
        return True

    def resume(self) -> bool:
        """Whether an earlier run began a replacement with this very system, which is now to go on."""
        dataset, name = self._store.dataset, self._named.name
        if is_absent(self.path):
            return False
        if not self._store.reader.dataset(dataset):
            # It belongs to a file or a data set that has since been deleted.
            delete_file(self.path)
            return False
        begun = (reader := Reader(self.path)).systems(dataset).get(name)
        if begun is None or self._named.objection_to(begun):
            return False
        gathered = {slot_of_outcome(row) for row in reader.outcomes(dataset, name) if row.status == OK}
        uncovered = len(self._old - gathered - self._plan.condition_ids.keys())
        if uncovered and not self._named.objection_to(self._store.systems()[name]):
            notify(
                f"{name}: going on with its old answers. An unfinished --fresh waits in {self.path}, for a run that "
                "covers them all."
            )
            return False
        self._announce("going on with the fresh answers that an earlier run began", uncovered)
        return True

    def scorer(self, scorer: Scorer, explains_anew: bool) -> Scorer:
        """The run's, with the old answers' metrics too. Unless `explains_anew`, their explanation's comes first."""
        usable = [
            name for name in METRICS if name in self._old_metrics and (scorer.matcher or not METRICS[name].semantic)
        ]
        if lost := self._old_metrics.difference(usable):
            notify(f"{self._named.name}: to get {', '.join(lost)} for the new answers too, run `missdiag rescore`.")
        first = [] if explains_anew else [name for name in usable if name in self._explained_under]
        names = [*first, *(metric.name for metric in scorer.metrics), *usable]
        return Scorer(names, scorer.matcher.judge if scorer.matcher else None)

    def shortfall(self, new: DatasetStore) -> str | None:
        """What the store at `path` lacks of the old answers, and what to do about it; None if it lacks nothing."""
        name = self._named.name
        status = {slot_of_outcome(row): row.status for row in new.outcomes(name)}
        words = {None: "not covered by this run", TOO_LONG: "too long"}
        lacking = Counter(words.get(status.get(slot), "failed") for slot in self._old if status.get(slot) != OK)
        if not lacking:
            return None
        remove = ["missdiag", "results", "remove", str(self._store.writer.path), "--dataset", new.dataset]
        return (
            f"The old answers of {name!r} stay, since the fresh ones lack {lacking.total():,} of their "
            f"{count(len(self._old), 'condition')}: {', '.join(f'{n:,} {why}' for why, n in lacking.items())}. The "
            f"fresh ones wait in {self.path}. To add the rest, run all that the old ones cover, without --fresh. To "
            f"make do with fewer, first run: {shlex.join([*remove, '--system', name])}"
        )

    def finish(self) -> None:
        """Swap in the answers at `path`."""
        managing.replace_system(self._store.writer.path, self._store.dataset, self._named.name, self.path)
        delete_file(self.path)
        # The results file's own lock guards this one too. Windows will not delete a lock that is held.
        with suppress(PermissionError):
            lock_of(self.path).unlink(missing_ok=True)

    def _announce(self, what: str, uncovered: int) -> None:
        also = f" That takes {count(uncovered, 'condition')} which this run does not cover." if uncovered else ""
        notify(f"{self._named.name}: {what}. Its old answers go only once each has a new one.{also}")
