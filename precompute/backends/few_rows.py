"""Faster linear layers for the end of a batch on a CPU, when only a few replies are still being written."""

from typing import Any

from torch import Tensor, nn

# Measured on an AMD EPYC: up to this many rows, PyTorch takes 1.1 to 4 times as long with the weights on the right.
# An Intel Xeon is slower this way at 2 or 3 rows, though a whole sweep there takes about as long either way.
_FEW = 8


class _WeightsFirst(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if not 1 < input.numel() // self.in_features <= _FEW:
            return super().forward(input)
        product = (self.weight @ input.reshape(-1, self.in_features).T).T.contiguous()
        if self.bias is not None:
            product += self.bias
        return product.view(*input.shape[:-1], self.out_features)


def put_weights_first(network: Any) -> None:
    """Changes the network's plain linear layers in place. Their results differ by rounding at most."""
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _WeightsFirst
