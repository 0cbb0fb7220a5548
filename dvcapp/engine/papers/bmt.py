"""The Bi-modal Transformer (Iashin and Rahtu, BMVC 2020), as its authors' code computes it.

All layers are pre-norm, neither stack has a last norm, and cross-attention keys are not normalised.
With one modality there is no bi-modal attention and no bridge, which gives the paper's ablations.
"""

import math
from functools import partial

import torch
from torch import Tensor, nn

from dvcapp.core.models.config import Modality, PaperModelConfig, PostAttentionKind
from dvcapp.core.models.vocabulary import BMT_SPECIAL_TOKENS
from dvcapp.engine.nn.attention import (
    MultiHeadAttention,
    PostAttention,
    causal_mask,
    sinusoidal_positions,
)
from dvcapp.engine.nn.pam import PamByLayer, PamOutput
from dvcapp.engine.papers.base import CaptionNetwork, DecoderState, FeatureBatch, MaskedFeatures

_OTHER: dict[Modality, Modality] = {"audio": "visual", "visual": "audio"}


class _Attending(nn.Module):
    def __init__(self, design: PaperModelConfig, width: int, key_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = MultiHeadAttention(
            width, key_width, design.width, design.heads, output_dropout=design.dropout
        )
        self.drop = nn.Dropout(design.dropout)


class _SelfAttention(_Attending):
    def forward(
        self, rows: Tensor, mask: Tensor, state: DecoderState | None = None, name: str = ""
    ) -> Tensor:
        normed = self.norm(rows)
        pairs = self.attention.project_key_values(normed)
        x = self.attention(normed, state.append(name, pairs) if state else pairs, mask)
        output: Tensor = rows + self.drop(x)
        return output


class _CrossAttention(_Attending):
    def __init__(
        self, design: PaperModelConfig, width: int, key_width: int, kind: PostAttentionKind
    ) -> None:
        super().__init__(design, width, key_width)
        self.post = PostAttention(kind, width)
        self._keyed = kind == "km"

    def read(self, source: MaskedFeatures) -> dict[str, Tensor]:
        """KM needs keys as wide as X, so they pass through the value and output projections."""
        read = {"pairs": self.attention.project_key_values(source.rows), "mask": source.mask}
        if self._keyed:
            read["keys"] = self.attention.out(read["pairs"].chunk(2, dim=-1)[1])
        return read

    def forward(
        self, rows: Tensor, valid: Tensor, pairs: Tensor, mask: Tensor, keys: Tensor | None = None
    ) -> tuple[Tensor, PamOutput]:
        y = self.norm(rows)
        weights = partial(self.attention.attention_weights, y, pairs, mask[:, None])
        pam = self.post(self.attention(y, pairs, mask[:, None]), y, valid, keys, mask, weights)
        return rows + self.drop(pam.z), pam


class _FeedForward(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.drop = nn.Dropout(dropout)

    def forward(self, rows: Tensor) -> Tensor:
        output: Tensor = rows + self.drop(self.down(self.drop(self.up(self.norm(rows)).relu())))
        return output


class _EncoderLayer(nn.Module):
    def __init__(self, design: PaperModelConfig) -> None:
        super().__init__()
        widths = {modality: design.width_of(modality) for modality in design.features}
        self._attended = _OTHER if design.encoder_attention == "bimodal" else {m: m for m in widths}
        kind = design.post_attention if design.encoder_post_attention else "none"
        self.own = nn.ModuleDict({m: _SelfAttention(design, w, w) for m, w in widths.items()})
        self.cross = nn.ModuleDict(
            {
                m: _CrossAttention(design, width, widths[self._attended[m]], kind)
                for m, width in widths.items()
                if len(widths) > 1
            }
        )
        self.feed = nn.ModuleDict({m: _FeedForward(w, design.dropout) for m, w in widths.items()})

    def forward(self, sources: FeatureBatch) -> tuple[FeatureBatch, PamByLayer]:
        own = {
            m: MaskedFeatures(self.own[m](s.rows, s.mask[:, None]), s.mask)
            for m, s in sources.items()
        }
        encoded, layers = {}, PamByLayer()
        for modality, source in own.items():
            rows = source.rows
            if isinstance(cross := getattr(self.cross, modality, None), _CrossAttention):
                read = cross.read(own[self._attended[modality]])
                rows, layers[modality] = cross(rows, source.mask, **read)
            encoded[modality] = MaskedFeatures(self.feed[modality](rows), source.mask)
        return encoded, layers


class BmtEncoder(nn.Module):
    def __init__(self, design: PaperModelConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_EncoderLayer(design) for _ in range(design.layers))
        self.drop = nn.Dropout(design.dropout)

    def forward(self, sources: FeatureBatch) -> tuple[FeatureBatch, PamByLayer]:
        """Each layer's name ends with the modality of its queries."""
        sources = {
            modality: MaskedFeatures(
                self.drop(s.rows + sinusoidal_positions(0, s.rows, paired=False)), s.mask
            )
            for modality, s in sources.items()
        }
        moments = PamByLayer()
        for n, layer in enumerate(self.layers):
            sources, found = layer(sources)
            moments |= {f"encoder.{n}.{modality}": pam for modality, pam in found.items()}
        return sources, moments


class _DecoderLayer(nn.Module):
    def __init__(self, design: PaperModelConfig, name: str) -> None:
        super().__init__()
        width, kind = design.word_width, design.post_attention
        self._name = name
        self._reads = {
            m: _CrossAttention(design, width, design.width_of(m), kind) for m in design.features
        }
        self.own = _SelfAttention(design, width, width)
        self.cross = nn.ModuleDict({str(m): module for m, module in self._reads.items()})
        self.bridge: nn.Module = nn.Identity()
        if len(self._reads) > 1:  # it has no residual connection
            joined = nn.LayerNorm(2 * width), nn.Linear(2 * width, width)
            self.bridge = nn.Sequential(*joined, nn.Dropout(design.dropout), nn.ReLU())
        self.feed = _FeedForward(width, design.dropout)

    def read(self, sources: FeatureBatch) -> dict[str, Tensor]:
        return {
            f"{self._name}.{modality}.{what}": tensor
            for modality, cross in self._reads.items()
            for what, tensor in cross.read(sources[modality]).items()
        }

    def forward(
        self, rows: Tensor, valid: Tensor, mask: Tensor, state: DecoderState
    ) -> tuple[Tensor, PamByLayer]:
        rows = self.own(rows, mask, state, self._name)
        branches, layers = [], PamByLayer()
        for modality, cross in self._reads.items():
            name = f"{self._name}.{modality}"
            read = (state.video.get(f"{name}.{what}") for what in ("pairs", "mask", "keys"))
            branch, layers[name] = cross(rows, valid, *read)
            branches.append(branch)
        return self.feed(self.bridge(torch.cat(branches, dim=-1))), layers


class Bmt(CaptionNetwork):
    special_tokens = BMT_SPECIAL_TOKENS
    can_generate_unknown = True

    def __init__(self, design: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__(design, vocabulary_size)
        self.words = nn.Embedding(vocabulary_size, design.word_width)
        self.words.requires_grad_(not design.frozen_words)
        self.encoder = BmtEncoder(design)
        self._layers = [_DecoderLayer(design, f"decoder.{n}") for n in range(design.layers)]
        self.decoder = nn.ModuleList(self._layers)
        self.generator = nn.Linear(design.word_width, vocabulary_size)
        self.drop = nn.Dropout(design.dropout)
        init_xavier(self)

    def post_attention_modules(self) -> dict[str, PostAttention]:
        stacks = {"encoder": self.encoder.layers, "decoder": self.decoder}
        return {
            f"{stack}.{n}.{name.rpartition('.')[2]}": module.post
            for stack, layers in stacks.items()
            for n, layer in enumerate(layers)
            for name, module in layer.named_modules()
            if isinstance(module, _CrossAttention)
        }

    def encode(self, sources: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        encoded, moments = self.encoder(sources)
        video = {k: tensor for layer in self._layers for k, tensor in layer.read(encoded).items()}
        return DecoderState(video, video_pam=moments)

    def decode_step(
        self, state: DecoderState, ids: Tensor, valid: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        rows = math.sqrt(self.config.word_width) * self.words(ids)
        rows = self.drop(rows + sinusoidal_positions(state.length, rows, paired=False))
        state, layers = state.fork(), PamByLayer()
        mask = causal_mask(state.append("valid", valid), ids.shape[1])
        for layer in self._layers:
            rows, found = layer(rows, valid, mask, state)
            layers |= found
        return rows, layers, state

    def logits(self, hidden: Tensor) -> Tensor:
        scores: Tensor = self.generator(hidden)
        return scores


def init_xavier(network: nn.Module) -> None:
    for parameter in network.parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)
