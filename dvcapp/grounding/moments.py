"""Choose the stretches of a video in which a sentence stands out from the rest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dvcapp.grounding.calibration import Floats

_MAX_CORE_FRAMES = 30
_SAME_LOGITS = 1.0  # a frame that scores at most this much below a moment still belongs to it


class Moment(NamedTuple):
    """A run of an index's slots, with the log-odds that it shows the sentence."""

    slots: slice
    logit: float


def best_moments(logits: Floats) -> Iterator[Moment]:
    """Yield moments that do not touch each other, the best first, given each frame's log-odds.

    A run scores the mean of its frames and of one imaginary frame at the video's own average. One
    lucky frame thus loses to several good ones. The best run then grows for as long as its
    neighbours score about as well. After the first, only runs above the average are yielded.
    """
    frame_count = len(logits)
    average = float(logits.mean())
    sums = np.concatenate([[0], np.cumsum(logits - average, dtype=np.float64)])
    lengths = np.arange(1, min(_MAX_CORE_FRAMES, frame_count) + 1)[:, np.newaxis]
    starts = np.arange(frame_count)
    stops = starts + lengths  # [lengths, starts], like the contrasts
    contrasts = (sums[np.minimum(stops, frame_count)] - sums[starts]) / (lengths + 1)
    contrasts[stops > frame_count] = -np.inf
    is_free = np.ones(frame_count, bool)
    while True:
        row, start = map(int, np.unravel_index(contrasts.argmax(), contrasts.shape))
        contrast = float(contrasts[row, start])
        if contrast <= 0 and not is_free.all():
            return
        slots = _grow(slice(start, start + row + 1), logits, is_free)
        yield Moment(slots, average + contrast)
        is_free[max(0, slots.start - 1) : slots.stop + 1] = False
        contrasts[(starts <= slots.stop) & (stops >= slots.start)] = -np.inf


def _grow(core: slice, logits: Floats, is_free: NDArray[np.bool]) -> slice:
    belongs = is_free & (logits >= logits[core].mean() - _SAME_LOGITS)
    start, stop = core.start, core.stop
    while start > 0 and belongs[start - 1]:
        start -= 1
    while stop < len(logits) and belongs[stop]:
        stop += 1
    return slice(start, stop)
