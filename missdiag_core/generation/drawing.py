"""Seeded queries, each read off a random walk, so that it has an answer."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from random import Random
from typing import NamedTuple

from missdiag_core.generation.labelled import LabelledWorld
from missdiag_core.generation.queries import Query, Step
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.neighbourhood import far_end


class Drawn(NamedTuple):
    query: Query
    sources: tuple[str, ...]

    def key(self, meaning_of: Callable[[Step], Step]) -> object:
        """The same for two that ask the same, in other words or in another order."""
        branches = (tuple(map(meaning_of, steps)) for steps in self.query.branches)
        return frozenset(zip(self.sources, branches, strict=True)), tuple(map(meaning_of, self.query.then))


class _Path(NamedTuple):
    nodes: list[str]
    edges: list[Edge]

    def backwards(self) -> "_Path":
        return _Path(self.nodes[::-1], self.edges[::-1])


def draw_queries(world: LabelledWorld, branches: int, hops: int, random: Random) -> Iterator[Drawn | None]:
    """Queries of `hops` hops from `branches` sources, without end. None stands for a walk that led nowhere."""
    nodes = list(world.touching)
    while True:
        # The walks start where the branches meet, which for a chain is at its answer.
        meeting = random.choice(nodes)
        onward = random.randrange(hops) if branches > 1 else 0
        seen = {meeting}
        paths = [_wander(world, meeting, length, seen, random) for length in [hops - onward, 1][:branches]]
        then = _wander(world, meeting, onward, seen, random)
        yield _drawn(world, [path.backwards() for path in paths], then) if len(seen) == hops + branches else None


def _wander(world: LabelledWorld, start: str, length: int, seen: set[str], random: Random) -> _Path:
    """Up to `length` steps to nodes that are not in `seen`, to which it adds them."""
    path = _Path([start], [])
    for _ in range(length):
        edge = random.choice(world.touching[path.nodes[-1]])
        if (end := far_end(edge, path.nodes[-1])) in seen:
            break
        seen.add(end)
        path.nodes.append(end)
        path.edges.append(edge)
    return path


def _drawn(world: LabelledWorld, branches: Sequence[_Path], then: _Path) -> Drawn | None:
    sources = tuple(path.nodes[0] for path in branches)
    if not all(map(world.can_be_named, [*sources, then.nodes[-1]])):
        return None
    steps = []
    for path in [*branches, then]:
        found = tuple(filter(None, map(world.step_along, path.nodes, path.edges)))
        if len(found) < len(path.edges):
            return None
        steps.append(found)
    query = Query(tuple(steps[:-1]), steps[-1])
    return None if any(_turns_back(world, branch + query.then) for branch in query.branches) else Drawn(query, sources)


def _turns_back(world: LabelledWorld, steps: Sequence[Step]) -> bool:
    """As "the parents of the children of X" does, which asks less than its hops say."""
    meaning_of = world.meaning_of
    return any(meaning_of((name, not forward)) == meaning_of(after) for (name, forward), after in pairwise(steps))
