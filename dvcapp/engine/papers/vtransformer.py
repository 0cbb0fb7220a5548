"""The Vanilla Transformer of Zhou et al. (2018), as the code of MART's authors computes it.

It has no padding mask: padded rows are zeroed but still attract attention, so the video must always
fill `video_slots`. Attention is scaled by the whole width, and not by a head's.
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
from dvcapp.engine.papers.base import CaptionNetwork, DecoderState, FeatureBatch


class _Norm(nn.Module):
    """Unlike `nn.LayerNorm`, this takes the unbiased deviation and adds ε outside the root."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, rows: Tensor) -> Tensor:
        centred = rows.float() - rows.float().mean(dim=-1, keepdim=True)
        deviation = centred.norm(dim=-1, keepdim=True) / math.sqrt(rows.shape[-1] - 1)
        return torch.addcmul(self.bias, self.weight, centred / (deviation + 1e-6))


def _attention(design: PaperModelConfig) -> MultiHeadAttention:
    width, heads = design.width, design.heads
    return MultiHeadAttention(
        width, width, width, heads, bias=False, scale=width**-0.5, weight_dropout=design.dropout
    )


class _EncoderLayer(nn.Module):
    def __init__(self, design: PaperModelConfig) -> None:
        super().__init__()
        width, inner = design.width, design.inner
        self.own, self.own_norm = _attention(design), _Norm(width)
        self.feed = nn.Sequential(nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width))
        self.feed_norm = _Norm(width)
        self.drop = nn.Dropout(design.dropout)

    def forward(self, rows: Tensor) -> Tensor:
        return self.fed(
            self.own_norm(rows + self.drop(self.own(rows, self.own.project_key_values(rows), None)))
        )

    def fed(self, rows: Tensor) -> Tensor:
        output: Tensor = self.feed_norm(rows + self.drop(self.feed(rows)))
        return output


class _DecoderLayer(nn.Module):
    def __init__(self, design: PaperModelConfig, name: str) -> None:
        super().__init__()
        self.name = name
        self.rest = _EncoderLayer(design)  # self-attention and feed-forward are alike in both
        self.cross, self.cross_norm = _attention(design), _Norm(design.width)
        self.post = PostAttention(design.post_attention, design.width)

    def forward(
        self, rows: Tensor, valid: Tensor, mask: Tensor, state: DecoderState
    ) -> tuple[Tensor, PamOutput]:
        rest, video = self.rest, state.video
        pairs = state.append(self.name, rest.own.project_key_values(rows))
        y = rest.own_norm(rows + rest.drop(rest.own(rows, pairs, mask)))
        asked, keys = (y, video[f"{self.name}.pairs"], None), video[f"{self.name}.keys"]
        weights = partial(self.cross.attention_weights, *asked)
        pam = self.post(self.cross(*asked), y, valid, keys, video["mask"], weights)
        return rest.fed(self.cross_norm(y + rest.drop(pam.z))), pam


class VTransformer(CaptionNetwork):
    special_tokens = MART_SPECIAL_TOKENS

    def __init__(self, design: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__(design, vocabulary_size)
        self.drop = nn.Dropout(design.dropout)
        width = design.visual_width
        self.video = nn.Sequential(_Norm(width), self.drop, nn.Linear(width, design.width))
        self.encoder = nn.ModuleList(_EncoderLayer(design) for _ in range(design.layers))
        self._layers = [_DecoderLayer(design, f"decoder.{n}.visual") for n in range(design.layers)]
        self.decoder = nn.ModuleList(self._layers)
        self.generator = nn.Linear(design.width, vocabulary_size)  # its rows also embed the words

    def post_attention_modules(self) -> dict[str, PostAttention]:
        return {layer.name: layer.post for layer in self._layers}

    def encode(self, sources: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        """Each decoder layer reads the encoder layer at its own level."""
        source = sources["visual"]
        spare = self.config.video_slots - source.mask.shape[1]
        mask = functional.pad(source.mask, (0, spare))
        rows = functional.pad(self.video(source.rows), (0, 0, 0, spare))
        rows = self.drop(rows + sinusoidal_positions(0, rows)) * mask[..., None]
        video = {"mask": mask}
        for encode, layer in zip(self.encoder, self._layers, strict=True):
            rows = encode(rows) * mask[..., None]
            video |= {
                f"{layer.name}.keys": rows,
                f"{layer.name}.pairs": layer.cross.project_key_values(rows),
            }
        return DecoderState(video)

    def decode_step(
        self, state: DecoderState, ids: Tensor, valid: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        rows = math.sqrt(self.config.width) * functional.embedding(ids, self.generator.weight)
        rows = self.drop(rows + sinusoidal_positions(state.length, rows))
        state, layers = state.fork(), PamByLayer()
        mask = causal_mask(torch.ones_like(state.append("valid", valid)), ids.shape[1])
        for layer in self._layers:
            rows, layers[layer.name] = layer(rows, valid, mask, state)
        return rows, layers, state

    def logits(self, hidden: Tensor) -> Tensor:
        scores: Tensor = self.generator(hidden)
        return scores
