"""Telling whether a system that we cannot see into still gives its stored answers, by asking a few again.

A system may be the same, or have changed, or vary from one ask to the next. If it only varies, the stored answer is one
more draw among the new ones. If it has changed, the stored one is the odd one out, time after time.
"""

from collections.abc import Callable, Hashable, Sequence
from operator import gt, lt, ne
from typing import Any, NamedTuple

import numpy as np

from missdiag_core.answers import CHANGED, SAME, VARYING

MOST_GRAPHS = 30
_ASKED_FOR_WORDING = 6
_MOST_ROUNDS = 6
_PROOF, _SUSPICION = 0.002, 0.25
"""p below the first is a change. Below the second, it is worth another round."""
_RANKED = 0.005


class Sample(NamedTuple):
    """One answer, in three ways. A change may show in any, while the one before it varies too much to tell."""

    text: str | None
    answers: tuple[str, ...]
    score: float = 0
    is_right: tuple[bool, ...] = ()
    """For each of `answers`."""


class SpotCheck(NamedTuple):
    verdict: str
    asked: int
    differing: list[tuple[int, Sample]]
    """The position of each that came out otherwise, with its first such answer."""


def spot_check(
    stored: Sequence[Sample], ask: Callable[[Sequence[int]], Sequence[Sample]], known_to_vary: bool = False
) -> SpotCheck:
    """`ask` gets new answers for positions in `stored`. It is given 30 in all, unless those leave a doubt."""
    seen = [[sample] for sample in stored]

    def ask_again(positions: Sequence[int]) -> None:
        if wanted := [position for position in positions if position < len(seen)]:
            samples = ask(wanted)
            # A set has another order in each process, and so may a query's rows.
            order_counts = _is_ranked(stored) or _is_ranked(samples)
            for position, sample in zip(wanted, samples, strict=True):
                only_reordered = _is_reordering(sample.answers, stored[position].answers)
                seen[position].append(stored[position] if only_reordered and not order_counts else sample)

    def history(aspect: str) -> list[list[Any]]:
        return [[getattr(sample, aspect) for sample in samples] for samples in seen]

    half = MOST_GRAPHS // 2
    ask_again(range(half))
    twice = half if _differs(history("answers")) else _ASKED_FOR_WORDING if _differs(history("text")) else 0
    ask_again([*range(twice), *range(half, MOST_GRAPHS - twice)])
    for rounds in range(2, _MOST_ROUNDS + 1):
        p = min(
            _p(history("text"), ne), _p(history("answers"), ne), 2 * min(_p(history("score"), by) for by in (lt, gt))
        )
        # A difference, from a system that has yet to disagree with itself.
        unexplained = any(_differs(each) and not _varies(each) for each in map(history, ("text", "answers")))
        if p < _PROOF or (p > _SUSPICION and not unexplained) or rounds == _MOST_ROUNDS:
            break
        ask_again(range(MOST_GRAPHS))

    verdict = VARYING if known_to_vary or _differs(history("answers")) else SAME
    if p < _PROOF or (unexplained and not known_to_vary):
        verdict = CHANGED
    others = ((at, [each for each in new if each != old]) for at, (old, *new) in enumerate(seen))
    return SpotCheck(verdict, sum(len(each) > 1 for each in seen), [(at, new[0]) for at, new in others if new])


def _is_reordering(answers: Sequence[str], others: Sequence[str]) -> bool:
    return answers != others and sorted(answers) == sorted(others)


def _is_ranked(samples: Sequence[Sample]) -> bool:
    """Whether a right answer comes first more often, or less, than it would in shuffled lists."""
    lists = [each.is_right for each in samples if each.is_right]
    chances, observed = np.ones(1), sum(first for first, *_ in lists)
    for share in (sum(each) / len(each) for each in lists):
        chances = np.convolve(chances, [1 - share, share])
    return bool(min(chances[observed:].sum(), chances[: observed + 1].sum()) < _RANKED)


def _differs(history: Sequence[Sequence[Hashable]]) -> bool:
    return any(len(set(values)) > 1 for values in history)


def _varies(history: Sequence[Sequence[Hashable]]) -> bool:
    return _differs([values[1:] for values in history])


def _p(history: Sequence[Sequence[Any]], relation: Callable[[Any, Any], bool]) -> float:
    """An exact permutation test: how often any one answer of each graph would have `relation` to as many of the others
    as the stored ones have. They may differ from many, or score more than many, or less."""
    chances, observed = np.ones(1), 0
    for values in history:
        counts = [sum(relation(value, other) for other in values) for value in values]
        chances = np.convolve(chances, np.bincount(counts) / len(values))
        observed += counts[0]
    return float(chances[observed:].sum())
