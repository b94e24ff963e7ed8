"""Getting one system's scores on graphs that are no condition: from the file if it has them, else from the engine."""

from collections.abc import Sequence
from dataclasses import dataclass

from missdiag_core.answers import OK, Answer
from missdiag_core.protocol.conditions import graph_key
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.probes import ProbeLedger
from missdiag_core.store.rows import AnswerKey, ProbeRow
from precompute.contract import Request
from precompute.engine.engine import Engine
from precompute.engine.stops import stops_held
from precompute.sweep.entrant import Entrant
from precompute.sweep.explain.search import Removal, Score
from precompute.sweep.record import queue_answers


@dataclass(frozen=True)
class Probe(Request):
    key: AnswerKey


class Prober:
    def __init__(self, entrant: Entrant, ledger: Ledger, scorer: Scorer, engine: Engine) -> None:
        self._entrant, self._ledger, self._scorer, self._engine = entrant, ledger, scorer, engine
        self.metric = scorer.metrics[0].name
        self.store = ProbeLedger(ledger, entrant.name)
        self._scores = self.store.scores(self.metric)
        self._unscored: list[tuple[Probe, Answer]] = []
        self.asked = 0
        self.errors: list[str] = []
        """Of the probes that failed or were too long."""

    def probe(self, instance: Instance, removal: Removal) -> Probe:
        return Probe(instance, sorted(removal), self._key(instance, graph_key(instance, removal)))

    def score(self, instance: Instance, graph: str) -> Score:
        """Of the graph with this key, under the run's first metric. None until it is answered, and if that failed."""
        return self._scores.get(self._key(instance, graph))

    def answer(self, probes: Sequence[Probe]) -> None:
        """Ask the system about those that have no score yet."""
        new = [probe for probe in probes if probe.key not in self._scores]
        self.asked += len(new)
        if new:
            for finished in self._engine.answer(self._entrant.system, new, self._ledger, self._entrant.spec.build):
                self._unscored += finished
                if self._ledger.writer.due:
                    self.save(wait=False)
        self._queue()

    def save(self, wait: bool) -> None:
        """Commit all that is finished. Without `wait`, a busy file puts the commit off until the next."""
        with stops_held():
            self._queue()
            self._ledger.writer.commit(wait)

    def _key(self, instance: Instance, graph: str) -> AnswerKey:
        return AnswerKey(self._ledger.dataset, self._entrant.name, instance.id, graph, "")

    def _queue(self) -> None:
        with stops_held():
            finished, self._unscored = self._unscored, []
            answered = [(probe.key, probe.instance, answer) for probe, answer in finished if answer.status == OK]
            for (key, _, _), scores in zip(answered, queue_answers(self._ledger, self._scorer, answered), strict=True):
                self._scores[key] = scores.values[self.metric]
            self.store.add_probes(
                [ProbeRow(*probe.key, list(probe.removed), answer.status, answer.error) for probe, answer in finished]
            )
            self.errors += [answer.error or answer.status for _, answer in finished if answer.status != OK]
