"""Semantic matching: pairing off what exact matching left over."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.text import normalise
from missdiag_core.scoring.equivalence import by_rule
from missdiag_core.scoring.matching import Match, pair_off

RULES_VERSION = 1

Pair = tuple[str, str]
"""A prediction and a gold answer."""


class Judge(Protocol):
    """Decides the pairs that no rule does."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """All that its verdicts depend on."""

    def equivalent(self, pairs: Sequence[Pair]) -> list[bool]: ...


class SemanticMatcher:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self._verdicts: dict[Pair, bool | None] = {}

    def extend(self, matches: Sequence[tuple[Instance, Match]]) -> list[Match]:
        """The matches with `equivalent` filled in. The judge is asked once, about all new pairs."""
        node_names: dict[str, set[str]] = {}
        leftovers = [_leftovers(instance, match, node_names) for instance, match in matches]
        pairs = dict.fromkeys(pair for leftover in leftovers for pair in leftover.values())
        self._verdicts |= {pair: by_rule(*pair) for pair in pairs if pair not in self._verdicts}
        if undecided := [pair for pair in pairs if self._verdicts[pair] is None]:
            self._verdicts.update(zip(undecided, self.judge.equivalent(undecided), strict=True))

        extended = []
        for (_, match), leftover in zip(matches, leftovers, strict=True):
            options: dict[int, Sequence[int]] = {}
            for (prediction, answer), pair in leftover.items():
                if self._verdicts[pair]:
                    options[prediction] = [*options.get(prediction, ()), answer]
            extended.append(replace(match, equivalent=pair_off(options)))
        return extended


def _leftovers(instance: Instance, match: Match, node_names: dict[str, set[str]]) -> dict[tuple[int, int], Pair]:
    """The pairs still open. A prediction that names another node of the complete graph means that node."""
    wrong = [index for index in range(len(match.predicted)) if index not in match.exact]
    missed = sorted(set(range(len(match.gold))) - set(match.exact.values()))
    if not wrong or not missed:
        return {}
    if instance.id not in node_names:
        node_names[instance.id] = {normalise(instance.label(node)) for node in instance.nodes}
    return {
        (prediction, answer): (match.predicted[prediction], match.gold[answer])
        for prediction in wrong
        if normalise(match.predicted[prediction]) not in node_names[instance.id]
        for answer in missed
    }
