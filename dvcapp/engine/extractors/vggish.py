"""BMT's audio features, from raw video."""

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

_BATCH = 32


class VggishExtractor:
    """What is left after the last whole patch is dropped, unless there is no whole one."""

    def __init__(self, places: Sequence[Path], device: torch.device) -> None:
        self._weights = UserWeights("vggish", places, device)

    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        settings = {"version": 1, "weights": self._weights.sha256, "track": media.audio_track_index}
        return load_or_compute(media, "vggish", settings, lambda: self._encode(media, reporter))

    def _encode(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        stride_us, least = STRIDES_US["vggish"], vggish.PATCH_SAMPLES + vggish.OVERLAP_SAMPLES
        pending, rows = np.zeros(0, np.float32), list[torch.Tensor]()
        for block in read_audio_blocks(
            media, vggish.SAMPLE_RATE_HZ, 1, _BATCH * vggish.PATCH_SAMPLES
        ):
            reporter.progress("Listening to the sound", len(rows), media.duration_us // stride_us)
            pending = np.concatenate([pending, np.nan_to_num(block[:, 0]).clip(-1, 1)])
            if not rows and len(pending) < least:
                pending = np.pad(pending, (0, least - len(pending)))
            if len(patches := vggish.log_mel(pending)):
                rows += self._weights.run(vggish.embed, torch.from_numpy(patches))
            pending = pending[len(patches) * vggish.PATCH_SAMPLES :]
        return Features(torch.stack(rows).numpy(), strided_spans(len(rows), stride_us))
