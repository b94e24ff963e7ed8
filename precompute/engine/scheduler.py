"""Running many conditions' coroutines together, so that their model calls fill batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from missdiag_core.answers import FAILED, FAILURES, Answer
from missdiag_core.errors import MissDiagError
from precompute.backends.base import RESUME, Call, FilteredReply, ModelInfo, Reply
from precompute.contract import Solving
from precompute.engine.cache import CallCache
from precompute.engine.dispatch import dispatcher_for
from precompute.engine.pool import Pool

Key = TypeVar("Key")

_CONDITIONS_AT_ONCE = 1024
_EDGES_AT_ONCE = 500_000
_FAILURES_IN_A_ROW = 32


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
