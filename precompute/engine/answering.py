"""Getting answers out of each shape of system."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from missdiag_core.answers import FAILED, Answer
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.terms import text_of
from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.scoring.replies import ReplyReader
from missdiag_core.store.writer import Writer
from precompute.backends.resolve import load_backend
from precompute.contract import Configured, Lookup, System, SystemInput, system_input
from precompute.engine.pool import Pool
from precompute.engine.scheduler import CallCache, Scheduler
from precompute.engine.workers import Workers
from precompute.llm.pipeline import Pipeline
from precompute.sweep.plan import Work
from precompute.systems.registry import SystemSpec

Finished = list[tuple[Work, Answer]]


class Answerer:
    """Holds one model at a time, and shares it among the systems that use it."""

    def __init__(self, writer: Writer, workers: Workers) -> None:
        self._writer, self._workers = writer, workers
        self._held: tuple[object, Pool] | None = None

    def answer(self, spec: SystemSpec, system: Configured[Any], work: Iterable[Work]) -> Iterator[Finished]:
        """Yields what has finished, after every batch."""
        if isinstance(system, Lookup):
            return ([(each, system.look_up(each.instance, each.conditions[0]))] for each in work)
        if isinstance(system, Pipeline):
            return self._from_model(system, work)
        assert isinstance(system, System)
        return self._from_batches(spec, system, work)

    def close(self) -> None:
        if self._held:
            self._held[1].close()
        self._held = None

    def _pool(self, owner: object, make: Callable[[], Pool]) -> Pool:
        if not self._held or self._held[0] != owner:
            self.close()
            self._held = owner, make()
        return self._held[1]

    def _from_model(self, system: Pipeline[Any], work: Iterable[Work]) -> Iterator[Finished]:
        model = system.model
        workers = Workers() if model.backend == "openai" else self._workers
        pool = self._pool(model, lambda: workers.pool(partial(load_backend, model), model.device == "cuda"))
        inputs = ((each, system_input(each.instance, each.conditions[0].removed)) for each in work)
        jobs = ((each, system.answer(task, ReplyReader.of(each.instance)), len(task.edges)) for each, task in inputs)
        return Scheduler[Work](model, pool, CallCache(model, self._writer)).run(jobs)

    def _from_batches(self, spec: SystemSpec, system: System[Any], work: Iterable[Work]) -> Iterator[Finished]:
        factory = partial(_rebuild, spec) if self._workers != Workers() else lambda: partial(answer_guarded, system)
        pool = self._pool(spec.name, lambda: self._workers.pool(factory, system.uses_gpu))
        sent: deque[list[Work]] = deque()

        def batches() -> Iterator[list[SystemInput]]:
            queue = iter(work)
            while batch := list(islice(queue, system.batch_size)):
                sent.append(batch)
                yield [system_input(each.instance, each.conditions[0].removed, system.wants_nodes) for each in batch]

        for answers in pool.map(batches()):
            yield list(zip(sent.popleft(), answers, strict=True))


def _rebuild(spec: SystemSpec) -> Callable[[Sequence[SystemInput]], list[Answer]]:
    system = spec.build()
    assert isinstance(system, System)
    return partial(answer_guarded, system)


def answer_guarded(system: System[Any], inputs: Sequence[SystemInput]) -> list[Answer]:
    """An exception fails the conditions that cause it, and no others."""
    try:
        results = list(system.answer_batch(inputs))
        if len(results) != len(inputs):
            raise ValueError(f"answer_batch returned {len(results)} results for {len(inputs)} inputs")
        return [_checked(result) for result in results]
    except MissDiagError:
        raise
    except (Exception, SystemExit) as error:
        if len(inputs) > 1:
            return [answer for task in inputs for answer in answer_guarded(system, [task])]
        message = f"{type(error).__name__}: {first_line(error)}".encode(errors="replace").decode()
        return [Answer([], status=FAILED, error=message)]


def _checked(result: Any) -> Answer:
    answer = result if isinstance(result, Answer) else Answer(result)
    names: Any = [answer.answers] if isinstance(answer.answers, str) else answer.answers
    if not isinstance(names, Iterable) or isinstance(names, dict | bytes):
        raise TypeError(f"expected a list of answers, not {type(names).__name__}")
    try:
        texts = [text_of(name, "an answer") for name in names]
    except BadRow as problem:
        raise TypeError(str(problem)) from None
    # A set's order differs from process to process, and Hits@1 would with it.
    return Answer(
        sorted(texts) if isinstance(names, set | frozenset) else texts, answer.trace, answer.status, answer.error
    )
