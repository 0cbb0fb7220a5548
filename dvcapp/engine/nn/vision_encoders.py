"""The two frozen vision transformers, SmolVLM2's SigLIP and DINOv2, written for inference speed.

tests/engine/nn/test_vision_encoders.py compares their outputs with those of `transformers`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dvcapp.engine.nn import quantized

WeightLoader = Callable[[str], Tensor]  # returns a tensor by its name, already on the device

LAYER_NORM_EPSILON = 1e-6


class WeightAndBias(NamedTuple):
    """The parameters of a linear layer, a convolution or a layer norm."""

    weight: Tensor
    bias: Tensor


def load_layer(load_weight: WeightLoader, name: str) -> WeightAndBias:
    return WeightAndBias(load_weight(f"{name}.weight"), load_weight(f"{name}.bias"))


def _fuse_with_norm(norm: WeightAndBias, layers: Sequence[WeightAndBias]) -> WeightAndBias:
    """Concatenate linear layers that read one layer norm, and fold its gain and shift into them."""
    weight = torch.cat([layer.weight for layer in layers])
    bias = torch.cat([layer.bias for layer in layers]) + weight @ norm.bias
    return WeightAndBias(weight.mul_(norm.weight), bias)


class _TransformerBlock:
    """A pre-norm transformer block. Its norms' parameters are folded into `qkv` and `mlp_in`."""

    def __init__(
        self,
        *,
        qkv: WeightAndBias,
        attention_out: WeightAndBias,
        mlp_in: WeightAndBias,
        mlp_out: WeightAndBias,
        num_heads: int,
        gelu: str,
        int8: bool,
    ) -> None:
        self._num_heads = num_heads
        self._qkv: Callable[[Tensor], Tensor]
        self._attention_out: Callable[[Tensor], Tensor]
        self._mlp_in: Callable[[Tensor], Tensor]
        self._mlp_out: Callable[[Tensor], Tensor]
        if int8 and quantized.fits_int8(qkv.weight.shape[1]):
            self._qkv = quantized.Int8LinearAfterNorm(*qkv)
            self._attention_out = quantized.Int8LinearAfterAttention(*attention_out)
            self._mlp_in = quantized.Int8LinearAfterNorm(*mlp_in, gelu=gelu)
            self._mlp_out = quantized.Int8LinearAfterGelu(*mlp_out)
        else:
            self._qkv = quantized.FrozenLinear(*qkv)
            self._attention_out = quantized.FrozenLinear(*attention_out)
            self._mlp_in = quantized.FrozenLinear(*mlp_in, gelu=gelu)
            self._mlp_out = quantized.FrozenLinear(*mlp_out)

    def apply_in_place(self, hidden: Tensor) -> None:
        """Add the block's two residuals to `hidden`, [images, patches, width]."""
        image_count, patch_count, width = hidden.shape
        rows = hidden.view(-1, width)
        qkv = self._qkv(_normalise(rows)).view(image_count, patch_count, 3, self._num_heads, -1)
        qkv = qkv.permute(2, 0, 3, 1, 4)  # [3, images, heads, patches, head width]
        # Keys and values are read many times, so it pays to make them contiguous.
        keys, values = qkv[1:].contiguous()
        attended = functional.scaled_dot_product_attention(qkv[0], keys, values)
        rows += self._attention_out(attended.transpose(1, 2).reshape(rows.shape))
        rows += self._mlp_out(self._mlp_in(_normalise(rows)))


def _normalise(rows: Tensor) -> Tensor:
    return functional.layer_norm(rows, rows.shape[1:], eps=LAYER_NORM_EPSILON)


class VisionTransformer:
    """The parts that both encoders share: the patch embedding, the blocks and the final norm."""

    def __init__(
        self,
        *,
        patch_embedding: WeightAndBias,
        position_embeddings: Tensor,  # [patches of a square grid, width]
        blocks: Sequence[_TransformerBlock],
        final_norm: WeightAndBias,
    ) -> None:
        self._patch_embedding = patch_embedding
        self._blocks = blocks
        self._final_norm = final_norm
        grid_side = math.isqrt(len(position_embeddings))
        self._positions = position_embeddings.T.reshape(1, -1, grid_side, grid_side)
        self._positions_by_grid: dict[torch.Size, Tensor] = {}

    def _embed(self, pixels: Tensor) -> Tensor:
        """Return the patch embeddings, [images, patches, width].

        Position embeddings are interpolated, which keeps patches evenly spaced at any image size.
        """
        weight, bias = self._patch_embedding
        patches = functional.conv2d(pixels.to(weight.dtype), weight, bias, stride=weight.shape[2:])
        grid = patches.shape[2:]
        if grid not in self._positions_by_grid:
            resized = functional.interpolate(self._positions, size=grid, mode="bicubic")
            self._positions_by_grid[grid] = resized
        return (patches + self._positions_by_grid[grid]).flatten(2).transpose(1, 2).contiguous()

    def _encode(self, hidden: Tensor) -> Tensor:
        for block in self._blocks:
            block.apply_in_place(hidden)
        weight, bias = self._final_norm
        return functional.layer_norm(hidden, hidden.shape[2:], weight, bias, LAYER_NORM_EPSILON)


