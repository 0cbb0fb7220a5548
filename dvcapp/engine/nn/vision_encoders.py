"""The two frozen picture encoders, SmolVLM2's SigLIP and DINOv2, built for speed.

tests/engine/nn/test_vision_encoders.py holds them to the outputs of `transformers`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dvcapp.engine.nn import quantized

WeightLoader = Callable[[str], Tensor]  # a tensor by its name, on the device
WeightAndBias = tuple[Tensor, Tensor]  # a weight and a bias
_EPSILON = 1e-6


def _pair(weights: WeightLoader, name: str) -> WeightAndBias:
    return weights(f"{name}.weight"), weights(f"{name}.bias")


def _after(norm: WeightAndBias, layers: Sequence[WeightAndBias]) -> WeightAndBias:
    """Join layers that read one norm's output, and take its gain and shift into them."""
    weight, bias = (torch.cat(parts) for parts in zip(*layers, strict=True))
    bias = bias + weight @ norm[1]
    return weight.mul_(norm[0]), bias


class _Block:
    def __init__(self, pairs: Sequence[WeightAndBias], heads: int, gelu: str, int8: bool) -> None:
        """`pairs` are query, key and value as one, attention's output, and the two of the MLP."""
        attend, merge, widen, narrow = pairs
        self._heads = heads
        int8 = int8 and quantized.fits_int8(attend[0].shape[1])
        self._attend = (quantized.Int8LinearAfterNorm if int8 else quantized.FrozenLinear)(*attend)
        self._merge = (quantized.Int8LinearAfterAttention if int8 else quantized.FrozenLinear)(
            *merge
        )
        self._widen = (quantized.Int8LinearAfterNorm if int8 else quantized.FrozenLinear)(
            *widen, gelu
        )
        self._narrow = (quantized.Int8LinearAfterGelu if int8 else quantized.FrozenLinear)(*narrow)

    def __call__(self, hidden: Tensor) -> None:
        """Change `hidden`, [pictures, patches, width], in place."""
        rows = hidden.view(-1, hidden.shape[2])
        joint = self._attend(functional.layer_norm(rows, rows.shape[1:], eps=_EPSILON))
        parts = joint.view(*hidden.shape[:2], 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        # Keys and values are read many times, so copying them together pays.
        mixed = functional.scaled_dot_product_attention(parts[0], *parts[1:].contiguous())
        rows += self._merge(mixed.transpose(1, 2).reshape(rows.shape))
        rows += self._narrow(self._widen(functional.layer_norm(rows, rows.shape[1:], eps=_EPSILON)))


class _Tower:
    _blocks: list[_Block]

    def __init__(self, patches: WeightAndBias, places: Tensor, norm: WeightAndBias) -> None:
        self._patches, self._norm = patches, norm
        side = math.isqrt(len(places))
        self._places = places.T.reshape(1, -1, side, side)
        self._stretched: dict[torch.Size, Tensor] = {}

    def _embedded(self, pixels: Tensor) -> Tensor:
        """Position embeddings are interpolated, which keeps patches evenly spaced at any size."""
        weight, bias = self._patches
        patches = functional.conv2d(pixels.to(weight.dtype), weight, bias, weight.shape[2:])
        if (grid := patches.shape[2:]) not in self._stretched:
            self._stretched[grid] = functional.interpolate(self._places, grid, mode="bicubic")
        return (patches + self._stretched[grid]).flatten(2).transpose(1, 2).contiguous()

    def _encoded(self, hidden: Tensor) -> Tensor:
        for block in self._blocks:
            block(hidden)
        return functional.layer_norm(hidden, hidden.shape[2:], *self._norm, _EPSILON)


class SiglipEncoder(_Tower):
    def __init__(self, weights: WeightLoader, config: Mapping[str, Any], *, int8: bool) -> None:
        def pair(name: str) -> WeightAndBias:
            return _pair(weights, f"model.vision_model.{name}")

        def block(at: str) -> _Block:
            parts = [pair(f"{at}.self_attn.{letter}_proj") for letter in "qkv"]
            attend = _after(pair(f"{at}.layer_norm1"), parts)
            widen = _after(pair(f"{at}.layer_norm2"), [pair(f"{at}.mlp.fc1")])
            pairs = attend, pair(f"{at}.self_attn.out_proj"), widen, pair(f"{at}.mlp.fc2")
            return _Block(pairs, vision.get("num_attention_heads", 16), "tanh", int8)

        vision = config["vision_config"]
        places = weights("model.vision_model.embeddings.position_embedding.weight")
        super().__init__(pair("embeddings.patch_embedding"), places, pair("post_layernorm"))
        depth = vision.get("num_hidden_layers", 12)
        self._blocks = [block(f"encoder.layers.{n}") for n in range(depth)]
        self._connector = weights("model.connector.modality_projection.proj.weight")
        self._group: int = config["scale_factor"]  # patches along each side of one token

    def __call__(self, pixels: Tensor) -> Tensor:
        """Turn square pictures in −1…1, [n, 3, side, side], into tokens, [n, tokens, width]."""
        hidden = self._encoded(self._embedded(pixels))
        side, group = math.isqrt(hidden.shape[1]) // self._group, self._group
        grouped = hidden.view(len(hidden), side, group, side, group, -1).transpose(2, 3)
        return quantized.fast_linear(grouped.reshape(len(hidden), side * side, -1), self._connector)


class Dinov2Encoder(_Tower):
    """Never in int8: at its width, that saves a seventh of the time and bends its rows."""

    def __init__(self, weights: WeightLoader, config: Mapping[str, Any]) -> None:
        def scaled(name: str, scale: str) -> WeightAndBias:
            (weight, bias), gains = _pair(weights, name), weights(f"{scale}.lambda1")
            return weight * gains[:, None], bias * gains

        def block(at: str) -> _Block:
            names = (f"{at}.attention.attention.{part}" for part in ("query", "key", "value"))
            pairs = (
                _after(_pair(weights, f"{at}.norm1"), [_pair(weights, name) for name in names]),
                scaled(f"{at}.attention.output.dense", f"{at}.layer_scale1"),
                _after(_pair(weights, f"{at}.norm2"), [_pair(weights, f"{at}.mlp.fc1")]),
                scaled(f"{at}.mlp.fc2", f"{at}.layer_scale2"),
            )
            return _Block(pairs, config["num_attention_heads"], "none", int8=False)

        places = weights("embeddings.position_embeddings")[0]
        patches = _pair(weights, "embeddings.patch_embeddings.projection")
        super().__init__(patches, places[1:], _pair(weights, "layernorm"))
        self._blocks = [block(f"encoder.layer.{n}") for n in range(config["num_hidden_layers"])]
        self._first = weights("embeddings.cls_token") + places[0]
        self.width: int = config["hidden_size"]

    def __call__(self, pixels: Tensor) -> Tensor:
        """Return the class token and then the patches, [n, 1 + patches, width]."""
        first = self._first.expand(len(pixels), -1, -1)
        return self._encoded(torch.cat([first, self._embedded(pixels)], dim=1))
