"""The adapter is the trained part of the default model: PAM blocks between the decoder's layers.

A block cross-attends from the caption to the video's features, applies the Post-Attention Modulator
(see `engine.nn.pam`), and adds the result to the decoder's hidden state. The attribute names of the
modules here are keys in every checkpoint's state dict.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from dvcapp.core.models.model_info import layer_name
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.engine.nn.attention import PostAttention
from dvcapp.engine.nn.interventions import AttentionLayer
from dvcapp.engine.nn.pam import PamOutput
from dvcapp.engine.smolvlm.decoder import LayerHook

_OUTPUT_GAIN = 0.3  # of a block's output, relative to the root mean square of the hidden state
_TIME_FREQUENCIES = 4  # cosines that encode where a row lies within its span
_MIN_DEVIATION = 0.05  # so that a channel which hardly varies in training is not blown up
_WHOLE_BATCH = slice(None)


@dataclass(frozen=True)
class TimedFeatures:
    """The feature rows of one source, with their times, for a batch of spans."""

    rows: Tensor  # [batch, rows, width], or for key frames [batch, rows, tokens, width]
    times: Tensor  # [batch, rows]; 0 is the span's start and 1 its end
    mask: Tensor  # [batch, rows]; false on padding

    @staticmethod
    def collate(batches: Sequence["TimedFeatures"]) -> "TimedFeatures":
        """Concatenate batches, padding each span to the largest number of rows."""
        return TimedFeatures(
            rows=_pad_and_concatenate(batch.rows for batch in batches),
            times=_pad_and_concatenate(batch.times for batch in batches),
            mask=_pad_and_concatenate(batch.mask for batch in batches),
        )


def _pad_and_concatenate(batches: Iterable[Tensor]) -> Tensor:
    sequences = [sequence for batch in batches for sequence in batch]
    return nn.utils.rnn.pad_sequence(sequences, batch_first=True)


# What the blocks attend to, by source: the key frames' image tokens under `KEY_FRAME_SOURCE`,
# DINOv2 rows under "visual" and, if the model has audio blocks, Whisper rows under "audio".
EncoderStates = Mapping[str, TimedFeatures]


def collate(batches: Sequence[EncoderStates]) -> EncoderStates:
    """Concatenate the encoder states of several batches, source by source."""
    return {
        source: TimedFeatures.collate([batch[source] for batch in batches]) for source in batches[0]
    }


class PamBlock(nn.Module):
    """Cross-attention to one modality, then PAM and a feed-forward layer, added as a residual.

    A "visual" block attends to the key frames' tokens as well as to its per-second rows.
    """

    def __init__(
        self,
        modality: str,
        *,
        decoder_width: int,
        feature_width: int,
        width: int,
        num_heads: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.modality = modality
        self.sources = (KEY_FRAME_SOURCE, modality) if modality == "visual" else (modality,)

        def projection(input_width: int) -> nn.Module:
            return nn.Sequential(
                nn.LayerNorm(input_width), nn.Dropout(dropout), nn.Linear(input_width, width)
            )

        self.query = nn.Sequential(projection(decoder_width), nn.LayerNorm(width))
        if KEY_FRAME_SOURCE in self.sources:
            self.frame_key = projection(decoder_width)
        self.row_key = projection(feature_width)
        self.time = nn.Linear(_TIME_FREQUENCIES, width, bias=False)
        self.key_norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, num_heads, dropout=dropout, batch_first=True)
        self.post = PostAttention("pam", width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Dropout(dropout)
        )
        self.out = nn.Linear(2 * width, decoder_width)
        # With these at zero, an untrained block leaves the base model exactly as it is.
        for parameter in (self.time.weight, self.out.weight, self.out.bias):
            nn.init.zeros_(parameter)

    @property
    def attention_layer(self) -> AttentionLayer:
        return AttentionLayer(self.post, self.attention.out_proj, self.attention.num_heads)

    @torch.no_grad()
    def standardise_rows(self, rows: Tensor) -> None:
        """Initialise the rows' layer norm to give these rows mean 0 and variance 1 in each channel.

        Most of Whisper's output is the same for every sound, and a new block would otherwise spend
        its few training steps on learning to ignore that part.
        """
        norm = cast(nn.LayerNorm, cast(nn.Sequential, self.row_key)[0])
        normalised = nn.functional.layer_norm(rows, norm.normalized_shape)
        deviation, mean = torch.std_mean(normalised, dim=0, correction=0)
        norm.weight.copy_(1 / deviation.clamp(min=_MIN_DEVIATION))
        norm.bias.copy_(-mean * norm.weight)

    def encode_keys(self, encoder_states: EncoderStates) -> tuple[Tensor, Tensor]:
        """Return the keys, [batch, keys, width], and their mask, with the sources end to end.

        The keys also serve as the attention's values.
        """
        keys = []
        masks = []
        for source in self.sources:
            features = encoder_states[source]
            if source == KEY_FRAME_SOURCE:
                projected = self.frame_key(features.rows)
            else:
                projected = self.row_key(features.rows)
            # [batch, rows, keys per row, width]: a key frame has many keys, and other rows one.
            projected = projected.view(*features.mask.shape, -1, projected.shape[-1])
            with_times = projected + self._embed_times(features.times)[:, :, None]
            keys.append(with_times.flatten(1, 2))
            masks.append(features.mask.repeat_interleave(projected.shape[2], dim=1))
        return self.key_norm(torch.cat(keys, dim=1)), torch.cat(masks, dim=1)

    def forward(
        self,
        hidden: Tensor,  # [batch, positions, decoder width]
        keys: Tensor,
        key_mask: Tensor,
        strength: float,
    ) -> tuple[Tensor, PamOutput]:
        """Return the new hidden state, and PAM's X, Y and Z, which are named as in the paper."""
        y = self.query(hidden)  # [batch, positions, width]
        # Padding is not given as `key_padding_mask`, because torch imports SymPy to check that
        # argument, which takes a second.
        is_padding = (~key_mask).repeat_interleave(self.attention.num_heads, dim=0)
        attention_mask = is_padding[:, None].expand(-1, y.shape[1], -1)
        x, _ = self.attention(y, keys, keys, attn_mask=attention_mask, need_weights=False)

        def attention_weights() -> Tensor:
            _, weights = self.attention(
                y, keys, keys, attn_mask=attention_mask, average_attn_weights=False
            )
            return cast(Tensor, weights)

        pam: PamOutput = self.post(
            x, y, keys=keys, key_mask=key_mask, attention_weights=attention_weights
        )
        update = self.out(self.feed_forward(y + pam.z))
        # The root mean square is computed as a norm, whose gradient is finite on padding too.
        hidden_rms = hidden.norm(dim=-1, keepdim=True) / hidden.shape[-1] ** 0.5
        return hidden + strength * _OUTPUT_GAIN * hidden_rms * update, pam

    def _embed_times(self, times: Tensor) -> Tensor:
        frequencies = torch.arange(1, _TIME_FREQUENCIES + 1, device=times.device)
        embedded: Tensor = self.time(torch.cos(torch.pi * times[..., None] * frequencies))
        return embedded


