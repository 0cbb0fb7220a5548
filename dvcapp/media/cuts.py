"""Finding shot cuts."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from dvcapp.media.frames import FrameReader, ImageArray

ANALYSIS_SIZE = (64, 36)
CONTEXT_FRAMES = 3  # frames that are needed on each side to judge a cut
_MIN_CHANGE = 8.0  # mean difference in 8-bit Lab; fades and camera noise stay below it
_CONTRAST = 2.5  # times the change between neighbouring frames; fast motion stays below it


def detect_cuts(pictures: Sequence[ImageArray]) -> list[int]:
    """Return the positions of the pictures, each of `ANALYSIS_SIZE`, that come first after a cut."""
    labs = (cv2.cvtColor(picture, cv2.COLOR_RGB2Lab) for picture in pictures)
    changes = [float(np.mean(cv2.absdiff(a, b))) for a, b in pairwise(labs)]
    found = []
    for n, change in enumerate(changes):
        around = [*changes[max(0, n - 2) : n], *changes[n + 1 : n + 3], 0.0]
        # The second largest, so that one flash or a second cut nearby does not hide this one.
        if change > max(_MIN_CHANGE, _CONTRAST * sorted(around)[-2:][0]):
            found.append(n + 1)
    return found


def nearest_cut(reader: FrameReader, time_us: int, reach_us: int) -> int | None:
    """Return the time of the first frame after the nearest cut within reach, if there is one."""
    media = reader.media
    first = max(0, media.frame_index_at(time_us - reach_us) - 2)
    stop = min(len(media.frame_times_us), media.frame_index_at(time_us + reach_us) + CONTEXT_FRAMES)
    pictures = [reader.read_rgb(index, ANALYSIS_SIZE) for index in range(first, stop)]
    cuts_us = (int(media.frame_times_us[first + n]) for n in detect_cuts(pictures))
    near_us = [cut_us for cut_us in cuts_us if abs(cut_us - time_us) <= reach_us]
    return min(near_us, key=lambda cut_us: abs(cut_us - time_us), default=None)
