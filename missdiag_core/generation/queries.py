"""Chain and intersection queries, and running one on a whole graph."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.neighbourhood import far_end

Step = tuple[str, bool]
"""A relation, and whether it is walked from head to tail."""


class TooWide(Exception):
    """A walk fanned out past its limit, as it does through a hub."""


class World:
    """A whole graph. A relation in `symmetric` runs both ways, whichever way its edge is written."""

    def __init__(self, edges: Iterable[Edge], symmetric: Collection[str] = ()) -> None:
        self.touching: defaultdict[str, list[Edge]] = defaultdict(list)
        for edge in edges:
            self.touching[edge[0]].append(edge)
            self.touching[edge[2]].append(edge)
        self._symmetric = symmetric

    def follow(self, node: str, step: Step) -> list[tuple[str, Edge]]:
        """The far end and the edge of each way to take `step` from `node`."""
        relation, forward = step
        return [
            (far_end(edge, node), edge)
            for edge in self.touching[node]
            if edge[1] == relation and (relation in self._symmetric or (edge[0] == node) == forward)
        ]


@dataclass(frozen=True)
class Query:
    branches: tuple[tuple[Step, ...], ...]
    """One path from each source. The nodes where all of them end are the meeting points."""
    then: tuple[Step, ...]
    """The path from a meeting point to an answer."""

    @property
    def hops(self) -> int:
        return max(map(len, self.branches)) + len(self.then)

    @property
    def steps(self) -> list[Step]:
        return [step for path in (*self.branches, self.then) for step in path]

    @property
    def shape(self) -> str:
        return "chain" if len(self.branches) == 1 else "intersection"


def walk(world: World, start: str, steps: Sequence[Step], widest: float = math.inf) -> dict[str, set[Edge]]:
    """Each node at the end of `steps`, with the edges on the ways to it.

    Raises `TooWide` if one step can be taken in more than `widest` ways, so that what it returns is never partial.
    """
    reached: dict[str, set[Edge]] = {start: set()}
    for step in steps:
        further: dict[str, set[Edge]] = {}
        taken = 0
        for node, proof in reached.items():
            ways = world.follow(node, step)
            if (taken := taken + len(ways)) > widest:
                raise TooWide
            for end, edge in ways:
                further.setdefault(end, set()).update(proof, [edge])
        reached = further
    return reached


def run_query(
    world: World, query: Query, sources: Sequence[str], widest: float = math.inf
) -> tuple[list[str], set[Edge]]:
    """The answers, and the edges that prove them. `sources` has a node for each branch; `widest` is as for `walk`."""
    branches = [walk(world, source, steps, widest) for source, steps in zip(sources, query.branches, strict=True)]
    answers: set[str] = set()
    proof: set[Edge] = set()
    for meeting in set.intersection(*map(set, branches)):
        for answer, edges in walk(world, meeting, query.then, widest).items():
            answers.add(answer)
            proof.update(edges, *(branch[meeting] for branch in branches))
    return sorted(answers), proof
