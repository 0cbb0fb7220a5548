"""SmolVLM2, frozen, run a layer at a time so that PAM blocks can stand between its layers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

KeysValues = dict[int, tuple[Tensor, Tensor]]  # per layer, each [batch, heads, seen, head width]


class SmolVlm:
    """Drives the modules of a `SmolVLMForConditionalGeneration`; owns no weights itself."""

    def __init__(self, model: Any) -> None:
        self._vision = model.model.vision_model
        self._connector = model.model.connector
        self._text = model.model.text_model
        self._head = model.lm_head
        self.depth: int = len(self._text.layers)
        self.width: int = self._text.config.hidden_size

    def see(self, pixels: Tensor) -> Tensor:
        """Turn square pictures in −1…1, [n, 3, side, side], into tokens, [n, tokens, width].

        The stock tower picks the nearest position embedding for a picture smaller than its own
        512 pixels. Interpolating them keeps neighbouring patches evenly spaced.
        """
        embeddings = self._vision.embeddings
        patches = embeddings.patch_embedding(pixels)  # [n, channels, rows, columns]
        side = embeddings.num_patches_per_side
        grid = embeddings.position_embedding.weight.T.reshape(1, -1, side, side)
        hidden = patches + functional.interpolate(grid, patches.shape[2:], mode="bicubic")
        hidden = hidden.flatten(2).transpose(1, 2).contiguous()
        for layer in self._vision.encoder.layers:
            hidden = layer(hidden, None)
        tokens: Tensor = self._connector(self._vision.post_layernorm(hidden))
        return tokens

    def embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self._text.embed_tokens(ids)
        return embedded

    def run(
        self,
        hidden: Tensor,  # [batch, new, width]
        positions: Tensor,  # [batch, new]
        mask: Tensor | None,  # [batch, 1, new, seen + new], true where attention is allowed
        past: KeysValues,
        layers: range,
        before_layer: Callable[[int, Tensor], Tensor] | None = None,
    ) -> tuple[Tensor, KeysValues]:
        """Run some decoder layers. Returns their output, and `past` grown by the new positions."""
        cos, sin = (part[:, None] for part in self._text.rotary_emb(hidden, positions))
        grown: KeysValues = {}
        for number in layers:
            if before_layer is not None:
                hidden = before_layer(number, hidden)
            layer = self._text.layers[number]
            attention = layer.self_attn
            normed = layer.input_layernorm(hidden)
            query, key, value = (
                project(normed).unflatten(-1, (-1, attention.head_dim)).transpose(1, 2)
                for project in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            query, key = _rotate(query, cos, sin), _rotate(key, cos, sin)
            if number in past:
                key = torch.cat([past[number][0], key], dim=2)
                value = torch.cat([past[number][1], value], dim=2)
            grown[number] = key, value
            mixed = functional.scaled_dot_product_attention(
                query, key, value, attn_mask=mask, enable_gqa=True
            )
            hidden = hidden + attention.o_proj(mixed.transpose(1, 2).flatten(2))
            hidden = hidden + layer.mlp(layer.post_attention_layernorm(hidden))
        return hidden, grown

    def read(self, prompt: Tensor) -> KeysValues:
        """Return every layer's keys and values for embedded prompts, [batch, length, width]."""
        positions = torch.arange(prompt.shape[1], device=prompt.device)[None]
        causal = (positions[:, :, None] >= positions[:, None, :])[:, None]
        return self.run(prompt, positions, causal, {}, range(self.depth))[1]

    def logits(self, hidden: Tensor) -> Tensor:
        scores: Tensor = self._head(self._text.norm(hidden))
        return scores


def _rotate(vectors: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Apply rotary position embeddings."""
    first, second = vectors.chunk(2, dim=-1)
    return vectors * cos + torch.cat([-second, first], dim=-1) * sin
