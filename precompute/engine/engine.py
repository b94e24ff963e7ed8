"""`Engine.answer`: a system and graphs in, answers out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from missdiag_core.answers import Answer
from missdiag_core.notices import notify
from missdiag_core.scoring.replies import ReplyReader
from precompute.backends.resolve import load_backend
from precompute.contract import Configured, Lookup, Request, Service, System, SystemInput, system_input
from precompute.engine.cache import CallCache, CallStore
from precompute.engine.guard import answer_guarded, with_reading
from precompute.engine.pool import LocalPool, Pool
from precompute.engine.retrieved import Locator
from precompute.engine.scheduler import Scheduler
from precompute.engine.service import ServiceRunner
from precompute.engine.workers import Workers
from precompute.llm.pipeline import Pipeline

Asked = TypeVar("Asked", bound=Request)
Builder = Callable[[], Configured[Any]]


class Engine:
    """Holds one model at a time, and shares it among the systems that use it. Close it to let go of the last."""

    def __init__(self, workers: Workers | None = None) -> None:
        self._workers = workers or Workers()
        self._held: tuple[object, Pool] | None = None
        self._cache: CallCache | None = None
        self._warned: set[tuple[str, str]] = set()

    def answer(
        self,
        system: Configured[Any],
        requests: Iterable[Asked],
        calls: CallStore | None = None,
        rebuild: Builder | None = None,
    ) -> Iterator[list[tuple[Asked, Answer]]]:
        """After every batch, yields the requests that have finished, each with its answer, in no fixed order.

        `requests` is read only as fast as it is answered. `calls` keeps a model's replies from one run to the next.
        `rebuild` makes the system again in a Ray worker; without it, one that uses no language model runs here.
        A service always does, and has nothing hidden while the caller has control.
        """
        if isinstance(system, Pipeline):
            return self._from_model(system, requests, calls)
        warn = partial(self._warn_once, system)
        given: Iterator[list[tuple[Asked, Answer]]]
        if isinstance(system, Lookup):
            given = ([(each, system.look_up(each))] for each in requests)
        elif isinstance(system, Service):
            if self._workers.use_ray:
                warn("workers", "has one index, so it answers one graph at a time, in this process.")
            runner = ServiceRunner(system, warn)
            given = ([(each, runner.answer(each))] for each in requests)
        else:
            assert isinstance(system, System)
            given = self._from_batches(system, requests, rebuild)
        return _completed(given, Locator(warn))

    def close(self) -> None:
        if self._held:
            self._held[1].close()
        self._held = self._cache = None

    def _warn_once(self, system: Configured[Any], topic: str, message: str) -> None:
        if (system.argument, topic) not in self._warned:
            self._warned.add((system.argument, topic))
            notify(f"Warning: {system.argument or type(system).__name__} {message}")

    def _pool(self, owner: object, make: Callable[[], Pool]) -> Pool:
        if not self._held or self._held[0] != owner:
            self.close()
            self._held = owner, make()
        return self._held[1]

    def _from_model(
        self, system: Pipeline[Any], requests: Iterable[Asked], calls: CallStore | None
    ) -> Iterator[list[tuple[Asked, Answer]]]:
        model = system.model
        workers = Workers() if model.backend == "openai" else self._workers
        pool = self._pool(model, lambda: workers.pool(partial(load_backend, model), model.device == "cuda"))
        if not self._cache or self._cache.store is not calls:
            self._cache = CallCache(model, calls)
        inputs = ((each, system_input(each.instance, each.removed)) for each in requests)
        jobs = ((each, system.answer(task, ReplyReader.of(each.instance)), len(task.edges)) for each, task in inputs)
        return Scheduler[Asked](model, pool, self._cache).run(jobs)

    def _from_batches(
        self, system: System[Any], requests: Iterable[Asked], rebuild: Builder | None
    ) -> Iterator[list[tuple[Asked, Answer]]]:
        def make_pool() -> Pool:
            if rebuild and self._workers.use_ray:
                return self._workers.pool(partial(_rebuilt, rebuild), system.uses_gpu)
            return LocalPool(lambda: partial(answer_guarded, system))

        sent: deque[list[Asked]] = deque()

        def batches() -> Iterator[list[SystemInput]]:
            queue = iter(requests)
            while batch := list(islice(queue, system.batch_size)):
                sent.append(batch)
                yield [system_input(each.instance, each.removed, system.wants_nodes) for each in batch]

        for answers in self._pool(system, make_pool).map(batches()):
            yield list(zip(sent.popleft(), answers, strict=True))


def _completed(given: Iterable[list[tuple[Asked, Answer]]], locator: Locator) -> Iterator[list[tuple[Asked, Answer]]]:
    """Adds what takes the complete graph: the reading of a reply, and the positions of what was retrieved."""
    for batch in given:
        yield [(each, with_reading(locator.located(answer, each), each.instance)) for each, answer in batch]
    locator.sum_up()


def _rebuilt(rebuild: Builder) -> Callable[[Sequence[SystemInput]], list[Answer]]:
    system = rebuild()
    assert isinstance(system, System)
    return partial(answer_guarded, system)
