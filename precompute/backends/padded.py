"""Running any model on a batch of prompts that are padded to one length."""

from collections.abc import Callable, Iterator, Sequence
from inspect import signature
from itertools import takewhile
from typing import Any

import torch

from precompute.backends.base import Call
from precompute.backends.local import Job
from precompute.backends.vocabulary import Tokens

TOKEN_BUDGETS = {"cpu": 4096, "cuda": 32768, "mps": 4096}
REPLY_ALLOWANCE = 16
"""Replies in a batch may total this many times its token budget. Most end early, but a model that thinks goes on."""
SCORED_TOKENS = 512
"""Positions whose logits are held at once. Each takes a megabyte with a vocabulary like Gemma's."""


def batches(jobs: Sequence[Job], budget: int) -> Iterator[list[int]]:
    """Positions of jobs of like length, so many at a time that their padded size stays within `budget`."""
    batch: list[int] = []
    rows = 0
    for index in sorted(range(len(jobs)), key=lambda index: len(jobs[index].prompt)):
        job = jobs[index]
        needed = max(1, len(job.options))
        if batch and (rows + needed) * max(len(job.prompt), job.call.max_tokens / REPLY_ALLOWANCE) > budget:
            yield batch
            batch, rows = [], 0
        batch.append(index)
        rows += needed
    if batch:
        yield batch


def generate(network: Any, jobs: list[Job], ends: Tokens, has_stopped: Callable[[Call, Tokens], bool]) -> list[Tokens]:
    """Greedy replies, without their end token."""
    causal, call = not network.config.is_encoder_decoder, jobs[0].call
    tokens, mask = _pad(network, [job.prompt for job in jobs], left=causal)
    start = tokens.shape[1] if causal else 1
    lengths: dict[int, int] = {}

    def stopped(so_far: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        for row, reply in enumerate(so_far[:, start:].tolist()):
            if row not in lengths and has_stopped(call, reply):
                lengths[row] = len(reply)
        return torch.tensor([row in lengths for row in range(len(jobs))], device=so_far.device)

    output = network.generate(
        tokens, attention_mask=mask, max_new_tokens=call.max_tokens, stopping_criteria=[stopped] if call.stop else []
    )
    # A row that has stopped is filled with padding, which is no part of its reply.
    replies = [reply[: lengths.get(row)] for row, reply in enumerate(output[:, start:].tolist())]
    return [list(takewhile(lambda token: token not in ends, reply)) for reply in replies]


def rank(network: Any, jobs: list[Job], budget: int) -> list[list[float]]:
    """The log-likelihood of each option. Each is a row, and one job's rows may take several passes."""
    owners = [number for number, job in enumerate(jobs) for _ in job.options]
    options = [option for job in jobs for option in job.options]
    step = max(1, min(budget // max(len(job.prompt) for job in jobs), SCORED_TOKENS // max(map(len, options))))
    score = _decoder_scores(network, jobs) if network.config.is_encoder_decoder else _causal_scores(network, jobs)
    passes = (score(owners[at : at + step], options[at : at + step]) for at in range(0, len(options), step))
    totals = (total for of_pass in passes for total in of_pass)
    return [[next(totals) for _ in job.options] for job in jobs]


Scorer = Callable[[list[int], list[Tokens]], list[float]]
"""From the job and the option of each row to its log-likelihood."""


def _decoder_scores(network: Any, jobs: list[Job]) -> Scorer:
    tokens, mask = _pad(network, [job.prompt for job in jobs])
    states = network.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state

    def score(owners: list[int], options: list[Tokens]) -> list[float]:
        targets, counted = _pad(network, options)
        logits = network(encoder_outputs=(states[owners],), attention_mask=mask[owners], labels=targets).logits
        return _totals(logits, targets, counted)

    return score


def _causal_scores(network: Any, jobs: list[Job]) -> Scorer:
    can_skip_logits = "logits_to_keep" in signature(network.forward).parameters

    def score(owners: list[int], options: list[Tokens]) -> list[float]:
        targets, counted = _pad(network, options, left=True)
        rows = [jobs[owner].prompt + option[:-1] for owner, option in zip(owners, options, strict=True)]
        tokens, mask = _pad(network, rows, left=True)
        output = network(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0),
            use_cache=False,
            **({"logits_to_keep": targets.shape[1]} if can_skip_logits else {}),
        )
        return _totals(output.logits[:, -targets.shape[1] :], targets, counted)

    return score


def _totals(logits: torch.Tensor, targets: torch.Tensor, counted: torch.Tensor) -> list[float]:
    likelihoods = logits.float().log_softmax(-1).gather(2, targets[..., None])[..., 0]
    return likelihoods.masked_fill(counted == 0, 0).sum(1).tolist()


def _pad(network: Any, rows: Sequence[Tokens], left: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
    def padded(values: Sequence[Tokens], filler: int) -> torch.Tensor:
        tensors = [torch.tensor(row, device=network.device) for row in values]
        return torch.nn.utils.rnn.pad_sequence(tensors, True, filler, "left" if left else "right")

    return padded(rows, network.generation_config.pad_token_id), padded([[1] * len(row) for row in rows], 0)
