"""Loads Whisper, and extracts audio features with its encoder."""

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

REPOSITORY_PREFIX = "openai/whisper-"  # followed by the model's size
SAMPLE_RATE_HZ = 16_000
CHUNK_S = 30  # the length of audio that the encoder reads at once
_MONO = 1


class WhisperExtractor:
    """Gives one vector for each second of audio: the mean of the encoder's 50 outputs for it.

    Transcription uses the same object's `network`, `tokenizer` and `encode`.
    """

    def __init__(self, source: LocalModel, device: torch.device) -> None:
        # transformers is slow to import, and most jobs never need it.
        from transformers import WhisperFeatureExtractor

        self._source = source
        self._device = device
        self.size = source.repository.removeprefix(REPOSITORY_PREFIX)
        self.network = source.load_with_transformers("WhisperForConditionalGeneration", device)
        self._log_mel = WhisperFeatureExtractor(self.network.config.num_mel_bins)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self._source.load_tokenizer()

    def token_id(self, token: str) -> int:
        """Return a token's id. A token that the tokenizer lacks means that the model is damaged."""
        token_id = self.tokenizer.token_to_id(token)
        if token_id is None:
            raise self._source.damaged_error(f"it has no token {token}")
        return int(token_id)

    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        settings = {"version": 1, "weights": self._source.sha256, "track": media.audio_track_index}
        return load_or_compute(media, "whisper", settings, lambda: self._compute(media, reporter))

    @torch.no_grad()
    def encode(self, samples: NDArray[np.float32]) -> Tensor:
        """Return the encoder's hidden states for up to 30 s of mono audio, [1, 1500, width]."""
        inputs = self._log_mel(
            np.nan_to_num(samples), sampling_rate=SAMPLE_RATE_HZ, return_tensors="pt"
        )
        hidden: Tensor = self.network.model.encoder(inputs.input_features.to(self._device))[0]
        return hidden

    def _compute(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        spans_us = second_spans(media.duration_us)
        chunks = read_audio_blocks(media, SAMPLE_RATE_HZ, _MONO, CHUNK_S * SAMPLE_RATE_HZ)
        rows_by_chunk = []
        for index, chunk in enumerate(chunks):
            reporter.progress("Extracting audio features", index * CHUNK_S, len(spans_us))
            hidden = self.encode(chunk[:, 0])[0]
            by_second = hidden.unflatten(0, (CHUNK_S, -1))
            rows_by_chunk.append(by_second.mean(dim=1).cpu().numpy())
        # The last chunk is padded to 30 s, so it has rows beyond the end of the video.
        return Features(np.concatenate(rows_by_chunk)[: len(spans_us)], spans_us)
