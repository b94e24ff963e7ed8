"""What a system is given, the one call that every system has, and the shapes that are adapted to that call."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Coroutine, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from missdiag_core.answers import Answer
from missdiag_core.protocol.graph import Edge, nodes_of
from missdiag_core.protocol.numbered import Numbered
from missdiag_core.protocol.version import Version
from missdiag_core.secrets import Secrets
from missdiag_core.settings import Settings
from precompute.backends.base import Call, ModelInfo, Reply

Chosen = TypeVar("Chosen", bound=Settings)
Returned = Answer | Sequence[str] | str | Mapping[str, Any]
CONCURRENCY, TIMEOUT = 8, 600.0
"""For a user's own code, unless it is set: how many `async` calls run at once, and how many seconds one may take."""


@dataclass(frozen=True)
class Request:
    """One graph to be answered. A system under test sees only its `system_input`."""

    version: Version
    condition_id: str | None = field(default=None, kw_only=True)
    """Of a condition that gives this graph, if any does."""


Asked = TypeVar("Asked", bound=Request)
Answers = Iterator[list[tuple[Asked, Answer]]]
"""After every batch: the requests that have finished, each with its answer, in no fixed order."""
Solving = Coroutine[Call, tuple[str, Reply], Answer]
"""Yields its calls of a language model, and is sent each one's key and reply."""


@dataclass(frozen=True)
class SystemInput:
    """All that a system sees. It has no room for gold answers, removed edges, context flags or the operator."""

    question: str
    source_ids: tuple[str, ...]
    graph: Sequence[Edge]
    """The given edges, by id. Many are `Numbered`."""
    labels: Mapping[str, str]
    """The labels of the ids above. A term that is not listed is its own label."""
    node_ids: tuple[str, ...] | None = None
    """Every node of the complete graph, or with a reach those within it, sorted. Only with `wants_nodes`."""

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        return tuple(self.graph)

    def label(self, term: str) -> str:
        """The label of a node's or relation's id."""
        return self.labels.get(term, term)

    @property
    def sources(self) -> list[str]:
        """The nodes that the question mentions, in labels."""
        return [self.label(source) for source in self.source_ids]

    @property
    def triples(self) -> list[Edge]:
        """The given edges, in labels."""
        if not self.labels:
            return list(self.edges)
        return [(self.label(head), self.label(relation), self.label(tail)) for head, relation, tail in self.edges]


def system_input(version: Version, with_nodes: bool = False) -> SystemInput:
    """What a system sees of a version."""
    instance, edges = version.extended, version.edges
    nodes = None
    if with_nodes:
        # A node with no edge is out of any reach.
        nodes = tuple(sorted({*instance.sources, *nodes_of(edges)} if instance.reach else instance.nodes))
    labels = {}
    if instance.labels:
        visible = {*instance.sources, *(nodes or ()), *Numbered.of(edges).terms}
        # Sorted, because the order of the instance's own labels follows the benchmark's proof.
        labels = {term: instance.labels[term] for term in sorted(visible) if term in instance.labels}
    return SystemInput(instance.question, instance.sources, edges, labels, nodes)


class Runner(Protocol):
    """The engine, as a system uses it. Requests are read only as fast as they are answered."""

    def answer(self, system: "Configured[Any]", requests: Iterable[Asked]) -> Answers[Asked]:
        """Any system's answers, with its replies read."""

    def run_batches(self, system: "System[Any]", requests: Iterable[Asked]) -> Answers[Asked]: ...

    def run_service(self, system: "Service[Any]", requests: Iterable[Asked]) -> Answers[Asked]: ...

    def run_lookup(self, system: "Lookup[Any]", requests: Iterable[Asked]) -> Answers[Asked]: ...

    def run_model(self, model: ModelInfo, jobs: Iterable[tuple[Asked, Solving, int]]) -> Answers[Asked]:
        """Each job comes with the number of its edges."""


