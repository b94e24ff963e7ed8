"""What a system is given, and the shapes that a system can have."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, ClassVar, Generic, TypeVar

from missdiag_core.answers import Answer
from missdiag_core.protocol.conditions import retained_edges
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.instance import Instance
from missdiag_core.secrets import Secrets
from missdiag_core.settings import Settings

Chosen = TypeVar("Chosen", bound=Settings)
Returned = Answer | Sequence[str] | str | Mapping[str, Any]
CONCURRENCY, TIMEOUT = 8, 600.0
"""For a user's own code, unless it is set: how many `async` calls run at once, and how many seconds one may take."""


@dataclass(frozen=True)
class Request:
    """One graph to be answered. A system under test sees only its `system_input`."""

    instance: Instance
    removed: Sequence[int]
    """Positions in the instance's edges."""
    condition_id: str | None = field(default=None, kw_only=True)
    """Of a condition that leaves this graph, if any does."""


@dataclass(frozen=True)
class SystemInput:
    """All that a system sees. It has no room for gold answers, removed edges, context flags or the operator."""

    question: str
    source_ids: tuple[str, ...]
    edges: tuple[Edge, ...]
    """The retained edges, by id."""
    labels: Mapping[str, str]
    """The labels of the ids above. A term that is not listed is its own label."""
    node_ids: tuple[str, ...] | None = None
    """Every node of the complete graph, sorted; only for a system with `wants_nodes`."""

    def label(self, term: str) -> str:
        """The label of a node's or relation's id."""
        return self.labels.get(term, term)

    @property
    def sources(self) -> list[str]:
        """The nodes that the question mentions, in labels."""
        return [self.label(source) for source in self.source_ids]

    @property
    def triples(self) -> list[Edge]:
        """The retained edges, in labels."""
        if not self.labels:
            return list(self.edges)
        return [(self.label(head), self.label(relation), self.label(tail)) for head, relation, tail in self.edges]


def system_input(instance: Instance, removed: Sequence[int] = (), with_nodes: bool = False) -> SystemInput:
    """What a system sees of `instance` without the edges at the positions `removed`."""
    edges = retained_edges(instance, removed)
    nodes = tuple(sorted(instance.nodes)) if with_nodes else None
    labels = {}
    if instance.labels:
        visible = {*instance.sources, *(nodes or ()), *chain.from_iterable(edges)}
        # Sorted, because the order of the instance's own labels follows the benchmark's proof.
        labels = {term: instance.labels[term] for term in sorted(visible) if term in instance.labels}
    return SystemInput(instance.question, instance.sources, edges, labels, nodes)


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

    def __init__(self, argument: str, settings: Chosen) -> None:
        self.argument, self.settings = argument, settings

    def identity(self) -> dict[str, Any]:
        """All that its answers depend on. Stored answers are reused only while this stays the same."""
        return self.settings.model_dump() | ({"argument": self.argument} if self.argument else {})

    @property
    def may_vary(self) -> bool:
        """Whether it might answer one graph in two ways."""
        return self.is_opaque


class System(Configured[Chosen]):
    """Answers a batch of graphs."""

    batch_size = 32
    wants_nodes = False
    uses_gpu = False
    concurrency = CONCURRENCY
    timeout = TIMEOUT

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
    place: str
    """Names it in every run, whatever its code or settings. Services with one place take turns, and share a journal."""
    origin: Mapping[str, Any]
    """Which of the services at that place it is, as JSON with no secrets."""

    @abstractmethod
    def hide(self, triples: list[Edge]) -> object:
        """Take the triples out of the index."""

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

    by_condition = False
    """Whether it answers each condition apart, so that two with the same graph can differ."""

    @abstractmethod
    def look_up(self, request: Request) -> Answer:
        """The answer for one graph."""

    def check(self, condition_ids: Sequence[str], stored: Mapping[str, Answer]) -> None:
        """A chance to object before anything is written, given the run's conditions and the answers stored."""