class PamAdapter(nn.Module):
    """A model's PAM blocks: before each of `layers`, one per modality in `feature_widths`."""

    def __init__(
        self,
        layers: Sequence[int],
        *,
        decoder_width: int,
        feature_widths: Mapping[str, int],
        width: int,
        num_heads: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()

        def make_blocks(modality: str) -> nn.ModuleDict:
            blocks = nn.ModuleDict()
            if modality not in feature_widths:
                return blocks
            for layer in layers:
                blocks[str(layer)] = PamBlock(
                    modality,
                    decoder_width=decoder_width,
                    feature_width=feature_widths[modality],
                    width=width,
                    num_heads=num_heads,
                    dropout=dropout,
                )
            return blocks

        self.blocks = make_blocks("visual")
        self.audio_blocks = make_blocks("audio")

    def ordered_blocks(self) -> Iterator[tuple[int, str, PamBlock]]:
        """Yield each block's decoder layer, its name in traces and the block, in forward order."""
        for layer in self.blocks:
            for blocks in (self.blocks, self.audio_blocks):
                if layer in blocks:
                    block = cast(PamBlock, blocks[layer])
                    yield int(layer), layer_name(int(layer), block.modality), block


@dataclass(frozen=True)
class _BoundBlock:
    layer: int
    block: PamBlock
    keys: Tensor
    key_mask: Tensor


class BoundAdapter:
    """An adapter bound to one batch of spans. Its keys are computed once, for all steps."""

    def __init__(self, adapter: PamAdapter, encoder_states: EncoderStates, strength: float) -> None:
        self._strength = strength
        self._blocks: list[_BoundBlock] = []
        for layer, _, block in adapter.ordered_blocks():
            keys, key_mask = block.encode_keys(encoder_states)
            self._blocks.append(_BoundBlock(layer, block, keys, key_mask))
        # The decoder's layers below this one do not depend on the adapter.
        self.first_layer = min((bound.layer for bound in self._blocks), default=0)

    def layer_hook(
        self, pam_outputs: list[PamOutput], batch_indices: list[int] | slice = _WHOLE_BATCH
    ) -> LayerHook:
        """Return the decoder's hook for one forward pass, which runs the blocks.

        Each block appends its values to `pam_outputs`. `batch_indices` says which spans of the
        batch take part in the pass.
        """

        def before_layer(layer: int, hidden: Tensor) -> Tensor:
            for bound in self._blocks:
                if bound.layer != layer:
                    continue
                hidden, pam = bound.block(
                    hidden, bound.keys[batch_indices], bound.key_mask[batch_indices], self._strength
                )
                pam_outputs.append(pam)
            return hidden

        return before_layer
