"""The index of a video's frames: their timestamps and keyframes, read from its packets.

Nothing is decoded for it. Timestamps and durations here are in ticks of the stream's time base.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from av import Packet
from numpy.typing import NDArray

from dvcapp.core import limits
from dvcapp.core.errors import UserError
from dvcapp.core.time import SECOND_US
from dvcapp.media import cache

MAX_DURATION_US = limits.MAX_VIDEO_HOURS * 3600 * SECOND_US
_MIN_FRAMES_TO_CACHE = 20_000  # a shorter index is quick enough to build each time


class PacketTiming(NamedTuple):
    """What the index needs from a packet, without the packet's data."""

    pts: int | None  # None if the packet is corrupt or has no timestamp
    dts: int | None
    duration: int
    is_keyframe: bool
    is_displayed: bool  # an edit list can hide frames that must still be decoded

    @classmethod
    def from_packet(cls, packet: "Packet[Any]") -> Self:
        if packet.is_corrupt:
            pts = None
        elif packet.pts is None:
            pts = packet.dts
        else:
            pts = packet.pts
        return cls(pts, packet.dts, packet.duration or 0, packet.is_keyframe, not packet.is_discard)


@dataclass(frozen=True, eq=False)
class FrameIndex:
    """The timestamps of a video's displayed frames and of its keyframes."""

    pts: NDArray[np.int64]  # of every displayed frame, ascending
    keyframes: NDArray[np.int64]  # [n, 2]: presentation and decoding timestamps
    last_frame_ticks: int  # the last frame's duration, or 0 if the file does not state it


def load_frame_index(
    path: Path, fingerprint: str, timings: Iterable[PacketTiming], tick_us: float
) -> FrameIndex:
    """Return a video's index from the cache, or else build it by reading all of `timings`.

    Raises `UserError` if the video is too long or has no timestamps.
    """
    entry_name = f"index-{path.stat().st_mtime_ns}"
    arrays = cache.load(fingerprint, entry_name)
    if arrays:
        return FrameIndex(arrays["pts"], arrays["keyframes"], int(arrays["last_ticks"]))

    index = _build_index(path, _enforce_limits(path, timings, tick_us))
    if len(index.pts) > _MIN_FRAMES_TO_CACHE:
        arrays = {
            "pts": index.pts,
            "keyframes": index.keyframes,
            "last_ticks": np.array(index.last_frame_ticks),
        }
        cache.store(fingerprint, entry_name, arrays)
    return index


def video_too_long_error(path: Path) -> UserError:
    limit = f"{limits.MAX_VIDEO_HOURS} hours or {limits.MAX_VIDEO_FRAMES:,} frames"
    return UserError(path, f"it is longer than the limit of {limit}", "Cut it into parts.")


def _enforce_limits(
    path: Path, timings: Iterable[PacketTiming], tick_us: float
) -> Iterator[PacketTiming]:
    """Pass on the timings, but raise as soon as the video proves to be too long."""
    max_ticks = MAX_DURATION_US / tick_us
    first_pts = None
    for position, timing in enumerate(timings):
        if position >= limits.MAX_VIDEO_FRAMES:
            raise video_too_long_error(path)
        if timing.pts is not None:
            if first_pts is None:
                first_pts = timing.pts
            if timing.pts - first_pts > max_ticks:
                raise video_too_long_error(path)
        yield timing


def _build_index(path: Path, timings: Iterable[PacketTiming]) -> FrameIndex:
    durations_by_pts: dict[int, int] = {}
    keyframes: list[tuple[int, int]] = []
    for pts, dts, duration, is_keyframe, is_displayed in timings:
        if pts is None:
            continue
        if is_keyframe or not keyframes:  # decoding can always start at the first packet
            keyframes.append((pts, pts if dts is None else dts))
        if is_displayed:
            durations_by_pts[pts] = duration
    if not durations_by_pts:
        raise UserError(path, "its frames have no timestamps", "Convert it to an MP4 file.")
    sorted_pts = sorted(durations_by_pts)
    return FrameIndex(
        pts=np.array(sorted_pts, dtype=np.int64),
        keyframes=np.array(sorted(keyframes), dtype=np.int64),
        last_frame_ticks=durations_by_pts[sorted_pts[-1]],
    )
