"""Extracts BMT's visual features from a video: the sum of I3D on RGB frames and on optical flow.

The flow is OpenCV's DIS. The published features used PWC-Net, so these are not the same as those.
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

_FRAME_US = 40_000  # the video is resampled to 25 frames a second
_STRIDE_FRAMES = 64
_STACK_FRAMES = _STRIDE_FRAMES + 1  # 64 flow fields need 65 frames
_MIN_LEFTOVER_FRAMES = 13
_SHORT_SIDE_PIXELS = 256
_CROP_PIXELS = 224
_MAX_FLOW_PIXELS = 20


class I3dExtractor:
    """Gives one I3D vector for each 2.56 s of video."""

    def __init__(self, weight_paths: Sequence[Path], device: torch.device) -> None:
        self._rgb_weights = UserWeights("i3d_rgb", weight_paths, device)
        self._flow_weights = UserWeights("i3d_flow", weight_paths, device)

    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        settings = {"version": 1, "weights": [self._rgb_weights.sha256, self._flow_weights.sha256]}
        return load_or_compute(media, "i3d", settings, lambda: self._compute(media, reporter))

    def _compute(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        width, height = (round(side * _SHORT_SIDE_PIXELS / min(media.size)) for side in media.size)
        stacks = frame_stacks(max(1, round(media.duration_us / _FRAME_US)))
        rows = []
        with FrameReader(media) as reader:
            for done, stack in enumerate(stacks):
                reporter.progress("Extracting visual features", done, len(stacks))
                times_us = [frame * _FRAME_US + _FRAME_US // 2 for frame in stack]
                indices = [media.frame_index_at(time_us) for time_us in times_us]
                # Each source frame is decoded once, in order, even if the stack repeats it.
                decoded = {
                    index: reader.read_rgb(index, (width, height)) for index in sorted(set(indices))
                }
                rows.append(self._embed_stack([decoded[index] for index in indices]))
        return Features(torch.cat(rows).numpy(), strided_spans(len(rows), STRIDES_US["i3d"]))

    def _embed_stack(self, frames: Sequence[ImageArray]) -> torch.Tensor:
        rgb = self._rgb_weights.run(i3d.embed, _to_network_input(np.stack(frames[:-1])))
        flow = self._flow_weights.run(i3d.embed, _to_network_input(optical_flow(frames)))
        return rgb + flow


def frame_stacks(frame_count: int) -> list[list[int]]:
    """Return the frame numbers of each stack of 65, where neighbouring stacks share one frame.

    By BMT's rule, if `frame_count` modulo 65 is at least 13, the leftover frames are repeated to
    fill one more stack. A video that is shorter than one stack is filled in the same way.
    """
    starts = range(0, frame_count - _STRIDE_FRAMES, _STRIDE_FRAMES)
    stacks = [list(range(start, start + _STACK_FRAMES)) for start in starts]
    if not stacks or frame_count % _STACK_FRAMES >= _MIN_LEFTOVER_FRAMES:
        leftover = range(len(starts) * _STRIDE_FRAMES, frame_count)
        stacks.append(np.resize(leftover, _STACK_FRAMES).tolist())
    return stacks


def optical_flow(frames: Sequence[ImageArray]) -> NDArray[np.float32]:
    """Return the flow from each frame to the next, [frames − 1, height, width, 2].

    Movements of −20 to 20 pixels are mapped to the range of 8-bit pixel values, around 128.
    """
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    grey_frames = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames)
    fields = []
    for before, after in pairwise(grey_frames):
        no_initial_flow = np.zeros(0, np.float32)  # or DIS would start from the previous result
        fields.append(estimator.calc(before, after, no_initial_flow))
    flow = np.stack(fields).clip(-_MAX_FLOW_PIXELS, _MAX_FLOW_PIXELS)
    levels_per_pixel = 255 / (2 * _MAX_FLOW_PIXELS)
    return np.asarray(np.round(128 + levels_per_pixel * flow), np.float32)


def _to_network_input(frames: NDArray[np.uint8] | NDArray[np.float32]) -> torch.Tensor:
    """Centre-crop frames in 0…255 and scale them to −1…1: [1, channels, frames, 224, 224]."""
    top = (frames.shape[1] - _CROP_PIXELS) // 2
    left = (frames.shape[2] - _CROP_PIXELS) // 2
    cropped = torch.from_numpy(frames[:, top : top + _CROP_PIXELS, left : left + _CROP_PIXELS])
    return cropped.permute(3, 0, 1, 2)[None] * (2 / 255) - 1
