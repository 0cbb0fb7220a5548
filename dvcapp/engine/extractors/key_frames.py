"""A span's key frames, as SmolVLM2's own picture tokens."""

import numpy as np
import torch

from dvcapp.core.features import Features
from dvcapp.core.time import Span
from dvcapp.engine.cache import cached
from dvcapp.engine.nn.smolvlm import SmolVlm
from dvcapp.media.frames import FrameReader


class KeyFrames:
    """Encodes evenly spaced frames. This is most of the cost of a draft."""

    def __init__(
        self, network: SmolVlm, weights_sha256: str, count: int, side: int, device: torch.device
    ) -> None:
        self._network = network
        self._count = count
        self._side = side
        self._device = device
        self._settings = {"version": 1, "weights": weights_sha256, "side": side}

    def extract(self, reader: FrameReader, span: Span) -> Features:
        """Return rows of shape [count, tokens, width], each spanning its frame's instant."""
        media = reader.media
        inside = Span(span.start_us, min(span.end_us, media.duration_us))
        indices = [media.index_at(time_us) for time_us in inside.centres(self._count)]
        settings = {**self._settings, "frames": indices}
        return cached(media, "key-frames", settings, lambda: self._encode(reader, indices))

    @torch.no_grad()
    def _encode(self, reader: FrameReader, indices: list[int]) -> Features:
        distinct, row_of = np.unique(indices, return_inverse=True)
        # SmolVLM2 was trained on pictures stretched to a square.
        pictures = np.stack([reader.picture(int(n), (self._side, self._side)) for n in distinct])
        pixels = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2) / 127.5 - 1
        times_us = reader.media.times_us[indices]
        rows = self._network.see(pixels).cpu().numpy()[row_of]
        return Features(rows, np.stack([times_us, times_us + 1], axis=1))
