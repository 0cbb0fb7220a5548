"""Measures the audio's loudness in 24 frequency bands, once a second, for finding boundaries."""

import numpy as np

from dvcapp.core.features import Features, second_spans
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.cache import load_or_compute
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.probe import MediaInfo

_SAMPLE_RATE_HZ = 16_000
_MONO = 1
_BLOCK_SAMPLES = _SAMPLE_RATE_HZ  # one second, so that each FFT bin is 1 Hz wide
_BAND_COUNT = 24
_BAND_STARTS_HZ = np.geomspace(60, _SAMPLE_RATE_HZ / 2, _BAND_COUNT + 1)[:-1].astype(int)
_POWER_FLOOR = 1e-7  # −70 dB: anything quieter counts as silence
_SECONDS_PER_PROGRESS_REPORT = 60


def extract(media: MediaInfo, reporter: ProgressReporter) -> Features:
    """Return each band's level in decibels, for the same one-second spans as DINOv2's features."""
    return load_or_compute(media, "spectrum", {"version": 1}, lambda: _compute(media, reporter))


def _compute(media: MediaInfo, reporter: ProgressReporter) -> Features:
    spans_us = second_spans(media.duration_us)
    power = np.zeros((len(spans_us), _BAND_COUNT), np.float32)
    blocks = read_audio_blocks(media, _SAMPLE_RATE_HZ, _MONO, _BLOCK_SAMPLES)
    for second, block in zip(range(len(spans_us)), blocks, strict=False):
        if second % _SECONDS_PER_PROGRESS_REPORT == 0:
            reporter.progress("Extracting audio features", second, len(spans_us))
        windowed = np.nan_to_num(block[:, 0]) * np.hanning(len(block))
        bin_power = np.abs(np.fft.rfft(windowed, n=_BLOCK_SAMPLES)) ** 2
        band_power = np.add.reduceat(bin_power, _BAND_STARTS_HZ)
        power[second] = band_power / (len(block) * _BLOCK_SAMPLES)
    decibels = 10 * np.log10(power + np.float32(_POWER_FLOOR))
    return Features(decibels, spans_us)
