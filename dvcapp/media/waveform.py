"""The waveform and spectrogram of a video's audio, at the resolution that the timeline draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.time import SECOND_US
from dvcapp.media import cache, old_caches
from dvcapp.media.audio import Samples, read_audio_blocks
from dvcapp.media.probe import MediaInfo

PEAKS_PER_SECOND = 100
COLUMNS_PER_SECOND = 25  # of the spectrogram

_SAMPLE_RATE_HZ = 16_000
_CHUNK_S = 60
_WINDOW_SAMPLES = _SAMPLE_RATE_HZ // COLUMNS_PER_SECOND
_DYNAMIC_RANGE_DB = 80
_MIN_AMPLITUDE = 1e-9  # keeps the logarithm of silence finite


def _band_start_bins() -> NDArray[np.int64]:
    """Return the first FFT bin of each band of the spectrogram.

    The lowest bands are one bin wide, and they get wider up to 8 kHz, much as on the mel scale.
    """
    first_bin = 2
    nyquist_bin = _WINDOW_SAMPLES / 2
    shift = 10  # spacing the shifted bins geometrically makes the low end nearly linear
    edges = np.geomspace(first_bin + shift, nyquist_bin + shift, num=56).astype(int) - shift
    distinct_edges = sorted(set(edges))  # np.unique would import numpy.ma, which slows the start
    return np.array(distinct_edges[:-1])


_BAND_START_BINS = _band_start_bins()
BAND_COUNT = len(_BAND_START_BINS)


@dataclass(frozen=True, eq=False)
class WaveformChunk:
    """The waveform and spectrogram of up to a minute of audio."""

    start_s: int
    peaks: NDArray[np.float32]  # the largest absolute sample in each hundredth of a second
    spectrogram: NDArray[np.uint8]  # [columns, bands]; 255 is full scale, and 0 is 80 dB below


def read_waveform_chunks(media: MediaInfo) -> Iterator[WaveformChunk]:
    """Yield the audio's chunks in order. Those in the cache are not decoded again."""
    accept_version_1 = partial(old_caches.sound_is_unchanged, media)
    blocks: Iterator[Samples] | None = None
    for start_us in range(0, media.duration_us, _CHUNK_S * SECOND_US):
        start_s = start_us // SECOND_US
        entry_name = f"sound-{media.audio_track_index}-{start_s}"
        arrays = cache.load(media.fingerprint, entry_name, accept_version_1)
        if arrays is not None:
            blocks = None  # the decoder has fallen behind, so the next miss must start a new one
        else:
            if blocks is None:
                blocks = read_audio_blocks(
                    media,
                    rate_hz=_SAMPLE_RATE_HZ,
                    channels=1,
                    block_size=_CHUNK_S * _SAMPLE_RATE_HZ,
                    start_us=start_us,
                )
            block = next(blocks, None)
            if block is None:  # less than one sample was left
                return
            mono = block[:, 0]
            arrays = {"peaks": _peaks(mono), "spectrogram": _spectrogram(mono)}
            cache.store(media.fingerprint, entry_name, arrays)
        yield WaveformChunk(start_s, peaks=arrays["peaks"], spectrogram=arrays["spectrogram"])


def _peaks(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    starts = np.arange(0, len(samples), _SAMPLE_RATE_HZ // PEAKS_PER_SECOND)
    return np.maximum.reduceat(np.abs(samples), starts)


def _spectrogram(samples: NDArray[np.float32]) -> NDArray[np.uint8]:
    padding = -len(samples) % _WINDOW_SAMPLES
    windows = np.pad(samples, (0, padding)).reshape(-1, _WINDOW_SAMPLES)  # [columns, samples]
    hann = np.hanning(_WINDOW_SAMPLES).astype(np.float32)
    # A full-scale sine gets the amplitude 1: the Hann window halves it, as does the one-sided FFT.
    amplitudes = np.abs(np.fft.rfft(windows * hann)) * 4 / _WINDOW_SAMPLES  # [columns, bins]
    bands = np.maximum.reduceat(amplitudes, _BAND_START_BINS, axis=1)
    decibels = 20 * np.log10(bands + _MIN_AMPLITUDE)
    levels = (1 + decibels / _DYNAMIC_RANGE_DB).clip(0, 1)
    return np.asarray(255 * levels).astype(np.uint8)
