"""Scoring a live answer as the stored ones were, or not at all."""

import json
from functools import cached_property

from missdiag_core.answers import Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.instance import Instance
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.scoring.semantic import RULES_VERSION
from missdiag_core.store.differences import differences
from missdiag_core.store.rows import DatasetRow, SystemRow
from precompute.sweep.config import SweepConfig
from precompute.sweep.judges import EncoderJudge, make_scorer


class LiveScorer:
    """Its judge is the config's, or else the sentence encoder. One that only the results file names is never asked."""

    def __init__(self, config: SweepConfig) -> None:
        self._config = config
        self._exact = Scorer([name for name, metric in METRICS.items() if not metric.semantic])

    def score(
        self, instance: Instance, answer: Answer, dataset: DatasetRow, system: SystemRow
    ) -> tuple[dict[str, float], str]:
        """The scores by metric; and, if the data set's semantic ones are not among them, why."""
        prediction = [(instance, answer.answers, answer.text)]
        scores = self._exact.score(prediction)[0].values
        if not dataset.judge:
            return scores, ""
        if system.rules != RULES_VERSION:
            return scores, "The stored scores follow older rules of matching. Renew them with `missdiag rescore`."
        try:
            return scores | self._judged_like(dataset).score(prediction)[0].values, ""
        except MissDiagError as error:
            return scores, str(error)

    def warm_up(self, dataset: DatasetRow) -> None:
        """Loads the sentence encoder, if the data set needs it."""
        matcher = self._judged_like(dataset).matcher if dataset.judge else None
        if matcher and isinstance(matcher.judge, EncoderJudge):
            matcher.judge.equivalent([("Lima", "Peru")])

    def _judged_like(self, dataset: DatasetRow) -> Scorer:
        stored = json.loads(dataset.judge or "{}")
        if not self._config.judge and "encoder" not in stored:
            changed = "a language model"
        else:
            assert self._semantic.matcher
            changed = differences(stored, self._semantic.matcher.judge.settings)
        if changed:
            raise MissDiagError(
                f"The stored scores are by another judge ({changed}). Name it as `judge` in the dashboard's --config."
            )
        return self._semantic

    @cached_property
    def _semantic(self) -> Scorer:
        names = [name for name, metric in METRICS.items() if metric.semantic]
        return make_scorer(names, self._config.judge, self._config.defaults)
