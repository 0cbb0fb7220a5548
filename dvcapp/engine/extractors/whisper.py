"""The audio timeline: one vector of Whisper's encoder a second."""

import numpy as np
import torch

from dvcapp.core.features import Features, second_spans
from dvcapp.core.protocols import Reporter
from dvcapp.engine.cache import cached
from dvcapp.engine.pretrained import LocalModel
from dvcapp.media.audio import sound_blocks
from dvcapp.media.probe import Media

REPOSITORY = "openai/whisper-tiny"
_RATE_HZ, _CHUNK_S = 16_000, 30


class Whisper:
    """Each row is the mean of that second's 50 outputs."""

    def __init__(self, source: LocalModel, device: torch.device) -> None:
        from transformers import WhisperFeatureExtractor  # late, as in `LocalModel.load`

        self._source = source
        self._device = device
        self._network = source.load("WhisperModel", device).encoder
        self._log_mel = WhisperFeatureExtractor(self._network.config.num_mel_bins)

    def extract(self, media: Media, reporter: Reporter) -> Features:
        settings = {"version": 1, "weights": self._source.sha256, "track": media.track}
        return cached(media, "whisper", settings, lambda: self._encode(media, reporter))

    @torch.no_grad()
    def _encode(self, media: Media, reporter: Reporter) -> Features:
        spans_us, rows = second_spans(media.duration_us), []
        for n, block in enumerate(sound_blocks(media, _RATE_HZ, 1, _CHUNK_S * _RATE_HZ)):
            reporter.progress("Listening to the sound", n * _CHUNK_S, len(spans_us))
            samples = np.nan_to_num(block[:, 0])
            made = self._log_mel(samples, sampling_rate=_RATE_HZ, return_tensors="pt")
            hidden = self._network(made.input_features.to(self._device)).last_hidden_state[0]
            rows.append(hidden.unflatten(0, (_CHUNK_S, -1)).mean(dim=1).cpu().numpy())
        return Features(np.concatenate(rows)[: len(spans_us)], spans_us)
