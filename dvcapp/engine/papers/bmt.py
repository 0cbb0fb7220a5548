"""The Bi-modal Transformer (Iashin and Rahtu, BMVC 2020), as its authors' code computes it.

All layers are pre-norm, neither stack has a final norm, and cross-attention keys are not
normalised. With one modality there is no bi-modal attention and no bridge, which gives the paper's
ablations.
"""

import math
from functools import partial
from typing import cast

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
from dvcapp.engine.papers.base import (
    MASK_KEY,
    CaptionNetwork,
    DecoderState,
    FeatureBatch,
    MaskedFeatures,
)

_OTHER_MODALITY: dict[Modality, Modality] = {"audio": "visual", "visual": "audio"}
_FEED_FORWARD_EXPANSION = 4


class _AttentionSublayer(nn.Module):
    """The modules that self-attention and cross-attention both have."""

    def __init__(self, config: PaperModelConfig, width: int, key_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = MultiHeadAttention(
            query_width=width,
            key_width=key_width,
            width=config.width,
            num_heads=config.heads,
            output_dropout=config.dropout,
        )
        self.dropout = nn.Dropout(config.dropout)


class _SelfAttention(_AttentionSublayer):
    """Residual self-attention. In the decoder, it caches its keys and values in `state`."""

    def __init__(self, config: PaperModelConfig, width: int) -> None:
        super().__init__(config, width, key_width=width)

    def forward(
        self,
        hidden: Tensor,
        attention_mask: Tensor,
        state: DecoderState | None = None,
        cache_name: str = "",
    ) -> Tensor:
        normed = self.norm(hidden)
        key_values = self.attention.project_key_values(normed)
        if state is not None:
            key_values = state.append(cache_name, key_values)
        output: Tensor = hidden + self.dropout(self.attention(normed, key_values, attention_mask))
        return output


class _CrossAttention(_AttentionSublayer):
    """Residual cross-attention, followed by PAM or one of its alternatives."""

    def __init__(
        self, config: PaperModelConfig, width: int, key_width: int, kind: PostAttentionKind
    ) -> None:
        super().__init__(config, width, key_width)
        self.post = PostAttention(kind, width)
        self._needs_pam_keys = kind == "km"

    def project(self, features: MaskedFeatures) -> dict[str, Tensor]:
        """Return the keyword arguments with which `forward` attends to `features`."""
        key_values = self.attention.project_key_values(features.rows)
        arguments = {"key_values": key_values, "key_mask": features.mask}
        if self._needs_pam_keys:
            # KM needs keys as wide as X, so they pass through the value and output projections.
            _, values = key_values.chunk(2, dim=-1)
            arguments["pam_keys"] = self.attention.out(values)
        return arguments

    def forward(
        self,
        hidden: Tensor,
        query_mask: Tensor,
        *,
        key_values: Tensor,
        key_mask: Tensor,
        pam_keys: Tensor | None = None,
    ) -> tuple[Tensor, PamOutput]:
        attention_mask = key_mask[:, None]
        y = self.norm(hidden)
        x = self.attention(y, key_values, attention_mask)
        weights = partial(self.attention.attention_weights, y, key_values, attention_mask)
        pam = self.post(
            x, y, query_mask=query_mask, keys=pam_keys, key_mask=key_mask, attention_weights=weights
        )
        return hidden + self.dropout(pam.z), pam


class _FeedForward(nn.Module):
    """The residual position-wise feed-forward sublayer."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, _FEED_FORWARD_EXPANSION * width)
        self.down = nn.Linear(_FEED_FORWARD_EXPANSION * width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, hidden: Tensor) -> Tensor:
        expanded = self.dropout(self.up(self.norm(hidden)).relu())
        output: Tensor = hidden + self.dropout(self.down(expanded))
        return output


class _EncoderLayer(nn.Module):
    """For each modality: self-attention (`own`), bi-modal attention and a feed-forward sublayer."""

    def __init__(self, config: PaperModelConfig) -> None:
        super().__init__()
        widths = {modality: config.width_of(modality) for modality in config.features}
        # Which modality supplies the keys for each modality's queries.
        if config.encoder_attention == "bimodal":
            self._key_modality = _OTHER_MODALITY
        else:
            self._key_modality = {modality: modality for modality in widths}

        self.own = nn.ModuleDict(
            {modality: _SelfAttention(config, width) for modality, width in widths.items()}
        )
        self.cross = nn.ModuleDict()
        if len(widths) > 1:
            kind = config.post_attention if config.encoder_post_attention else "none"
            for modality, width in widths.items():
                key_width = widths[self._key_modality[modality]]
                self.cross[modality] = _CrossAttention(config, width, key_width, kind)
        self.feed = nn.ModuleDict(
            {modality: _FeedForward(width, config.dropout) for modality, width in widths.items()}
        )

    def forward(self, features: FeatureBatch) -> tuple[FeatureBatch, PamByLayer]:
        """Return the encoded features, and PAM's values by the modality of the queries."""
        self_attended = {}
        for modality, sequence in features.items():
            hidden = self.own[modality](sequence.rows, sequence.mask[:, None])
            self_attended[modality] = MaskedFeatures(hidden, sequence.mask)

        encoded = {}
        pam_by_modality: PamByLayer = {}
        for modality, sequence in self_attended.items():
            hidden = sequence.rows
            if modality in self.cross:
                cross = cast(_CrossAttention, self.cross[modality])
                projected = cross.project(self_attended[self._key_modality[modality]])
                hidden, pam_by_modality[modality] = cross(hidden, sequence.mask, **projected)
            encoded[modality] = MaskedFeatures(self.feed[modality](hidden), sequence.mask)
        return encoded, pam_by_modality


class BmtEncoder(nn.Module):
    """The bi-modal encoder, which the captioner and the proposal generator both use."""

    def __init__(self, config: PaperModelConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_EncoderLayer(config) for _ in range(config.layers))
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, features: FeatureBatch) -> tuple[FeatureBatch, PamByLayer]:
        """Return the encoded features and PAM's values.

        Each PAM layer's name ends with the modality of its queries.
        """
        encoded = {}
        for modality, sequence in features.items():
            positions = sinusoidal_positions(sequence.rows, share_frequencies=False)
            rows = self.dropout(sequence.rows + positions)
            encoded[modality] = MaskedFeatures(rows, sequence.mask)

        video_pam: PamByLayer = {}
        for depth, layer in enumerate(self.layers):
            encoded, pam_by_modality = layer(encoded)
            for name, pam in pam_by_modality.items():
                video_pam[f"encoder.{depth}.{name}"] = pam
        return encoded, video_pam