class Configured(ABC, Generic[Chosen]):
    """Anything that `--system` can name. Making one is cheap: weights load when they are first needed."""

    settings_type: ClassVar[type[Settings]] = Settings
    revision: ClassVar[int] = 1
    """Raise it when a change of code or prompts changes answers, so that old and new ones are not pooled."""
    has_gpu: bool | None = None
    """Whether the workers have a GPU, where they are on other machines. It is set before the system is used."""
    secrets = Secrets()
    """Keeps its settings' texts out of a results file, even in an error that quotes them."""
    is_opaque = False
    """Whether its answers can change while its `identity` stays, as those of a user's code or of a server can."""
    conceals_own_secrets = False
    """Whether an opaque system's `identity` can be stored as it is."""
    calls_per_graph: tuple[float, int] = (1, 1)
    """For a dry run: the distinct calls that a graph usually takes, and the most that it can."""
    by_condition = False
    """Whether it has an answer for each condition apart, and none for any other graph."""

    def __init__(self, argument: str, settings: Chosen) -> None:
        self.argument, self.settings = argument, settings

    @abstractmethod
    def answer_requests(self, requests: Iterable[Asked], runner: Runner) -> Answers[Asked]:
        """The one call. Each shape below gives it in terms of its own methods."""

    def identity(self) -> dict[str, Any]:
        """All that its answers depend on. Stored answers are reused only while this stays the same."""
        return self.settings.model_dump() | ({"argument": self.argument} if self.argument else {})

    @property
    def may_vary(self) -> bool:
        """Whether it might answer one graph in two ways."""
        return self.is_opaque

    @property
    def layers(self) -> list["Configured[Any]"]:
        """Itself, and then all that it wraps. The last is the one that does the answering."""
        return [self]

    @property
    def language_model(self) -> ModelInfo | None:
        """The one whose calls the engine makes and caches for it."""
        return None

    @property
    def own_index(self) -> "Service[Any] | None":
        """The service from which edges must be hidden for it."""
        return None

    def model_jobs(self, requests: Iterable[Asked]) -> Iterator[tuple[Asked, Solving, int]]:
        """Where its last layer has a `language_model`: what `Runner.run_model` takes."""
        return iter(())

    def check_needs(self, has_gpu: bool | None) -> None:
        """Raises if it cannot run here. No weights are downloaded."""

    def check_stored(self, condition_ids: Sequence[str], stored: Mapping[str, Answer]) -> None:
        """With `by_condition`: a chance to object before anything is written, given the answers stored."""

    def digest_of_answers(self) -> str:
        """With `by_condition`: changes whenever any of its answers does."""
        return ""

    def how_it_runs(self) -> str:
        """A sentence for the start of its run, if there is anything to say."""
        return ""


class System(Configured[Chosen]):
    """Answers a batch of graphs."""

    batch_size = 32
    wants_nodes = False
    uses_gpu = False
    concurrency = CONCURRENCY
    timeout = TIMEOUT

    def answer_requests(self, requests: Iterable[Asked], runner: Runner) -> Answers[Asked]:
        return runner.run_batches(self, requests)

    @abstractmethod
    def answer_batch(self, inputs: Sequence[SystemInput]) -> Sequence[Returned | Awaitable[Returned]]:
        """For each input: its answers, best first; or a reply to be read; or a dict with `answers`, `text` or both.

        A dict may add `retrieved` and `notes`. Results that are awaitable run together, `concurrency` at a time.
        """


class Service(Configured[Chosen]):
    """Keeps its own index of the whole graph, so it is told what to hide. Any method may return an awaitable."""

    timeout = TIMEOUT
    wants_ids = False
    """Whether its triples are in ids, and not in labels."""
    can_add = False
    """Whether it has `add`, and a `present` that can tell. Without that, undoing an addition may hide a true fact."""
    place: str
    """Names it in every run, whatever its code or settings. Services with one place take turns, and share a journal."""
    origin: Mapping[str, Any]
    """Which of the services at that place it is, as JSON with no secrets."""

    def answer_requests(self, requests: Iterable[Asked], runner: Runner) -> Answers[Asked]:
        return runner.run_service(self, requests)

    @property
    def own_index(self) -> "Service[Any]":
        return self

    @abstractmethod
    def hide(self, triples: list[Edge]) -> object:
        """Take the triples out of the index, whether it has all, some or none of them."""

    def add(self, triples: list[Edge]) -> object:
        """With `can_add`: put in triples that the index lacks. `hide` undoes it."""
        raise NotImplementedError

    @abstractmethod
    def restore(self, triples: list[Edge]) -> object:
        """Put them back, whether all, some or none of them are hidden."""

    @abstractmethod
    def ask(self, question: str) -> Returned | Awaitable[Returned]:
        """The answer from the index as it stands."""

    @abstractmethod
    def present(self, triples: list[Edge]) -> Any:
        """Those of the triples that the index has now; None if it cannot tell."""

    @abstractmethod
    def as_in(self, origin: Mapping[str, Any]) -> "Service[Any] | None":
        """The service that had `origin` in an earlier run, perhaps on another index; None if it cannot be made."""


class Lookup(Configured[Chosen]):
    """Not a system under test: it sees the whole request."""

    def answer_requests(self, requests: Iterable[Asked], runner: Runner) -> Answers[Asked]:
        return runner.run_lookup(self, requests)

    @abstractmethod
    def look_up(self, request: Request) -> Answer:
        """The answer for one graph."""
