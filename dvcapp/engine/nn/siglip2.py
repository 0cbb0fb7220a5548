"""The two towers of SigLIP 2 (Tschannen et al., 2025), which embed images and texts in one space.

tests/engine/grounding/test_siglip.py compares their outputs with those of `transformers`.
"""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.nn import functional

from dvcapp.engine.nn.vision_encoders import (
    LAYER_NORM_EPSILON,
    VisionTransformer,
    WeightAndBias,
    WeightLoader,
    load_layer,
    siglip_blocks,
)

TOKEN_EMBEDDINGS = "text_model.embeddings.token_embedding.weight"

# A config.json leaves out the values that equal these defaults of `transformers`.
_DEFAULT_LAYERS = 12
_DEFAULT_HEADS = 12


class ImageTower(VisionTransformer):
    """A vision transformer, followed by attention pooling with one learnt query."""

    def __init__(self, load_weight: WeightLoader, config: Mapping[str, Any]) -> None:
        def layer(name: str) -> WeightAndBias:
            return load_layer(load_weight, f"vision_model.{name}")

        num_layers = config["vision_config"].get("num_hidden_layers", _DEFAULT_LAYERS)
        self._num_heads: int = config["vision_config"].get("num_attention_heads", _DEFAULT_HEADS)
        super().__init__(
            patch_embedding=layer("embeddings.patch_embedding"),
            position_embeddings=load_weight("vision_model.embeddings.position_embedding.weight"),
            blocks=siglip_blocks(
                load_weight,
                "vision_model",
                num_layers=num_layers,
                num_heads=self._num_heads,
                int8=False,
            ),
            final_norm=layer("post_layernorm"),
        )
        query_weight, key_weight, value_weight = load_weight(
            "vision_model.head.attention.in_proj_weight"
        ).chunk(3)
        query_bias, _, self._value_bias = load_weight(
            "vision_model.head.attention.in_proj_bias"
        ).chunk(3)
        probe = load_weight("vision_model.head.probe").flatten()
        query = functional.linear(probe, query_weight, query_bias).view(self._num_heads, 1, -1)
        # The query is a constant, so it is multiplied into the key projection once. The keys' bias
        # adds the same to every patch's logit, which the softmax ignores.
        by_head = self._num_heads, query.shape[-1], -1
        self._patch_scorer = (query @ key_weight.view(by_head))[:, 0] * query.shape[-1] ** -0.5
        self._value_weight = value_weight.view(by_head)  # [heads, head width, width]
        self._attention_out = layer("head.attention.out_proj")
        self._head_norm = layer("head.layernorm")
        self._mlp_in = layer("head.mlp.fc1")
        self._mlp_out = layer("head.mlp.fc2")

    def __call__(self, pixels: Tensor) -> Tensor:
        """Turn pixels from −1 to 1, [images, 3, side, side], into [images, width]."""
        patches = self._encode(self._embed(pixels))  # [images, patches, width]
        attention = (self._patch_scorer @ patches.mT).softmax(dim=-1)  # [images, heads, patches]
        attended = (attention @ patches).transpose(0, 1)  # [heads, images, width]
        values = (attended @ self._value_weight.mT).transpose(0, 1).flatten(1) + self._value_bias
        pooled = functional.linear(values, *self._attention_out)
        hidden = functional.linear(_layer_norm(pooled, self._head_norm), *self._mlp_in)
        hidden = functional.gelu(hidden, approximate="tanh")
        return pooled + functional.linear(hidden, *self._mlp_out)


class TextTower:
    """A bidirectional transformer over padded tokens, whose output is read at the last position.

    It was trained without an attention mask, so the padding is part of its input.
    """

    def __init__(self, load_weight: WeightLoader, config: Mapping[str, Any], *, int8: bool) -> None:
        self._tokens = load_weight(TOKEN_EMBEDDINGS)
        self._positions = load_weight("text_model.embeddings.position_embedding.weight")
        self._blocks = siglip_blocks(
            load_weight,
            "text_model",
            num_layers=config["text_config"].get("num_hidden_layers", _DEFAULT_LAYERS),
            num_heads=config["text_config"].get("num_attention_heads", _DEFAULT_HEADS),
            int8=int8,
        )
        self._final_norm = load_layer(load_weight, "text_model.final_layer_norm")
        self._head = load_layer(load_weight, "text_model.head")

    def __call__(self, token_ids: Tensor) -> Tensor:
        """Turn token ids, [texts, 64], into [texts, width]."""
        tokens = functional.embedding(token_ids, self._tokens)
        hidden = tokens.to(self._positions.dtype) + self._positions
        for block in self._blocks:
            block.apply_in_place(hidden)
        return functional.linear(_layer_norm(hidden[:, -1], self._final_norm), *self._head)


def _layer_norm(rows: Tensor, norm: WeightAndBias) -> Tensor:
    return functional.layer_norm(rows, rows.shape[1:], norm.weight, norm.bias, LAYER_NORM_EPSILON)
