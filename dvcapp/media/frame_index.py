"""The index of a video's frames: their timestamps and keyframes, read from its packets.

Nothing is decoded for it. Timestamps and durations here are in ticks of the stream's time base.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dvcapp.core import limits
from dvcapp.core.errors import UserError
from dvcapp.core.time import SECOND_US
from dvcapp.media import cache
from dvcapp.media.container import COPY_AGAIN_REMEDY, demux_packets, open_container
from dvcapp.media.timestamps import (
    MISSING,
    PACKET_FIELDS,
    PacketRow,
    PacketTable,
    RepairedTimestamps,
    StreamTraits,
    holds_frame,
    repair_timestamps,
    stated_pts,
)

MAX_DURATION_US = limits.MAX_VIDEO_HOURS * 3600 * SECOND_US
_MIN_FRAMES_TO_CACHE = 20_000  # a shorter index is quick enough to build each time
_PACKETS_PER_BATCH = 250  # the limits are checked after each batch
_MAX_PLACEHOLDER_BYTES = 19  # a packet that only keeps the place of a packed B-frame


@dataclass(frozen=True, eq=False)
class FrameIndex:
    """The timestamps of a video's displayed frames and of its keyframes."""

    pts: NDArray[np.int64]  # of every displayed frame, ascending
    keyframes: NDArray[np.int64]  # [n, 2]: presentation and decoding timestamps
    last_frame_ticks: int  # the last frame's duration, or 0 if the file does not state it
    last_position: int  # of the last packet in the file, in bytes, or MISSING
    repaired: RepairedTimestamps | None  # if there is one, presentation timestamps come from it


def load_frame_index(
    path: Path, fingerprint: str, rows: Iterator[PacketRow], traits: StreamTraits, stated_count: int
) -> FrameIndex:
    """Return a video's index from the cache, or else build it by reading all of `rows`.

    `stated_count` is the number of frames according to the file's header, or 0. Raises `UserError`
    if the video is too long.
    """
    entry_name = f"index-{path.stat().st_mtime_ns}"
    arrays = cache.load(fingerprint, entry_name)
    if arrays:
        return _index_from_arrays(arrays)

    batches = _read_batches(path, rows, traits)
    first_batch = next(batches)
    if stated_count > _MIN_FRAMES_TO_CACHE:
        # Version 1 took all timestamps as they were. Its index is right if it has lost no frame,
        # and the timestamps are in the order of display.
        arrays = cache.load(fingerprint, entry_name, accept_version_1=lambda: True)
        is_complete = arrays is not None and len(arrays["pts"]) == stated_count
        if arrays and is_complete and _build_index(path, first_batch, traits).repaired is None:
            return _index_from_arrays(arrays)

    index = _build_index(path, np.concatenate([first_batch, *batches]), traits)
    if len(index.pts) > _MIN_FRAMES_TO_CACHE:
        cache.store(fingerprint, entry_name, _index_to_arrays(index))
    return index


def video_too_long_error(path: Path) -> UserError:
    limit = f"{limits.MAX_VIDEO_HOURS} hours or {limits.MAX_VIDEO_FRAMES:,} frames"
    return UserError(path, f"it is longer than the limit of {limit}", "Cut it into parts.")


def _read_batches(
    path: Path, rows: Iterator[PacketRow], traits: StreamTraits
) -> Iterator[PacketTable]:
    """Yield the rows as tables, but raise as soon as the video proves to be too long."""
    count = 0
    first_pts = MISSING
    while len(batch := np.fromiter(islice(rows, _PACKETS_PER_BATCH), PACKET_FIELDS)) > 0:
        count += len(batch)
        if count > limits.MAX_VIDEO_FRAMES:
            raise video_too_long_error(path)
        if first_pts == MISSING:
            first_pts = int(batch["pts"][0])
        if first_pts != MISSING and not traits.clock_may_jump:
            elapsed_us = (int(batch["pts"].max()) - first_pts) * traits.tick_us
            if elapsed_us > MAX_DURATION_US:
                raise video_too_long_error(path)
        yield batch


def _build_index(path: Path, packets: PacketTable, traits: StreamTraits) -> FrameIndex:
    if traits.has_packed_frames:  # the placeholder after a keyframe is flagged as a keyframe too
        packets["is_keyframe"] &= packets["size"] > _MAX_PLACEHOLDER_BYTES
    repaired = repair_timestamps(packets, traits, partial(_has_sound_in_gap, path, packets, traits))
    pts = stated_pts(packets) if repaired is None else repaired.pts
    has_frame = holds_frame(packets, traits)
    displayed = np.flatnonzero(has_frame & ~packets["is_hidden"])
    if len(displayed) == 0:
        raise UserError(path, "it has no complete frame", COPY_AGAIN_REMEDY)

    can_start = has_frame & packets["is_keyframe"]
    can_start[has_frame.argmax()] = True  # decoding can always start at the first packet
    dts = np.where(packets["dts"] == MISSING, pts, packets["dts"])
    keyframes = np.column_stack([pts[can_start], dts[can_start]])

    displayed = displayed[np.argsort(pts[displayed], kind="stable")]
    sorted_pts = pts[displayed]
    is_distinct = np.append(True, np.diff(sorted_pts) > 0)
    return FrameIndex(
        pts=sorted_pts[is_distinct],
        keyframes=keyframes[np.argsort(keyframes[:, 0], kind="stable")],
        last_frame_ticks=int(packets["duration"][displayed[-1]]),
        last_position=int(packets["position"].max()),
        repaired=repaired,
    )


def _has_sound_in_gap(
    path: Path, packets: PacketTable, traits: StreamTraits, before: int, after: int
) -> bool:
    """Return whether an MPEG stream has audio for the middle of the time between two packets."""
    start_us, end_us = packets["dts"][[before, after]] * traits.tick_us
    margin_us = (end_us - start_us) / 4
    end_position = packets["position"][: after + 1].max()
    with open_container(path) as container:
        if not container.streams.audio:
            return False
        start_position = max(0, int(packets["position"][: before + 1].max()))
        container.seek(start_position, unsupported_byte_offset=True)
        for packet in demux_packets(container, container.streams.audio[0]):
            if packet.pos is not None and packet.pos > end_position:
                break
            if packet.pts is not None:
                time_us = packet.pts * packet.time_base * SECOND_US
                if start_us + margin_us < time_us < end_us - margin_us:
                    return True
    return False


def _index_to_arrays(index: FrameIndex) -> cache.Arrays:
    arrays: cache.Arrays = {
        "pts": index.pts,
        "keyframes": index.keyframes,
        "last_ticks": np.array(index.last_frame_ticks),
        "last_position": np.array(index.last_position),
    }
    if index.repaired is not None:
        arrays["packets"] = index.repaired.packets
        arrays["packet_pts"] = index.repaired.pts
        arrays["recordings"] = index.repaired.recordings
        arrays["in_decoding_order"] = np.array(index.repaired.in_decoding_order)
    return arrays


def _index_from_arrays(arrays: cache.Arrays) -> FrameIndex:
    repaired = None
    if "packets" in arrays:
        repaired = RepairedTimestamps(
            packets=arrays["packets"],
            pts=arrays["packet_pts"],
            recordings=arrays["recordings"],
            in_decoding_order=bool(arrays["in_decoding_order"]),
        )
    return FrameIndex(
        pts=arrays["pts"],
        keyframes=arrays["keyframes"],
        last_frame_ticks=int(arrays["last_ticks"]),
        last_position=int(arrays.get("last_position", MISSING)),
        repaired=repaired,
    )
