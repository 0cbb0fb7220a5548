"""SmolVLM2's frozen language model, run a layer at a time so that PAM blocks can go in between.

It is a Llama-style decoder, with RMS norms, rotary positions, grouped-query attention and SwiGLU.
tests/engine/smolvlm/test_default_model.py compares its outputs with those of `transformers`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dvcapp.engine.nn.quantized import Fp16Linear, pack_fp16_layers
from dvcapp.engine.nn.rows import RowLayout
from dvcapp.engine.nn.vision_encoders import WeightLoader

# Keys and values by layer index. Each is [batch, key-value heads, cached positions, head width].
LayerKeysValues = dict[int, tuple[Tensor, Tensor]]
# Takes a layer's index and its input, and returns the input that the layer should get instead.
LayerHook = Callable[[int, Tensor], Tensor]

_WEIGHT_PREFIX = "model.text_model"
# Projections that read the same input are computed together.
_PROJECTIONS = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)
_PADDING_ID = 0


@dataclass(frozen=True)
class KVCache:
    """The keys and values of the prompts that the decoder has prefilled, one per span."""

    layers: LayerKeysValues
    mask: Tensor  # [batch, cached positions]; false on padding

    @staticmethod
    def collate(caches: Sequence["KVCache"]) -> "KVCache":
        """Concatenate caches into one batch, padding each at its end to the longest."""
        length = max(cache.mask.shape[1] for cache in caches)

        def pad_positions(states: Tensor) -> Tensor:
            return functional.pad(states, (0, 0, 0, length - states.shape[2]))

        layers: LayerKeysValues = {}
        for layer in caches[0].layers:
            keys = torch.cat([pad_positions(cache.layers[layer][0]) for cache in caches])
            values = torch.cat([pad_positions(cache.layers[layer][1]) for cache in caches])
            layers[layer] = (keys, values)
        masks = [functional.pad(cache.mask, (0, length - cache.mask.shape[1])) for cache in caches]
        return KVCache(layers, torch.cat(masks))

    def select(self, batch_index: int, first_layer: int) -> "KVCache":
        """Return a copy of one span's cache from `first_layer` upwards, without its padding."""
        is_real = self.mask[batch_index]
        layers = {
            layer: (keys[batch_index, None, :, is_real], values[batch_index, None, :, is_real])
            for layer, (keys, values) in self.layers.items()
            if layer >= first_layer
        }
        return KVCache(layers, is_real[is_real][None])

    def positions_and_mask(
        self, sequence_lengths: Sequence[Sequence[int]]
    ) -> tuple[Tensor, Tensor]:
        """Return the position ids and the attention mask for new tokens that follow the cache.

        Each row of the batch packs one or more sequences end to end, and `sequence_lengths` holds
        their lengths. A sequence sees only the prompt and its own past, so several captions share
        one copy of a prompt. The shapes are [batch, new] and [batch, 1, new, cached + new].
        """
        new_count = max(sum(lengths) for lengths in sequence_lengths)
        offsets = torch.zeros(len(sequence_lengths), new_count, dtype=torch.long)
        sequence_ids = torch.full_like(offsets, -1)  # stays -1 on padding
        for row, lengths in enumerate(sequence_lengths):
            used = sum(lengths)
            offsets[row, :used] = torch.cat([torch.arange(length) for length in lengths])
            sequence_ids[row, :used] = torch.repeat_interleave(torch.tensor(lengths))
        offsets = offsets.to(self.mask.device)
        sequence_ids = sequence_ids.to(self.mask.device)

        is_same_sequence = sequence_ids[:, :, None] == sequence_ids[:, None]
        is_causal = offsets[:, :, None] >= offsets[:, None]
        prompt_mask = self.mask[:, None].expand(-1, new_count, -1)
        mask = torch.cat([prompt_mask, is_same_sequence & is_causal], dim=2)
        prompt_lengths = self.mask.sum(dim=1, keepdim=True)
        return prompt_lengths + offsets, mask[:, None]


@dataclass(frozen=True)
class DecoderInput:
    """One batch's part in a forward pass."""

    hidden: Tensor  # [batch, new, width]
    positions: Tensor  # [batch, new]
    mask: Tensor  # [batch, 1, new, cached + new]; true where attention is allowed
    past: LayerKeysValues
    before_layer: LayerHook | None = None


