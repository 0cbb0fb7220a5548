"""The trained part of the default model: cross-attention and PAM between a decoder's layers."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import cast

import torch
from torch import Tensor, nn

from dvcapp.engine.nn.pam import Modulation, modulate

_GAIN = 0.3  # of a block's output, relative to the size of the decoder's own state
_TIME_WAVES = 4


@dataclass(frozen=True)
class Evidence:
    """What the blocks may look at. Times are shares of the span, from 0 to 1."""

    frames: Tensor  # [batch, frames, tokens, decoder width]
    frame_times: Tensor  # [batch, frames]
    rows: Tensor  # [batch, rows, row width], from the visual timeline
    row_times: Tensor  # [batch, rows]
    row_mask: Tensor  # [batch, rows], false on padding

    @staticmethod
    def joined(parts: Sequence["Evidence"]) -> "Evidence":
        """Make one batch, padding the rows."""

        def padded(tensors: list[Tensor]) -> Tensor:
            return nn.utils.rnn.pad_sequence([row for t in tensors for row in t], batch_first=True)

        return Evidence(
            torch.cat([part.frames for part in parts]),
            torch.cat([part.frame_times for part in parts]),
            padded([part.rows for part in parts]),
            padded([part.row_times for part in parts]),
            padded([part.row_mask for part in parts]),
        )


class PamBlock(nn.Module):
    """Attends from caption positions to the evidence, modulates, and adds the result."""

    def __init__(
        self, decoder_width: int, row_width: int, width: int, heads: int, dropout: float
    ) -> None:
        super().__init__()

        def projection(source_width: int) -> nn.Module:
            return nn.Sequential(
                nn.LayerNorm(source_width), nn.Dropout(dropout), nn.Linear(source_width, width)
            )

        self.query = nn.Sequential(projection(decoder_width), nn.LayerNorm(width))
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

    def keys(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """Return K, [batch, keys, width], and its mask: the frames' tokens, then the rows."""
        frames = self.frame_key(evidence.frames) + self._when(evidence.frame_times)[:, :, None]
        frames = frames.flatten(1, 2)
        rows = self.row_key(evidence.rows) + self._when(evidence.row_times)
        mask = torch.cat([evidence.row_mask.new_ones(frames.shape[:2]), evidence.row_mask], dim=1)
        return self.key_norm(torch.cat([frames, rows], dim=1)), mask

    def forward(
        self, hidden: Tensor, keys: Tensor, key_mask: Tensor, strength: float, *, off: bool = False
    ) -> tuple[Tensor, Modulation]:
        y = self.query(hidden)  # [batch, positions, width]
        x, _ = self.attention(y, keys, keys, key_padding_mask=~key_mask, need_weights=False)

        def weights() -> Tensor:
            found = self.attention(y, keys, keys, ~key_mask, average_attn_weights=False)
            return cast(Tensor, found[1])

        pam = modulate(x, y, keys, key_mask)
        pam = replace(pam, z=x if off else pam.z, attention=weights)
        size = hidden.square().mean(dim=-1, keepdim=True).sqrt()
        return hidden + strength * _GAIN * size * self.out(self.feed_forward(y + pam.z)), pam

    def _when(self, times: Tensor) -> Tensor:
        waves = torch.arange(1, _TIME_WAVES + 1, device=times.device)
        encoded: Tensor = self.time(torch.cos(torch.pi * times[..., None] * waves))
        return encoded


class Adapter(nn.Module):
    """One block before each of the decoder's `layers`."""

    def __init__(
        self,
        layers: Sequence[int],
        decoder_width: int,
        row_width: int,
        width: int,
        heads: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.blocks = nn.ModuleDict(
            {str(n): PamBlock(decoder_width, row_width, width, heads, dropout) for n in layers}
        )


class Reading:
    """An adapter with its keys computed, ready for any number of decoding steps."""

    def __init__(
        self, adapter: Adapter, evidence: Evidence, strength: float, off: Collection[int] = ()
    ) -> None:
        """In the blocks before the layers `off`, PAM passes X on unchanged."""
        self._strength, self._off = strength, off
        self._blocks = {
            int(number): (block, *block.keys(evidence))
            for number, block in adapter.blocks.items()
            if isinstance(block, PamBlock)
        }

    def into(self, modulations: list[Modulation]) -> Callable[[int, Tensor], Tensor]:
        """Return a `before_layer` step for one pass, which appends each block's PAM values."""

        def before_layer(number: int, hidden: Tensor) -> Tensor:
            if number not in self._blocks:
                return hidden
            block, keys, key_mask = self._blocks[number]
            batch = len(hidden)  # beams share one span's keys
            steered, pam = block(
                hidden,
                keys.expand(batch, -1, -1),
                key_mask.expand(batch, -1),
                self._strength,
                off=number in self._off,
            )
            modulations.append(pam)
            return cast(Tensor, steered)

        return before_layer
