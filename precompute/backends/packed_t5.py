"""Running T5 on a CPU with little besides the multiplications that it needs.

Prompts go through the encoder end to end, with no padding, and once however many options they have. The decoder takes
a whole batch a token at a time, and a row that has ended costs nothing more.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.activations import NewGELUActivation

from precompute.backends.base import Call
from precompute.backends.local import Job
from precompute.backends.padded import SCORED_TOKENS, batches
from precompute.backends.vocabulary import Tokens

__all__ = ["TOKEN_BUDGETS", "batches", "generate", "rank", "supports"]

TOKEN_BUDGETS = {"cpu": 65536}
# Enough for the multiplications to run at full speed, and few enough to stay in the processor's cache between them.
_ENCODED_AT_ONCE = 1024


def supports(network: Any) -> bool:
    """Whether this transformers model can be run here. Other number types need T5's own guards against overflow."""
    return network.config.model_type == "t5" and network.device.type == "cpu" and network.dtype == torch.float32


def generate(network: Any, jobs: list[Job], ends: Tokens, has_stopped: Callable[[Call, Tokens], bool]) -> list[Tokens]:
    """Greedy replies, without their end token."""
    decoder, call = _Decoder(network, _encode(network, jobs)), jobs[0].call
    replies: list[Tokens] = [[] for _ in jobs]
    live, logits = replies, decoder.begin()
    while True:
        going_on = []
        for row, token in enumerate(logits.argmax(-1).tolist()):
            if token not in ends:
                (reply := live[row]).append(token)
                if len(reply) < call.max_tokens and not has_stopped(call, reply):
                    going_on.append(row)
        if not going_on:
            return replies
        live = [live[row] for row in going_on]
        logits = decoder.advance(going_on, [reply[-1] for reply in live])


