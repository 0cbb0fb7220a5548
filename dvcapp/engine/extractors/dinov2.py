"""Extracts visual features with DINOv2, one vector for each second of video."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from dvcapp.core.features import Features, second_spans
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.cache import FeatureCacheEntry
from dvcapp.engine.nn.quantized import weight_dtype
from dvcapp.engine.nn.vision_encoders import Dinov2Encoder
from dvcapp.engine.pretrained import LocalModel
from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import MediaInfo

REPOSITORY = "facebook/dinov2-small"
_FRAME_SIZE = (168, 126)  # 12 × 9 patches: enough to tell scenes apart, at 40% of the usual cost
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)
_CPU_BATCH_SIZE = 8
_GPU_BATCH_SIZE = 256
_FRAMES_PER_PROGRESS_REPORT = 8


class Dinov2Extractor:
    """Embeds the middle frame of each second as its class token and its mean patch token."""

    def __init__(self, source: LocalModel, device: torch.device) -> None:
        self.source = source
        self._device = device
        with source.open_weights(device) as (weights, config):
            self._network = Dinov2Encoder(weights, config)
        self._batcher = AdaptiveBatcher("frames", device, _CPU_BATCH_SIZE, _GPU_BATCH_SIZE)
        self.width = 2 * self._network.width  # the two tokens are concatenated

    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        spans_us = second_spans(media.duration_us)
        return self._load_or_compute(self._cache_entry(media), media, spans_us, reporter)

    def extract_seconds(
        self, media: MediaInfo, seconds: NDArray[np.intp], reporter: ProgressReporter
    ) -> Features:
        """Return the given rows of `extract`, without encoding the rest of the video."""
        all_features = self._cache_entry(media).load()
        if all_features is not None:
            return all_features.take(seconds)
        entry = self._cache_entry(media, seconds=seconds.tolist())
        spans_us = second_spans(media.duration_us)[seconds]
        return self._load_or_compute(entry, media, spans_us, reporter)

    def _cache_entry(self, media: MediaInfo, **extra_settings: object) -> FeatureCacheEntry:
        settings = {
            "version": 1,
            "weights": self.source.sha256,
            "size": _FRAME_SIZE,
            "type": str(weight_dtype(self._device)),
            **extra_settings,
        }
        return FeatureCacheEntry(media, "dinov2", settings)

    def _load_or_compute(
        self,
        entry: FeatureCacheEntry,
        media: MediaInfo,
        spans_us: NDArray[np.int64],
        reporter: ProgressReporter,
    ) -> Features:
        cached = entry.load()
        if cached is not None:
            return cached
        return entry.store(self._compute(media, spans_us, reporter))

    def _compute(
        self, media: MediaInfo, spans_us: NDArray[np.int64], reporter: ProgressReporter
    ) -> Features:
        """Embed the middle frame of each span. A run of identical frames is embedded only once."""
        embedding_indices: list[int] = []  # for each span, which distinct frame it shows

        def distinct_frames(reader: FrameReader) -> Iterator[ImageArray]:
            previous_frame = None
            embedding_index = -1
            for done, middle_us in enumerate(spans_us.sum(axis=1) // 2):
                if done % _FRAMES_PER_PROGRESS_REPORT == 0:
                    reporter.progress("Extracting visual features", done, len(spans_us))
                frame = reader.read_rgb(media.frame_index_at(int(middle_us)), _FRAME_SIZE)
                if previous_frame is None or not np.array_equal(frame, previous_frame):
                    previous_frame = frame
                    embedding_index += 1
                    yield frame
                embedding_indices.append(embedding_index)

        with FrameReader(media) as reader:
            embeddings = list(self._batcher.run(self._embed, distinct_frames(reader), reporter))
        return Features(np.stack(embeddings)[embedding_indices], spans_us)

    @torch.no_grad()
    def _embed(self, frames: Sequence[ImageArray]) -> NDArray[np.float32]:
        normalized = (np.stack(frames) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        pixels = torch.from_numpy(normalized.astype(np.float32)).permute(0, 3, 1, 2)
        tokens = self._network(pixels.to(self._device))
        class_token = tokens[:, 0]
        mean_patch_token = tokens[:, 1:].mean(dim=1)
        return torch.cat([class_token, mean_patch_token], dim=1).float().cpu().numpy()
