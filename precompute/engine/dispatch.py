"""Getting calls to a model: in batches where it runs here, and in lanes where a server does the batching."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, Protocol

from precompute.backends.base import Call, ModelInfo, Reply
from precompute.engine.pool import Pool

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
