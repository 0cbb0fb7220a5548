"""Whisper, and the audio timeline: one vector of its encoder a second."""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from dvcapp.core.features import Features, second_spans
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.cache import load_or_compute
from dvcapp.engine.pretrained import LocalModel
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.probe import MediaInfo

REPOSITORY_PREFIX = "openai/whisper-"
SAMPLE_RATE_HZ, CHUNK_S = 16_000, 30


class WhisperExtractor:
    """Each row is the mean of that second's 50 outputs."""

    def __init__(self, source: LocalModel, device: torch.device) -> None:
        from transformers import WhisperFeatureExtractor  # late, as in `LocalModel.load`

        self._source = source
        self._device = device
        self.size = source.repository.removeprefix(REPOSITORY_PREFIX)
        self.network = source.load_with_transformers("WhisperForConditionalGeneration", device)
        self._log_mel = WhisperFeatureExtractor(self.network.config.num_mel_bins)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self._source.load_tokenizer()

    def token_id(self, name: str) -> int:
        if (number := self.tokenizer.token_to_id(name)) is None:
            raise self._source.damaged_error(f"it has no token {name}")
        return int(number)

    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        settings = {"version": 1, "weights": self._source.sha256, "track": media.audio_track_index}
        return load_or_compute(media, "whisper", settings, lambda: self._timeline(media, reporter))

    @torch.no_grad()
    def encode(self, samples: NDArray[np.float32]) -> Tensor:
        """Turn up to 30 s of sound into [1, 1500, width]."""
        made = self._log_mel(
            np.nan_to_num(samples), sampling_rate=SAMPLE_RATE_HZ, return_tensors="pt"
        )
        hidden: Tensor = self.network.model.encoder(made.input_features.to(self._device))[0]
        return hidden

    def _timeline(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        spans_us, rows = second_spans(media.duration_us), []
        for n, block in enumerate(
            read_audio_blocks(media, SAMPLE_RATE_HZ, 1, CHUNK_S * SAMPLE_RATE_HZ)
        ):
            reporter.progress("Listening to the sound", n * CHUNK_S, len(spans_us))
            hidden = self.encode(block[:, 0])[0]
            rows.append(hidden.unflatten(0, (CHUNK_S, -1)).mean(dim=1).cpu().numpy())
        return Features(np.concatenate(rows)[: len(spans_us)], spans_us)
