"""What a system has left to answer, given what the results file holds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from missdiag_core.answers import FAILED, Answer
from missdiag_core.protocol.conditions import Condition
from missdiag_core.protocol.instance import Instance
from missdiag_core.store.writer import Writer

Planned = tuple[Instance, list[Condition]]
Slot = tuple[str, str, float]
"""An instance's id, an operator and a severity."""


@dataclass(frozen=True)
class Work:
    """Conditions of one instance that share a graph, and so an answer."""

    instance: Instance
    conditions: list[Condition]
    known: Answer | None = None
    """The answer that an earlier run stored for the same graph."""


class Backlog:
    def __init__(self, writer: Writer, dataset: str, system: str, slots: Sequence[Slot]) -> None:
        self.done: dict[Slot, tuple[str, Answer]] = {}
        """The graph key and the answer of each condition that needs no more work."""
        self.failed: set[Slot] = set()
        for instance_id, operator, severity, graph_key, status, answers, error in writer.query(
            "SELECT instance_id, operator, severity, graph_key, status, answers, error FROM answers "
            "WHERE dataset = ? AND system = ?",
            dataset,
            system,
        ):
            if status == FAILED:
                self.failed.add((instance_id, operator, severity))
            else:
                self.done[instance_id, operator, severity] = graph_key, Answer(answers, None, status, error)
        self.remaining = sum(slot not in self.done for slot in slots)
        self.planned = len({*slots, *self.done, *self.failed})

    def work(self, plan: Iterable[Planned], share_answers: bool) -> Iterator[Work]:
        known = {(slot[0], graph_key): answer for slot, (graph_key, answer) in self.done.items() if share_answers}
        for instance, conditions in plan:
            groups: dict[object, list[Condition]] = {}
            for condition in conditions:
                if condition.feasible and (instance.id, condition.operator, condition.severity) not in self.done:
                    groups.setdefault(condition.graph_key if share_answers else condition, []).append(condition)
            for group in groups.values():
                yield Work(instance, group, known.get((instance.id, group[0].graph_key)))
