"""The VGGish network (Hershey et al., 2017) and its log-mel input.

It gives a vector of 128 values for each patch of 0.96 s of audio.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

SAMPLE_RATE_HZ = 16_000
_WINDOW_SAMPLES = 400
_HOP_SAMPLES = 160
_FFT_SIZE = 512
_FRAMES_PER_PATCH = 96
PATCH_SAMPLES = _FRAMES_PER_PATCH * _HOP_SAMPLES
OVERLAP_SAMPLES = _WINDOW_SAMPLES - _HOP_SAMPLES  # how far a patch's last window enters the next

_MEL_BANDS = 64
_MIN_FREQUENCY_HZ = 125
_MAX_FREQUENCY_HZ = 7500
# HTK's mel scale is 1127 × ln(1 + f / 700 Hz).
_MEL_FACTOR = 1127
_MEL_BREAK_HZ = 700
_LOG_OFFSET = 0.01  # keeps the logarithm of silence finite

# The indices of the layers in torchvggish's two `nn.Sequential` modules.
_CONVOLUTION_LAYERS = (0, 3, 6, 8, 11, 13)
_LAYERS_BEFORE_POOLING = (0, 3, 8, 13)
_LINEAR_LAYERS = (0, 2, 4)


def mel_matrix() -> NDArray[np.float64]:
    """Return the mel filter bank, [FFT bins, bands]. Filters are triangular and unnormalised."""
    bin_frequencies_hz = np.linspace(0, SAMPLE_RATE_HZ / 2, _FFT_SIZE // 2 + 1)
    bin_mels = _MEL_FACTOR * np.log1p(bin_frequencies_hz / _MEL_BREAK_HZ)[:, None]
    edge_mels = _MEL_FACTOR * np.linspace(
        np.log1p(_MIN_FREQUENCY_HZ / _MEL_BREAK_HZ),
        np.log1p(_MAX_FREQUENCY_HZ / _MEL_BREAK_HZ),
        _MEL_BANDS + 2,
    )
    centre_mels = edge_mels[1:-1]
    half_width = edge_mels[1] - edge_mels[0]
    filters: NDArray[np.float64] = 1 - np.abs(bin_mels - centre_mels) / half_width
    return filters.clip(min=0)


def log_mel(samples: NDArray[np.floating]) -> NDArray[np.float32]:
    """Return the log-mel spectrogram of mono 16 kHz audio, [patches, 96 frames, 64 bands].

    Samples after the last complete patch are ignored.
    """
    patch_count = max(0, len(samples) - OVERLAP_SAMPLES) // PATCH_SAMPLES
    frame_starts = _HOP_SAMPLES * np.arange(patch_count * _FRAMES_PER_PATCH)
    frames = samples[frame_starts[:, None] + np.arange(_WINDOW_SAMPLES)]
    periodic_hann = np.hanning(_WINDOW_SAMPLES + 1)[:-1]
    magnitudes = np.abs(np.fft.rfft(frames * periodic_hann, n=_FFT_SIZE))
    spectrogram: NDArray[np.float64] = np.log(magnitudes @ mel_matrix() + _LOG_OFFSET)
    return spectrogram.reshape(patch_count, _FRAMES_PER_PATCH, _MEL_BANDS).astype(np.float32)


def embed(weights: Mapping[str, Tensor], patches: Tensor) -> Tensor:
    """Return one feature vector for each log-mel patch, [patches, width].

    `weights` has torchvggish's keys. Its optional PCA and quantisation are not applied.
    """
    hidden = patches[:, None]
    for index in _CONVOLUTION_LAYERS:
        kernel = weights[f"features.{index}.weight"]
        bias = weights[f"features.{index}.bias"]
        hidden = functional.conv2d(hidden, kernel, bias, padding=1).relu()
        if index in _LAYERS_BEFORE_POOLING:
            hidden = functional.max_pool2d(hidden, kernel_size=2)
    hidden = hidden.permute(0, 2, 3, 1).flatten(1)  # in the order time, frequency, channel
    for index in _LINEAR_LAYERS:
        matrix = weights[f"embeddings.{index}.weight"]
        bias = weights[f"embeddings.{index}.bias"]
        hidden = functional.linear(hidden, matrix, bias).relu()
    return hidden
