"""A whole `missdiag run`, as a share of the machine's limit and beside its peers, with a check of their answers."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from unittest.mock import patch
from urllib.request import Request, urlopen

import typer

import missdiag
from benchmarks.arithmetic import Work, operations, peak_rate
from benchmarks.measuring import MISSDIAG, measure
from missdiag_core.protocol.conditions import conditions_at
from missdiag_core.scoring.replies import ReplyReader
from missdiag_core.store.reader import Reader
from precompute.backends import onednn, padded
from precompute.backends.base import Call, ModelInfo, Reply
from precompute.backends.transformers import TransformersBackend
from precompute.backends.vocabulary import Vocabulary
from precompute.contract import Solving, system_input
from precompute.engine.pool import LocalPool
from precompute.engine.scheduler import dispatcher_for
from precompute.llm.pipeline import Pipeline
from precompute.systems.registry import parse_spec


class Race:
    """Our finished run, whose calls each peer is given in turn."""

    def __init__(self, spec: str, data: Path, rows: int, db: Path, seconds: float) -> None:
        system = parse_spec(spec).build()
        assert isinstance(system, Pipeline)
        self._model, self._vocabulary, self._db, self._seconds = system.model, Vocabulary(system.model), db, seconds
        stored = Reader(db).rows("SELECT call_key, reply FROM calls")
        self._replies = {key: Reply(**json.loads(reply)) for key, reply in stored}
        self._calls: dict[str, Call] = {}
        self._uses: Counter[str] = Counter()
        dataset, conditions = missdiag.load(data, limit=rows), 0
        for instance in dataset:
            for condition in conditions_at(instance, dataset.places, dataset.operators):
                if condition.feasible:
                    conditions += 1
                    self._replay(system.answer(system_input(condition.version), ReplyReader.of(instance)))
        print(f"{conditions:,} conditions make {self._uses.total():,} calls, {len(self._calls):,} of them distinct")

    def share_of(self, rate: float) -> None:
        def work(key: str, call: Call) -> Work:
            options = [len(self._vocabulary.encode_option(option)) for option in call.options]
            prompt = self._vocabulary.encode(self._vocabulary.render(call))
            return Work(prompt, options or [self._replies[key].reply_tokens + 1])

        total = operations(self._model, [work(key, call) for key, call in self._calls.items()])
        print(f"{total / 1e12:.2f} TFLOP: {total / self._seconds / rate:.0%} of the limit, {rate / 1e9:.0f} GFLOP/s")

    def loop(self) -> None:
        """transformers' own forward pass and `generate`. A call is timed once, and counted whenever it is made."""
        with patch.object(onednn, "install"):
            backend = TransformersBackend(self._model)
        backend.runner = padded
        seconds, replies = 0.0, {}
        for key, call in self._calls.items():
            started = time.perf_counter()
            (replies[key],) = backend([call])
            seconds += (time.perf_counter() - started) * self._uses[key]
        self._report("loop", seconds, replies)

    def harness(self, python: str) -> None:
        keys, (source, target) = list(self._uses.elements()), (self._db.with_name(name) for name in ("in", "out"))
        source.write_text(json.dumps([self._vocabulary.render(self._calls[key]) for key in keys]))
        cost = measure([python, Path(__file__).with_name("harness.py"), self._model.name, source, target])
        texts = zip(keys, json.loads(target.read_text()), strict=True)
        self._report("harness", cost.seconds, {key: Reply(text=text) for key, text in texts})

    def server(self, address: str, slots: int) -> None:
        """llama.cpp gets each distinct prompt as tokens, in the order that is best for its cache."""

        def ask(calls: Sequence[Call]) -> list[Reply]:
            (call,) = calls
            prompt = self._vocabulary.encode(self._vocabulary.render(call))
            body = {"prompt": prompt, "n_predict": call.max_tokens, "stop": call.stop, "temperature": 0}
            with urlopen(Request(f"{address}/completion", json.dumps(body).encode())) as response:
                return [Reply(text=json.load(response)["content"])]

        dispatcher = dispatcher_for(ModelInfo("", "openai", concurrency=slots), LocalPool(lambda: ask))
        replies: dict[str, Reply] = {}
        started = time.perf_counter()
        while waiting := {key: call for key, call in self._calls.items() if key not in replies}:
            replies.update(each for some in dispatcher.answer(waiting) for each in some)
        self._report("llama.cpp", time.perf_counter() - started, replies)

    def _replay(self, solving: Solving) -> None:
        sent: Any = None
        with suppress(StopIteration):
            while True:
                key = self._model.call_key(call := solving.send(sent))
                self._calls[key], sent = call, (key, self._replies[key])
                self._uses[key] += 1

    def _report(self, peer: str, seconds: float, replies: dict[str, Reply]) -> None:
        same = sum(_gist(reply) == _gist(self._replies[key]) for key, reply in replies.items())
        print(f"{peer}: {seconds:.1f} s, {seconds / self._seconds:.2f} times ours; {same:,} replies the same")


def _gist(reply: Reply) -> tuple[str, list[int]]:
    """Its text, or its options from the likeliest down."""
    return reply.text.strip(), sorted(range(len(reply.scores)), key=lambda option: -reply.scores[option])


def main(
    data: Path,
    model: str = "google/flan-t5-small",
    kind: str = "direct",
    rows: int = 100,
    loop: bool = True,
    before: Annotated[Path | None, typer.Option(help="A checkout of another commit, to run the same command.")] = None,
    harness: Annotated[str | None, typer.Option(help="The Python of an environment that has lm_eval.")] = None,
    server: Annotated[str | None, typer.Option(help="The address of llama.cpp's server, without /v1.")] = None,
    slots: Annotated[int, typer.Option(help="That server's --parallel.")] = 4,
) -> None:
    """The harness and the server cannot rank, so they are peers of `direct` only."""
    spec, rate = f"{kind}:{model}", peak_rate()
    command = [*MISSDIAG, "run", data.resolve(), "--limit", rows, "--system", spec, "--db"]
    with TemporaryDirectory() as folder:
        seconds = measure([*command, db := Path(folder) / "ours.duckdb"]).seconds
        print(f"{spec}: {seconds:.1f} s")
        race = Race(spec, data, rows, db, seconds)
        race.share_of(max(rate, peak_rate()))
        if before:
            with chdir(before):
                theirs = measure([*command, db.with_stem("before")]).seconds
            print(f"{before}: {theirs:.1f} s, {theirs / seconds:.2f} times ours")
        if loop:
            race.loop()
        if harness:
            race.harness(harness)
        if server:
            race.server(server, slots)


if __name__ == "__main__":
    typer.run(main)