class _SelfAttention:
    """One batch's attention during a forward pass. It collects each layer's keys and values."""

    def __init__(self, inputs: DecoderInput, dtype: torch.dtype) -> None:
        self._past = inputs.past
        mask = inputs.mask
        self._bias = mask.new_zeros(mask.shape, dtype=dtype).masked_fill_(~mask, -torch.inf)
        self.present: LayerKeysValues = {}

    def extend_cache(self, layer: int, keys_and_values: Tensor) -> None:
        """Add the new tokens, [batch, new, key heads + value heads, head width], to a layer."""
        keys, values = keys_and_values.transpose(1, 2).chunk(2, dim=1)
        if layer in self._past:
            past_keys, past_values = self._past[layer]
            keys = torch.cat([past_keys, keys], dim=2)
            values = torch.cat([past_values, values], dim=2)
        self.present[layer] = (keys.contiguous(), values.contiguous())

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        """Take and return [batch, new, heads, head width]."""
        keys, values = self.present[layer]
        attended = functional.scaled_dot_product_attention(
            queries.transpose(1, 2), keys, values, attn_mask=self._bias, enable_gqa=True
        )
        return attended.transpose(1, 2)


@dataclass(frozen=True)
class _DecoderLayer:
    """One layer's weights, named as in `transformers`: two norms, and then `_PROJECTIONS`."""

    input_layernorm: Tensor
    post_attention_layernorm: Tensor
    qkv_proj: Fp16Linear
    o_proj: Fp16Linear
    gate_up_proj: Fp16Linear
    down_proj: Fp16Linear


