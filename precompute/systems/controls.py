"""Controls that need no model. A system that does no better than these has shown nothing."""

from collections.abc import Iterable, Sequence

import numpy as np

from missdiag_core.answers import Answer
from missdiag_core.protocol.evidence import gold_with_an_edge
from missdiag_core.protocol.graph import nodes_of
from missdiag_core.protocol.hashing import hasher
from missdiag_core.protocol.numbered import Numbered
from missdiag_core.settings import Settings
from precompute.contract import Lookup, Request, System, SystemInput


class SeededSettings(Settings):
    seed: int = 0


class Hub(System[SeededSettings]):
    settings_type = SeededSettings

    def answer_batch(self, inputs: Sequence[SystemInput]) -> list[list[str]]:
        return [_draw("hub", self.settings.seed, task, _best_connected(task)) for task in inputs]


class Guess(System[SeededSettings]):
    settings_type = SeededSettings

    def answer_batch(self, inputs: Sequence[SystemInput]) -> list[list[str]]:
        seed = self.settings.seed
        return [_draw("guess", seed, task, set(nodes_of(task.graph)) - set(task.source_ids)) for task in inputs]


class Oracle(Lookup[Settings]):
    def look_up(self, request: Request) -> Answer:
        instance = request.version.extended
        nodes = gold_with_an_edge(instance, request.version.withheld)
        named = sorted({index for node in nodes for index in instance.alignment.answers_at(node)})
        return Answer([instance.gold.answers[index] for index in named])


def _best_connected(task: SystemInput) -> list[str]:
    graph = Numbered.of(task.graph)
    degrees = np.bincount(graph.ends(), minlength=len(graph.terms))
    degrees[[graph.terms.index(source) for source in task.source_ids if source in graph.terms]] = 0
    return [graph.terms[node] for node in np.flatnonzero(degrees == degrees.max(initial=1))]


def _draw(purpose: str, seed: int, task: SystemInput, nodes: Iterable[str]) -> list[str]:
    """The same node in every condition, for as long as it is a candidate."""
    candidates = list(nodes)
    if len(candidates) > 1:
        candidates = [min(candidates, key=hasher(purpose, seed, task.question))]
    return [task.label(node) for node in candidates]
