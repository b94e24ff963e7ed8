"""Systems that wrap another: one kind revises its answers, and the other completes its graph."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic

from missdiag_core.answers import ABSTAINED, ANSWERED, FAILED, OK, Answer, Trace
from missdiag_core.datasets.dataset import ReadBackground
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.version import Version
from missdiag_core.scoring.replies import NO_READER
from precompute.contract import Answers, Asked, Chosen, Configured, Request, Runner, Solving, SystemInput, system_input


class Wrapper(Configured[Chosen]):
    """Its argument is the spec of the system that it wraps. Like that one, it sees only a `SystemInput`."""

    def __init__(self, argument: str, settings: Chosen, inner: Configured[Any]) -> None:
        super().__init__(argument, settings)
        self.inner = inner

    def identity(self) -> dict[str, Any]:
        return self.settings.model_dump()

    @property
    def layers(self) -> list[Configured[Any]]:
        return [self, *self.inner.layers]


class Reviser(Wrapper[Chosen]):
    @abstractmethod
    def revise(self, task: SystemInput, answers: list[str]) -> list[str]:
        """Its own answers, given those of the system that it wraps."""

    def answer_requests(self, requests: Iterable[Asked], runner: Runner) -> Answers[Asked]:
        for batch in runner.answer(self.inner, requests):
            yield [(each, self.revised(each.version, answer)) for each, answer in batch]

    def model_jobs(self, requests: Iterable[Asked]) -> Iterator[tuple[Asked, Solving, int]]:
        return self.inner.model_jobs(requests)

    def revised(self, version: Version, answer: Answer) -> Answer:
        """The reply moves into the trace: a metric would find the gold answer in its text, and a reader the old one."""
        if answer.status != OK:
            return answer
        if answer.reader == NO_READER:
            return Answer([], status=FAILED, error="the reply is prose, and no model has read it")
        answers, trace = self.revise(system_input(version), list(answer.answers)), answer.trace
        notes = [trace.notes] if trace and trace.notes else []
        notes += [f"Reply: {answer.text}"] if answer.text and not (trace and trace.steps) else []
        notes += [f"Before it was revised: {' | '.join(answer.answers)}"] if answers != answer.answers else []
        if notes:
            trace = replace(trace or Trace(), notes="\n".join(notes))
        return replace(answer, answers=answers, text=None, trace=trace, reading=ANSWERED if answers else ABSTAINED)


@dataclass(frozen=True)
class _Completed(Request, Generic[Asked]):
    asked: Asked
    inferred: list[Edge]


class Completer(Wrapper[Chosen]):
    """What it has learned is stored with its answers, and serves every later run of it."""

    def __init__(self, argument: str, settings: Chosen, inner: Configured[Any]) -> None:
        super().__init__(argument, settings, inner)
        if (core := self.layers[-1]).by_condition or core.own_index:
            what = "a prediction file has no answers for new graphs" if core.by_condition else "a service has its own"
            raise MissDiagError(f"{argument} cannot be given a completed graph, since {what}.")

    @abstractmethod
    def learn(self, background: ReadBackground) -> tuple[Any, str]:
        """What `recall` takes, as JSON, and a sentence on it that follows the system's name."""

    @abstractmethod
    def recall(self, learned: Any) -> None: ...

    @abstractmethod
    def infer(self, task: SystemInput) -> Iterable[tuple[Edge, str]]:
        """Edges between the given nodes, in ids, each with its relation's label."""

    def answer_requests(self, requests: Iterable[Asked], runner: Runner) -> Answers[Asked]:
        for batch in runner.answer(self.inner, map(self._completed, requests)):
            yield [(each.asked, _traced(each, answer)) for each, answer in batch]

    def model_jobs(self, requests: Iterable[Asked]) -> Iterator[tuple[Asked, Solving, int]]:
        jobs = self.inner.model_jobs(map(self._completed, requests))
        return ((each.asked, solving, edges) for each, solving, edges in jobs)

    def _completed(self, request: Asked) -> _Completed[Asked]:
        version, task = request.version, system_input(request.version)
        given = set(task.edges)
        if not (inferred := {edge: label for edge, label in self.infer(task) if edge not in given}):
            return _Completed(version, request, [])
        # A new edge may join two nodes at the very end of the reach.
        instance = replace(version.instance, reach=version.instance.reach and version.instance.reach + 1)
        graph = version.extended
        # No edge may have two positions, so one that is withheld and also inferred is simply given.
        withheld = tuple(edge for edge in sorted(version.withheld) if graph.edges[edge] not in inferred)
        held = set(graph.edges)
        added = tuple(edge for edge in inferred if edge not in held)
        labels = {**{edge[1]: inferred[edge] for edge in added}, **version.labels}
        # The operator's edges stay additions, which is what gives them their places in the order.
        completed = Version(instance, withheld, version.beyond + added, labels, version.shuffle)
        shown = [(head, completed.extended.label(relation), tail) for head, relation, tail in inferred]
        return _Completed(completed, request, shown)


def _traced(request: _Completed[Any], answer: Answer) -> Answer:
    """A trace counts along the edges that were given to the wrapper, among which the inferred ones have no place."""
    if answer.status != OK or not request.inferred:
        return answer
    place_of = {edge: place for place, edge in enumerate(request.asked.version.edges)}
    edges, trace = request.version.edges, answer.trace or Trace()

    def places(shown: Iterable[int]) -> list[int]:
        return [place_of[edges[each]] for each in shown if edges[each] in place_of]

    steps = [replace(step, shown=sorted(places(step.shown))) for step in trace.steps]
    retrieved = None if trace.retrieved is None else places(trace.retrieved)
    return replace(
        answer, trace=replace(trace, steps=steps, retrieved=retrieved, inferred=[*request.inferred, *trace.inferred])
    )
