"""A span's key frames, as SmolVLM2's own picture tokens."""

import hashlib

import numpy as np
import torch
from numpy.typing import NDArray

from dvcapp.core.features import Features
from dvcapp.core.time import Span
from dvcapp.engine.cache import cached
from dvcapp.engine.nn.smolvlm import SmolVlm
from dvcapp.media.frames import FrameReader, Picture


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
        rows = np.stack([self._tokens(reader, index) for index in indices])
        times_us = media.times_us[indices]
        return Features(rows, np.stack([times_us, times_us + 1], axis=1))

    def _tokens(self, reader: FrameReader, index: int) -> NDArray[np.float32]:
        """Cached by the picture itself, so a still shot, or a frame of two spans, costs once."""
        # SmolVLM2 was trained on pictures stretched to a square.
        picture = reader.picture(index, (self._side, self._side))
        settings = {**self._settings, "picture": hashlib.sha256(picture.tobytes()).hexdigest()}
        tokens: NDArray[np.float32] = cached(
            reader.media, "key-frame", settings, lambda: self._encode(picture)
        ).rows[0]
        return tokens

    @torch.no_grad()
    def _encode(self, picture: Picture) -> Features:
        pixels = torch.tensor(picture[None], device=self._device).permute(0, 3, 1, 2) / 127.5 - 1
        return Features(self._network.see(pixels).cpu().numpy(), np.zeros((1, 2), np.int64))