class _DecoderLayer(nn.Module):
    """Self-attention (`own`), cross-attention to each modality, the bridge and a feed-forward."""

    def __init__(self, config: PaperModelConfig, name: str) -> None:
        super().__init__()
        width = config.word_width
        self._name = name
        # These are created first but registered second. A seed's initial weights depend on both.
        self._cross_attentions = {
            modality: _CrossAttention(
                config, width, key_width=config.width_of(modality), kind=config.post_attention
            )
            for modality in config.features
        }
        self.own = _SelfAttention(config, width)
        self.cross = nn.ModuleDict(
            {str(modality): cross for modality, cross in self._cross_attentions.items()}
        )
        self.bridge: nn.Module = nn.Identity()
        if len(self._cross_attentions) > 1:
            # The bridge merges the two modalities' outputs. It has no residual connection.
            self.bridge = nn.Sequential(
                nn.LayerNorm(2 * width),
                nn.Linear(2 * width, width),
                nn.Dropout(config.dropout),
                nn.ReLU(),
            )
        self.feed = _FeedForward(width, config.dropout)

    def project_video(self, encoded: FeatureBatch) -> dict[str, Tensor]:
        """Return this layer's entries for `DecoderState.video`."""
        cache = {}
        for modality, cross in self._cross_attentions.items():
            for argument, tensor in cross.project(encoded[modality]).items():
                cache[f"{self._name}.{modality}.{argument}"] = tensor
        return cache

    def forward(
        self, hidden: Tensor, token_mask: Tensor, attention_mask: Tensor, state: DecoderState
    ) -> tuple[Tensor, PamByLayer]:
        hidden = self.own(hidden, attention_mask, state, self._name)
        outputs = []
        token_pam: PamByLayer = {}
        for modality, cross in self._cross_attentions.items():
            name = f"{self._name}.{modality}"
            output, token_pam[name] = cross(
                hidden,
                token_mask,
                key_values=state.video[f"{name}.key_values"],
                key_mask=state.video[f"{name}.key_mask"],
                pam_keys=state.video.get(f"{name}.pam_keys"),
            )
            outputs.append(output)
        return self.feed(self.bridge(torch.cat(outputs, dim=-1))), token_pam


class Bmt(CaptionNetwork):
    """BMT's captioning network: a bi-modal encoder, and a decoder that attends to both outputs."""

    special_tokens = BMT_SPECIAL_TOKENS
    can_generate_unknown = True

    def __init__(self, config: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__(config, vocabulary_size)
        self.words = nn.Embedding(vocabulary_size, config.word_width)
        self.words.requires_grad_(not config.frozen_words)
        self.encoder = BmtEncoder(config)
        # The plain list keeps the layers' type, which `nn.ModuleList` loses.
        self._decoder_layers = [
            _DecoderLayer(config, f"decoder.{depth}") for depth in range(config.layers)
        ]
        self.decoder = nn.ModuleList(self._decoder_layers)
        self.generator = nn.Linear(config.word_width, vocabulary_size)
        self.dropout = nn.Dropout(config.dropout)
        init_xavier(self)

    def post_attention_modules(self) -> dict[str, PostAttention]:
        modules = {}
        for stack, layers in (("encoder", self.encoder.layers), ("decoder", self.decoder)):
            for depth, layer in enumerate(layers):
                for path, module in layer.named_modules():
                    if isinstance(module, _CrossAttention):
                        modality = path.removeprefix("cross.")
                        modules[f"{stack}.{depth}.{modality}"] = module.post
        return modules

    def encode(self, features: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        encoded, video_pam = self.encoder(features)
        video_cache: dict[str, Tensor] = {}
        for layer in self._decoder_layers:
            video_cache |= layer.project_video(encoded)
        return DecoderState(video=video_cache, video_pam=video_pam)

    def decode_step(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        embeddings = math.sqrt(self.config.word_width) * self.words(token_ids)
        positions = sinusoidal_positions(embeddings, start=state.length, share_frequencies=False)
        hidden = self.dropout(embeddings + positions)

        state = state.fork()
        attention_mask = causal_mask(state.append(MASK_KEY, token_mask), token_ids.shape[1])
        token_pam: PamByLayer = {}
        for layer in self._decoder_layers:
            hidden, layer_pam = layer(hidden, token_mask, attention_mask, state)
            token_pam |= layer_pam
        return hidden, token_pam, state

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.generator(hidden)
        return logits


def init_xavier(network: nn.Module) -> None:
    """Draw every matrix and kernel from Xavier's uniform distribution, as BMT's code does."""
    for parameter in network.parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)
