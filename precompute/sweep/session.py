"""Answering versions of graphs: the one loop that the sweep, the explanation and the live worker share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

from missdiag_core.answers import OK, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.rows import AnswerKey
from precompute.contract import Request
from precompute.engine.cache import CallStore
from precompute.engine.engine import Engine
from precompute.engine.stops import stops_held
from precompute.sweep.loans import Loan
from precompute.sweep.named_system import NamedSystem

_EDGES_HELD = 500_000
"""An answered request holds its graph until it is scored."""


@dataclass(frozen=True)
class Keyed(Request):
    key: AnswerKey
    """Requests with one key share one answer."""


Wanted = TypeVar("Wanted", bound=Keyed)


class Answered(NamedTuple, Generic[Wanted]):
    request: Wanted
    answer: Answer | None
    """None where the file has it already, or is about to."""
    scores: Mapping[str, float]
    """By metric, for a new answer that is no failure."""

    @property
    def status(self) -> tuple[str, str | None]:
        """With the error, if there is one."""
        return (self.answer.status, self.answer.error) if self.answer else (OK, None)


class Session:
    """Has one system answer graphs, and reads, scores and stores its answers. Without a `store`, nothing is kept.

    As a context manager it commits at the end, also after an error or an interrupt.
    """

    def __init__(
        self,
        named: NamedSystem,
        engine: Engine,
        scorer: Scorer,
        store: DatasetStore | None = None,
        loan: Loan | None = None,
    ) -> None:
        self._named, self._engine, self._scorer, self._store, self._loan = named, engine, scorer, store, loan
        self._answered = store.answered(named.name) if store else set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with suppress(MissDiagError) if kind else nullcontext():
            self.commit(wait=not kind)

    def answer(
        self,
        requests: Iterable[Wanted],
        take: Callable[[Sequence[Answered[Wanted]]], None],
        calls: CallStore | None,
        again: bool = False,
    ) -> None:
        """Hands each request's result to `take`, whose own rows go into the same commit. No graph is asked twice.

        `calls` is as for `Engine.answer`. With `again`, stored answers are neither used nor added to.
        """
        answered = set() if again else self._answered
        waiting: dict[AnswerKey, list[Wanted]] = {}
        failures: dict[AnswerKey, Answer] = {}
        finished: list[tuple[Wanted, Answer | None]] = []
        edges = 0

        def hand_over() -> None:
            nonlocal finished, edges
            with stops_held():
                part, finished, edges = finished, [], 0
                self._score(part, take, None if again else self._store)

        def finish(results: Sequence[tuple[Wanted, Answer | None]]) -> None:
            nonlocal edges
            finished.extend(results)
            edges += sum(len(request.version.instance.edges) for request, _ in results)
            if self._store and self._store.writer.due:
                hand_over()
                self.commit(wait=False)
            elif edges > _EDGES_HELD:
                hand_over()

        def settle(batch: Sequence[tuple[Wanted, Answer]]) -> None:
            results: list[tuple[Wanted, Answer | None]] = []
            for request, answer in batch:
                if answer.status == OK:
                    answered.add(request.key)
                else:
                    failures[request.key] = answer
                same = waiting.pop(request.key, ())
                results += [(request, answer), *((each, failures.get(each.key)) for each in same)]
            finish(results)

        def unanswered() -> Iterator[Wanted]:
            for request in requests:
                if request.key in waiting:
                    waiting[request.key].append(request)
                elif request.key in answered or request.key in failures:
                    finish([(request, failures.get(request.key))])
                elif self._loan and not again and (lent := self._loan.answer(request.version)):
                    settle([(request, lent)])
                else:
                    waiting[request.key] = []
                    yield request

        try:
            for batch in self._named.answer(self._engine, unanswered(), calls):
                settle(batch)
        except BaseException:
            with suppress(MissDiagError):
                hand_over()
            raise
        hand_over()

    def commit(self, wait: bool) -> None:
        """Store all that was handed over. Without `wait`, a busy file puts that off until the next commit."""
        if self._store:
            with stops_held():
                self._named.note_spending(self._store)
                self._store.writer.commit(wait)

    def _score(
        self,
        finished: Sequence[tuple[Wanted, Answer | None]],
        take: Callable[[Sequence[Answered[Wanted]]], None],
        store: DatasetStore | None,
    ) -> None:
        new = [(request, answer) for request, answer in finished if answer and answer.status == OK]
        # Nothing is queued before this, so that a judge that fails leaves no answer half stored.
        scored = self._scorer.score([(each.version.extended, answer.answers, answer.text) for each, answer in new])
        scores = {request.key: found for (request, _), found in zip(new, scored, strict=True)}
        take(
            [
                Answered(each, said, scores[each.key].values if said and each.key in scores else {})
                for each, said in finished
            ]
        )
        if store:
            store.add_answers([(request.key, answer) for request, answer in new])
            for key, found in scores.items():
                store.add_scores(key, found.values, found.equivalent)
