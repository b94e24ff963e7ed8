"""Models converted for CTranslate2, which can also run them in int8."""

import math
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import ctranslate2
from filelock import FileLock

from missdiag_core.notices import notify
from missdiag_core.protocol.hashing import digest
from missdiag_core.resources import cache_folder
from precompute.backends.base import ModelInfo
from precompute.backends.local import Failure, Job, LocalBackend, is_out_of_memory
from precompute.backends.vocabulary import Tokens, Vocabulary, load_tokenizer
from precompute.backends.weights import loading

Result = TypeVar("Result")
_TOKENS_PER_BATCH = 1024
_CONVERSION = 2
"""Raised when earlier conversions cannot be trusted. The first did not check the weights."""


class CTranslate2Backend(LocalBackend):
    def __init__(self, model: ModelInfo) -> None:
        super().__init__(model)
        with loading(model.name):
            self.vocabulary = Vocabulary(model)
            cores = int(os.environ.get("OMP_NUM_THREADS") or _usable_cores()) if model.device == "cpu" else 1
            # Separate batches on separate cores beat several cores on one batch.
            workers = min(cores, 4)
            kind = ctranslate2.Translator if model.encoder_decoder else ctranslate2.Generator
            self._engine: Any = kind(
                str(_converted(model)),
                device=model.device,
                compute_type=model.dtype,
                inter_threads=workers,
                intra_threads=cores // workers,
            )
        self._batching = {"max_batch_size": _TOKENS_PER_BATCH, "batch_type": "tokens"}

    def _pieces(self, tokens: Tokens) -> list[str]:
        return self.vocabulary.tokenizer.convert_ids_to_tokens(tokens)

    def generate(self, jobs: Sequence[Job]) -> Sequence[Tokens | Failure]:
        return _within_memory(self._generate, jobs)

    def rank(self, jobs: Sequence[Job]) -> Sequence[list[float] | Failure]:
        return _within_memory(self._rank, jobs)

    def _generate(self, jobs: Sequence[Job]) -> list[Tokens | Failure]:
        prompts, limit = [self._pieces(job.prompt) for job in jobs], jobs[0].call.max_tokens
        if self.model.encoder_decoder:
            # max_input_length defaults to 1024, and would cut longer prompts without a word.
            results = self._engine.translate_batch(
                prompts,
                beam_size=1,
                max_input_length=0,
                min_decoding_length=0,
                max_decoding_length=limit,
                return_scores=True,
                **self._batching,
            )
            to_ids = self.vocabulary.tokenizer.convert_tokens_to_ids
            return [_if_finite(to_ids(result.hypotheses[0]), result.scores[0]) for result in results]
        results = self._engine.generate_batch(
            prompts,
            max_length=limit,
            include_prompt_in_result=False,
            end_token=self.vocabulary.ends,
            return_scores=True,
            **self._batching,
        )
        return [_if_finite(result.sequences_ids[0], result.scores[0]) for result in results]

    def _rank(self, jobs: Sequence[Job]) -> list[list[float]]:
        pairs = [(self._pieces(job.prompt), self._pieces(option)) for job in jobs for option in job.options]
        if self.model.encoder_decoder:
            # The engine adds the end token itself.
            inputs = [[prompt for prompt, _ in pairs], [option[:-1] for _, option in pairs]]
        else:
            inputs = [[prompt + option for prompt, option in pairs]]
        results = self._engine.score_batch(*inputs, max_input_length=0, **self._batching)
        totals = (sum(result.log_probs[-len(option) :]) for result, (_, option) in zip(results, pairs, strict=True))
        return [[next(totals) for _ in job.options] for job in jobs]


def _if_finite(reply: Tokens, likelihood: float) -> Tokens | Failure:
    """The engine shows no logits, but one that is NaN or infinite makes the reply's likelihood so."""
    return reply if math.isfinite(likelihood) else Failure.NOT_FINITE


def _within_memory(run: Callable[[Sequence[Job]], list[Result]], jobs: Sequence[Job]) -> Sequence[Result | Failure]:
    """Halves the jobs until they fit, or one is left."""
    try:
        return run(jobs)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    half = len(jobs) // 2
    return [*_within_memory(run, jobs[:half]), *_within_memory(run, jobs[half:])] if half else [Failure.OUT_OF_MEMORY]


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Converter(ctranslate2.converters.TransformersConverter):
    """Reads the checkpoint as the other backend does, with the same checks."""

    def __init__(self, model: ModelInfo) -> None:
        super().__init__(str(model.folder))
        self._name = model.name

    def load_model(self, model_class: Any, folder: str, **options: Any) -> Any:
        from precompute.backends.network import load_network

        return load_network(model_class, self._name, Path(folder), options["dtype"])

    def load_tokenizer(self, _tokenizer_class: Any, folder: str, **_: Any) -> Any:
        return load_tokenizer(self._name, Path(folder))[0]


def _converted(model: ModelInfo) -> Path:
    """The model in CTranslate2's format, converted on first use. It is kept in float32 whatever it runs in."""
    folder = cache_folder() / "ctranslate2" / digest(model.revision, ctranslate2.__version__, _CONVERSION)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            notify(f"Converting {model.name} for CTranslate2, once, into {folder.parent}")
            draft = folder.with_suffix(".tmp")
            shutil.rmtree(draft, ignore_errors=True)
            _Converter(model).convert(str(draft), quantization="float32")
            draft.rename(folder)
    return folder
