"""`Engine.answer`: a system and graphs in, answers out."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from missdiag_core.answers import Answer
from missdiag_core.notices import notify
from missdiag_core.scoring.replies import ReplyReader
from precompute.backends.base import Call, Reply
from precompute.backends.resolve import load_backend
from precompute.contract import Configured, Lookup, Request, Service, System, SystemInput, system_input
from precompute.engine.cache import CallCache, CallStore
from precompute.engine.guard import answer_guarded, scrubbed
from precompute.engine.pool import LocalPool, Pool
from precompute.engine.prose_reader import ProseReader
from precompute.engine.reading import with_readings
from precompute.engine.retrieved import Locator
from precompute.engine.scheduler import Scheduler, Solving, Spent
from precompute.engine.service import ServiceRunner
from precompute.engine.workers import Workers
from precompute.llm.ask import Ask
from precompute.llm.pipeline import Pipeline

Asked = TypeVar("Asked", bound=Request)
Batch = TypeVar("Batch")
Builder = Callable[[], Configured[Any]]


class Engine:
    """Holds one model at a time, and shares it among the systems that use it. Close it to let go of the last."""

    def __init__(self, workers: Workers | None = None, reader: ProseReader | None = None) -> None:
        self.reader = reader or ProseReader.named()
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
        spent: Spent | None = None,
    ) -> Iterator[list[tuple[Asked, Answer]]]:
        """After every batch, yields the requests that have finished, each with its answer, in no fixed order.

        `requests` is read only as fast as it is answered. `calls` keeps a model's replies from one run to the next;
        without it, no reply is used that was given before. What it all takes is added to `spent`.
        `rebuild` makes the system again in a Ray worker; without it, one that uses no language model runs here.
        A service always does, and has nothing hidden while the caller has control.
        """
        spent = spent or Spent()
        if isinstance(system, Pipeline):
            solved = self._scheduler(system, calls, spent).run(_jobs(system, requests))
            return with_readings(_counted(solved, spent), self.reader, calls)
        warn = partial(self._warn_once, system)
        given: Iterator[list[tuple[Asked, Answer]]]
        if isinstance(system, Lookup):
            given = ([(each, scrubbed(system.look_up(each), system))] for each in requests)
        elif isinstance(system, Service):
            if self._workers.use_ray:
                warn("workers", "has one index, so it answers one graph at a time, in this process.")
            runner = ServiceRunner(system, warn)
            given = ([(each, runner.answer(each))] for each in requests)
        else:
            assert isinstance(system, System)
            given = self._from_batches(system, requests, rebuild)
        return with_readings(_counted(_located(given, Locator(warn)), spent), self.reader, calls)

    def cache_hits(
        self, system: Pipeline[Any], requests: Iterable[Request], calls: CallStore
    ) -> Iterator[tuple[str, Call, Reply]]:
        """Each call that `calls` would answer for these requests, once, with its key and reply. Nothing is asked."""
        replies, seen = CallCache(system.model, calls).replies, set()
        for _, solving, _ in _jobs(system, requests):
            sent: Any = None
            with closing(solving), suppress(StopIteration):
                while (key := system.model.call_key(call := solving.send(sent))) in replies:
                    sent = key, replies[key]
                    if key not in seen:
                        seen.add(key)
                        yield key, call, replies[key]

    def call_again(
        self, system: Pipeline[Any], calls: Mapping[int, Call], spent: Spent
    ) -> Iterator[tuple[int, Answer]]:
        """Makes the calls, past every cache. Each reply's text comes as the one answer."""

        async def reply_to(call: Call) -> Answer:
            _, reply = await Ask(call)
            return Answer([reply.text], status=reply.status, error=reply.error)

        jobs = ((number, reply_to(call), 0) for number, call in calls.items())
        return chain.from_iterable(_timed(self._scheduler(system, None, spent).run(jobs), spent))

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

    def _scheduler(self, system: Pipeline[Any], calls: CallStore | None, spent: Spent) -> Scheduler[Any]:
        model = system.model

        def make_pool() -> Pool:
            if model.backend == "openai":
                return LocalPool(partial(load_backend, model), owns_model=False)
            return self._workers.pool(partial(load_backend, model), model.device == "cuda")

        pool = self._pool(model, make_pool)
        if calls is None:
            return Scheduler(model, pool, CallCache(model), spent)
        if not self._cache or self._cache.store is not calls:
            self._cache = CallCache(model, calls)
        return Scheduler(model, pool, self._cache, spent)

    def _from_batches(
        self, system: System[Any], requests: Iterable[Asked], rebuild: Builder | None
    ) -> Iterator[list[tuple[Asked, Answer]]]:
        def make_pool() -> Pool:
            if rebuild and self._workers.use_ray:
                return self._workers.pool(partial(_rebuilt, rebuild), system.uses_gpu)
            return LocalPool(lambda: partial(answer_guarded, system), owns_model=False)

        sent: deque[list[Asked]] = deque()

        def batches() -> Iterator[list[SystemInput]]:
            queue = iter(requests)
            while batch := list(islice(queue, system.batch_size)):
                sent.append(batch)
                yield [system_input(each.instance, each.removed, system.wants_nodes) for each in batch]

        for answers in self._pool(system, make_pool).map(batches()):
            yield list(zip(sent.popleft(), answers, strict=True))


def _jobs(system: Pipeline[Any], requests: Iterable[Asked]) -> Iterator[tuple[Asked, Solving, int]]:
    for each in requests:
        task = system_input(each.instance, each.removed)
        yield each, system.answer(task, ReplyReader.of(each.instance)), len(task.edges)


def _timed(batches: Iterable[Batch], spent: Spent) -> Iterator[Batch]:
    """The time that the caller takes between batches does not count."""
    began = time.perf_counter()
    for batch in batches:
        spent.seconds += time.perf_counter() - began
        yield batch
        began = time.perf_counter()


def _counted(batches: Iterable[list[tuple[Asked, Answer]]], spent: Spent) -> Iterator[list[tuple[Asked, Answer]]]:
    for batch in _timed(batches, spent):
        spent.graphs += len(batch)
        yield batch


def _located(given: Iterable[list[tuple[Asked, Answer]]], locator: Locator) -> Iterator[list[tuple[Asked, Answer]]]:
    """Adds the positions of what was retrieved, which takes the complete graph."""
    for batch in given:
        yield [(each, locator.located(answer, each)) for each, answer in batch]
    locator.sum_up()


def _rebuilt(rebuild: Builder) -> Callable[[Sequence[SystemInput]], list[Answer]]:
    system = rebuild()
    assert isinstance(system, System)
    return partial(answer_guarded, system)
