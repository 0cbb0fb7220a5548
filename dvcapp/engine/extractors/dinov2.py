"""The visual timeline: one DINOv2 vector a second."""

import numpy as np
import torch

from dvcapp.core.features import Features, second_spans
from dvcapp.core.protocols import Reporter
from dvcapp.engine.cache import cached
from dvcapp.engine.pretrained import LocalModel
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import Media

REPOSITORY = "facebook/dinov2-small"
_SIZE = (168, 126)  # 12 × 9 patches: enough to tell scenes apart, at 40% of the usual cost
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as in pretraining
_BATCH = 16


class Dinov2:
    """Each row is the class token joined to the mean patch token of that second's middle frame."""

    def __init__(self, source: LocalModel, device: torch.device) -> None:
        self.source = source
        self._device = device
        self._network = source.load("Dinov2Model", device)
        self.width: int = 2 * self._network.config.hidden_size

    def extract(self, media: Media, reporter: Reporter) -> Features:
        settings = {"version": 1, "weights": self.source.sha256, "size": _SIZE}
        return cached(media, "dinov2", settings, lambda: self._encode(media, reporter))

    @torch.no_grad()
    def _encode(self, media: Media, reporter: Reporter) -> Features:
        spans_us = second_spans(media.duration_us)
        wanted = [media.index_at(int(middle)) for middle in spans_us.sum(axis=1) // 2]
        indices, row_of = np.unique(wanted, return_inverse=True)  # slow videos repeat frames
        rows = []
        with FrameReader(media) as reader:
            for start in range(0, len(indices), _BATCH):
                reporter.progress("Watching the video", start, len(indices))
                pictures = [reader.picture(int(n), _SIZE) for n in indices[start : start + _BATCH]]
                pixels = ((np.stack(pictures) / 255 - _MEAN) / _STD).astype(np.float32)
                batch = torch.from_numpy(pixels).permute(0, 3, 1, 2).to(self._device)
                tokens = self._network(batch).last_hidden_state  # [frames, 1 + patches, width]
                rows.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1).cpu().numpy())
        return Features(np.concatenate(rows)[row_of], spans_us)
