"""Quicker matrix products for frozen networks on the CPU."""

import torch
from torch import Tensor, nn

_LEAST_ROWS = 32  # below this, reading the weights is the cost


class _OneDnnLinear(nn.Linear):
    """torch multiplies with MKL, which is slower than oneDNN on AMD processors."""

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad or input.numel() < _LEAST_ROWS * self.in_features:
            return super().forward(input)
        output: Tensor = torch.ops.mkldnn._linear_pointwise(
            input, self.weight, self.bias, "none", [], ""
        )
        return output


def quicken(network: nn.Module) -> None:
    """The arithmetic stays float32, so results differ only by rounding."""
    wide = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if wide and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        for module in network.modules():
            if type(module) is nn.Linear and module.weight.is_cpu:
                module.__class__ = _OneDnnLinear
