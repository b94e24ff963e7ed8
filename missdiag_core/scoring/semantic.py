"""Semantic matching: pairing off what exact matching left over."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.text import normalise
from missdiag_core.scoring.equivalence import by_rule
from missdiag_core.scoring.matching import Match, pair_off

RULES_VERSION = 2
"""Raise it when a change here or in the rules changes a score, so that stored answers are scored again."""

Pair = tuple[str, str]
"""A prediction and a name of a gold answer."""

Candidates = dict[tuple[int, int], list[Pair]]
"""For the positions of a prediction and a gold answer, the pairs of which any one would make them a match."""


class Judge(Protocol):
    """Decides the pairs that no rule does."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """All that its verdicts depend on."""

    def equivalent(self, pairs: Sequence[Pair]) -> list[bool]: ...


class SemanticMatcher:
    """Compares each wrong prediction with every name of each missed answer: by rule first, and then by the judge."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self._judged: dict[Pair, bool] = {}

    def extend(self, matches: Sequence[tuple[Instance, Match]]) -> list[Match]:
        """The matches with `equivalent` filled in. The judge is asked once, about all new pairs."""
        node_names: dict[str, set[str]] = {}
        candidates = [self._candidates(instance, match, node_names) for instance, match in matches]
        self._ask_judge(pair for of_match in candidates for pairs in of_match.values() for pair in pairs)
        return [
            replace(match, equivalent=self._paired(of_match))
            for (_, match), of_match in zip(matches, candidates, strict=True)
        ]

    def _candidates(self, instance: Instance, match: Match, node_names: dict[str, set[str]]) -> Candidates:
        wrong = [index for index in range(len(match.predicted)) if index not in match.exact]
        missed = sorted(set(range(len(match.gold))) - set(match.exact.values()))
        if not wrong or not missed:
            return {}
        if instance.id not in node_names:
            node_names[instance.id] = {normalise(instance.label(node)) for node in instance.nodes}
        names = {answer: instance.gold.names_of(answer) for answer in missed}
        without_node = set(instance.gold.unnamed(instance.answer_nodes))

        candidates: Candidates = {}
        for prediction in wrong:
            text = match.predicted[prediction]
            # The name of a node means that node. It can be an answer only by rule, and only one that has no node
            # under its own name: the graph then spells that answer in another way.
            names_a_node = normalise(text) in node_names[instance.id]
            for answer in missed:
                if names_a_node and answer not in without_node:
                    continue
                pairs = [(text, name) for name in names[answer]]
                if accepted := [pair for pair in pairs if by_rule(*pair)]:
                    candidates[prediction, answer] = accepted
                elif not names_a_node and (open_pairs := [pair for pair in pairs if by_rule(*pair) is None]):
                    candidates[prediction, answer] = open_pairs
        return candidates

    def _ask_judge(self, pairs: Iterable[Pair]) -> None:
        new = [pair for pair in dict.fromkeys(pairs) if by_rule(*pair) is None and pair not in self._judged]
        if new:
            self._judged.update(zip(new, self.judge.equivalent(new), strict=True))

    def _paired(self, candidates: Candidates) -> dict[int, int]:
        options: dict[int, list[int]] = {}
        for (prediction, answer), pairs in candidates.items():
            if any(by_rule(*pair) or self._judged[pair] for pair in pairs):
                options.setdefault(prediction, []).append(answer)
        return pair_off(options)
