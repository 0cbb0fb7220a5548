"""The I3D network (Carreira and Zisserman, 2017), up to its last feature map.

It is a function of a state dict, so its channel counts come from the weights.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

StateDict = Mapping[str, Tensor]
_INCEPTION_BLOCKS = ("3b", "3c", "4b", "4c", "4d", "4e", "4f", "5b", "5c")
_POOL_KERNEL_AFTER_BLOCK = {"3c": (3, 3, 3), "4f": (2, 2, 2)}


def embed(weights: StateDict, clips: Tensor) -> Tensor:
    """Return one feature vector for each clip, [clips, width].

    `clips` holds RGB frames or optical flow in −1…1, [clips, channels, 64, 224, 224].
    """
    hidden = _conv_norm_relu(weights, "conv3d_1a_7x7", clips, stride=(2, 2, 2))
    hidden = _max_pool(hidden, kernel_size=(1, 3, 3), stride=(1, 2, 2))
    hidden = _conv_norm_relu(weights, "conv3d_2b_1x1", hidden)
    hidden = _conv_norm_relu(weights, "conv3d_2c_3x3", hidden)
    hidden = _max_pool(hidden, kernel_size=(1, 3, 3), stride=(1, 2, 2))
    for block in _INCEPTION_BLOCKS:
        hidden = _inception_block(weights, f"mixed_{block}", hidden)
        if block in _POOL_KERNEL_AFTER_BLOCK:
            hidden = _max_pool(hidden, _POOL_KERNEL_AFTER_BLOCK[block], stride=(2, 2, 2))
    return functional.avg_pool3d(hidden, (2, 7, 7), stride=1).mean(dim=(2, 3, 4))


def _inception_block(weights: StateDict, name: str, hidden: Tensor) -> Tensor:
    branches = [_conv_norm_relu(weights, f"{name}.branch_0", hidden)]
    for branch in ("branch_1", "branch_2"):
        reduced = _conv_norm_relu(weights, f"{name}.{branch}.0", hidden)
        branches.append(_conv_norm_relu(weights, f"{name}.{branch}.1", reduced))
    pooled = _max_pool(hidden, kernel_size=(3, 3, 3), stride=(1, 1, 1))
    branches.append(_conv_norm_relu(weights, f"{name}.branch_3.1", pooled))
    return torch.cat(branches, dim=1)


def _conv_norm_relu(
    weights: StateDict, name: str, hidden: Tensor, stride: tuple[int, int, int] = (1, 1, 1)
) -> Tensor:
    kernel = weights[f"{name}.conv3d.weight"]
    padded = _pad_same(hidden, kernel.shape[2:], stride)
    normalized = functional.batch_norm(
        functional.conv3d(padded, kernel, stride=stride),
        running_mean=weights[f"{name}.batch3d.running_mean"],
        running_var=weights[f"{name}.batch3d.running_var"],
        weight=weights[f"{name}.batch3d.weight"],
        bias=weights[f"{name}.batch3d.bias"],
        eps=1e-5,
    )
    return normalized.relu()


def _max_pool(hidden: Tensor, kernel_size: Sequence[int], stride: Sequence[int]) -> Tensor:
    padded = _pad_same(hidden, kernel_size, stride)
    pooled: Tensor = functional.max_pool3d(padded, list(kernel_size), list(stride), ceil_mode=True)
    return pooled


def _pad_same(hidden: Tensor, kernel_size: Sequence[int], stride: Sequence[int]) -> Tensor:
    """Pad with zeros like TensorFlow's "SAME", which puts an odd extra element at the end."""
    padding = []
    # `functional.pad` lists the last dimension first.
    for size, step in zip(reversed(kernel_size), reversed(stride), strict=True):
        total = max(size - step, 0)
        before = total // 2
        padding += [before, total - before]
    return functional.pad(hidden, padding)
