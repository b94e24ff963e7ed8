"""`--fresh`: a system answers into a file of its own, which replaces its old answers only once it is whole."""

from pathlib import Path

from missdiag_core.answers import FAILURES
from missdiag_core.notices import count, notify
from missdiag_core.protocol.hashing import digest
from missdiag_core.store import managing
from missdiag_core.store.connection import is_absent
from missdiag_core.store.drafts import delete_file
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.reader import Reader
from precompute.llm.pipeline import Pipeline
from precompute.sweep.entrant import Entrant
from precompute.sweep.plan import Backlog, Plan, Slot, slot_of_outcome


class Replacement:
    """The new answers of one system, while they are being gathered."""

    def __init__(self, ledger: Ledger, entrant: Entrant, plan: Plan) -> None:
        self._ledger, self._entrant, self._plan = ledger, entrant, plan
        target = ledger.writer.path.resolve()
        self.path: Path = target.with_name(f"{target.name}.fresh-{digest(ledger.dataset, entrant.name)[:8]}")

    def begin(self) -> bool:
        """Start from nothing. False if the results file holds nothing that the system would be given again."""
        delete_file(self.path)
        system, done = self._entrant.system, self._done()
        if done or (isinstance(system, Pipeline) and self._ledger.has_replies_of(system.model.key)):
            self._announce("answering afresh", done)
            return True
        return False

    def resume(self) -> bool:
        """Whether an earlier run began a replacement with this very system, which is now to be finished."""
        if is_absent(self.path):
            return False
        if not self._ledger.reader.dataset(self._ledger.dataset):
            # It belongs to a file or a data set that has since been deleted.
            delete_file(self.path)
            return False
        begun = Reader(self.path).systems(self._ledger.dataset).get(self._entrant.name)
        if begun is None or self._entrant.objection_to(begun):
            return False
        self._announce("going on with the fresh answers that an earlier run began", self._done())
        return True

    def finish(self, new: Ledger) -> None:
        """Swap in the answers of `new`, the ledger at `path`, unless some failed where the old ones had not."""
        failed = [slot_of_outcome(row) for row in new.unscored_outcomes(self._entrant.name) if row.status in FAILURES]
        if failed and not self._done().isdisjoint(failed):
            notify(
                f"{self._entrant.name}: the old answers stay for now, and the fresh ones wait in {self.path}. To retry "
                "those that failed, run again without --fresh. To accept the failures, first remove the old answers "
                "with `missdiag results remove --system`."
            )
            return
        managing.replace_system(self._ledger.writer.path, self._ledger.dataset, self._entrant.name, self.path)
        delete_file(self.path)

    def _done(self) -> set[Slot]:
        """The conditions that have an old answer."""
        return set(Backlog(self._ledger, self._entrant.name, self._plan).done)

    def _announce(self, what: str, done: set[Slot]) -> None:
        outside = len(done - self._plan.condition_ids.keys())
        also = f" That includes {count(outside, 'condition')} which this run does not cover." if outside else ""
        notify(f"{self._entrant.name}: {what}. Its old answers go once all the new ones are in.{also}")
