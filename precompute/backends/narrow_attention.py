"""Attention that skips the tokens which none of the queries sees. In a tree of prompts, those are most of them."""

from typing import Any

from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface

_NAME = "missdiag_narrow"
_USUAL = AttentionInterface()["sdpa"]


def install(network: Any) -> None:
    """The network then also takes `seen`, the places in its cache that the mask's columns stand for."""
    AttentionInterface.register(_NAME, _attend)
    AttentionMaskInterface.register(_NAME, AttentionMaskInterface()["sdpa"])
    network.set_attn_implementation(_NAME)


def is_installed(network: Any) -> bool:
    return bool(network.config._attn_implementation == _NAME)


def _attend(
    module: Any, query: Tensor, keys: Tensor, values: Tensor, mask: Any, seen: Tensor | None = None, **more: Any
) -> Any:
    if seen is None:
        return _USUAL(module, query, keys, values, mask, **more)
    keys, values = keys.index_select(2, seen), values.index_select(2, seen)
    read = functional.scaled_dot_product_attention(query, keys, values, mask, scale=more["scaling"], enable_gqa=True)
    return read.transpose(1, 2), None