def rank(network: Any, jobs: list[Job], budget: int) -> list[list[float]]:
    """The log-likelihood of each option. Each is a row, and one job's rows may take several passes."""
    encoded = zip(_encode(network, jobs), jobs, strict=True)
    rows = [(prompt, option) for prompt, job in encoded for option in job.options]
    step = max(1, min(budget // max(len(job.prompt) for job in jobs), SCORED_TOKENS))
    totals = (total for at in range(0, len(rows), step) for total in _likelihoods(network, rows[at : at + step]))
    return [[next(totals) for _ in job.options] for job in jobs]


def _likelihoods(network: Any, rows: list[tuple[Tensor, Tokens]]) -> list[float]:
    decoder = _Decoder(network, [prompt for prompt, _ in rows])
    options = [option for _, option in rows]
    totals = torch.zeros(len(rows), dtype=torch.float64)
    live, logits = list(range(len(rows))), decoder.begin()
    for position in range(max(map(len, options))):
        totals[live] += logits.log_softmax(-1)[range(len(live)), [options[index][position] for index in live]]
        if going_on := [row for row, index in enumerate(live) if position + 1 < len(options[index])]:
            live = [live[row] for row in going_on]
            logits = decoder.advance(going_on, [options[index][position] for index in live])
    return totals.tolist()


def _encode(network: Any, jobs: list[Job]) -> list[Tensor]:
    """The encoder's last states, for each prompt."""
    encoder, encoded = network.encoder, []
    longest = max(len(job.prompt) for job in jobs)
    bias = encoder.block[0].layer[0].SelfAttention.compute_bias(longest, longest).contiguous()
    for prompts in _runs([job.prompt for job in jobs]):
        lengths = list(map(len, prompts))
        states = encoder.embed_tokens(torch.tensor([token for prompt in prompts for token in prompt]))
        for block in encoder.block:
            _attend_within_prompts(block.layer[0], states, lengths, bias)
            _feed_forward(block.layer[1], states)
        encoded += _normed(encoder.final_layer_norm, states).split(lengths)
    return encoded


def _runs(prompts: Sequence[Tokens]) -> Iterator[list[Tokens]]:
    run: list[Tokens] = []
    for prompt in prompts:
        run.append(prompt)
        if sum(map(len, run)) >= _ENCODED_AT_ONCE:
            yield run
            run = []
    if run:
        yield run


class _Decoder:
    """Each row reads its own encoded prompt, and all have written equally many tokens."""

    def __init__(self, network: Any, prompts: list[Tensor]) -> None:
        self._network, self._stack = network, network.decoder
        self._lengths = torch.tensor(list(map(len, prompts)))
        self._prompts = torch.nn.utils.rnn.pad_sequence(prompts, batch_first=True)
        heads = (len(prompts), network.config.num_heads, 0, network.config.d_kv)
        self._keys = [torch.empty(heads) for _ in self._stack.block]
        self._values = list(self._keys)

    def begin(self) -> Tensor:
        """The logits of each row's first token."""
        return self._step([self._network.generation_config.decoder_start_token_id] * len(self._prompts))

    def advance(self, rows: list[int], tokens: Tokens) -> Tensor:
        """Drops all but `rows`, gives each its token, and returns the logits of the next."""
        if len(rows) < len(self._prompts):
            kept = torch.tensor(rows)
            self._lengths = self._lengths[kept]
            self._prompts = self._prompts[:, : int(self._lengths.max())].index_select(0, kept)
            self._keys = [keys.index_select(0, kept) for keys in self._keys]
            self._values = [values.index_select(0, kept) for values in self._values]
        return self._step(tokens)

    def _step(self, tokens: Tokens) -> Tensor:
        seen = self._keys[0].shape[2] + 1
        bias = self._stack.block[0].layer[0].SelfAttention.compute_bias(1, seen, past_seen_tokens=seen - 1)
        in_prompt = torch.arange(self._prompts.shape[1]) < self._lengths[:, None, None, None]
        states = self._stack.embed_tokens(torch.tensor(tokens))
        for depth, block in enumerate(self._stack.block):
            self._attend_to_reply(depth, states, bias)
            self._attend_to_prompt(block.layer[1], states, in_prompt)
            _feed_forward(block.layer[2], states)
        states = _normed(self._stack.final_layer_norm, states)
        if self._network.config.scale_decoder_outputs:
            states *= states.shape[1] ** -0.5
        return self._network.lm_head(states)

    def _attend_to_reply(self, depth: int, states: Tensor, bias: Tensor) -> None:
        layer = self._stack.block[depth].layer[0]
        query, key, value = (each[:, :, None] for each in _projections(layer, states))
        keys = self._keys[depth] = torch.cat([self._keys[depth], key], dim=2)
        values = self._values[depth] = torch.cat([self._values[depth], value], dim=2)
        read = functional.scaled_dot_product_attention(query, keys, values, bias, scale=1)
        states += layer.SelfAttention.o(read.flatten(1))

    def _attend_to_prompt(self, layer: Any, states: Tensor, in_prompt: Tensor) -> None:
        """The prompt gets no keys or values. Since q·(Kx) = (Kᵀq)·x, their weights go on the reply's few tokens."""
        attention, (rows, width) = layer.EncDecAttention, states.shape
        key_weights = attention.k.weight.view(attention.n_heads, -1, width)
        value_weights = attention.v.weight.view(attention.n_heads, -1, width)
        query = attention.q(_normed(layer.layer_norm, states)).view(rows, attention.n_heads, -1)
        query = (query.transpose(0, 1) @ key_weights).transpose(0, 1)
        # All heads read the same states, so they go in as the queries of a single head.
        prompts = self._prompts[:, None]
        read = functional.scaled_dot_product_attention(query[:, None], prompts, prompts, in_prompt, scale=1)
        read = read[:, 0].transpose(0, 1) @ value_weights.mT
        states += attention.o(read.transpose(0, 1).flatten(1))


def _attend_within_prompts(layer: Any, states: Tensor, lengths: list[int], bias: Tensor) -> None:
    """Like the other layers here, it adds its result to `states` in place."""
    by_prompt = (each.transpose(0, 1)[None].split(lengths, dim=2) for each in _projections(layer, states))
    read = [
        functional.scaled_dot_product_attention(query, keys, values, bias[..., :length, :length], scale=1)
        for query, keys, values, length in zip(*by_prompt, lengths, strict=True)
    ]
    states += layer.SelfAttention.o(torch.cat([each[0].transpose(0, 1) for each in read]).flatten(1))


def _projections(layer: Any, states: Tensor) -> list[Tensor]:
    """Queries, keys and values, each by token and head."""
    attention, normed = layer.SelfAttention, _normed(layer.layer_norm, states)
    return [each(normed).view(len(states), attention.n_heads, -1) for each in (attention.q, attention.k, attention.v)]


def _feed_forward(layer: Any, states: Tensor) -> None:
    dense, normed = layer.DenseReluDense, _normed(layer.layer_norm, states)
    gated = hasattr(dense, "wi_0")
    inner = (dense.wi_0 if gated else dense.wi)(normed)
    # transformers spells this one out in eight passes.
    inner = functional.gelu(inner, approximate="tanh") if isinstance(dense.act, NewGELUActivation) else dense.act(inner)
    if gated:
        inner *= dense.wi_1(normed)
    states += dense.wo(inner)


def _normed(norm: Any, states: Tensor) -> Tensor:
    mean_square = torch.linalg.vector_norm(states, dim=1, keepdim=True).square_() / states.shape[1]
    return (states * (mean_square + norm.variance_epsilon).rsqrt_()).mul_(norm.weight)
