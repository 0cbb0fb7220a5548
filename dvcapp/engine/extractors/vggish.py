"""BMT's audio features, from raw video."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from dvcapp.core.features import STRIDES_US, Features, strided_spans
from dvcapp.core.progress import Reporter
from dvcapp.engine.cache import cached
from dvcapp.engine.extractors.weights import NamedWeights
from dvcapp.engine.nn import vggish
from dvcapp.media.audio import sound_blocks
from dvcapp.media.probe import Media

_BATCH = 32


class Vggish:
    """What is left after the last whole patch is dropped, unless there is no whole one."""

    def __init__(self, places: Sequence[Path], device: torch.device) -> None:
        self._weights = NamedWeights("vggish", places, device)

    def extract(self, media: Media, reporter: Reporter) -> Features:
        settings = {"version": 1, "weights": self._weights.sha256, "track": media.track}
        return cached(media, "vggish", settings, lambda: self._encode(media, reporter))

    def _encode(self, media: Media, reporter: Reporter) -> Features:
        stride_us, least = STRIDES_US["vggish"], vggish.PATCH_SAMPLES + vggish.OVERLAP_SAMPLES
        pending, rows = np.zeros(0, np.float32), list[torch.Tensor]()
        for block in sound_blocks(media, vggish.RATE_HZ, 1, _BATCH * vggish.PATCH_SAMPLES):
            reporter.progress("Listening to the sound", len(rows), media.duration_us // stride_us)
            pending = np.concatenate([pending, np.nan_to_num(block[:, 0]).clip(-1, 1)])
            if not rows and len(pending) < least:
                pending = np.pad(pending, (0, least - len(pending)))
            if len(patches := vggish.log_mel(pending)):
                rows += self._weights.run(vggish.embed, torch.from_numpy(patches))
            pending = pending[len(patches) * vggish.PATCH_SAMPLES :]
        return Features(torch.stack(rows).numpy(), strided_spans(len(rows), stride_us))
