"""Repairing timestamps that are missing, are in decoding order, or restart in mid-file.

Timestamps and durations here are in ticks of the stream's time base, unless a name says otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from av import Packet
from numpy.typing import NDArray

from dvcapp.core.time import SECOND_US

MISSING = -(2**63)  # stands for a timestamp or a position that the file does not state

PacketRow = tuple[int, int, int, int, int, bool, bool, bool]
PacketTable = NDArray[np.void]  # of PACKET_FIELDS, in the file's order
PACKET_FIELDS = np.dtype(
    [
        ("pts", np.int64),
        ("dts", np.int64),
        ("duration", np.int64),
        ("position", np.int64),  # in bytes from the start of the file
        ("size", np.int64),
        ("is_keyframe", np.bool_),
        ("is_hidden", np.bool_),  # an edit list can hide frames that must still be decoded
        ("is_corrupt", np.bool_),
    ]
)
_RECORDING_FIELDS = np.dtype(
    [
        ("first_position", np.int64),  # of its video packets
        ("last_position", np.int64),
        ("start_us", np.int64),  # on its own clock
        ("end_us", np.int64),
        ("shift_us", np.int64),  # from its own clock to that of the first recording
    ]
)

_MAX_EMPTY_FRAME_BYTES = 7  # a frame of MPEG-4 that is marked as not coded
_MAX_DRIFT_FRAMES = 3
_MAX_STEP_BACK_US = SECOND_US // 2
_MAX_GAP_US = 10 * SECOND_US  # the ffmpeg program takes a longer gap for a new clock too


@dataclass(frozen=True)
class StreamTraits:
    """What is known about a video stream's timing before its packets are read."""

    tick_us: float
    frame_ticks: int  # the duration of a frame whose packet states none
    may_reorder: bool  # the decoder may output frames in another order than that of their packets
    has_packed_frames: bool  # as in DivX and Xvid, where a B-frame shares another frame's packet
    is_bare: bool  # it is in no container, and so has no timestamps but FFmpeg's guesses
    is_interlaced: bool
    clock_may_jump: bool  # true of MPEG transport and program streams


@dataclass(frozen=True, eq=False)
class RepairedTimestamps:
    """New timestamps for the packets of a video whose own do not identify its frames."""

    packets: PacketTable  # as they are in the file
    pts: NDArray[np.int64]  # of each packet, on one clock; MISSING if it has no frame of its own
    recordings: NDArray[np.void]  # a row for each recording that was joined into the file
    in_decoding_order: bool  # `pts` has the frames' times, but not which frame has which


def describe_packet(packet: "Packet[Any]") -> PacketRow:
    """Return a packet's row of a `PacketTable`."""
    pts, dts, position = packet.pts, packet.dts, packet.pos
    return (
        MISSING if pts is None else pts,
        MISSING if dts is None else dts,
        packet.duration or 0,
        MISSING if position is None else position,
        packet.size,
        packet.is_keyframe,
        packet.is_discard,
        packet.is_corrupt,
    )


def stated_pts(packets: PacketTable) -> NDArray[np.int64]:
    """Return each packet's presentation timestamp, or else its decoding timestamp."""
    return np.where(packets["pts"] == MISSING, packets["dts"], packets["pts"])


def holds_frame(packets: PacketTable, traits: StreamTraits) -> NDArray[np.bool_]:
    """Return for each packet whether a frame is expected from it."""
    is_timed = stated_pts(packets) != MISSING
    # The two fields of an interlaced frame can come in two packets, with one timestamp.
    has_second_fields = traits.is_interlaced and bool((is_timed[1:] | is_timed[:-1]).all())
    has_frame: NDArray[np.bool_] = is_timed if has_second_fields else np.ones_like(is_timed)
    if traits.has_packed_frames and (traits.is_bare or traits.clock_may_jump):
        # In these formats FFmpeg gives each packed frame a packet, so the placeholders are spare.
        has_frame &= packets["size"] > _MAX_EMPTY_FRAME_BYTES
    # The last packet of a truncated file is incomplete. Elsewhere a corrupt packet mostly decodes,
    # and the last packet before a join is flagged as corrupt although it is whole.
    if packets["is_corrupt"][-1]:
        has_frame[-1] = False
    return has_frame


def lacks_timestamps(packets: PacketTable, is_bare: bool) -> bool:
    """Return whether some timestamps are absent, or are guesses that can differ after a seek.

    In MPEG streams, a frame that has no header of its own has neither a position nor a timestamp.
    """
    is_untimed = (stated_pts(packets) == MISSING) | (packets["position"] == MISSING)
    return is_bare or bool(is_untimed.any())


