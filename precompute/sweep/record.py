"""Scoring one system's answers as they come, and storing them."""

import time
from collections.abc import Iterable

from missdiag_core.answers import OK, Answer
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.rows import OutcomeRow
from precompute.engine.stops import stops_held
from precompute.sweep.plan import Backlog, Work, slot_of


class Recorder:
    def __init__(self, ledger: Ledger, scorer: Scorer, backlog: Backlog) -> None:
        self._ledger, self._scorer, self._backlog = ledger, scorer, backlog
        self._unsaved: list[tuple[Work, Answer | None]] = []
        self._saved_at = time.monotonic()

    def add(self, finished: Iterable[tuple[Work, Answer | None]]) -> None:
        """Take finished work, and save it if that is due. None stands for the answer that is already stored."""
        self._unsaved += finished
        if self._ledger.writer.due:
            self.save(wait=False)

    def save(self, wait: bool) -> None:
        """Commit all that has been taken. Without `wait`, a busy file puts the commit off until the next."""
        with stops_held():
            finished, self._unsaved = self._unsaved, []
            self._queue_answers([(work, answer) for work, answer in finished if answer and answer.status == OK])
            self._queue_outcomes(finished)
            now = time.monotonic()
            self._ledger.add_seconds(self._backlog.system, now - self._saved_at)
            self._saved_at = now
            self._ledger.writer.commit(wait)

    def _queue_answers(self, answered: list[tuple[Work, Answer]]) -> None:
        # Scored before anything is queued, so that a judge that fails leaves no answer half stored.
        scored = self._scorer.score([(work.instance, answer.answers, answer.text) for work, answer in answered])
        self._ledger.add_answers([(work.key, answer) for work, answer in answered])
        for (work, _), scores in zip(answered, scored, strict=True):
            self._ledger.add_scores(work.key, scores.values, scores.equivalent)

    def _queue_outcomes(self, finished: list[tuple[Work, Answer | None]]) -> None:
        rows, retried = [], []
        for work, answer in finished:
            status, error = (answer.status, answer.error) if answer else (OK, None)
            for each in work.conditions:
                rows.append(OutcomeRow(*work.key, each.operator, each.severity, each.draw, status, error))
                if earlier := self._backlog.outcomes.get(slot_of(work.instance, each)):
                    retried.append(earlier)
        self._ledger.add_outcomes(rows, replacing=retried)
