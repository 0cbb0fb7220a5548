"""A video's sound, reduced to what a timeline can draw."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dvcapp.media.audio import sound_blocks
from dvcapp.media.probe import Media

PEAKS_PER_SECOND = 100
_RATE_HZ = 16_000
_BLOCK_S = 20


def peak_blocks(media: Media) -> Iterator[NDArray[np.float32]]:
    """Yield the loudest sample of each hundredth of a second, a stretch at a time."""
    for block in sound_blocks(media, _RATE_HZ, 1, _BLOCK_S * _RATE_HZ):
        starts = np.arange(0, len(block), _RATE_HZ // PEAKS_PER_SECOND)
        yield np.maximum.reduceat(np.abs(block[:, 0]), starts)
