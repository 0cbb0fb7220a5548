"""A span's key frames, as SmolVLM2's own picture tokens."""

import hashlib
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from dvcapp.core.features import Features
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import SECOND_US, Span
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.cache import FeatureCacheEntry
from dvcapp.engine.nn.quantized import vision_precision
from dvcapp.engine.nn.vision_encoders import SiglipEncoder
from dvcapp.engine.pretrained import LocalModel
from dvcapp.media.frames import FrameReader, ImageArray

_MARGIN = 0.2  # of each part of a span, at either end, where no key frame is taken
_GRID = 24  # pictures are compared by the mean colours of this many cells a side
_ALIKE = 16  # of 255; no cell of a near-duplicate, or of a blank picture, differs by more


def key_frame_times(span: Span, count: int) -> list[int]:
    """Return the roundest time near the middle of each of `count` equal parts.

    Round times stay put when a boundary is nudged, and overlapping spans often share them, so
    their pictures are encoded once.
    """
    times_us, part_us = [], span.length_us / count
    for n in range(count):
        first_us, last_us = (span.start_us + part_us * (n + at) for at in (_MARGIN, 1 - _MARGIN))
        step_us = SECOND_US << 20
        while step_us > 1 and last_us // step_us * step_us < first_us:
            step_us //= 2
        times_us.append(int(last_us // step_us * step_us))
    return times_us


def distinct_frame_indices(pictures: Sequence[ImageArray]) -> list[int]:
    """Return which pictures to keep: at least one, and none blank or like an earlier one."""
    cells = [
        cv2.resize(picture, (_GRID, _GRID), interpolation=cv2.INTER_AREA).astype(int)
        for picture in pictures
    ]
    kept: list[int] = []
    for n, own in enumerate(cells):
        blank = np.ptp(own, axis=(0, 1)).max() <= _ALIKE
        if not blank and all(np.abs(own - cells[other]).max() > _ALIKE for other in kept):
            kept.append(n)
    return kept or [len(pictures) // 2]


class KeyFrameEncoder:
    """Chooses and encodes frames. This is most of the cost of a draft."""

    def __init__(self, source: LocalModel, side: int, device: torch.device) -> None:
        self._source = source
        self._side = side
        self._device = device
        self.precision = vision_precision(device)
        with source.open_weights(device) as (weights, config):
            self.siglip = SiglipEncoder(weights, config, int8=self.precision == "int8")
        self._batcher = AdaptiveBatcher("key frames", device, 1, 64)

    def extract(
        self, reader: FrameReader, spans: Sequence[Span], count: int, reporter: ProgressReporter
    ) -> list[Features]:
        """Return up to `count` rows a span, [frames, tokens, width], each at its instant."""
        chosen = [self._choose(reader, span, count) for span in spans]
        pictures = {key: picture for frames in chosen for _, key, picture in frames}
        # Cached by the picture itself, so a still shot, or a frame of two spans, costs once.
        settings = {"version": 1, "weights": self._source.sha256, "precision": self.precision}
        slots = {
            k: FeatureCacheEntry(reader.media, "key-frame", {**settings, "picture": k})
            for k in pictures
        }
        known = {key: found for key, slot in slots.items() if (found := slot.load())}
        missing = [key for key in pictures if key not in known]
        encoded = self._batcher.run(self._encode, (pictures[key] for key in missing), reporter)
        for key, tokens in zip(missing, encoded, strict=True):
            known[key] = slots[key].store(Features(tokens[None], np.zeros((1, 2), np.int64)))
            reporter.progress("Looking at key frames")
        return [
            Features(
                np.concatenate([known[key].rows for _, key, _ in frames]),
                np.array([(time_us, time_us + 1) for time_us, _, _ in frames]),
            )
            for frames in chosen
        ]

    def _choose(
        self, reader: FrameReader, span: Span, count: int
    ) -> list[tuple[int, str, ImageArray]]:
        """Return each key frame's time, hash and picture."""
        media = reader.media
        inside = Span(span.start_us, min(span.end_us, media.duration_us))
        indices = [media.frame_index_at(time_us) for time_us in key_frame_times(inside, count)]
        # SmolVLM2 was trained on pictures stretched to a square.
        pictures = [reader.read_rgb(index, (self._side, self._side)) for index in indices]
        return [
            (
                int(media.frame_times_us[indices[n]]),
                hashlib.sha256(pictures[n].tobytes()).hexdigest(),
                pictures[n],
            )
            for n in distinct_frame_indices(pictures)
        ]

    @torch.no_grad()
    def _encode(self, pictures: Sequence[ImageArray]) -> NDArray[np.float32]:
        pixels = torch.tensor(np.stack(pictures), device=self._device).permute(0, 3, 1, 2)
        return self.siglip(pixels / 127.5 - 1).float().cpu().numpy()
