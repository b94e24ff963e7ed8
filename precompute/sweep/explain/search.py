"""The search behind `--explain`, for one system on one instance. It knows only edges' positions and scores.

It is a generator: it yields the edits whose scores it needs, and is sent those scores. So the searches of many
instances can advance together. What it asks depends on nothing but the scores that it is sent, so a run that resumes
asks the same again, and finds it stored.
"""

import heapq
import math
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias, TypeVar

Edits = frozenset[int]
"""Edges to remove; or, past the last of the graph's own, to add."""
Score: TypeAlias = float | None
"""None where the system gave no answer that can be scored."""
Result = TypeVar("Result")
Asking: TypeAlias = Generator[list[Edits], Sequence[Score], Result]

EVERY_EDGE_UP_TO = 40
"""In a larger graph, edges are tested in groups."""
DEFAULT_BUDGET = 200
NOTHING: Edits = frozenset()


class Culprits(NamedTuple):
    edges: Edits
    """These alone cost at least as much as all the edits did. That is always known from a real answer."""
    verified: bool
    """Whether real answers also show that each of them is needed for that."""


class _BudgetSpent(Exception):
    pass


def losses_among(known: Mapping[Edits, float]) -> list[Edits]:
    """The graphs that score below `NOTHING`, the smallest first."""
    return sorted((edits for edits in known if known[edits] < known[NOTHING]), key=len)


def expected_cost(edges: int, known: Mapping[Edits, float]) -> int:
    """About how many graphs a `Search` with an ample budget asks about, if most losses have one culprit."""
    halvings = sum(math.log2(len(loss)) for loss in losses_among(known))
    if edges <= EVERY_EDGE_UP_TO:
        # Single edges settle most losses, and the rest are small.
        return round(sum(frozenset([edge]) not in known for edge in range(edges)) + halvings / 2)
    return round(2 * halvings + (4 * math.log2(edges) if known[NOTHING] else 2))


