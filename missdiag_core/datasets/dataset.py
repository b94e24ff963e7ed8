"""A data set: the instances that a protocol made of some data, and the operators to apply to them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from missdiag_core.protocol.conditions import Place, conditions_at, exported, places_of
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.masks import Namer, real_name
from missdiag_core.protocol.operators.base import Operator
from missdiag_core.spool import Spool

LabelledEdges = tuple[Sequence[Edge], Mapping[str, str]]
ReadBackground = Callable[[], LabelledEdges]
ENDPOINT = "endpoint"
"""The identity of a graph that cannot be read whole. Its states are told apart question by question."""


@dataclass(frozen=True)
class Dataset:
    name: str
    instances: Spool[Instance]
    identity: Mapping[str, Any]
    """The protocol, with files known by their content. Two data sets that differ here are never pooled."""
    about: Mapping[str, Any]
    """What readers of the results should know: the layout, the files' names, credits and skipped rows."""
    severities: tuple[float, ...]
    operators: Mapping[str, Operator]
    draws: int = 1
    """Like severities and operators, it is no part of `identity`: more can be added to a finished run."""
    reach_is_chosen: bool = False
    """If not, a stored data set of this name keeps its own."""
    node_names: bytes = b""
    """The `NameHashes` of all that was read: the graph, the background and every row."""
    background: ReadBackground = lambda: ((), {})
    """Reads the graph and the background again, or else the edges of every row. Few runs need them."""
    namer: Namer = real_name

    def __len__(self) -> int:
        return len(self.instances)

    def __iter__(self) -> Iterator[Instance]:
        return iter(self.instances)

    @cached_property
    def places(self) -> list[Place]:
        """Of each instance's conditions."""
        return places_of(self.operators.values(), self.severities, self.draws)

    def rows(self, audit: bool = False) -> Iterator[dict[str, Any]]:
        """One for each feasible condition. With `audit`, the infeasible ones too, and what a system must not see."""
        for instance in self:
            for condition in conditions_at(instance, self.places, self.operators):
                if condition.feasible or audit:
                    yield exported(condition, self.draws > 1, audit)

    def with_reach(self, reach: int | None) -> Self:
        identity = {key: value for key, value in self.identity.items() if key != "reach"}
        instances = Spool(replace(instance, reach=reach) for instance in self)
        return replace(self, instances=instances, identity=identity | ({"reach": reach} if reach else {}))
