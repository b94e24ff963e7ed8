"""Getting one system's scores on graphs that are no condition: from the file if it has them, else from the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from missdiag_core.answers import OK, Answer
from missdiag_core.protocol.conditions import graph_key
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.probes import ProbeLedger
from missdiag_core.store.rows import AnswerKey, ProbeRow, RepeatRow
from precompute.contract import Request
from precompute.engine.engine import Engine
from precompute.engine.stops import stops_held
from precompute.sweep.entrant import Entrant
from precompute.sweep.explain.confirm import Attempt
from precompute.sweep.explain.search import Removal, Score
from precompute.sweep.record import queue_answers


@dataclass(frozen=True)
class Probe(Request):
    key: AnswerKey
    number: int
    """As in `Attempt`."""


class Prober:
    def __init__(self, entrant: Entrant, ledger: Ledger, scorer: Scorer, engine: Engine) -> None:
        self._entrant, self._ledger, self._scorer, self._engine = entrant, ledger, scorer, engine
        self.metric = scorer.metrics[0].name
        self.store = ProbeLedger(ledger, entrant.name)
        self._scores = self.store.scores(self.metric)
        self._repeats = {AnswerKey(*row[:5]): row for row in self.store.repeats(self.metric)}
        self._unscored: list[tuple[Probe, Answer]] = []
        self._unsaved: set[AnswerKey] = set()
        self.asked = 0
        self.errors: list[str] = []
        """Of the probes that failed or were too long."""

    def probe(self, instance: Instance, attempt: Attempt) -> Probe:
        key = self._key(instance, graph_key(instance, attempt.removal))
        return Probe(instance, sorted(attempt.removal), key, attempt.number)

    def score(self, instance: Instance, graph: str, number: int = 0) -> Score:
        """Of the graph with this key, under the run's first metric. None until it is answered, and if that failed."""
        key = self._key(instance, graph)
        if not number:
            return self._scores.get(key)
        scores = self._repeats_of(key).scores
        return scores[number - 1] if number <= len(scores) else None

    def answer(self, probes: Sequence[Probe]) -> None:
        """Ask the system about those that have no score yet."""
        new = [probe for probe in probes if self.score(probe.instance, probe.key.graph_key, probe.number) is None]
        self.asked += len(new)
        for again, calls in ((False, self._ledger), (True, None)):
            if chosen := [probe for probe in new if bool(probe.number) == again]:
                for finished in self._entrant.answer(self._engine, chosen, calls):
                    self._unscored += finished
                    if self._ledger.writer.due:
                        self.save(wait=False)
        self._queue()

    def settle(self, instance: Instance, scores: Mapping[Removal, float]) -> None:
        """Keep the scores that an explanation rests on, where those need not be the stored answers'."""
        for removal, score in scores.items():
            key = self._key(instance, graph_key(instance, removal))
            self._put(key, self._repeats_of(key)._replace(settled=score))

    def save(self, wait: bool) -> None:
        """Commit all that is finished. Without `wait`, a busy file puts the commit off until the next."""
        with stops_held():
            self._queue()
            self.store.put_repeats([self._repeats[key] for key in self._unsaved])
            self._unsaved.clear()
            self._entrant.note_spending(self._ledger)
            self._ledger.writer.commit(wait)

    def _key(self, instance: Instance, graph: str) -> AnswerKey:
        return AnswerKey(self._ledger.dataset, self._entrant.name, instance.id, graph, "")

    def _repeats_of(self, key: AnswerKey) -> RepeatRow:
        return self._repeats.get(key) or RepeatRow(*key, self.metric, [], None)

    def _put(self, key: AnswerKey, row: RepeatRow) -> None:
        self._repeats[key] = row
        self._unsaved.add(key)

    def _queue(self) -> None:
        with stops_held():
            finished, self._unscored = self._unscored, []
            self.errors += [answer.error or answer.status for _, answer in finished if answer.status != OK]
            self._queue_first([(probe, answer) for probe, answer in finished if not probe.number])
            again = [(probe, answer) for probe, answer in finished if probe.number and answer.status == OK]
            scored = self._scorer.score([(probe.instance, answer.answers, answer.text) for probe, answer in again])
            for (probe, _), scores in zip(again, scored, strict=True):
                row = self._repeats_of(probe.key)
                self._put(probe.key, row._replace(scores=[*row.scores, scores.values[self.metric]]))

    def _queue_first(self, finished: Sequence[tuple[Probe, Answer]]) -> None:
        answered = [(probe.key, probe.instance, answer) for probe, answer in finished if answer.status == OK]
        for (key, _, _), scores in zip(answered, queue_answers(self._ledger, self._scorer, answered), strict=True):
            self._scores[key] = scores.values[self.metric]
        self.store.add_probes(
            [ProbeRow(*probe.key, list(probe.removed), answer.status, answer.error) for probe, answer in finished]
        )
