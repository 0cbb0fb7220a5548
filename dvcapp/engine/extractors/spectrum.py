"""The sound timeline: loudness in 24 bands, once a second."""

import numpy as np

from dvcapp.core.features import Features, second_spans
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.cache import load_or_compute
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.probe import MediaInfo

_RATE_HZ = 16_000
_BAND_STARTS_HZ = np.geomspace(60, _RATE_HZ / 2, 25)[:-1].astype(int)
_FLOOR = 1e-7  # −70 dB: anything quieter is silence


def extract(media: MediaInfo, reporter: ProgressReporter) -> Features:
    """Return decibels per band, on the same spans as the visual timeline."""
    return load_or_compute(media, "spectrum", {"version": 1}, lambda: _measure(media, reporter))


def _measure(media: MediaInfo, reporter: ProgressReporter) -> Features:
    spans_us = second_spans(media.duration_us)
    power = np.zeros((len(spans_us), len(_BAND_STARTS_HZ)), np.float32)
    blocks = read_audio_blocks(media, _RATE_HZ, 1, _RATE_HZ)
    for second, block in zip(range(len(spans_us)), blocks, strict=False):
        if second % 60 == 0:
            reporter.progress("Listening to the sound", second, len(spans_us))
        samples = np.nan_to_num(block[:, 0]) * np.hanning(len(block))
        bins = np.abs(np.fft.rfft(samples, _RATE_HZ)) ** 2  # 1 Hz each
        power[second] = np.add.reduceat(bins, _BAND_STARTS_HZ) / (len(block) * _RATE_HZ)
    return Features(10 * np.log10(power + np.float32(_FLOOR)), spans_us)
