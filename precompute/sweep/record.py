"""Scoring one system's answers as they come, and storing them."""

from collections.abc import Sequence

from missdiag_core.answers import OK, Answer
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.scorer import Scorer, Scores
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.rows import AnswerKey, OutcomeRow
from precompute.engine.stops import stops_held
from precompute.sweep.entrant import Entrant
from precompute.sweep.plan import Backlog, Work, slot_of

_EDGES_HELD = 500_000
"""Finished work holds its graph until it is scored."""


def queue_answers(
    ledger: Ledger, scorer: Scorer, answered: Sequence[tuple[AnswerKey, Instance, Answer]]
) -> list[Scores]:
    """Queue answers with their traces and scores, for the next commit. Returns the scores, in order."""
    # Scored before anything is queued, so that a judge that fails leaves no answer half stored.
    scored = scorer.score([(instance, answer.answers, answer.text) for _, instance, answer in answered])
    ledger.add_answers([(key, answer) for key, _, answer in answered])
    for (key, _, _), scores in zip(answered, scored, strict=True):
        ledger.add_scores(key, scores.values, scores.equivalent)
    return scored


class Recorder:
    def __init__(self, entrant: Entrant, ledger: Ledger, scorer: Scorer, backlog: Backlog) -> None:
        self._entrant, self._ledger, self._scorer, self._backlog = entrant, ledger, scorer, backlog
        self._unscored: list[tuple[Work, Answer | None]] = []
        self._edges_held = 0

    def add(self, finished: Sequence[tuple[Work, Answer | None]]) -> None:
        """Take finished work, and save it if that is due. None stands for the answer that is already stored."""
        self._unscored += finished
        self._edges_held += sum(len(work.instance.edges) for work, _ in finished)
        if self._ledger.writer.due:
            self.save(wait=False)
        elif self._edges_held > _EDGES_HELD:
            self._queue()

    def save(self, wait: bool) -> None:
        """Commit all that has been taken. Without `wait`, a busy file puts the commit off until the next."""
        with stops_held():
            self._queue()
            self._entrant.note_spending(self._ledger)
            self._ledger.writer.commit(wait)

    def _queue(self) -> None:
        with stops_held():
            finished, self._unscored, self._edges_held = self._unscored, [], 0
            answered = [(work.key, work.instance, said) for work, said in finished if said and said.status == OK]
            queue_answers(self._ledger, self._scorer, answered)
            self._queue_outcomes(finished)

    def _queue_outcomes(self, finished: list[tuple[Work, Answer | None]]) -> None:
        rows, retried = [], []
        for work, answer in finished:
            status, error = (answer.status, answer.error) if answer else (OK, None)
            for each in work.conditions:
                rows.append(OutcomeRow(*work.key, each.operator, each.severity, each.draw, status, error))
                if earlier := self._backlog.outcomes.get(slot_of(work.instance, each)):
                    retried.append(earlier)
        self._ledger.add_outcomes(rows, replacing=retried)
