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

from precompute.backends import narrow_attention, onednn, packed_t5, padded, prefix_tree
from precompute.backends.base import ModelInfo
from precompute.backends.local import Failure, Job, LocalBackend, is_out_of_memory
from precompute.backends.network import load_network
from precompute.backends.vocabulary import Tokens, Vocabulary
from precompute.backends.weights import loading

Result = TypeVar("Result")
Run = Callable[[list[Job], int], list[Result]]
"""Answers a batch within a budget of tokens."""

# Not cuDNN's, which PyTorch prefers on recent GPUs: it plans once per shape, and nearly every step has a new one.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TransformersBackend(LocalBackend):
    def __init__(self, model: ModelInfo) -> None:
        super().__init__(model)
        with loading(model.name):
            self.vocabulary = Vocabulary(model)
            assert model.folder
            dtype = getattr(torch, str(model.dtype))
            self.network = load_network(_kind_of(model), model.name, model.folder, dtype, str(model.device))
        # On the head itself, since some models then cap their logits, which would hide an infinite one.
        self.network.get_output_embeddings().register_forward_hook(_require_finite)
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
        if self.runner is not padded:
            onednn.install(self.network)

    def generate(self, jobs: Sequence[Job]) -> list[Tokens | Failure]:
        ends, generate = self.vocabulary.ends, self.runner.generate
        return self._in_batches(jobs, lambda batch, _: generate(self.network, batch, ends, self.has_stopped))

    def rank(self, jobs: Sequence[Job]) -> list[list[float] | Failure]:
        return self._in_batches(jobs, lambda batch, budget: self.runner.rank(self.network, batch, budget))

    def _in_batches(self, jobs: Sequence[Job], run: Run[Result]) -> list[Result | Failure]:
        """Batches are sized by tokens, and halved for good whenever memory runs out on more than one job."""
        results: dict[int, Result | Failure] = {}
        while pending := [index for index in range(len(jobs)) if index not in results]:
            for positions in self.runner.batches([jobs[index] for index in pending], self.token_budget):
                indexes = [pending[position] for position in positions]
                batch = [jobs[index] for index in indexes]
                found = self._attempt(run, batch, self.token_budget)
                if found is Failure.OUT_OF_MEMORY and len(batch) > 1:
                    self.token_budget //= 2
                    break
                # One prompt's NaN spreads to those that share its attention, so only a run alone shows whose it is.
                outcomes = [self._alone(run, job) for job in batch] if isinstance(found, Failure) else found
                results.update(zip(indexes, outcomes, strict=True))
        return [results[index] for index in range(len(jobs))]

    def _alone(self, run: Run[Result], job: Job) -> Result | Failure:
        """A last try, with one option at a time."""
        found = self._attempt(run, [job], budget=1)
        return found if isinstance(found, Failure) else found[0]

    def _attempt(self, run: Run[Result], batch: list[Job], budget: int) -> list[Result] | Failure:
        try:
            with torch.inference_mode(), sdpa_kernel(ATTENTION_KERNELS):
                return run(batch, budget)
        except _NotFinite:
            return Failure.NOT_FINITE
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        # Not in the handler, where the exception still holds the batch's tensors.
        (torch.mps if self.model.device == "mps" else torch.cuda).empty_cache()
        return Failure.OUT_OF_MEMORY


class _NotFinite(Exception):
    pass


def _require_finite(_head: Any, _states: Any, logits: torch.Tensor) -> None:
    # The extremes show a NaN too, and need no second tensor of that size.
    if logits.numel() and not (logits.amin().isfinite() & logits.amax().isfinite()):
        raise _NotFinite


def _kind_of(model: ModelInfo) -> Any:
    if model.encoder_decoder:
        return AutoModelForSeq2SeqLM
    config = type(AutoConfig.from_pretrained(model.folder))
    if config not in MODEL_FOR_CAUSAL_LM_MAPPING and config in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return AutoModelForImageTextToText  # given no images, it is its language model
    return AutoModelForCausalLM