class SmolVLMDecoder:
    """The frozen decoder. Its hidden state is float32, whatever the type of its weights."""

    def __init__(self, load_weight: WeightLoader, config: Mapping[str, Any]) -> None:
        text_config = config["text_config"]
        self.num_layers: int = text_config["num_hidden_layers"]
        self._embeddings = load_weight(f"{_WEIGHT_PREFIX}.embed_tokens.weight")
        self.device = self._embeddings.device
        self._final_norm = load_weight(f"{_WEIGHT_PREFIX}.norm.weight")
        self.vocab_size, self.hidden_size = self._embeddings.shape
        self._norm_epsilon: float = text_config["rms_norm_eps"]
        self._head_dim: int = text_config["head_dim"]
        # A configuration file may leave out the number of heads, if that is the usual one.
        query_width = len(load_weight(f"{_WEIGHT_PREFIX}.layers.0.self_attn.q_proj.weight"))
        self._num_heads = query_width // self._head_dim

        # All the matrices are packed in one call, which shares them out among the threads.
        if config.get("tie_word_embeddings"):
            matrices = [[self._embeddings]]
        else:
            matrices = [[load_weight("lm_head.weight")]]
        prefixes = [f"{_WEIGHT_PREFIX}.layers.{index}" for index in range(self.num_layers)]
        for prefix in prefixes:
            for names in _PROJECTIONS:
                matrices.append([load_weight(f"{prefix}.{name}.weight") for name in names])
        packed = iter(pack_fp16_layers(matrices))
        self._lm_head = next(packed)
        self._layers = [
            _DecoderLayer(
                load_weight(f"{prefix}.input_layernorm.weight"),
                load_weight(f"{prefix}.post_attention_layernorm.weight"),
                *islice(packed, len(_PROJECTIONS)),
            )
            for prefix in prefixes
        ]

        # Newer configuration files keep theta in a section of its own.
        rope_config = text_config.get("rope_parameters") or text_config
        even_channels = torch.arange(0, self._head_dim, 2, device=self.device)
        exponents = even_channels / self._head_dim
        self._rope_frequencies: Tensor = 1 / rope_config["rope_theta"] ** exponents

    def embed(self, sequences: Sequence[Sequence[int]]) -> Tensor:
        """Embed token ids as [sequences, tokens, width], padding shorter sequences at the end."""
        length = max(len(sequence) for sequence in sequences)
        padded = [[*sequence] + [_PADDING_ID] * (length - len(sequence)) for sequence in sequences]
        return self._embeddings[torch.tensor(padded, device=self.device)].float()

    def forward_layers(
        self,
        hidden: Tensor,
        positions: Tensor,
        mask: Tensor,
        past: LayerKeysValues,
        layers: range,
        before_layer: LayerHook | None = None,
    ) -> tuple[Tensor, LayerKeysValues]:
        """Run a range of layers. Return their output, and their `past` with the new tokens added.

        `DecoderInput` gives the arguments' shapes.
        """
        inputs = DecoderInput(hidden, positions, mask, past, before_layer)
        [output] = self.forward_together([inputs], layers)
        return output

    def forward_together(
        self,
        batches: Sequence[DecoderInput],
        layers: range,
        *,
        min_rows: int = 0,
        cache_only: bool = False,
    ) -> list[tuple[Tensor, LayerKeysValues]]:
        """Do `forward_layers` for several batches, and read each layer's weights only once.

        The batches share only what treats each row by itself. Padding them to one length for
        attention would change how its sums are rounded. `min_rows` is passed to `RowLayout`.

        With `cache_only`, the last layer stops once it has its keys and values, so the returned
        hidden states are of no use.
        """
        rows = RowLayout([batch.hidden for batch in batches], min_rows)
        hidden = rows.join([batch.hidden for batch in batches])
        rotations = rows.join([self._rope_rotations(batch.positions) for batch in batches])
        attentions = [_SelfAttention(batch, self._final_norm.dtype) for batch in batches]

        for index in layers:
            if any(batch.before_layer for batch in batches):
                hidden = rows.join(_run_hooks(batches, index, rows.split(hidden)))
            layer = self._layers[index]

            projected = layer.qkv_proj(self._rms_norm(hidden, layer.input_layernorm))
            queries, keys_and_values = self._apply_rope(projected, rotations)
            for attention, new in zip(attentions, rows.split(keys_and_values), strict=True):
                attention.extend_cache(index, new)
            if cache_only and index == layers[-1]:
                break
            attended = [
                attention.attend(index, own_queries)
                for attention, own_queries in zip(attentions, rows.split(queries), strict=True)
            ]
            hidden = hidden + layer.o_proj(rows.join(attended).flatten(2))

            normed = self._rms_norm(hidden, layer.post_attention_layernorm)
            gate, up = layer.gate_up_proj(normed).chunk(2, dim=-1)
            # SiLU's last bit depends on where a tensor is divided among the threads.
            activated = rows.join([functional.silu(part) for part in rows.split(gate)])
            hidden = hidden + layer.down_proj(activated * up)
        presents = [attention.present for attention in attentions]
        return list(zip(rows.split(hidden), presents, strict=True))

    def prefill(self, embeddings: Tensor, prefix: KVCache | None = None) -> KVCache:
        """Return the cache for one prompt, given as embeddings, [length, width].

        With `prefix`, the embeddings continue the prompt that it holds.
        """
        if prefix is None:
            prefix = KVCache(layers={}, mask=embeddings.new_ones(1, 0, dtype=torch.bool))
        positions, mask = prefix.positions_and_mask([[len(embeddings)]])
        inputs = DecoderInput(embeddings[None], positions, mask, prefix.layers)
        [(_, layers)] = self.forward_together([inputs], range(self.num_layers), cache_only=True)
        # The last token attends to the whole prompt, so its row is the mask of the cache.
        return KVCache(layers, mask[:, 0, -1])

    def logits(self, hidden: Tensor) -> Tensor:
        """Turn the last layer's output, [..., width], into float32 logits, [..., vocabulary]."""
        return self._lm_head(self._rms_norm(hidden, self._final_norm)).float()

    def _rope_rotations(self, positions: Tensor) -> Tensor:
        """Return the cosines and the signed sines, [batch, new, 2, head width]."""
        angles = positions[:, :, None] * self._rope_frequencies
        cos = torch.cat([angles.cos(), angles.cos()], dim=-1)
        signed_sin = torch.cat([-angles.sin(), angles.sin()], dim=-1)
        return torch.stack([cos, signed_sin], dim=2).to(self._final_norm.dtype)

    def _apply_rope(self, projected: Tensor, rotations: Tensor) -> tuple[Tensor, Tensor]:
        """Split `qkv_proj`'s output into heads, and rotate those of the queries and the keys.

        Returns the queries, and the keys followed by the values: [batch, new, heads, head width].
        """
        heads = projected.unflatten(-1, (-1, self._head_dim))
        key_head_count = (heads.shape[2] - self._num_heads) // 2
        unrotated, values = heads.tensor_split([-key_head_count], dim=2)
        cos, signed_sin = rotations.chunk(2, dim=2)
        rotated = unrotated * cos + unrotated.roll(self._head_dim // 2, dims=-1) * signed_sin
        queries, keys = rotated.tensor_split([self._num_heads], dim=2)
        return queries, torch.cat([keys, values], dim=2)

    def _rms_norm(self, hidden: Tensor, gains: Tensor) -> Tensor:
        normed = functional.rms_norm(hidden, (self.hidden_size,), eps=self._norm_epsilon)
        return normed.to(gains.dtype) * gains


def _run_hooks(batches: Sequence[DecoderInput], layer: int, states: list[Tensor]) -> list[Tensor]:
    return [
        hidden if batch.before_layer is None else batch.before_layer(layer, hidden)
        for batch, hidden in zip(batches, states, strict=True)
    ]
