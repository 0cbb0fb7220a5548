"""I3D (Carreira and Zisserman, 2017) up to its last feature map. Shapes come from the weights."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

StateDict = Mapping[str, Tensor]
_BLOCKS = "3b", "3c", "4b", "4c", "4d", "4e", "4f", "5b", "5c"
_POOLS = {"3c": 3, "4f": 2}  # kernel sizes, after these blocks


def embed(weights: StateDict, clips: Tensor) -> Tensor:
    """Turn pictures or flows in −1…1, [clips, channels, 64, 224, 224], into [clips, width]."""
    hidden = _pool(_unit(weights, "conv3d_1a_7x7", clips, 2), (1, 3, 3), (1, 2, 2))
    hidden = _unit(weights, "conv3d_2c_3x3", _unit(weights, "conv3d_2b_1x1", hidden))
    hidden = _pool(hidden, (1, 3, 3), (1, 2, 2))
    for block in _BLOCKS:
        hidden = _mixed(weights, f"mixed_{block}.branch_", hidden)
        if block in _POOLS:
            hidden = _pool(hidden, [_POOLS[block]] * 3, [2] * 3)
    return functional.avg_pool3d(hidden, (2, 7, 7), stride=1).mean(dim=(2, 3, 4))


def _mixed(weights: StateDict, name: str, hidden: Tensor) -> Tensor:
    branches = [
        _unit(weights, f"{name}0", hidden),
        *(_unit(weights, f"{name}{n}.1", _unit(weights, f"{name}{n}.0", hidden)) for n in (1, 2)),
        _unit(weights, f"{name}3.1", _pool(hidden, [3] * 3, [1] * 3)),
    ]
    return torch.cat(branches, dim=1)


def _unit(weights: StateDict, name: str, hidden: Tensor, stride: int = 1) -> Tensor:
    kernel = weights[f"{name}.conv3d.weight"]
    hidden = functional.conv3d(_pad(hidden, kernel.shape[2:], [stride] * 3), kernel, stride=stride)
    mean, variance, scale, shift = (
        weights[f"{name}.batch3d.{part}"]
        for part in ("running_mean", "running_var", "weight", "bias")
    )
    return functional.batch_norm(hidden, mean, variance, scale, shift, eps=1e-5).relu()


def _pool(hidden: Tensor, kernel: Sequence[int], stride: Sequence[int]) -> Tensor:
    pooled: Tensor = functional.max_pool3d(
        _pad(hidden, kernel, stride), list(kernel), list(stride), ceil_mode=True
    )
    return pooled


def _pad(hidden: Tensor, kernel: Sequence[int], stride: Sequence[int]) -> Tensor:
    """Pad with zeros as TensorFlow does, with the odd cell last."""
    totals = [max(size - step, 0) for size, step in zip(kernel, stride, strict=True)]
    return functional.pad(hidden, [n for t in reversed(totals) for n in (t // 2, t - t // 2)])
