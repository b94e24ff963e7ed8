"""The models that decide whether two names mean the same, where no rule does."""

import shlex
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from missdiag_core.answers import OK
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify
from missdiag_core.protocol.text import fold
from missdiag_core.scoring.metrics import METRICS, metric_named
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.scoring.semantic import Judge, Pair
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.differences import differences
from precompute.backends.base import Backend, Call
from precompute.backends.resolve import ModelSettings, load_backend, require_torch, resolve_model, scoring_settings
from precompute.backends.weights import ENCODER, file_hash, model_files
from precompute.llm.parsing import parse_verdict

THRESHOLD = 0.95
"""Set by `benchmarks/semantic_threshold.py` on the tuning half of the labelled pairs."""


class EncoderJudge:
    def __init__(self) -> None:
        require_torch("semantic_f1")
        # By its weights, since a new revision on the hub is most often a new README.
        weights = file_hash(model_files(ENCODER)[0] / "model.safetensors")
        self.settings = {"encoder": ENCODER, "weights": weights, "threshold": THRESHOLD}

    def similarities(self, pairs: Sequence[Pair]) -> list[float]:
        """0 for a pair that the encoder cannot read."""
        from precompute.backends.encoder import shared_encoder

        encoder = shared_encoder(ENCODER)
        # Once for each name, which may be in thousands of pairs.
        fold_once, can_read = cache(fold), cache(encoder.can_read)
        folded = [(fold_once(first), fold_once(second)) for first, second in pairs]
        readable = [pair for pair in folded if all(map(can_read, pair))]
        found = dict(zip(readable, encoder.similarities(readable), strict=True))
        return [found.get(pair, 0) for pair in folded]

    def equivalent(self, pairs: Sequence[Pair]) -> list[bool]:
        return [similarity >= THRESHOLD for similarity in self.similarities(pairs)]


class LanguageModelJudge:
    def __init__(self, name: str, settings: ModelSettings) -> None:
        self._model = resolve_model(name, settings)
        self.settings = self._model.identity

    @cached_property
    def _backend(self) -> Backend:
        return load_backend(self._model)

    def equivalent(self, pairs: Sequence[Pair]) -> list[bool]:
        ranks = self._model.backend != "openai"
        options = (("yes", "no") if self._model.encoder_decoder else ("Yes", "No")) if ranks else ()
        question = 'Are "{}" and "{}" two names for exactly the same thing? Answer yes or no.'
        calls = [Call("", (question.format(*pair),), 0 if ranks else 16, options=options) for pair in pairs]
        verdicts = []
        for reply in self._backend(calls):
            if reply.status != OK:
                raise MissDiagError(
                    f"The judge {self._model.name} failed: {reply.error}. Nothing was scored without it."
                )
            if ranks:
                verdicts.append(reply.scores[0] > reply.scores[1])
            elif verdict := parse_verdict(reply.text):
                verdicts.append(verdict[0])
            elif reply.cut_off:
                raise MissDiagError(
                    f"The judge {self._model.name} was cut off before it said yes or no: {reply.text!r}. Nothing was "
                    "scored without it. Choose a judge that answers at once."
                )
            else:
                verdicts.append(False)
        return verdicts


def make_scorer(metrics: Sequence[str], judge_name: str | None, defaults: Mapping[str, Any]) -> Scorer:
    """All metrics unless some are named. One that cannot be scored here is left out, unless it was asked for."""
    chosen = [metric_named(name) for name in metrics] or list(METRICS.values())
    judge: Judge | None = None
    if judge_name and judge_name not in ("encoder", ENCODER):
        judge = LanguageModelJudge(judge_name, scoring_settings(defaults, "The judge"))
    elif any(metric.semantic for metric in chosen):
        try:
            judge = EncoderJudge()
        except MissDiagError as error:
            if metrics or judge_name:
                raise
            notify(f"Leaving out semantic_f1. {error}")
    return Scorer([metric.name for metric in chosen if judge or not metric.semantic], judge)


def sparing_stored_judge(scorer: Scorer, store: DatasetStore) -> Scorer:
    """`scorer`, less its semantic metrics if the data set's are by another judge.

    That judge is not asked either: a results file may come from anyone, and never chooses what runs or gets a key.
    """
    stored = store.judge()
    if not (stored and scorer.matcher and differences(stored, scorer.matcher.judge.settings)):
        return scorer
    again = ["missdiag", "rescore", str(store.writer.path), "--dataset", store.dataset]
    again += ["--judge", str(stored.get("model", "encoder"))]
    if stored.get("base_url"):
        again += ["--base-url", str(stored["base_url"])]
    kept = (
        f"{store.dataset}: semantic_f1 was judged by {stored.get('model') or stored.get('encoder')}, and stays as it "
        f"is. To score it again by that judge, run: {shlex.join(again)}\n"
        "To change to the sentence encoder, give --judge encoder."
    )
    if not (others := [metric.name for metric in scorer.metrics if not metric.semantic]):
        raise MissDiagError(kept)
    notify(kept)
    return Scorer(others)
