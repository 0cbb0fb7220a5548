"""Detecting shot cuts from the difference between consecutive frames."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from dvcapp.media.frames import FrameReader, ImageArray

ANALYSIS_SIZE = (64, 36)  # the width and height to which frames are scaled
_NEIGHBOURS = 2  # a difference is compared with this many others on each side of it
CONTEXT_FRAMES = _NEIGHBOURS + 1  # the frames that are needed on each side of a cut

_MIN_DIFFERENCE = 8.0  # the mean in 8-bit Lab; fades and camera noise stay below it
_MIN_RATIO = 2.5  # to the neighbouring differences; fast motion stays below it


def detect_cuts(frames: Sequence[ImageArray]) -> list[int]:
    """Return the positions of the frames that start a new shot.

    The frames are consecutive, in RGB and of `ANALYSIS_SIZE`.
    """
    lab_frames = (cv2.cvtColor(frame, cv2.COLOR_RGB2Lab) for frame in frames)
    differences = [float(np.mean(cv2.absdiff(a, b))) for a, b in pairwise(lab_frames)]
    positions = []
    for position, difference in enumerate(differences):
        before = differences[max(0, position - _NEIGHBOURS) : position]
        after = differences[position + 1 : position + 1 + _NEIGHBOURS]
        # The largest neighbour is ignored, so that one flash or a second cut does not hide this.
        baseline = _second_largest(before + after)
        if difference > max(_MIN_DIFFERENCE, _MIN_RATIO * baseline):
            positions.append(position + 1)
    return positions


def nearest_cut(reader: FrameReader, time_us: int, max_distance_us: int) -> int | None:
    """Return the time of the cut nearest to `time_us`, or None if none is near enough.

    The time of a cut is that of the first frame after it.
    """
    media = reader.media
    first = max(0, media.frame_index_at(time_us - max_distance_us) - _NEIGHBOURS)
    stop = media.frame_index_at(time_us + max_distance_us) + CONTEXT_FRAMES
    stop = min(stop, len(media.frame_times_us))
    frames = [reader.read_rgb(index, ANALYSIS_SIZE) for index in range(first, stop)]
    cuts_us = [int(media.frame_times_us[first + position]) for position in detect_cuts(frames)]
    nearby_us = [cut_us for cut_us in cuts_us if abs(cut_us - time_us) <= max_distance_us]
    return min(nearby_us, key=lambda cut_us: abs(cut_us - time_us), default=None)


def _second_largest(values: list[float]) -> float:
    return sorted(values)[-2] if len(values) >= 2 else 0.0
