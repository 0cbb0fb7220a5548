"""Extracts BMT's audio features from a video, with VGGish."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from dvcapp.core.features import STRIDES_US, Features, strided_spans
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.cache import load_or_compute
from dvcapp.engine.extractors.weights import UserWeights
from dvcapp.engine.nn import vggish
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.probe import MediaInfo

_MONO = 1
_BLOCK_SAMPLES = 32 * vggish.PATCH_SAMPLES  # about one batch of 32 patches
_MIN_SAMPLES = vggish.PATCH_SAMPLES + vggish.OVERLAP_SAMPLES


class VggishExtractor:
    """Gives one VGGish vector for each 0.96 s of audio.

    Audio after the last complete patch is dropped. Audio shorter than one patch is padded.
    """

    def __init__(self, weight_paths: Sequence[Path], device: torch.device) -> None:
        self._weights = UserWeights("vggish", weight_paths, device)

    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        settings = {"version": 1, "weights": self._weights.sha256, "track": media.audio_track_index}
        return load_or_compute(media, "vggish", settings, lambda: self._compute(media, reporter))

    def _compute(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        stride_us = STRIDES_US["vggish"]
        expected_rows = media.duration_us // stride_us
        rows: list[torch.Tensor] = []
        pending = np.zeros(0, np.float32)  # samples that are not yet part of a complete patch
        for block in read_audio_blocks(media, vggish.SAMPLE_RATE_HZ, _MONO, _BLOCK_SAMPLES):
            reporter.progress("Extracting audio features", len(rows), expected_rows)
            samples = np.nan_to_num(block[:, 0]).clip(-1, 1)
            pending = np.concatenate([pending, samples])
            if not rows and len(pending) < _MIN_SAMPLES:
                pending = np.pad(pending, (0, _MIN_SAMPLES - len(pending)))
            patches = vggish.log_mel(pending)
            if len(patches) > 0:
                rows.extend(self._weights.run(vggish.embed, torch.from_numpy(patches)))
            pending = pending[len(patches) * vggish.PATCH_SAMPLES :]
        return Features(torch.stack(rows).numpy(), strided_spans(len(rows), stride_us))
