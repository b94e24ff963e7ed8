"""Multiplying by a model's weights through oneDNN, on processors for which PyTorch's usual library is slow.

MKL is tuned for Intel's alone. On AMD's, it takes about twice as long for the few rows of a decoding step.
"""

from functools import partial
from typing import Any

import torch

_USUAL_ROWS = 256


def install(network: Any) -> None:
    """The weights are laid out once, in place of the plain ones."""
    if network.device.type != "cpu" or network.dtype != torch.float32 or not _pays():
        return
    for name, layer in network.named_modules():
        # An encoder always has many rows, where MKL is faster. `packed_t5` reads the other two as matrices.
        stays = name.startswith("encoder.") or name.endswith(("EncDecAttention.k", "EncDecAttention.v"))
        if type(layer) is torch.nn.Linear and not stays:
            weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)
            layer.weight = torch.nn.Parameter(weight, requires_grad=False)
            vars(layer)["forward"] = partial(_multiply, weight, layer.bias)


def _pays() -> bool:
    return torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")


def _multiply(weight: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
