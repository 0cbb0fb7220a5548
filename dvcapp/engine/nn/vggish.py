"""VGGish (Hershey et al., 2017): 128 numbers for each 0.96 s of sound."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

SAMPLE_RATE_HZ = 16_000
_WINDOW, _HOP, _FFT, _FRAMES, _BANDS = 400, 160, 512, 96, 64
PATCH_SAMPLES = _FRAMES * _HOP
OVERLAP_SAMPLES = _WINDOW - _HOP  # a patch's last window reaches this far into the next
_CONVOLUTIONS = {0: True, 3: True, 6: False, 8: True, 11: False, 13: True}  # pooled afterwards?
_DENSE = 0, 2, 4


def mel_matrix() -> NDArray[np.float64]:
    """Return unnormalised filters, triangular in mel from 125 to 7,500 Hz, [bins, bands]."""
    mels = 1127 * np.log1p(np.linspace(0, SAMPLE_RATE_HZ / 2, _FFT // 2 + 1) / 700)[:, None]
    edges = 1127 * np.linspace(np.log1p(125 / 700), np.log1p(7500 / 700), _BANDS + 2)
    filters: NDArray[np.float64] = 1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0])
    return filters.clip(min=0)


def log_mel(samples: NDArray[np.floating]) -> NDArray[np.float32]:
    """Cut mono 16 kHz sound into whole patches, [patches, 96, 64]."""
    count = max(0, len(samples) - OVERLAP_SAMPLES) // PATCH_SAMPLES
    frames = samples[_HOP * np.arange(count * _FRAMES)[:, None] + np.arange(_WINDOW)]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW + 1)[:-1], _FFT))
    bands: NDArray[np.float64] = np.log(magnitudes @ mel_matrix() + 0.01)
    return bands.reshape(count, _FRAMES, _BANDS).astype(np.float32)


def embed(weights: Mapping[str, Tensor], patches: Tensor) -> Tensor:
    """Run the network on weights with torchvggish's names. There is no PCA or quantisation."""
    hidden = patches[:, None]
    for n, pooled in _CONVOLUTIONS.items():
        kernel, bias = weights[f"features.{n}.weight"], weights[f"features.{n}.bias"]
        hidden = functional.conv2d(hidden, kernel, bias, padding=1).relu()
        hidden = functional.max_pool2d(hidden, 2) if pooled else hidden
    hidden = hidden.permute(0, 2, 3, 1).flatten(1)  # time, frequency, channel
    for n in _DENSE:
        matrix, bias = weights[f"embeddings.{n}.weight"], weights[f"embeddings.{n}.bias"]
        hidden = functional.linear(hidden, matrix, bias).relu()
    return hidden