class Search:
    """Finds the culprits of each loss, and the effects of single edges.

    Args:
        edges: How many edges the graph has.
        evidence: The likeliest culprits. They are tried first, and preferred where several sets would do.
        known: The scores that the sweep found, with that of `NOTHING`.
        budget: The most other graphs to ask about.
        later: Those of `known` to look at only once the rest are settled, so that they change nothing in those.
    """

    def __init__(
        self,
        edges: int,
        evidence: Collection[int],
        known: Mapping[Edits, float],
        budget: int,
        later: Collection[Edits] = (),
    ) -> None:
        self._edges = sorted(range(edges), key=lambda edge: edge not in evidence)
        self._added = sorted({edge for edits in known for edge in edits if edge >= edges})
        self._evidence, self.budget = evidence, budget
        self._complete = known[NOTHING]
        self._later = {edits: score for edits, score in known.items() if edits in later}
        self.losses = [loss for loss in losses_among(known) if loss not in later]
        self.scores: dict[Edits, Score] = {edits: score for edits, score in known.items() if edits not in later}
        self.culprits: dict[Edits, Culprits] = {}
        """For each loss, once the search has ended."""

    def run(self) -> Asking[None]:
        """The smallest losses come first, since their culprits often explain the larger ones too."""
        is_small = len(self._edges) <= EVERY_EDGE_UP_TO
        if is_small:
            with suppress(_BudgetSpent):
                yield from self._ask([frozenset([edge]) for edge in self._edges])
        for loss in self.losses:
            with suppress(_BudgetSpent):
                yield from self._narrow(loss)
        if not is_small:
            with suppress(_BudgetSpent):
                yield from self._test_groups()
        self.culprits = {loss: self._best_for(loss) for loss in self.losses}
        self.scores |= self._later
        for loss in losses_among(self._later | {NOTHING: self._complete}):
            with suppress(_BudgetSpent):
                yield from self._narrow(loss)
            self.culprits[loss] = self._best_for(loss)

    @property
    def effects(self) -> dict[int, float]:
        """What each tested edge costs when it alone is removed. Negative where that helps."""
        alone = ((edge, self.scores.get(frozenset([edge]))) for edge in sorted(self._edges))
        return {edge: self._complete - score for edge, score in alone if score is not None}

    def _ask(self, graphs: Sequence[Edits]) -> Asking[list[Score]]:
        new = [edits for edits in dict.fromkeys(graphs) if edits not in self.scores]
        if affordable := new[: self.budget]:
            self.budget -= len(affordable)
            self.scores.update(zip(affordable, (yield affordable), strict=True))
        if len(affordable) < len(new):
            raise _BudgetSpent
        return [self.scores[edits] for edits in graphs]

    # Culprits

    def _suffices(self, edits: Edits, loss: Edits) -> bool:
        """Whether `edits` is known to cost as much as `loss`."""
        score, target = self.scores.get(edits), self.scores[loss]
        return score is not None and target is not None and score <= target

    def _is_minimal(self, part: Edits, loss: Edits) -> bool:
        """Whether real answers show that no edge can be dropped from `part`."""
        smaller = (part - {edge} for edge in part)
        return all(self.scores.get(each) is not None and not self._suffices(each, loss) for each in smaller)

    def _best_for(self, loss: Edits) -> Culprits:
        """Of the parts of `loss` that are known to suffice: a verified one if there is any, and the smallest."""

        def rank(found: Culprits) -> tuple[object, ...]:
            edges = found.edges
            return not found.verified, len(edges), edges.isdisjoint(self._evidence), self.scores[edges], sorted(edges)

        parts = (edits for edits in self.scores if edits <= loss and self._suffices(edits, loss))
        return min((Culprits(part, self._is_minimal(part, loss)) for part in parts), key=rank)

    def _narrow(self, loss: Edits) -> Asking[None]:
        """Ask until a set for `loss` is verified, or the answers that would verify one have failed."""
        previous = None
        while not (best := self._best_for(loss)).verified and best != previous:
            previous = best
            guess = yield from self._needed_of(
                [edge for edge in (*self._added, *self._edges) if edge in best.edges], NOTHING, loss
            )
            # Splitting assumes that removing more never helps. Systems are not like that, so check.
            yield from self._ask([guess])
            now = self._best_for(loss)
            if now.edges in (guess, best.edges):
                yield from self._ask([now.edges - {edge} for edge in sorted(now.edges)])

    def _needed_of(self, suspects: Sequence[int], given: Edits, loss: Edits) -> Asking[Edits]:
        """Those of `suspects` that are needed, besides `given`, to cost as much as `loss`.

        This is Junker's QuickXplain (2004).
        """
        yield from self._ask([given])
        if self._suffices(given, loss):
            return NOTHING
        if len(suspects) == 1:
            return frozenset(suspects)
        first, second = _halves(suspects)
        of_second = yield from self._needed_of(second, given.union(first), loss)
        of_first = yield from self._needed_of(first, given | of_second, loss)
        return of_first | of_second

    # Edge effects in a large graph

    def _test_groups(self) -> Asking[None]:
        """Halve the groups whose removal changes the score. The costliest and smallest come first."""
        found = [best.edges for loss in self.losses if (best := self._best_for(loss)).verified]
        yield from self._ask([frozenset([edge]) for edges in found for edge in sorted(edges)])
        queue = [(0.0, len(self._edges), self._edges)]
        while queue:
            halves = _halves(heapq.heappop(queue)[2])
            scores = yield from self._ask([frozenset(half) for half in halves])
            for half, score in zip(halves, scores, strict=True):
                if len(half) > 1 and score is not None and score != self._complete:
                    heapq.heappush(queue, (score, len(half), list(half)))


def _halves(edges: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    middle = len(edges) // 2
    return edges[:middle], edges[middle:]