def siglip_blocks(
    load_weight: WeightLoader, tower: str, *, num_layers: int, num_heads: int, int8: bool
) -> list[_TransformerBlock]:
    """Build the blocks of a SigLIP tower, whose weights' names start with `tower`."""

    def block(index: int) -> _TransformerBlock:
        def layer(name: str) -> WeightAndBias:
            return load_layer(load_weight, f"{tower}.encoder.layers.{index}.{name}")

        qkv = [layer(f"self_attn.{name}") for name in ("q_proj", "k_proj", "v_proj")]
        return _TransformerBlock(
            qkv=_fuse_with_norm(layer("layer_norm1"), qkv),
            attention_out=layer("self_attn.out_proj"),
            mlp_in=_fuse_with_norm(layer("layer_norm2"), [layer("mlp.fc1")]),
            mlp_out=layer("mlp.fc2"),
            num_heads=num_heads,
            gelu="tanh",
            int8=int8,
        )

    return [block(index) for index in range(num_layers)]


class SiglipEncoder(VisionTransformer):
    """SmolVLM2's vision encoder, with the connector that turns its patches into image tokens."""

    def __init__(self, load_weight: WeightLoader, config: Mapping[str, Any], *, int8: bool) -> None:
        def layer(name: str) -> WeightAndBias:
            return load_layer(load_weight, f"model.vision_model.{name}")

        positions = load_weight("model.vision_model.embeddings.position_embedding.weight")
        super().__init__(
            patch_embedding=layer("embeddings.patch_embedding"),
            position_embeddings=positions,
            blocks=siglip_blocks(
                load_weight,
                "model.vision_model",
                num_layers=config["vision_config"].get("num_hidden_layers", 12),
                num_heads=config["vision_config"].get("num_attention_heads", 16),
                int8=int8,
            ),
            final_norm=layer("post_layernorm"),
        )
        self._connector = load_weight("model.connector.modality_projection.proj.weight")
        self._scale_factor: int = config["scale_factor"]  # patches along each side of one token

    def __call__(self, pixels: Tensor) -> Tensor:
        """Turn pixels from −1 to 1, [images, 3, side, side], into [images, tokens, width]."""
        hidden = self._encode(self._embed(pixels))
        image_count, patch_count, _ = hidden.shape
        factor = self._scale_factor
        side = math.isqrt(patch_count) // factor  # in tokens
        # Pixel shuffle: each square of factor × factor patches is concatenated into one token.
        squares = hidden.view(image_count, side, factor, side, factor, -1).transpose(2, 3)
        return quantized.fast_linear(squares.reshape(image_count, side * side, -1), self._connector)


class Dinov2Encoder(VisionTransformer):
    """The DINOv2 image encoder.

    It never runs in int8, which at its width saves only a seventh of the time and distorts its
    features.
    """

    def __init__(self, load_weight: WeightLoader, config: Mapping[str, Any]) -> None:
        def layer(name: str) -> WeightAndBias:
            return load_layer(load_weight, name)

        def fuse_with_layer_scale(name: str, scale_name: str) -> WeightAndBias:
            weight, bias = layer(name)
            gains = load_weight(f"{scale_name}.lambda1")
            return WeightAndBias(weight * gains[:, None], bias * gains)

        def block(prefix: str) -> _TransformerBlock:
            attention = f"{prefix}.attention"
            qkv = [layer(f"{attention}.attention.{name}") for name in ("query", "key", "value")]
            return _TransformerBlock(
                qkv=_fuse_with_norm(layer(f"{prefix}.norm1"), qkv),
                attention_out=fuse_with_layer_scale(
                    f"{attention}.output.dense", f"{prefix}.layer_scale1"
                ),
                mlp_in=_fuse_with_norm(layer(f"{prefix}.norm2"), [layer(f"{prefix}.mlp.fc1")]),
                mlp_out=fuse_with_layer_scale(f"{prefix}.mlp.fc2", f"{prefix}.layer_scale2"),
                num_heads=config["num_attention_heads"],
                gelu="none",
                int8=False,
            )

        positions = load_weight("embeddings.position_embeddings")[0]  # the class token's is first
        super().__init__(
            patch_embedding=layer("embeddings.patch_embeddings.projection"),
            position_embeddings=positions[1:],
            blocks=[
                block(f"encoder.layer.{index}") for index in range(config["num_hidden_layers"])
            ],
            final_norm=layer("layernorm"),
        )
        self._class_token = load_weight("embeddings.cls_token") + positions[0]
        self.width: int = config["hidden_size"]

    def __call__(self, pixels: Tensor) -> Tensor:
        """Return the class token and then the patches, [images, 1 + patches, width]."""
        class_tokens = self._class_token.expand(len(pixels), -1, -1)
        return self._encode(torch.cat([class_tokens, self._embed(pixels)], dim=1))
