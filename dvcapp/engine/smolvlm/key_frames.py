"""Choose a span's key frames, and encode them as SmolVLM2's image tokens."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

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
from dvcapp.media.probe import MediaInfo

_MARGIN = 0.2  # the share at either end of each part of a span in which no key frame is taken
_COARSEST_STEP_US = 2**20 * SECOND_US  # about 12 days; halving it leads through whole seconds
_MID_GREY = 128
_THUMBNAIL_SIDE = 24  # images are compared as thumbnails of this many pixels a side
# No pixel differs by more than this, out of 255, between near-duplicates or within a blank image.
_MAX_NEGLIGIBLE_DIFFERENCE = 16


def key_frame_times(span: Span, count: int) -> list[int]:
    """Return the roundest time near the middle of each of `count` equal parts of the span.

    The roundest time is the multiple of the largest power of two seconds. Such a time stays put
    when a boundary is nudged, and overlapping spans often share it, so its frame is encoded once.
    """
    part_us = span.length_us / count
    times_us = []
    for part in range(count):
        earliest_us = span.start_us + part_us * (part + _MARGIN)
        latest_us = span.start_us + part_us * (part + (1 - _MARGIN))
        step_us = _COARSEST_STEP_US
        while step_us > 1 and latest_us // step_us * step_us < earliest_us:
            step_us //= 2
        times_us.append(int(latest_us // step_us * step_us))
    return times_us


def distinct_frame_indices(images: Sequence[ImageArray]) -> list[int]:
    """Return the indices of the images that are neither blank nor like an earlier one.

    If every image is blank, the middle one is kept.
    """
    size = (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    thumbnails = [
        cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(int) for image in images
    ]
    kept: list[int] = []
    for index, thumbnail in enumerate(thumbnails):
        is_blank = np.ptp(thumbnail, axis=(0, 1)).max() <= _MAX_NEGLIGIBLE_DIFFERENCE
        is_duplicate = any(
            np.abs(thumbnail - thumbnails[earlier]).max() <= _MAX_NEGLIGIBLE_DIFFERENCE
            for earlier in kept
        )
        if not is_blank and not is_duplicate:
            kept.append(index)
    if not kept:
        return [len(images) // 2]
    return kept


@dataclass(frozen=True)
class _KeyFrame:
    time_us: int
    image: ImageArray
    image_sha256: str


class KeyFrameEncoder:
    """Chooses key frames and encodes them with SigLIP, which is most of the cost of a draft."""

    def __init__(self, model: LocalModel, image_side: int, device: torch.device) -> None:
        self._model = model
        self._image_side = image_side
        self._device = device
        self.precision = vision_precision(device)
        with model.open_weights(device) as (load_weight, config):
            self.siglip = SiglipEncoder(load_weight, config, int8=self.precision == "int8")
        self._batcher = AdaptiveBatcher("key frames", device, cpu_batch_size=1, gpu_batch_size=64)

    def extract(
        self, reader: FrameReader, spans: Sequence[Span], count: int, reporter: ProgressReporter
    ) -> list[Features]:
        """Return the image tokens of up to `count` key frames for each span.

        A span's rows are [frames, tokens, width]. Each row lasts 1 µs from its frame's time.
        """
        frames_by_span = [self._choose_frames(reader, span, count) for span in spans]
        images = {frame.image_sha256: frame.image for frames in frames_by_span for frame in frames}
        tokens = self._load_or_encode(reader.media, images, reporter)
        features = []
        for frames in frames_by_span:
            rows = np.concatenate([tokens[frame.image_sha256].rows for frame in frames])
            spans_us = np.array([(frame.time_us, frame.time_us + 1) for frame in frames])
            features.append(Features(rows, spans_us))
        return features

    def encode_blank(self) -> NDArray[np.float32]:
        """Return the image tokens of a plain grey frame, [tokens, width]."""
        image = np.full((self._image_side, self._image_side, 3), _MID_GREY, np.uint8)
        image_tokens: NDArray[np.float32] = self._encode([image])[0]
        return image_tokens

    def _choose_frames(self, reader: FrameReader, span: Span, count: int) -> list[_KeyFrame]:
        media = reader.media
        within_video = Span(span.start_us, min(span.end_us, media.duration_us))
        frame_indices = [
            media.frame_index_at(time_us) for time_us in key_frame_times(within_video, count)
        ]
        # SmolVLM2 was trained on images stretched to a square.
        size = (self._image_side, self._image_side)
        images = [reader.read_rgb(frame_index, size) for frame_index in frame_indices]
        return [
            _KeyFrame(
                time_us=int(media.frame_times_us[frame_indices[kept]]),
                image=images[kept],
                image_sha256=hashlib.sha256(images[kept].tobytes()).hexdigest(),
            )
            for kept in distinct_frame_indices(images)
        ]

    def _load_or_encode(
        self, media: MediaInfo, images: Mapping[str, ImageArray], reporter: ProgressReporter
    ) -> dict[str, Features]:
        """Return each image's tokens by its hash, and encode only those that are not cached.

        The cache key is the image and not its time, so a still shot, or a frame that two spans
        share, is encoded once.
        """
        settings = {"version": 1, "weights": self._model.sha256, "precision": self.precision}
        tokens: dict[str, Features] = {}
        missing: dict[str, FeatureCacheEntry] = {}
        for image_sha256 in images:
            entry = FeatureCacheEntry(media, "key-frame", {**settings, "picture": image_sha256})
            cached = entry.load()
            if cached is None:
                missing[image_sha256] = entry
            else:
                tokens[image_sha256] = cached

        missing_images = (images[image_sha256] for image_sha256 in missing)
        encoded = self._batcher.run(self._encode, missing_images, reporter)
        no_time = np.zeros((1, 2), np.int64)
        for (image_sha256, entry), image_tokens in zip(missing.items(), encoded, strict=True):
            tokens[image_sha256] = entry.store(Features(image_tokens[None], no_time))
            reporter.progress("Encoding key frames")
        return tokens

    @torch.no_grad()
    def _encode(self, images: Sequence[ImageArray]) -> NDArray[np.float32]:
        pixels = torch.tensor(np.stack(images), device=self._device).permute(0, 3, 1, 2)
        normalised = pixels / 127.5 - 1  # from 0…255 to −1…1
        return self.siglip(normalised).float().cpu().numpy()
