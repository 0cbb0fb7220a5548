"""The Vanilla Transformer of Zhou et al. (2018), as the code of MART's authors computes it.

Its attention has no padding mask. Padded rows are zeroed but still receive attention, so the video
is always padded to `video_slots`. Attention scores are scaled by the model's width, not a head's.
"""

import math
from functools import partial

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
from dvcapp.engine.papers.base import MASK_KEY, CaptionNetwork, DecoderState, FeatureBatch

_NORM_EPSILON = 1e-6


class _LayerNorm(nn.Module):
    """The authors' layer normalisation.

    Unlike `nn.LayerNorm`, it uses the unbiased standard deviation, and adds ε outside the root.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, hidden: Tensor) -> Tensor:
        centred = hidden.float() - hidden.float().mean(dim=-1, keepdim=True)
        deviation = centred.norm(dim=-1, keepdim=True) / math.sqrt(hidden.shape[-1] - 1)
        return torch.addcmul(self.bias, self.weight, centred / (deviation + _NORM_EPSILON))


def _build_attention(config: PaperModelConfig) -> MultiHeadAttention:
    return MultiHeadAttention(
        query_width=config.width,
        key_width=config.width,
        width=config.width,
        num_heads=config.heads,
        bias=False,
        scale=config.width**-0.5,
        weight_dropout=config.dropout,
    )


class _EncoderLayer(nn.Module):
    """Post-norm self-attention (`own`), followed by a feed-forward sublayer (`feed`)."""

    def __init__(self, config: PaperModelConfig) -> None:
        super().__init__()
        self.own = _build_attention(config)
        self.own_norm = _LayerNorm(config.width)
        self.feed = nn.Sequential(
            nn.Linear(config.width, config.inner), nn.ReLU(), nn.Linear(config.inner, config.width)
        )
        self.feed_norm = _LayerNorm(config.width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, hidden: Tensor) -> Tensor:
        key_values = self.own.project_key_values(hidden)
        return self.feed_forward(self.self_attend(hidden, key_values, attention_mask=None))

    def self_attend(
        self, hidden: Tensor, key_values: Tensor, attention_mask: Tensor | None
    ) -> Tensor:
        attended = self.own(hidden, key_values, attention_mask)
        output: Tensor = self.own_norm(hidden + self.dropout(attended))
        return output

    def feed_forward(self, hidden: Tensor) -> Tensor:
        output: Tensor = self.feed_norm(hidden + self.dropout(self.feed(hidden)))
        return output


class _DecoderLayer(nn.Module):
    """An encoder layer (`rest`), with cross-attention and PAM between its two sublayers."""

    def __init__(self, config: PaperModelConfig, name: str) -> None:
        super().__init__()
        self.name = name
        self.rest = _EncoderLayer(config)
        self.cross = _build_attention(config)
        self.cross_norm = _LayerNorm(config.width)
        self.post = PostAttention(config.post_attention, config.width)

    def project_video(self, encoded: Tensor) -> dict[str, Tensor]:
        """Return this layer's entries for `DecoderState.video`."""
        return {
            f"{self.name}.pam_keys": encoded,
            f"{self.name}.key_values": self.cross.project_key_values(encoded),
        }

    def forward(
        self, hidden: Tensor, token_mask: Tensor, attention_mask: Tensor, state: DecoderState
    ) -> tuple[Tensor, PamOutput]:
        text_key_values = state.append(self.name, self.rest.own.project_key_values(hidden))
        y = self.rest.self_attend(hidden, text_key_values, attention_mask)

        video_key_values = state.video[f"{self.name}.key_values"]
        x = self.cross(y, video_key_values, mask=None)
        pam = self.post(
            x,
            y,
            query_mask=token_mask,
            keys=state.video[f"{self.name}.pam_keys"],
            key_mask=state.video[MASK_KEY],
            attention_weights=partial(self.cross.attention_weights, y, video_key_values, mask=None),
        )
        hidden = self.cross_norm(y + self.rest.dropout(pam.z))
        return self.rest.feed_forward(hidden), pam


class VTransformer(CaptionNetwork):
    """A transformer whose decoder layers each attend to the encoder layer at the same depth."""

    special_tokens = MART_SPECIAL_TOKENS

    def __init__(self, config: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__(config, vocabulary_size)
        self.dropout = nn.Dropout(config.dropout)
        self.video = nn.Sequential(
            _LayerNorm(config.visual_width),
            self.dropout,
            nn.Linear(config.visual_width, config.width),
        )
        self.encoder = nn.ModuleList(_EncoderLayer(config) for _ in range(config.layers))
        # The plain list keeps the layers' type, which `nn.ModuleList` loses.
        self._decoder_layers = [
            _DecoderLayer(config, f"decoder.{depth}.visual") for depth in range(config.layers)
        ]
        self.decoder = nn.ModuleList(self._decoder_layers)
        # The output layer's weights are also the word embeddings.
        self.generator = nn.Linear(config.width, vocabulary_size)

    def post_attention_modules(self) -> dict[str, PostAttention]:
        return {layer.name: layer.post for layer in self._decoder_layers}

    def encode(self, features: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        visual = features["visual"]
        padding = self.config.video_slots - visual.mask.shape[1]
        mask = functional.pad(visual.mask, (0, padding))
        hidden = functional.pad(self.video(visual.rows), (0, 0, 0, padding))
        hidden = self.dropout(hidden + sinusoidal_positions(hidden)) * mask[..., None]

        video_cache = {MASK_KEY: mask}
        for encoder_layer, decoder_layer in zip(self.encoder, self._decoder_layers, strict=True):
            hidden = encoder_layer(hidden) * mask[..., None]
            video_cache |= decoder_layer.project_video(hidden)
        return DecoderState(video=video_cache)

    def decode_step(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        embeddings = functional.embedding(token_ids, self.generator.weight)
        embeddings = math.sqrt(self.config.width) * embeddings
        hidden = self.dropout(embeddings + sinusoidal_positions(embeddings, start=state.length))

        state = state.fork()
        text_mask = state.append(MASK_KEY, token_mask)
        attention_mask = causal_mask(torch.ones_like(text_mask), token_ids.shape[1])
        token_pam: PamByLayer = {}
        for layer in self._decoder_layers:
            hidden, token_pam[layer.name] = layer(hidden, token_mask, attention_mask, state)
        return hidden, token_pam, state

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.generator(hidden)
        return logits
