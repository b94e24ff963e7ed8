"""Causal and encoder-decoder models in PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    GenerationConfig,
)

from missdiag_core.errors import MissDiagError
from precompute.backends import narrow_attention, packed_t5, padded, prefix_tree
from precompute.backends.base import ModelInfo
from precompute.backends.few_rows import put_weights_first
from precompute.backends.local import Job, LocalBackend, is_out_of_memory
from precompute.backends.sizes import is_for_text
from precompute.backends.vocabulary import Tokens, Vocabulary
from precompute.backends.weights import loading

Result = TypeVar("Result")
Run = Callable[[list[Job], int], list[Result]]
"""Answers a batch within a budget of tokens."""

# Not cuDNN's, which PyTorch prefers on recent GPUs: it plans once per shape, and nearly every step has a new one.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TransformersBackend(LocalBackend):
    def __init__(self, model: ModelInfo) -> None:
        super().__init__(model)
        with loading(model.name):
            self.vocabulary = Vocabulary(model)
            self.network = _load_network(model)
        if (model.device, model.dtype) == ("cpu", "float32"):
            put_weights_first(self.network)
        # Unset fields would be inherited from the checkpoint, sampling and penalties among them.
        self.network.generation_config = GenerationConfig(
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            eos_token_id=self.vocabulary.ends or None,
            pad_token_id=self.vocabulary.tokenizer.pad_token_id or 0,
            decoder_start_token_id=self.network.generation_config.decoder_start_token_id,
        )
        self.runner: Any = next((way for way in (prefix_tree, packed_t5) if way.supports(self.network)), padded)
        """The module that runs it. Each has `TOKEN_BUDGETS`, `batches`, `generate` and `rank`."""
        self.token_budget: int = self.runner.TOKEN_BUDGETS[model.device]
        if self.runner is prefix_tree and model.device == "cpu":
            narrow_attention.install(self.network)

    def generate(self, jobs: Sequence[Job]) -> list[Tokens | None]:
        ends, generate = self.vocabulary.ends, self.runner.generate
        return self._in_batches(jobs, lambda batch, _: generate(self.network, batch, ends, self.has_stopped))

    def rank(self, jobs: Sequence[Job]) -> list[list[float] | None]:
        return self._in_batches(jobs, lambda batch, budget: self.runner.rank(self.network, batch, budget))

    def _in_batches(self, jobs: Sequence[Job], run: Run[Result]) -> list[Result | None]:
        """Batches are sized by tokens, and halved for good whenever memory runs out on more than one job."""
        results: dict[int, Result | None] = {}
        while pending := [index for index in range(len(jobs)) if index not in results]:
            for positions in self.runner.batches([jobs[index] for index in pending], self.token_budget):
                indexes = [pending[position] for position in positions]
                batch = [jobs[index] for index in indexes]
                if found := _within_memory(run, batch, self.token_budget):
                    results.update(zip(indexes, found, strict=True))
                elif len(batch) > 1:
                    self.token_budget //= 2
                    break
                else:
                    # A last try, with an emptied cache and one option at a time.
                    found = _within_memory(run, batch, budget=1)
                    results[indexes[0]] = found[0] if found else None
        return [results[index] for index in range(len(jobs))]


def _within_memory(run: Run[Result], batch: list[Job], budget: int) -> list[Result] | None:
    try:
        with torch.inference_mode(), sdpa_kernel(_ATTENTION_KERNELS):
            return run(batch, budget)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    # Not in the handler, where the exception still holds the batch's tensors.
    torch.cuda.empty_cache()
    return None


def _load_network(model: ModelInfo) -> Any:
    config = type(AutoConfig.from_pretrained(model.folder))
    kind = AutoModelForCausalLM
    if model.encoder_decoder:
        kind = AutoModelForSeq2SeqLM
    elif config not in MODEL_FOR_CAUSAL_LM_MAPPING and config in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        kind = AutoModelForImageTextToText  # given no images, it is its language model
    dtype = getattr(torch, str(model.dtype))
    network, report = kind.from_pretrained(model.folder, dtype=dtype, output_loading_info=True)
    # transformers would fill them with random numbers, and only log it.
    if missing := sorted(filter(is_for_text, report["missing_keys"])):
        raise MissDiagError(f"{model.name}: its files lack weights that it needs, such as {missing[0]}.")
    return network.to(model.device).eval()
