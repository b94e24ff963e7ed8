"""Scoring many predictions under a set of metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.matching import match_exactly
from missdiag_core.scoring.metrics import metric_named
from missdiag_core.scoring.semantic import Judge, Pair, SemanticMatcher


@dataclass(frozen=True)
class Scores:
    values: dict[str, float]
    equivalent: tuple[Pair, ...]
    """The pairs that only semantic matching accepted."""


class Scorer:
    def __init__(self, metrics: Sequence[str], judge: Judge | None = None) -> None:
        self.metrics = [metric_named(name) for name in dict.fromkeys(metrics)]
        self.matcher = None
        if any(metric.semantic for metric in self.metrics):
            if judge is None:
                raise ValueError("A semantic metric needs a judge.")
            self.matcher = SemanticMatcher(judge)

    def score(self, predictions: Sequence[tuple[Instance, Sequence[str], str | None]]) -> list[Scores]:
        """Scores in the order given, for each instance with its answers and the reply's text, if there was one.

        An instance comes with the edges that were added to the graph, so that no false fact passes for a paraphrase.
        """
        keys = [(id(instance), tuple(answers), text) for instance, answers, text in predictions]
        distinct = dict(zip(keys, predictions, strict=True))
        matched = [
            (instance, replace(match_exactly(answers, instance.gold), text=text))
            for instance, answers, text in distinct.values()
        ]
        matches = self.matcher.extend(matched) if self.matcher else [match for _, match in matched]
        scores = {
            key: Scores(
                {metric.name: metric.score(match) for metric in self.metrics},
                tuple((match.predicted[left], match.gold[right]) for left, right in (match.equivalent or {}).items()),
            )
            for key, match in zip(distinct, matches, strict=True)
        }
        return [scores[key] for key in keys]
