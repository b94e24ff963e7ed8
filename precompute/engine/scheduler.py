"""Running many conditions' coroutines together, so that their model calls fill batches."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from missdiag_core.answers import FAILED, FAILURES, Answer
from missdiag_core.errors import MissDiagError
from precompute.backends.base import RESUME, Call, FilteredReply, ModelInfo, Reply
from precompute.contract import Solving
from precompute.engine.cache import CallCache
from precompute.engine.pool import Pool

Key = TypeVar("Key")

_CONDITIONS_AT_ONCE = 1024
_EDGES_AT_ONCE = 500_000
_FAILURES_IN_A_ROW = 32
Replies = list[tuple[str, Reply]]
"""Each with the key of its call."""


class Dispatcher(Protocol):
    def answer(self, calls: Mapping[str, Call]) -> Iterator[Replies]:
        """Yields replies as they come. It may end with some still under way: pass those again, with any new calls."""


def dispatcher_for(model: ModelInfo, pool: Pool) -> Dispatcher:
    """One for each run of a system, since it may hold that run's unanswered calls."""
    return _Lanes(model, pool) if model.backend == "openai" else _Batches(model, pool)


def _by_likeness(calls: Mapping[str, Call], model: ModelInfo) -> list[str]:
    """Encoders save padding when neighbours are of like length, and causal models when they begin alike."""

    def likeness(key: str) -> tuple[Any, ...]:
        call = calls[key]
        length = sum(map(len, call.turns)) if model.encoder_decoder else 0
        return bool(call.options), call.max_tokens, length, call.instructions, call.turns

    return sorted(calls, key=likeness)


class _Batches:
    def __init__(self, model: ModelInfo, pool: Pool) -> None:
        self._model, self._pool = model, pool
        self._size = 256 if model.device == "cuda" or model.encoder_decoder else 32

    def answer(self, calls: Mapping[str, Call]) -> Iterator[Replies]:
        keys = _by_likeness(calls, self._model)
        batches = [keys[start : start + self._size] for start in range(0, len(keys), self._size)]
        replies = self._pool.map([calls[key] for key in batch] for batch in batches)
        for batch, of_batch in zip(batches, replies, strict=True):
            yield list(zip(batch, of_batch, strict=True))


class _Lanes:
    """Each lane has one request at the server, and sends its next as soon as that is answered.

    A lane works through neighbouring calls, so the server has just read a prompt that begins as the next one does.
    Sent side by side, neighbours would each miss its cache.
    """

    def __init__(self, model: ModelInfo, pool: Pool) -> None:
        self._model, self._pool = model, pool
        self._lanes: list[deque[str]] = [deque() for _ in range(model.concurrency)]
        self._idle = list(self._lanes)
        self._sent: dict[Future[Reply], tuple[str, deque[str]]] = {}
        # Its threads end when it is dropped. Waiting for them would hold up Ctrl-C.
        self._threads = ThreadPoolExecutor(model.concurrency)

    def answer(self, calls: Mapping[str, Call]) -> Iterator[Replies]:
        under_way = {key for key, _ in self._sent.values()}
        self._lanes[0].extend(key for key in _by_likeness(calls, self._model) if key not in under_way)
        self._send(calls)
        while True:
            replies = self._receive()
            self._send(calls)
            yield replies
            if self._idle:
                return

    def _send(self, calls: Mapping[str, Call]) -> None:
        while self._idle and (longest := max(self._lanes, key=len)):
            lane = self._idle.pop()
            if not lane:
                lane.extendleft(longest.pop() for _ in range((len(longest) + 1) // 2))
            key = lane.popleft()
            self._sent[self._threads.submit(self._ask, calls[key])] = key, lane

    def _receive(self) -> Replies:
        replies = []
        for future in wait(self._sent, return_when=FIRST_COMPLETED).done:
            key, lane = self._sent.pop(future)
            self._idle.append(lane)
            replies.append((key, future.result()))
        return replies

    def _ask(self, call: Call) -> Reply:
        ((reply,),) = self._pool.map([[call]])
        return reply


@dataclass
class Spent:
    """What answering has taken so far. The tokens are those of the `calls` that went to the model."""

    seconds: float = 0
    graphs: int = 0
    calls: int = 0
    cached_calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0


class Scheduler(Generic[Key]):
    def __init__(self, model: ModelInfo, pool: Pool, cache: CallCache, spent: Spent) -> None:
        self._model, self._dispatcher, self._cache, self._spent = model, dispatcher_for(model, pool), cache, spent
        self._waiting: dict[str, tuple[Call, list[tuple[Key, Solving]]]] = {}
        self._finished: list[tuple[Key, Answer]] = []
        self._failures = 0

    def run(self, jobs: Iterable[tuple[Key, Solving, int]]) -> Iterator[list[tuple[Key, Answer]]]:
        """Takes each condition with its number of edges. Yields what has finished whenever replies come."""
        queue = iter(jobs)
        sizes: dict[int, int] = {}
        while True:
            sizes = {id(solving): sizes[id(solving)] for _, held in self._waiting.values() for _, solving in held}
            edges = sum(sizes.values())
            for key, solving, size in queue:
                if self._advance(key, solving, None):
                    sizes[id(solving)] = size
                    edges += size
                if len(self._finished) >= _CONDITIONS_AT_ONCE:
                    yield self._take_finished()
                if len(sizes) >= _CONDITIONS_AT_ONCE or edges >= _EDGES_AT_ONCE:
                    break
            if not self._waiting:
                yield self._take_finished()
                return
            yield from self._round()

    def _round(self) -> Iterator[list[tuple[Key, Answer]]]:
        for replies in self._dispatcher.answer({key: call for key, (call, _) in self._waiting.items()}):
            for call_key, reply in replies:
                self._deliver(call_key, reply)
                failed = reply.status == FAILED and not isinstance(reply, FilteredReply)
                self._failures = self._failures + 1 if failed else 0
            yield self._take_finished()
            # A server may be down. A local model fails only on the prompts that overflow its memory or its dtype.
            if self._model.base_url and self._failures >= _FAILURES_IN_A_ROW:
                raise MissDiagError(
                    f"{self._model.base_url}: {self._failures} calls in a row failed ({reply.error}). {RESUME}"
                )

    def _deliver(self, call_key: str, reply: Reply) -> None:
        self._cache.remember(call_key, reply)
        before, waiting = len(self._finished), self._waiting.pop(call_key)[1]
        self._spent.calls += 1
        self._spent.cached_calls += len(waiting) - 1
        self._spent.prompt_tokens += reply.prompt_tokens
        self._spent.reply_tokens += reply.reply_tokens
        for key, solving in waiting:
            self._advance(key, solving, (call_key, reply))
        # Only whoever reads a reply can tell that it is of no use: cut off too early, or not held to its schema.
        if not any(answer.status in FAILURES for _, answer in self._finished[before:]):
            self._cache.keep(call_key, reply)

    def _advance(self, key: Key, solving: Solving, sent: Any) -> bool:
        """Run a condition up to its next call that the cache cannot answer. False if it finished instead."""
        try:
            while (call_key := self._model.call_key(call := solving.send(sent))) in self._cache.replies:
                sent = call_key, self._cache.replies[call_key]
                self._spent.cached_calls += 1
        except StopIteration as stop:
            self._finished.append((key, stop.value))
            return False
        self._waiting.setdefault(call_key, (call, []))[1].append((key, solving))
        return True

    def _take_finished(self) -> list[tuple[Key, Answer]]:
        finished, self._finished = self._finished, []
        return finished
