"""A video's sound, reduced to what a timeline can draw."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.time import SECOND_US
from dvcapp.media import cache
from dvcapp.media.audio import Samples, read_audio_blocks
from dvcapp.media.probe import MediaInfo

PEAKS_PER_SECOND = 100
COLUMNS_PER_SECOND = 25
_RATE_HZ = 16_000
_PART_S = 60
_WINDOW = _RATE_HZ // COLUMNS_PER_SECOND
# The first bin of each band: one bin wide at the bottom, and ever wider up to 8 kHz.
# np.unique would import numpy.ma, which slows the start.
_BAND_STARTS = np.array(sorted({*np.geomspace(12, _WINDOW / 2 + 10, 56).astype(int)})[:-1]) - 10
BAND_COUNT = len(_BAND_STARTS)
_RANGE_DB = 80


@dataclass(frozen=True, eq=False)
class WaveformChunk:
    start_s: int
    peaks: NDArray[np.float32]  # the loudest sample of each hundredth of a second
    spectrogram: NDArray[np.uint8]  # [columns, bands]; 255 is full scale


def read_waveform_chunks(media: MediaInfo) -> Iterator[WaveformChunk]:
    """Yield the sound a minute at a time, from the cache as far as it has been read before."""
    blocks: Iterator[Samples] | None = None
    for start_us in range(0, media.duration_us, _PART_S * SECOND_US):
        start_s = start_us // SECOND_US
        name = f"sound-{media.audio_track_index}-{start_s}"
        if (arrays := cache.load(media.fingerprint, name)) is not None:
            blocks = None
        else:
            blocks = blocks or read_audio_blocks(media, _RATE_HZ, 1, _PART_S * _RATE_HZ, start_us)
            if (block := next(blocks, None)) is None:  # less than one sample was left
                return
            arrays = cache.store(media.fingerprint, name, _reduced(block[:, 0]))
        yield WaveformChunk(start_s, arrays["peaks"], arrays["spectrogram"])


def _reduced(samples: NDArray[np.float32]) -> cache.Arrays:
    starts = np.arange(0, len(samples), _RATE_HZ // PEAKS_PER_SECOND)
    windows = np.pad(samples, (0, -len(samples) % _WINDOW)).reshape(-1, _WINDOW)
    bins = np.abs(np.fft.rfft(windows * np.hanning(_WINDOW).astype(np.float32))) * 4 / _WINDOW
    decibels = 20 * np.log10(np.maximum.reduceat(bins, _BAND_STARTS, axis=1) + 1e-9)
    return {
        "peaks": np.maximum.reduceat(np.abs(samples), starts),
        "spectrogram": (255 * (1 + decibels / _RANGE_DB).clip(0, 1)).astype(np.uint8),
    }
