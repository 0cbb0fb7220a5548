"""SmolVLM2's frozen decoder, run a layer at a time so that PAM blocks can stand in between.

tests/engine/smolvlm/test_default_model.py holds it to the outputs of `transformers`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional

from dvcapp.engine.nn.quantized import Fp16Linear, pack_fp16_layers
from dvcapp.engine.nn.vision_encoders import WeightLoader

LayerKeysValues = dict[
    int, tuple[Tensor, Tensor]
]  # per layer, each [batch, heads, seen, head width]
_NORMS = "input_layernorm", "post_attention_layernorm"
_MATRICES = (
    *(f"self_attn.{letter}_proj" for letter in "qkvo"),
    *(f"mlp.{name}_proj" for name in ("gate", "up", "down")),
)


@dataclass(frozen=True)
class KVCache:
    """What the decoder has read, for a batch of spans."""

    layers: LayerKeysValues
    mask: Tensor  # [batch, seen], false on padding

    @staticmethod
    def collate(parts: Sequence["KVCache"]) -> "KVCache":
        longest = max(part.mask.shape[1] for part in parts)

        def padded(tensors: Sequence[Tensor]) -> Tensor:
            return torch.cat([functional.pad(t, (0, 0, 0, longest - t.shape[2])) for t in tensors])

        past = {
            n: (padded([p.layers[n][0] for p in parts]), padded([p.layers[n][1] for p in parts]))
            for n in parts[0].layers
        }
        masks = [functional.pad(p.mask, (0, longest - p.mask.shape[1])) for p in parts]
        return KVCache(past, torch.cat(masks))

    def select(self, row: int, first_layer: int) -> "KVCache":
        """Return a copy of one span's upper layers, without padding."""
        own = self.mask[row]
        past = {
            n: (keys[row, None, :, own], values[row, None, :, own])
            for n, (keys, values) in self.layers.items()
            if n >= first_layer
        }
        return KVCache(past, own[own][None])

    def positions_and_mask(self, lengths: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Return positions and a mask for rows that each hold sentences of these lengths.

        Each sentence sees the prompt and its own past only, so a prompt is stored once.
        """
        steps = torch.zeros(len(lengths), max(map(sum, lengths)), dtype=torch.long)
        owners = torch.full_like(steps, -1)
        for row, sizes in enumerate(lengths):
            steps[row, : sum(sizes)] = torch.cat([torch.arange(size) for size in sizes])
            owners[row, : sum(sizes)] = torch.repeat_interleave(torch.tensor(sizes))
        steps, owners = steps.to(self.mask.device), owners.to(self.mask.device)
        own_past = (owners[:, :, None] == owners[:, None]) & (steps[:, :, None] >= steps[:, None])
        mask = torch.cat([self.mask[:, None].expand(-1, steps.shape[1], -1), own_past], dim=2)
        return self.mask.sum(dim=1, keepdim=True) + steps, mask[:, None]


class SmolVLMDecoder:
    """Its state is float32, whatever the type of its weights."""

    def __init__(self, weights: WeightLoader, config: Mapping[str, Any]) -> None:
        text, at = config["text_config"], "model.text_model"
        self.num_layers: int = text["num_hidden_layers"]
        layers = [f"{at}.layers.{n}" for n in range(self.num_layers)]
        self._norms = [[weights(f"{layer}.{part}.weight") for part in _NORMS] for layer in layers]
        self._table, self._norm = (weights(f"{at}.{n}.weight") for n in ("embed_tokens", "norm"))
        tied = config.get("tie_word_embeddings")
        head = self._table if tied else weights("lm_head.weight")
        matrices = [weights(f"{layer}.{part}.weight") for layer in layers for part in _MATRICES]
        self._head, *rest = pack_fp16_layers([head, *matrices])
        self._matrices = [rest[n : n + len(_MATRICES)] for n in range(0, len(rest), len(_MATRICES))]
        self.vocab_size, self.hidden_size = self._table.shape
        self._epsilon: float = text["rms_norm_eps"]
        self._head_width: int = text["head_dim"]
        theta = (text.get("rope_parameters") or text)["rope_theta"]
        shares = torch.arange(0, self._head_width, 2, device=self._table.device) / self._head_width
        self._frequencies: Tensor = 1 / theta**shares

    def embed(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """Return [rows, tokens, width], with shorter rows padded at the end."""
        longest = max(map(len, rows))
        ids = [[*row, *[0] * (longest - len(row))] for row in rows]
        return self._table[torch.tensor(ids, device=self._table.device)].float()

    def forward_layers(
        self,
        hidden: Tensor,  # [batch, new, width]
        positions: Tensor,  # [batch, new]
        mask: Tensor,  # [batch, 1, new, seen + new], true where attention is allowed
        past: LayerKeysValues,
        layers: range,
        before_layer: Callable[[int, Tensor], Tensor] | None = None,
        *,
        keys_only: bool = False,
    ) -> tuple[Tensor, LayerKeysValues]:
        """Run some layers. Returns their output, and `layers` grown by the new positions.

        With `keys_only`, the last layer stops once it has its keys and values.
        """
        angles = positions[:, None, :, None] * self._frequencies
        cos = torch.cat([angles.cos()] * 2, dim=-1).to(self._norm.dtype)
        sin = torch.cat([-angles.sin(), angles.sin()], dim=-1).to(self._norm.dtype)
        bias = cos.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf)

        def heads(rows: Tensor, matrix: Fp16Linear, *, turned: bool = True) -> Tensor:
            split = matrix(rows).unflatten(-1, (-1, self._head_width)).transpose(1, 2)
            if turned:  # rotary position embeddings
                split = split * cos + split.roll(self._head_width // 2, -1) * sin
            return cast(Tensor, split)

        grown: LayerKeysValues = {}
        for number in layers:
            if before_layer is not None:
                hidden = before_layer(number, hidden)
            first, second = self._norms[number]
            to_query, to_key, to_value, merge, gate, up, down = self._matrices[number]
            normed = self._normed(hidden, first)
            key, value = heads(normed, to_key), heads(normed, to_value, turned=False)
            if number in past:
                key = torch.cat([past[number][0], key], dim=2)
                value = torch.cat([past[number][1], value], dim=2)
            grown[number] = key, value
            if keys_only and number == layers[-1]:
                break
            mixed = functional.scaled_dot_product_attention(
                heads(normed, to_query), key, value, attn_mask=bias, enable_gqa=True
            )
            hidden = hidden + merge(mixed.transpose(1, 2).flatten(2))
            normed = self._normed(hidden, second)
            hidden = hidden + down(functional.silu(gate(normed)) * up(normed))
        return hidden, grown

    def prefill(self, embedded: Tensor, before: KVCache | None = None) -> KVCache:
        """Read one prompt, [length, width], or the rest of one that began as `before`."""
        before = before or KVCache({}, embedded.new_ones(1, 0, dtype=torch.bool))
        places = before.positions_and_mask([[len(embedded)]])
        _, past = self.forward_layers(
            embedded[None], *places, before.layers, range(self.num_layers), keys_only=True
        )
        return KVCache(past, places[1][:, 0, -1])

    def logits(self, hidden: Tensor) -> Tensor:
        return self._head(self._normed(hidden, self._norm)).float()

    def _normed(self, hidden: Tensor, gains: Tensor) -> Tensor:
        return (
            functional.rms_norm(hidden, (self.hidden_size,), eps=self._epsilon).to(gains.dtype)
            * gains
        )
