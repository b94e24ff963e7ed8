"""A whole `missdiag run` beside a plain loop and lm-evaluation-harness, with a check of their answers."""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

import missdiag
from benchmarks.measuring import MISSDIAG, measure
from missdiag_core.protocol.conditions import conditions_of
from missdiag_core.scoring.replies import ReplyReader
from missdiag_core.store.reader import Reader
from precompute.backends.base import Call
from precompute.backends.local import Vocabulary
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model
from precompute.contract import SystemInput, system_input
from precompute.llm.pipeline import Pipeline
from precompute.llm.prompt import write_triple
from precompute.systems.registry import parse_spec


@dataclass
class Race:
    model: str
    tasks: list[SystemInput]
    ours: Reader
    seconds: float

    def report(self, name: str, seconds: float, same: list[bool]) -> None:
        print(f"{name}: {seconds:.1f} s, {seconds / self.seconds:.1f} times ours; {sum(same)} of {len(same)} the same")

    def baseline(self, python: str, way: str, prompts: list[str]) -> tuple[float, list[str]]:
        source, target = (self.ours.path.with_name(name) for name in ("prompts.json", "replies.json"))
        source.write_text(json.dumps(prompts))
        cost = measure([python, Path(__file__).with_name("baselines.py"), way, self.model, source, target])
        return cost.seconds, [reply.strip() for reply in json.loads(target.read_text())]

    def direct(self, harness: str | None) -> None:
        vocabulary = Vocabulary(resolve_model(self.model, ModelSettings.parse({}, "")))
        facts = ([write_triple(triple, chat=False) for triple in task.triples] for task in self.tasks)
        texts = (
            "\n".join([*lines, f"Question: {task.question}"]) for lines, task in zip(facts, self.tasks, strict=True)
        )
        prompts = [vocabulary.render(Call("", (text,))) for text in texts]
        stored = {
            prompt: json.loads(reply)["text"].strip()
            for prompt, reply in self.ours.rows("SELECT prompt, reply FROM calls")
        }
        seconds, replies = self.baseline(sys.executable, "loop", prompts)
        looped = dict(zip(prompts, replies, strict=True))
        # For a chat model our prompts have instructions and examples too, so the loop answers those as well, untimed.
        if others := [prompt for prompt in stored if prompt not in looped]:
            looped.update(zip(others, self.baseline(sys.executable, "loop", others)[1], strict=True))
        self.report(
            "plain loop, replies against ours", seconds, [looped[prompt] == text for prompt, text in stored.items()]
        )
        if harness:
            seconds, theirs = self.baseline(harness, "harness", prompts)
            self.report(
                "harness, replies against the loop's", seconds, [a == b for a, b in zip(theirs, replies, strict=True)]
            )

    def agent(self, kind: str, slots: list[tuple[str, str, float]], readers: list[ReplyReader]) -> None:
        """The same pipeline, one call at a time through transformers, with nothing reused."""
        system = parse_spec(f"{kind}:{self.model}", {"backend": "transformers"}).build()
        assert isinstance(system, Pipeline)
        stored = {
            row[:3]: row[3] for row in self.ours.rows("SELECT instance_id, operator, severity, answers FROM answers")
        }
        started, same = time.perf_counter(), []
        backend = load_backend(system.model)
        for slot, task, reader in zip(slots, self.tasks, readers, strict=True):
            solving, sent = system.answer(task, reader), None
            try:
                while True:
                    sent = "", backend([solving.send(sent)])[0]
            except StopIteration as stop:
                same.append(stop.value.answers == stored[slot])
        self.report("plain loop, answers against ours", time.perf_counter() - started, same)


def main(
    data: str, model: str = "google/flan-t5-small", kind: str = "direct", rows: int = 100, harness: str | None = None
) -> None:
    """--harness is the Python of an environment that has lm_eval. Run it twice if the model is not yet converted."""
    dataset = missdiag.load(data, limit=rows)
    conditions = [
        (instance, each)
        for instance in dataset
        for each in conditions_of(instance, dataset.severities)
        if each.feasible
    ]
    with TemporaryDirectory() as folder:
        db = Path(folder) / "speed.duckdb"
        cost = measure([*MISSDIAG, "run", data, "--limit", rows, "--system", f"{kind}:{model}", "--db", db])
        print(f"{kind}:{model}, {len(conditions):,} conditions. missdiag run: {cost.seconds:.1f} s", flush=True)
        race = Race(
            model, [system_input(instance, each.removed) for instance, each in conditions], Reader(db), cost.seconds
        )
        if kind == "direct":
            race.direct(harness)
        else:
            slots = [(instance.id, each.operator, each.severity) for instance, each in conditions]
            race.agent(kind, slots, [ReplyReader.of(instance) for instance, _ in conditions])


if __name__ == "__main__":
    typer.run(main)
