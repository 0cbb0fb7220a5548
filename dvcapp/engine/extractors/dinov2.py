"""The visual timeline: one DINOv2 vector a second."""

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
_SIZE = (168, 126)  # 12 × 9 patches: enough to tell scenes apart, at 40% of the usual cost
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as in pretraining


class Dinov2Extractor:
    """Each row is the class token joined to the mean patch token of that second's middle frame."""

    def __init__(self, source: LocalModel, device: torch.device) -> None:
        self.source = source
        self._device = device
        with source.open_weights(device) as (weights, config):
            self._network = Dinov2Encoder(weights, config)
        self._batcher = AdaptiveBatcher("frames", device, 8, 256)
        self.width = 2 * self._network.width

    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        slot, spans_us = self._slot(media), second_spans(media.duration_us)
        return slot.load() or slot.store(self._encode(media, spans_us, reporter))

    def extract_seconds(
        self, media: MediaInfo, seconds: NDArray[np.intp], reporter: ProgressReporter
    ) -> Features:
        """Return some rows of `extract`, without watching the rest of the video for them."""
        if whole := self._slot(media).load():
            return whole.take(seconds)
        slot = self._slot(media, seconds=seconds.tolist())
        spans_us = second_spans(media.duration_us)[seconds]
        return slot.load() or slot.store(self._encode(media, spans_us, reporter))

    def _slot(self, media: MediaInfo, **more: object) -> FeatureCacheEntry:
        settings = {
            "weights": self.source.sha256,
            "size": _SIZE,
            "type": str(weight_dtype(self._device)),
        }
        return FeatureCacheEntry(media, "dinov2", {"version": 1, **settings, **more})

    def _encode(
        self, media: MediaInfo, spans_us: NDArray[np.int64], reporter: ProgressReporter
    ) -> Features:
        row_of: list[int] = []

        def fresh_pictures(reader: FrameReader) -> Iterator[ImageArray]:
            last = None
            for done, middle_us in enumerate(spans_us.sum(axis=1) // 2):
                if done % 8 == 0:
                    reporter.progress("Watching the video", done, len(spans_us))
                picture = reader.read_rgb(media.frame_index_at(int(middle_us)), _SIZE)
                fresh = last is None or not np.array_equal(picture, last)
                row_of.append(row_of[-1] + fresh if row_of else 0)
                if fresh:
                    yield (last := picture)

        with FrameReader(media) as reader:
            rows = list(self._batcher.run(self._rows, fresh_pictures(reader), reporter))
        return Features(np.stack(rows)[row_of], spans_us)

    @torch.no_grad()
    def _rows(self, pictures: Sequence[ImageArray]) -> NDArray[np.float32]:
        pixels = ((np.stack(pictures) / 255 - _MEAN) / _STD).astype(np.float32)
        tokens = self._network(torch.from_numpy(pixels).permute(0, 3, 1, 2).to(self._device))
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1).float().cpu().numpy()
