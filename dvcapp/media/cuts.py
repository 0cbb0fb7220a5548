"""Finding the shot cut nearest to a moment."""

from itertools import pairwise

import cv2
import numpy as np

from dvcapp.media.frames import FrameReader

_SIZE = (64, 36)
_MIN_CHANGE = 8.0  # mean difference in 8-bit Lab; fades and camera noise stay below it
_CONTRAST = 2.5  # times the change between neighbouring frames; fast motion stays below it


def nearest_cut(reader: FrameReader, time_us: int, reach_us: int) -> int | None:
    """Return the time of the first frame after the nearest cut within reach, if there is one."""
    media = reader.media
    first = max(0, media.index_at(time_us - reach_us) - 2)
    stop = min(len(media.times_us), media.index_at(time_us + reach_us) + 3)
    if stop - first < 2:
        return None
    pictures = [
        cv2.cvtColor(reader.picture(index, _SIZE), cv2.COLOR_RGB2Lab)
        for index in range(first, stop)
    ]
    changes = np.array([cv2.absdiff(a, b).mean() for a, b in pairwise(pictures)])
    cuts_us = []
    for n, change in enumerate(changes):
        around = np.concatenate([changes[max(0, n - 2) : n], changes[n + 1 : n + 3], [0.0]])
        cut_us = int(media.times_us[first + n + 1])
        # The second largest, so that one flash or a second cut nearby does not hide this one.
        usual = np.sort(around)[-2:][0]
        if change > max(_MIN_CHANGE, _CONTRAST * usual) and abs(cut_us - time_us) <= reach_us:
            cuts_us.append(cut_us)
    return min(cuts_us, key=lambda cut_us: abs(cut_us - time_us), default=None)
