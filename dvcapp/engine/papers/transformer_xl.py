"""Transformer-XL (Dai et al., ACL 2019), as the code of MART's authors adapts it to captioning.

A layer's memory is its own input during the previous event. As in `mart.py`, the video slots are
run first and cached. Here no padded slot can be left out, because distances count them and the next
event reads them. There is no cross-attention and so no PAM. α is only measured, between the output
of each layer's attention and its input.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.models.vocabulary import MART_SPECIAL_TOKENS
from dvcapp.engine.nn.attention import (
    MultiHeadAttention,
    PostAttention,
    causal_mask,
    sinusoidal_positions,
)
from dvcapp.engine.nn.pam import PamByLayer, PamOutput
from dvcapp.engine.papers import slots
from dvcapp.engine.papers.base import (
    MASK_KEY,
    CaptionNetwork,
    DecoderState,
    FeatureBatch,
    TeacherForcedOutput,
)

_PREVIOUS_MASK_KEY = "previous_mask"  # which slots the previous event used, if there was one


def _distance_codes(count: int, width: int, device: torch.device) -> Tensor:
    """Return the codes of the distances below `count`, [count, width]: sines, and then cosines."""
    interleaved = sinusoidal_positions(torch.empty(count, width, device=device))
    return torch.cat([interleaved[:, 0::2], interleaved[:, 1::2]], dim=1)


def _scores_by_key(by_distance: Tensor, key_count: int) -> Tensor:
    """Turn scores [..., queries, distances] into [..., queries, keys]. Queries are the last keys.

    The authors do this by a shift that was made for causal models, but video slots also look ahead.
    The key just ahead then scores 0, and later keys get the next query's scores for the longest
    distances. Their models are trained with that, so it is reproduced.
    """
    query_count, distance_count = by_distance.shape[-2:]
    queries = torch.arange(query_count, device=by_distance.device)[:, None]
    keys = torch.arange(key_count, device=by_distance.device)
    distances = key_count - query_count + queries - keys
    is_ahead = distances < 0
    rows = (queries + is_ahead).clamp(max=query_count - 1)
    # The distance −1 selects the added column of zeros, −2 the longest distance, and so on.
    return functional.pad(by_distance, (0, 1))[..., rows, distances % (distance_count + 1)]


@dataclass(frozen=True)
class _Keys:
    """What a layer's new slots attend to: the memory's rows, if any, and then the slots so far."""

    key_values: Tensor  # [batch, keys, 2 × width]
    distances: Tensor  # the projected distance codes r, [distances, width]
    mask: Tensor  # [batch, new slots, keys], true where attention is allowed
    memory_length: int


class _RelativeAttention(MultiHeadAttention):
    """Attention whose scores depend on the distance from the query to the key."""

    def __init__(self, config: PaperModelConfig) -> None:
        width = config.width
        super().__init__(
            query_width=width, key_width=width, width=width, num_heads=config.heads, bias=False
        )
        self.distance = nn.Linear(width, width, bias=False)

    def attend(
        self, hidden: Tensor, keys: _Keys, content_bias: Tensor, distance_bias: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the output, and the attention weights as [batch, heads, queries, keys]."""
        query, key, value = self._split_heads(hidden, keys.key_values)
        distances = keys.distances.unflatten(-1, (self.num_heads, -1)).permute(1, 2, 0)
        by_content = (query + content_bias) @ key.transpose(-1, -2)
        by_distance = _scores_by_key((query + distance_bias) @ distances, key.shape[2])
        scores = (by_content + by_distance) / math.sqrt(query.shape[-1])
        weights = scores.masked_fill(~keys.mask[:, None], -math.inf).softmax(dim=-1)
        return self.out((weights @ value).transpose(1, 2).flatten(2)), weights


