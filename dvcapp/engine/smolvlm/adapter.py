"""The trained part of the default model: cross-attention and PAM between a decoder's layers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import torch
from torch import Tensor, nn

from dvcapp.core.models.model_info import layer_name
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.engine.nn.pam import PamOutput, modulate

_GAIN = 0.3  # of a block's output, relative to the size of the decoder's own state
_TIME_WAVES = 4
_ALL = slice(None)


@dataclass(frozen=True)
class TimedFeatures:
    """Rows of one kind, for a batch of spans."""

    rows: Tensor  # [batch, rows, ..., width]
    times: Tensor  # [batch, rows], as shares of the span from 0 to 1
    mask: Tensor  # [batch, rows], false on padding

    @staticmethod
    def collate(parts: Sequence["TimedFeatures"]) -> "TimedFeatures":
        def padded(tensors: Iterable[Tensor]) -> Tensor:
            return nn.utils.rnn.pad_sequence([row for t in tensors for row in t], batch_first=True)

        return TimedFeatures(
            *map(padded, zip(*(vars(part).values() for part in parts), strict=True))
        )


# What the blocks may look at: the key frames' tokens, "visual" rows and perhaps "audio" rows.
EncoderStates = Mapping[str, TimedFeatures]


def collate(parts: Sequence[EncoderStates]) -> EncoderStates:
    return {source: TimedFeatures.collate([part[source] for part in parts]) for source in parts[0]}


class PamBlock(nn.Module):
    """Attends from caption positions to the evidence, modulates, and adds the result."""

    def __init__(
        self, sense: str, decoder_width: int, row_width: int, width: int, heads: int, dropout: float
    ) -> None:
        super().__init__()
        self.sources = (KEY_FRAME_SOURCE, sense) if sense == "visual" else (sense,)

        def projection(source_width: int) -> nn.Module:
            return nn.Sequential(
                nn.LayerNorm(source_width), nn.Dropout(dropout), nn.Linear(source_width, width)
            )

        self.query = nn.Sequential(projection(decoder_width), nn.LayerNorm(width))
        if KEY_FRAME_SOURCE in self.sources:
            self.frame_key = projection(decoder_width)
        self.row_key = projection(row_width)
        self.time = nn.Linear(_TIME_WAVES, width, bias=False)
        self.key_norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, heads, dropout=dropout, batch_first=True)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Dropout(dropout)
        )
        self.out = nn.Linear(2 * width, decoder_width)
        for parameter in (self.time.weight, self.out.weight, self.out.bias):
            nn.init.zeros_(parameter)  # so an untrained block changes nothing

    def encode_keys(self, evidence: EncoderStates) -> tuple[Tensor, Tensor]:
        """Return K, [batch, keys, width], and its mask: one source after the other."""
        keys, masks = [], []
        for source in self.sources:
            timed = evidence[source]
            rows = (self.frame_key if source == KEY_FRAME_SOURCE else self.row_key)(timed.rows)
            rows = rows.view(*timed.mask.shape, -1, rows.shape[-1])
            keys.append((rows + self._when(timed.times)[:, :, None]).flatten(1, 2))
            masks.append(timed.mask.repeat_interleave(rows.shape[2], dim=1))
        return self.key_norm(torch.cat(keys, dim=1)), torch.cat(masks, dim=1)

    def forward(
        self, hidden: Tensor, keys: Tensor, key_mask: Tensor, strength: float, *, off: bool = False
    ) -> tuple[Tensor, PamOutput]:
        y = self.query(hidden)  # [batch, positions, width]
        # Not as a `key_padding_mask`, for whose check torch takes a second to import SymPy.
        shut = (~key_mask).repeat_interleave(self.attention.num_heads, dim=0)
        shut = shut[:, None].expand(-1, y.shape[1], -1)
        x, _ = self.attention(y, keys, keys, attn_mask=shut, need_weights=False)

        def weights() -> Tensor:
            found = self.attention(y, keys, keys, attn_mask=shut, average_attn_weights=False)
            return cast(Tensor, found[1])

        pam = modulate(x, y, keys, key_mask)
        pam = replace(pam, z=x if off else pam.z, attention_weights=weights)
        # The root mean square, by way of a norm, whose gradient is finite on padding too.
        size = hidden.norm(dim=-1, keepdim=True) / hidden.shape[-1] ** 0.5
        return hidden + strength * _GAIN * size * self.out(self.feed_forward(y + pam.z)), pam

    def _when(self, times: Tensor) -> Tensor:
        waves = torch.arange(1, _TIME_WAVES + 1, device=times.device)
        encoded: Tensor = self.time(torch.cos(torch.pi * times[..., None] * waves))
        return encoded


class PamAdapter(nn.Module):
    """Before each of the decoder's `layers`, a block for each sense in `row_widths`."""

    def __init__(
        self,
        layers: Sequence[int],
        decoder_width: int,
        row_widths: Mapping[str, int],
        width: int,
        heads: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()

        def blocks(sense: str) -> nn.ModuleDict:
            sizes = decoder_width, row_widths.get(sense, 0), width, heads, dropout
            return nn.ModuleDict(
                {str(n): PamBlock(sense, *sizes) for n in layers if sense in row_widths}
            )

        self.blocks, self.audio_blocks = blocks("visual"), blocks("audio")

    def ordered_blocks(self) -> Iterator[tuple[int, str, PamBlock]]:
        """Yield each block, with its decoder layer and its name, as a pass meets them."""
        for number in self.blocks:
            for blocks in (self.blocks, self.audio_blocks):
                if number in blocks:
                    block = cast(PamBlock, blocks[number])
                    yield int(number), layer_name(int(number), block.sources[-1]), block


class BoundAdapter:
    """An adapter with its keys computed, ready for any number of decoding steps."""

    def __init__(
        self,
        adapter: PamAdapter,
        evidence: EncoderStates,
        strength: float,
        off: Collection[str] = (),
    ) -> None:
        """In the blocks named in `off`, PAM passes X on unchanged."""
        self._strength, self._off = strength, off
        self._blocks = [
            (*place, *place[2].encode_keys(evidence)) for place in adapter.ordered_blocks()
        ]
        self.first_layer = min((layer for layer, *_ in self._blocks), default=0)

    def layer_hook(
        self, modulations: list[PamOutput], spans: list[int] | slice = _ALL
    ) -> Callable[[int, Tensor], Tensor]:
        """Return a `before_layer` step for one pass, which appends each block's PAM values."""

        def before_layer(number: int, hidden: Tensor) -> Tensor:
            for layer, name, block, keys, mask in self._blocks:
                if layer == number:
                    off = name in self._off
                    hidden, pam = block(hidden, keys[spans], mask[spans], self._strength, off=off)
                    modulations.append(pam)
            return hidden

        return before_layer
