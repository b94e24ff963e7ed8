"""`Engine.answer`: a system and graphs in, answers out."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar, cast

from missdiag_core.answers import Answer
from missdiag_core.notices import notify
from precompute.backends.base import Call, ModelInfo, Reply
from precompute.backends.resolve import load_backend
from precompute.contract import Answers, Asked, Configured, Lookup, Service, Solving, System, SystemInput, system_input
from precompute.engine.cache import CallCache, CallStore
from precompute.engine.guard import answer_guarded, scrubbed
from precompute.engine.pool import LocalPool, Pool
from precompute.engine.prose_reader import ProseReader, with_readings
from precompute.engine.retrieved import Locator
from precompute.engine.scheduler import Scheduler, Spent
from precompute.engine.service import ServiceRunner
from precompute.engine.workers import Workers
from precompute.llm.model import Ask

Batch = TypeVar("Batch")
Builder = Callable[[], Configured[Any]]


class Engine:
    """Holds one model at a time, and shares it among the systems that use it. Close it to let go of the last."""

    def __init__(self, workers: Workers | None = None, reader: ProseReader | None = None) -> None:
        self.reader, self.workers = reader or ProseReader.named(), workers or Workers()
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
    ) -> Answers[Asked]:
        """The system's answers, with its replies read. `requests` is read only as fast as it is answered.

        `calls` keeps a model's replies from one run to the next; without it, no reply is used that was given before.
        `rebuild` makes the system again in a Ray worker; without it, one that uses no language model runs here.
        A service always does, and has nothing hidden while the caller has control. The cost is added to `spent`.
        """
        return _Runner(self, calls, rebuild, spent or Spent()).answer(system, requests)

    def call_again(self, model: ModelInfo, calls: Mapping[int, Call], spent: Spent) -> Iterator[tuple[int, Answer]]:
        """Makes the calls, past every cache. Each reply's text comes as the one answer."""

        async def reply_to(call: Call) -> Answer:
            _, reply = await Ask(call)
            return Answer([reply.text], status=reply.status, error=reply.error)

        jobs = ((number, reply_to(call), 0) for number, call in calls.items())
        return chain.from_iterable(_timed(self.scheduler(model, None, spent).run(jobs), spent))

    def close(self) -> None:
        if self._held:
            self._held[1].close()
        self._held = self._cache = None

    def warn_once(self, system: Configured[Any], topic: str, message: str) -> None:
        if (system.argument, topic) not in self._warned:
            self._warned.add((system.argument, topic))
            notify(f"Warning: {system.argument or type(system).__name__} {message}")

    def pool(self, owner: object, make: Callable[[], Pool]) -> Pool:
        """The one that `owner` has, or else a new one in place of any other's."""
        if not self._held or self._held[0] != owner:
            self.close()
            self._held = owner, make()
        return self._held[1]

    def scheduler(self, model: ModelInfo, calls: CallStore | None, spent: Spent) -> Scheduler[Any]:
        def make_pool() -> Pool:
            if model.backend == "openai":
                return LocalPool(partial(load_backend, model), owns_model=False)
            return self.workers.pool(partial(load_backend, model), model.device == "cuda")

        pool = self.pool(model, make_pool)
        if calls is None:
            return Scheduler(model, pool, CallCache(model), spent)
        if not self._cache or self._cache.store is not calls:
            self._cache = CallCache(model, calls)
        return Scheduler(model, pool, self._cache, spent)


@dataclass
class _Runner:
    """The contract's `Runner`, for one call of `Engine.answer`."""

    engine: Engine
    calls: CallStore | None
    rebuild: Builder | None
    spent: Spent

    def answer(self, system: Configured[Any], requests: Iterable[Asked]) -> Answers[Asked]:
        return with_readings(system.answer_requests(requests, self), self.engine.reader, self.calls)

    def run_model(self, model: ModelInfo, jobs: Iterable[tuple[Asked, Solving, int]]) -> Answers[Asked]:
        return self._counted(self.engine.scheduler(model, self.calls, self.spent).run(jobs))

    def run_lookup(self, system: Lookup[Any], requests: Iterable[Asked]) -> Answers[Asked]:
        return self._counted(
            self._located(system, ([(each, scrubbed(system.look_up(each), system))] for each in requests))
        )

    def run_service(self, system: Service[Any], requests: Iterable[Asked]) -> Answers[Asked]:
        warn = partial(self.engine.warn_once, system)
        if self.engine.workers.use_ray:
            warn("workers", "has one index, so it answers one graph at a time, in this process.")
        service = ServiceRunner(system, warn)
        return self._counted(self._located(system, ([(each, service.answer(each.version))] for each in requests)))

    def run_batches(self, system: System[Any], requests: Iterable[Asked]) -> Answers[Asked]:
        return self._counted(self._located(system, self._from_pool(system, requests)))

    def _from_pool(self, system: System[Any], requests: Iterable[Asked]) -> Answers[Asked]:
        def make_pool() -> Pool:
            if self.rebuild and self.engine.workers.use_ray:
                return self.engine.workers.pool(partial(_rebuilt, self.rebuild), system.uses_gpu)
            return LocalPool(lambda: partial(answer_guarded, system), owns_model=False)

        sent: deque[list[Asked]] = deque()

        def batches() -> Iterator[list[SystemInput]]:
            queue = iter(requests)
            while batch := list(islice(queue, system.batch_size)):
                sent.append(batch)
                yield [system_input(each.version, system.wants_nodes) for each in batch]

        for answers in self.engine.pool(system, make_pool).map(batches()):
            yield list(zip(sent.popleft(), answers, strict=True))

    def _located(self, system: Configured[Any], given: Answers[Asked]) -> Answers[Asked]:
        """Adds the positions of what was retrieved, which takes the complete graph."""
        locator = Locator(partial(self.engine.warn_once, system))
        for batch in given:
            yield [(each, locator.located(answer, each.version)) for each, answer in batch]
        locator.sum_up()

    def _counted(self, batches: Answers[Asked]) -> Answers[Asked]:
        for batch in _timed(batches, self.spent):
            self.spent.graphs += len(batch)
            yield batch


def cache_hits(
    model: ModelInfo, jobs: Iterable[tuple[object, Solving, int]], calls: CallStore
) -> Iterator[tuple[str, Call, Reply]]:
    """Each call that `calls` would answer for these jobs, once, with its key and reply. Nothing is asked."""
    cache, seen = CallCache(model, calls), set()
    for key, call in (each for _, solving, _ in jobs for each in cache.replay(solving)):
        if key in cache.replies and key not in seen:
            seen.add(key)
            yield key, call, cache.replies[key]


def _timed(batches: Iterable[Batch], spent: Spent) -> Iterator[Batch]:
    """The time that the caller takes between batches does not count."""
    began = time.perf_counter()
    for batch in batches:
        spent.seconds += time.perf_counter() - began
        yield batch
        began = time.perf_counter()


def _rebuilt(rebuild: Builder) -> Callable[[Sequence[SystemInput]], list[Answer]]:
    return partial(answer_guarded, cast("System[Any]", rebuild().layers[-1]))
