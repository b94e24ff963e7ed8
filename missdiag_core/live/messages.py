"""What passes between the dashboard and a worker, as one line of JSON each. Nothing is pickled."""

import json
from dataclasses import dataclass
from typing import Any, Self

from missdiag_core.answers import Answer
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.version import Version
from missdiag_core.store import codecs
from missdiag_core.store.instance_store import Result
from missdiag_core.store.reader import Exchange

GRACE_SECONDS = 15
"""How long a worker that is told to end has for tidying up, such as restoring what a service has hidden."""


@dataclass(frozen=True)
class Orders:
    """A worker's first line. It comes from the command line alone, and is all that decides what may run."""

    systems: list[str]
    """The names of those that it answers for. The first is loaded at once."""
    config: dict[str, Any]
    """A `sweep.toml`'s values, with the results file as `db`."""
    overrides: dict[str, str]
    """Those of `--set`."""
    origin: str
    """Where the config was written, for messages."""
    folder: str
    """What relative paths start from."""
    timeout: float
    """Seconds for one answer."""


@dataclass(frozen=True)
class Question:
    dataset: str
    system: str
    instance_id: str
    removed: tuple[int, ...]
    added: tuple[Edge, ...]
    reached: tuple[Edge, ...]
    lacking: tuple[Edge, ...]
    labels: tuple[tuple[str, str], ...]
    graph_key: str
    stored_as: str
    """Changes with the system's stored identity and the data set's metrics, so that no reply outlives those."""

    @classmethod
    def about(cls, version: Version, dataset: str, system: str, stored_as: str) -> Self:
        edits = version.removed, version.added, version.reached, version.lacking, tuple(version.labels.items())
        return cls(dataset, system, version.instance.id, *edits, version.key, stored_as)

    def version_of(self, instance: Instance) -> Version:
        added, reached, lacking = (
            tuple((head, via, tail) for head, via, tail in each) for each in (self.added, self.reached, self.lacking)
        )
        return Version(instance, tuple(self.removed), added, dict(self.labels), reached=reached, lacking=lacking)


@dataclass(frozen=True)
class WorkerReply:
    """A worker's answer to a `Question`; or, with no result, to its `Orders`."""

    result: Result | None = None
    problem: str = ""
    """Why there is no result, or why it lacks its semantic scores."""

    @classmethod
    def of(cls, line: bytes) -> Self:
        """The reverse of `as_line`."""
        fields = json.loads(line)
        if not (result := fields["result"]):
            return cls(problem=fields["problem"])
        answer, trace = result["answer"], result["answer"].pop("trace")
        answer = Answer(**answer, trace=trace and codecs.unpack_trace(json.dumps(trace)))
        exchanges = {key: Exchange(**exchange) for key, exchange in result["exchanges"].items()}
        return cls(Result(answer, result["scores"], exchanges), fields["problem"])


def as_line(message: object) -> bytes:
    """Any of these records, or a list of them."""
    return json.dumps(message, default=vars).encode() + b"\n"