def repair_timestamps(
    packets: PacketTable, traits: StreamTraits, has_sound_in_gap: Callable[[int, int], bool]
) -> RepairedTimestamps | None:
    """Return timestamps that put all frames on one clock, or None if the file's own do that.

    `has_sound_in_gap` is given the numbers of the packets on both sides of a long gap in time.
    """
    numbers = np.flatnonzero(holds_frame(packets, traits))
    if len(numbers) == 0:
        return None
    frames = packets[numbers]
    frames["duration"][frames["duration"] <= 0] = traits.frame_ticks
    starts = _find_restarts(frames)
    if traits.clock_may_jump:
        starts |= _find_jumps(frames, traits, lambda a, b: has_sound_in_gap(numbers[a], numbers[b]))
    recordings = np.split(frames, sorted(starts))
    in_decoding_order = [_is_in_decoding_order(recording, traits) for recording in recordings]
    if len(recordings) == 1 and not in_decoding_order[0] and not frames["is_corrupt"].any():
        return None

    own_pts = [
        _ascending_pts(recording) if is_unusable else stated_pts(recording)
        for recording, is_unusable in zip(recordings, in_decoding_order, strict=True)
    ]
    joined_pts, recording_rows = _join(recordings, own_pts, traits)
    pts = np.full(len(packets), MISSING)
    pts[numbers] = joined_pts
    return RepairedTimestamps(packets, pts, recording_rows, any(in_decoding_order))


def _find_restarts(frames: PacketTable) -> set[int]:
    """Return the keyframes at which the clock goes back, which it never does in one recording."""
    pts = stated_pts(frames)
    timed = np.flatnonzero((pts != MISSING) & ~frames["is_hidden"])
    before, after = timed[:-1], timed[1:]
    dts = frames["dts"]
    # Some files flag every packet as a keyframe, even B-frames. Their decoding times still rise.
    decoding_goes_on = (dts[before] != MISSING) & (dts[after] > dts[before])
    is_restart = frames["is_keyframe"][after] & (pts[after] < pts[before]) & ~decoding_goes_on
    return set(after[is_restart].tolist())


def _find_jumps(
    frames: PacketTable, traits: StreamTraits, has_sound_in_gap: Callable[[int, int], bool]
) -> set[int]:
    """Return the frames, of any type, at which the decoding clock jumps back or far ahead."""
    timed = np.flatnonzero(frames["dts"] != MISSING)
    jumps_us = np.diff(frames["dts"][timed] - _elapsed_ticks(frames)[timed]) * traits.tick_us
    goes_back = np.diff(frames["dts"][timed]) * traits.tick_us < -_MAX_STEP_BACK_US
    jumps = set(timed[1:][goes_back].tolist())
    for gap in np.flatnonzero(jumps_us > _MAX_GAP_US):
        # If the sound goes on, the picture only stood still.
        if not has_sound_in_gap(timed[gap], timed[gap + 1]):
            jumps.add(int(timed[gap + 1]))
    return jumps


def _elapsed_ticks(frames: PacketTable) -> NDArray[np.int64]:
    """Return for each frame the total duration of those before it."""
    durations: NDArray[np.int64] = frames["duration"]
    return np.cumsum(durations) - durations


def _is_in_decoding_order(recording: PacketTable, traits: StreamTraits) -> bool:
    """Return whether a recording's timestamps may fail to say which frame is shown when."""
    if traits.has_packed_frames or lacks_timestamps(recording, traits.is_bare):
        return True
    if not traits.may_reorder:
        return False
    pts = recording["pts"]
    # With B-frames, true presentation times go up and down.
    return bool((pts == MISSING).any() or (np.diff(pts) >= 0).all())


def _ascending_pts(recording: PacketTable) -> NDArray[np.int64]:
    """Return the times at which a recording shows a frame, whichever frame that is."""
    pts = np.sort(recording["pts"])
    if pts[0] != MISSING and (np.diff(pts) > 0).all():
        return pts

    # Add up the frames' durations. A stated time can be that of a neighbouring frame, so the stated
    # times are followed only if the sum drifts further from them than that.
    clock = _elapsed_ticks(recording)
    steps = np.arange(len(recording))
    timed = np.flatnonzero((recording["dts"] != MISSING) & (recording["position"] != MISSING))
    if len(timed) > 0:
        offsets = recording["dts"][timed] - clock[timed]
        if np.ptp(offsets) > _MAX_DRIFT_FRAMES * recording["duration"].max():
            clock += np.interp(steps, timed, offsets).round().astype(np.int64)
        else:
            clock += offsets[0]
    if recording["pts"][0] != MISSING:
        clock += recording["pts"][0] - clock[0]
    strictly_ascending: NDArray[np.int64] = np.maximum.accumulate(clock - steps) + steps
    return strictly_ascending


def _join(
    recordings: list[PacketTable], own_pts: list[NDArray[np.int64]], traits: StreamTraits
) -> tuple[NDArray[np.int64], NDArray[np.void]]:
    """Start each recording where the one before ends. Return all timestamps, and a row for each."""
    shifted_pts = []
    rows = []
    next_start = int(own_pts[0].min())
    for recording, pts in zip(recordings, own_pts, strict=True):
        start = int(pts.min())
        end = int(pts.max() + recording["duration"][pts.argmax()])
        shift = next_start - start
        shifted_pts.append(pts + shift)
        next_start = end + shift

        positions = recording["position"]
        first_position = positions[(positions != MISSING).argmax()]
        times_us = [round(ticks * traits.tick_us) for ticks in (start, end, shift)]
        rows.append((first_position, positions.max(), *times_us))
    return np.concatenate(shifted_pts), np.array(rows, _RECORDING_FIELDS)
