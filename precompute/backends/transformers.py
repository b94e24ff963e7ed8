"""Causal and encoder-decoder models in PyTorch."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, TypeVar

import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, GenerationConfig

from missdiag_core.errors import MissDiagError
from precompute.backends import prefix_tree
from precompute.backends.base import ModelInfo
from precompute.backends.local import Job, LocalBackend, Tokens, Vocabulary, by_token_budget
from precompute.backends.weights import loading

Result = TypeVar("Result")
_PADDED_TOKENS = {"cpu": 4096, "cuda": 32768}
_TREE_TOKENS = {"cpu": 1536, "cuda": 8192}


class TransformersBackend(LocalBackend):
    def __init__(self, model: ModelInfo) -> None:
        super().__init__(model)
        with loading(model.name):
            self.vocabulary = Vocabulary(model)
            kind = AutoModelForSeq2SeqLM if model.encoder_decoder else AutoModelForCausalLM
            self.network: Any = kind.from_pretrained(model.folder, dtype=getattr(torch, str(model.dtype)))
            self.network.to(model.device).eval()
        # Unset fields would be inherited from the checkpoint, sampling and penalties among them.
        self._padding = self.vocabulary.tokenizer.pad_token_id or 0
        self.network.generation_config = GenerationConfig(
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            eos_token_id=self.vocabulary.ends or None,
            pad_token_id=self._padding,
            decoder_start_token_id=self.network.generation_config.decoder_start_token_id,
        )
        self.shares_prefixes = prefix_tree.supports(self.network.config)
        self.token_budget = (_TREE_TOKENS if self.shares_prefixes else _PADDED_TOKENS)[str(model.device)]

    def generate(self, jobs: Sequence[Job]) -> list[Tokens]:
        if self.shares_prefixes:
            ends = self.vocabulary.ends
            return self._in_batches(
                jobs, lambda batch: prefix_tree.generate(self.network, batch, ends, self.has_stopped)
            )
        return self._in_batches(jobs, self._generate_padded)

    def rank(self, jobs: Sequence[Job]) -> list[list[float]]:
        if self.shares_prefixes:
            return self._in_batches(jobs, lambda batch: prefix_tree.rank(self.network, batch))
        return self._in_batches(jobs, self._rank_padded)

    def _in_batches(self, jobs: Sequence[Job], run: Callable[[list[Job]], list[Result]]) -> list[Result]:
        """Batches are sized by tokens, and halved for good whenever memory runs out."""
        results: dict[int, Result] = {}
        split = prefix_tree.batches if self.shares_prefixes else by_token_budget
        while pending := [index for index in range(len(jobs)) if index not in results]:
            for positions in split([jobs[index] for index in pending], self.token_budget):
                batch = [pending[position] for position in positions]
                try:
                    with torch.inference_mode():
                        results.update(zip(batch, run([jobs[index] for index in batch]), strict=True))
                except torch.OutOfMemoryError:
                    if len(batch) == 1:
                        raise MissDiagError(
                            f"{self.model.name}: out of memory on one prompt of {len(jobs[batch[0]].prompt):,} tokens. "
                            "Lower max_prompt_tokens, or use a larger device."
                        ) from None
                    self.token_budget //= 2
                    torch.cuda.empty_cache()
                    break
        return [results[index] for index in range(len(jobs))]

    def _pad(self, rows: Sequence[Tokens], left: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
        def padded(values: Sequence[Tokens], filler: int) -> torch.Tensor:
            tensors = [torch.tensor(row, device=self.model.device) for row in values]
            return torch.nn.utils.rnn.pad_sequence(tensors, True, filler, "left" if left else "right")

        return padded(rows, self._padding), padded([[1] * len(row) for row in rows], 0)

    def _generate_padded(self, jobs: list[Job]) -> list[Tokens]:
        tokens, mask = self._pad([job.prompt for job in jobs], left=not self.model.encoder_decoder)
        start, call = 1 if self.model.encoder_decoder else tokens.shape[1], jobs[0].call

        def stopped(so_far: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            flags = [self.has_stopped(call, row[start:]) for row in so_far.tolist()]
            return torch.tensor(flags, device=so_far.device)

        output = self.network.generate(
            tokens,
            attention_mask=mask,
            max_new_tokens=call.max_tokens,
            stopping_criteria=[stopped] if call.stop else [],
        )
        return [
            list(takewhile(lambda token: token not in self.vocabulary.ends, row[start:])) for row in output.tolist()
        ]

    def _rank_padded(self, jobs: list[Job]) -> list[list[float]]:
        options = [option for job in jobs for option in job.options]
        targets, counted = self._pad(options, left=not self.model.encoder_decoder)
        if self.model.encoder_decoder:
            tokens, mask = self._pad([job.prompt for job in jobs])
            owner = [number for number, job in enumerate(jobs) for _ in job.options]
            states = self.network.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state
            logits = self.network(encoder_outputs=(states[owner],), attention_mask=mask[owner], labels=targets).logits
        else:
            tokens, mask = self._pad([job.prompt + option[:-1] for job in jobs for option in job.options], left=True)
            positions = (mask.cumsum(1) - 1).clamp(min=0)
            logits = self.network(tokens, attention_mask=mask, position_ids=positions).logits[:, -targets.shape[1] :]
        totals = iter((logits.float().log_softmax(-1).gather(2, targets[..., None])[..., 0] * counted).sum(1).tolist())
        return [[next(totals) for _ in job.options] for job in jobs]