class _XlLayer(nn.Module):
    """Post-norm relative attention, followed by a feed-forward sublayer (`feed`)."""

    def __init__(self, config: PaperModelConfig, name: str) -> None:
        super().__init__()
        width = config.width
        self.name = name
        self.dropout = nn.Dropout(config.dropout)
        self.attention = _RelativeAttention(config)
        self.post = PostAttention("none", width)
        self.attention_norm = nn.LayerNorm(width)
        self.feed = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), self.dropout, nn.Linear(width, width), self.dropout
        )
        self.feed_norm = nn.LayerNorm(width)

    def forward(
        self,
        hidden: Tensor,
        query_mask: Tensor,
        keys: _Keys,
        content_bias: Tensor,
        distance_bias: Tensor,
    ) -> tuple[Tensor, PamOutput]:
        x, weights = self.attention.attend(hidden, keys, content_bias, distance_bias)
        # Without the memory's columns, the video is at the same keys in every event.
        pam = self.post(
            x,
            hidden,
            query_mask=query_mask,
            attention_weights=lambda: weights[..., keys.memory_length :],
        )
        hidden = self.attention_norm(hidden + self.dropout(pam.z))
        return self.feed_norm(hidden + self.feed(hidden)), pam


class TransformerXl(CaptionNetwork):
    """One transformer stack for video and text, whose layers also attend to the previous event.

    The memory is [batch, layers, slots, width + 1]. Its last channel is 1 in the slots that the
    event used, and 0 in its padding.
    """

    special_tokens = MART_SPECIAL_TOKENS
    is_recurrent = True
    video_query_offset = 1  # after [CLS]
    detaches_memory = True

    def __init__(self, config: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__(config, vocabulary_size)
        self.embedding = slots.SlotEmbedding(config, vocabulary_size, self.special_tokens.pad)
        self.dropout = nn.Dropout(config.dropout)
        # The paper's u and v, which all layers share. The authors' code never initialises them.
        bias_shape = config.heads, 1, config.width // config.heads
        self.content_bias = nn.Parameter(slots.INITIAL_WEIGHT_STD * torch.randn(bias_shape))
        self.distance_bias = nn.Parameter(slots.INITIAL_WEIGHT_STD * torch.randn(bias_shape))
        # The plain list keeps the layers' type, which `nn.ModuleList` loses.
        self._layers = [
            _XlLayer(config, f"layer.{depth}.attention") for depth in range(config.layers)
        ]
        self.layers = nn.ModuleList(self._layers)
        self.generator = slots.build_prediction_head(config.width, vocabulary_size)
        slots.initialise_weights(self)

    @property
    def video_key_offset(self) -> int:
        return self.video_query_offset

    def post_attention_modules(self) -> dict[str, PostAttention]:
        return {layer.name: layer.post for layer in self._layers}

    def encode(self, features: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        config = self.config
        token_ids, rows, mask = slots.video_slots(features["visual"], config.video_slots)
        hidden = self._embed(token_ids, rows, slots.VIDEO_TYPE)
        previous_mask = mask[:, :0] if memory is None else memory[:, 0, :, -1].bool()
        memory_length = previous_mask.shape[1]
        slot_mask = mask[:, None].expand(-1, config.video_slots, -1)
        attention_mask = _prepend_memory_mask(slot_mask, previous_mask)
        distance_count = memory_length + config.video_slots + config.text_slots
        codes = self.dropout(_distance_codes(distance_count, config.width, self.device))

        cache = {MASK_KEY: mask, _PREVIOUS_MASK_KEY: previous_mask}
        video_pam: PamByLayer = {}
        for depth, layer in enumerate(self._layers):
            attended = hidden
            if memory is not None:
                attended = torch.cat([memory[:, depth, :, :-1], hidden], dim=1)
            key_values = layer.attention.project_key_values(attended)
            distances = layer.attention.distance(codes)
            cache[layer.name] = key_values
            # These are the same for the whole batch, but a state's tensors have the batch first.
            cache[f"{layer.name}.distances"] = distances.expand(len(mask), -1, -1)
            keys = _Keys(key_values, distances, attention_mask, memory_length)
            hidden, video_pam[layer.name] = layer(
                hidden, mask, keys, self.content_bias, self.distance_bias
            )
        return DecoderState(video=cache, video_pam=video_pam)

    def decode_step(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        no_video = torch.zeros(*token_ids.shape, self.config.visual_width, device=token_ids.device)
        hidden = self._embed(token_ids, no_video, slots.TEXT_TYPE)

        state = state.fork()
        slot_mask = torch.cat([state.video[MASK_KEY], state.append(MASK_KEY, token_mask)], dim=1)
        previous_mask = state.video[_PREVIOUS_MASK_KEY]
        attention_mask = _prepend_memory_mask(
            causal_mask(slot_mask, token_ids.shape[1]), previous_mask
        )
        key_count = attention_mask.shape[2]
        token_pam: PamByLayer = {}
        for layer in self._layers:
            text_key_values = state.append(layer.name, layer.attention.project_key_values(hidden))
            key_values = torch.cat([state.video[layer.name], text_key_values], dim=1)
            distances = state.video[f"{layer.name}.distances"][0]
            if key_count > len(distances):  # a forced caption can be longer than `text_slots`
                codes = _distance_codes(key_count, self.config.width, self.device)
                distances = layer.attention.distance(codes)
            keys = _Keys(key_values, distances, attention_mask, previous_mask.shape[1])
            hidden, token_pam[layer.name] = layer(
                hidden, token_mask, keys, self.content_bias, self.distance_bias
            )
        return self.dropout(hidden), token_pam, state

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.generator(hidden)
        return logits

    def teacher_force(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> TeacherForcedOutput:
        """Run the decoder on whole captions, padded to `text_slots`, and return the new memory."""
        padding = (0, max(0, self.config.text_slots - token_ids.shape[1]))
        token_ids = functional.pad(token_ids, padding, value=self.special_tokens.pad)
        token_mask = functional.pad(token_mask, padding)
        hidden, token_pam, _ = self.decode_step(state, token_ids, token_mask)

        was_used = torch.cat([state.video[MASK_KEY], token_mask], dim=1)[..., None]
        layer_memories = []
        for name, text in token_pam.items():
            layer_input = torch.cat([state.video_pam[name].y, text.y], dim=1)
            layer_memories.append(torch.cat([layer_input, was_used.to(layer_input.dtype)], dim=-1))
        slot_count = self.config.video_slots + self.config.text_slots
        memory = torch.stack(layer_memories, dim=1)[:, :, :slot_count]
        if self.detaches_memory:
            memory = memory.detach()
        return TeacherForcedOutput(hidden=hidden, token_pam=token_pam, loss_pam={}, memory=memory)

    def _embed(self, token_ids: Tensor, features: Tensor, token_type: int) -> Tensor:
        embedded = self.embedding(token_ids, features, token_type=token_type, first_position=None)
        output: Tensor = self.dropout(embedded)  # the authors' code drops out twice
        return output


class TransformerXlrg(TransformerXl):
    """Transformer-XL with a recurrent gradient, which reaches earlier events through the memory."""

    detaches_memory = False


def _prepend_memory_mask(slot_mask: Tensor, previous_mask: Tensor) -> Tensor:
    """Extend a mask [batch, queries, slots], whose queries are the last slots, over the memory.

    The authors' code applies `previous_mask` to the queries, and not to the keys. So a slot that
    the previous event used sees all of the memory, padding included, and any other sees none of it.
    """
    _, query_count, slot_count = slot_mask.shape
    memory_length = previous_mask.shape[1]
    sees_memory = functional.pad(previous_mask, (0, slot_count))[:, :slot_count]
    memory_mask = sees_memory[:, -query_count:, None].expand(-1, -1, memory_length)
    return torch.cat([memory_mask, slot_mask], dim=2)
