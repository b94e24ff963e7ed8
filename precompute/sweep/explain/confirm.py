"""Asking again, so that a system's own variation is not taken for the effect of an edge.

These generators stand between a `Search` and the system. They yield the answers that they need and are sent the scores,
so that here too a run that resumes asks the same again, and finds it stored.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from math import comb
from statistics import median_high, median_low
from typing import NamedTuple, TypeAlias, TypeVar

from precompute.sweep.explain.search import NOTHING, Culprits, Edits, Score, Search, losses_among

REPEATS = 10
"""How often the complete graph of a system that varies is asked again, and any other at most."""
_LEVEL = 0.0025
"""Low, since a question has many edges, and one false effect makes it count as fragile."""

Result = TypeVar("Result")


class Attempt(NamedTuple):
    edits: Edits
    number: int = 0
    """0 is the graph's stored answer. Each later one is asked past every cache."""


Asking: TypeAlias = Generator[list[Attempt], Sequence[Score], Result]


def first_scores(graphs: Sequence[Edits]) -> Asking[Sequence[Score]]:
    return (yield [Attempt(edits) for edits in graphs])


def run_search(search: Search, scores_of: Callable[[Sequence[Edits]], Asking[Sequence[Score]]]) -> Asking[None]:
    steps = search.run()
    try:
        graphs = next(steps)
        while True:
            graphs = steps.send((yield from scores_of(graphs)))
    except StopIteration:
        return


def find_repair(
    edits: Edits,
    known: Mapping[Edits, float],
    budget: int,
    scores_of: Callable[[Sequence[Edits]], Asking[Sequence[Score]]],
) -> Asking[tuple[Culprits, int]]:
    """Those of `edits` whose undoing brings the complete score back, and what is left of the budget.

    It is the search for culprits upside down: an edit is to undo one, and the loss is the gain.
    """
    complete = known[NOTHING]

    def upside_down(graphs: Sequence[Edits]) -> Asking[Sequence[Score]]:
        scores = yield from scores_of([edits - undone for undone in graphs])
        return [None if score is None else -min(score, complete) for score in scores]

    search = Search(0, (), {NOTHING: -known[edits], edits: -complete}, budget)
    yield from run_search(search, upside_down)
    return search.culprits[edits], search.budget


def findings_repeat(search: Search) -> Asking[bool]:
    """Whether each graph that a finished search blames gets its score once more, as far as the budget goes."""
    blamed = [each.edges for each in search.culprits.values()]
    blamed += [frozenset([edge]) for edge, effect in search.effects.items() if effect]
    graphs = list(dict.fromkeys([NOTHING, *blamed] if blamed else []))[: search.budget]
    again = (yield [Attempt(graph, 1) for graph in graphs]) if graphs else []
    return all(score in (None, search.scores[graph]) for graph, score in zip(graphs, again, strict=True))


class Settler:
    """Scores for a system that varies. One differs from the complete graph's only if new answers bear that out.

    Args:
        known: The scores that the sweep found, with that of `NOTHING`.
        budget: The most other answers to ask for.
    """

    def __init__(self, known: Mapping[Edits, float], budget: int) -> None:
        self._known, self._budget = known, budget
        self._complete: list[float] = []
        self.settled: dict[Edits, float] = {}
        """Of the complete graph, and of those whose first score was another."""

    def start(self) -> Asking[dict[Edits, float]]:
        """The settled scores of the sweep's losses and of `NOTHING`; none if that cannot be asked often enough."""
        if self._budget <= REPEATS:
            return {}
        for number in range(1, REPEATS + 1):
            (score,) = yield from self._ask([Attempt(NOTHING, number)])
            if score is None:
                return {}
            self._complete.append(score)
        self.settled[NOTHING] = median_low([self._known[NOTHING], *self._complete])
        losses = losses_among(self._known)
        scores = zip(losses, (yield from self.scores(losses)), strict=True)
        return {NOTHING: self.settled[NOTHING]} | {edits: score for edits, score in scores if score is not None}

    def scores(self, graphs: Sequence[Edits]) -> Asking[Sequence[Score]]:
        """None where the answers leave it open."""
        usual = self.settled[NOTHING]
        new = [edits for edits in graphs if edits not in self._known]
        first = {**self._known, **dict(zip(new, (yield from self._ask(list(map(Attempt, new)))), strict=True))}
        # The first score chose the graph, and so is no part of its test.
        doubted: dict[Edits, list[float]] = {each: [] for each in graphs if first[each] not in (None, usual)}
        for number in range(1, REPEATS + 1):
            again = yield from self._ask([Attempt(edits, number) for edits in doubted])
            for (edits, scores), score in zip(list(doubted.items()), again, strict=True):
                if score is not None:
                    scores.append(score)
                if score is None or self._is_decided(edits, scores, is_loss=(first[edits] or 0) < usual):
                    del doubted[edits]
        return [usual if first[edits] == usual else self.settled.get(edits) for edits in graphs]

    def _is_decided(self, edits: Edits, scores: Sequence[float], is_loss: bool) -> bool:
        usual = self.settled[NOTHING]

        def beyond(values: Sequence[float]) -> list[float]:
            return [value for value in values if (value < usual if is_loss else value > usual)]

        hits, by_chance = len(beyond(scores)), len(beyond(self._complete))
        if _fisher(hits, len(scores), by_chance) < _LEVEL:
            self.settled[edits] = (median_high if is_loss else median_low)(beyond(scores))
        elif len(scores) - hits >= hits + 2:
            self.settled[edits] = usual
        else:
            return _fisher(hits + REPEATS - len(scores), REPEATS, by_chance) >= _LEVEL and hits * 2 >= len(scores)
        return True

    def _ask(self, attempts: Sequence[Attempt]) -> Asking[list[Score]]:
        affordable = list(attempts[: self._budget])
        self._budget -= len(affordable)
        scores = (yield affordable) if affordable else []
        return [*scores, *[None] * (len(attempts) - len(affordable))]


def _fisher(hits: int, asked: int, by_chance: int) -> float:
    """Fisher's exact test, one-sided: `hits` of `asked`, against `by_chance` of the complete graph's `REPEATS`."""
    together = hits + by_chance
    ways = sum(comb(asked, k) * comb(REPEATS, together - k) for k in range(hits, min(asked, together) + 1))
    return ways / comb(asked + REPEATS, together)
