"""BMT's visual features, from raw video: I3D on pictures plus I3D on optical flow.

The flow is OpenCV's DIS. The published features used PWC-Net, so the two are not the same.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from dvcapp.core.features import STRIDES_US, Features, strided_spans
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.cache import load_or_compute
from dvcapp.engine.extractors.weights import UserWeights
from dvcapp.engine.nn import i3d
from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import MediaInfo

_FRAME_US, _STEP, _SHORT_SIDE, _CROP = 40_000, 64, 256, 224


class I3dExtractor:
    def __init__(self, places: Sequence[Path], device: torch.device) -> None:
        self._rgb, self._flow = (UserWeights(f"i3d_{s}", places, device) for s in ("rgb", "flow"))

    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        settings = {"version": 1, "weights": [self._rgb.sha256, self._flow.sha256]}
        return load_or_compute(media, "i3d", settings, lambda: self._encode(media, reporter))

    def _encode(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        width, height = (round(side * _SHORT_SIDE / min(media.size)) for side in media.size)
        stacks, rows = frame_stacks(max(1, round(media.duration_us / _FRAME_US))), []
        with FrameReader(media) as reader:
            for done, stack in enumerate(stacks):
                reporter.progress("Watching the video", done, len(stacks))
                indices = [media.frame_index_at(n * _FRAME_US + _FRAME_US // 2) for n in stack]
                read = {n: reader.read_rgb(n, (width, height)) for n in sorted(set(indices))}
                pictures = [read[n] for n in indices]
                still = self._rgb.run(i3d.embed, _clip(np.stack(pictures[:-1])))
                rows.append(still + self._flow.run(i3d.embed, _clip(optical_flow(pictures))))
        return Features(torch.cat(rows).numpy(), strided_spans(len(rows), STRIDES_US["i3d"]))


def frame_stacks(count: int) -> list[list[int]]:
    """Return stacks of 65 frames. Leftover ones are cycled into a last stack, by BMT's rule."""
    starts = range(0, count - _STEP, _STEP)
    stacks = [list(range(start, start + _STEP + 1)) for start in starts]
    if count % (_STEP + 1) >= 13 or not stacks:
        stacks.append(np.resize(range(len(starts) * _STEP, count), _STEP + 1).tolist())
    return stacks


def optical_flow(pictures: Sequence[ImageArray]) -> NDArray[np.float32]:
    """Return each pixel's movement to the next picture, with ±20 pixels mapped to 0…255."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    greys = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures)
    fresh = np.zeros(0, np.float32)  # so that no pair starts from the last one's flow
    moves = np.stack([estimator.calc(a, b, fresh.copy()) for a, b in pairwise(greys)])
    return np.asarray(np.round(128 + 6.375 * moves.clip(-20, 20)), np.float32)


def _clip(frames: NDArray[np.uint8] | NDArray[np.float32]) -> torch.Tensor:
    top, left = ((side - _CROP) // 2 for side in frames.shape[1:3])
    centre = torch.from_numpy(frames[:, top : top + _CROP, left : left + _CROP])
    return centre.permute(3, 0, 1, 2)[None] * (2 / 255) - 1
