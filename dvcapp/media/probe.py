"""Probing a video file for its frame times, size, rotation, audio tracks and fingerprint."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from av import Packet, VideoFrame
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream
from numpy.typing import NDArray

from dvcapp.core import limits
from dvcapp.core.errors import UserError
from dvcapp.core.time import SECOND_US, Span, format_timestamp
from dvcapp.media.container import COPY_AGAIN_REMEDY, decode_packets, demux_packets, open_container
from dvcapp.media.frame_index import (
    MAX_DURATION_US,
    PacketTiming,
    load_frame_index,
    video_too_long_error,
)

_FINGERPRINT_SAMPLE_BYTES = 2**20
_FINGERPRINT_LENGTH = 32  # in hex digits
_SNAP_TOLERANCE_US = 500  # files and people give times to the nearest millisecond
_DEFAULT_FRAME_INTERVAL_US = SECOND_US // 25  # assumed for a video of a single frame
# A video counts as truncated if it is shorter than its header says by more than both of these.
_TRUNCATION_TOLERANCE_US = SECOND_US
_TRUNCATION_TOLERANCE_FRAMES = 3


@dataclass(frozen=True)
class AudioTrack:
    """One of a video's audio streams."""

    stream_index: int  # among all the file's streams
    title: str


@dataclass(frozen=True, eq=False)
class MediaInfo:
    """What is known about a readable video file.

    The frame times come from the file's packets, because its header can be wrong.
    """

    path: Path
    fingerprint: str
    size: tuple[int, int]  # width and height as displayed
    quarter_turns: int  # the anticlockwise rotation that makes a decoded frame upright
    audio_tracks: tuple[AudioTrack, ...]
    audio_track_index: int  # the selected track, as an index into `audio_tracks`
    duration_us: int
    origin_us: int  # the file's own timestamp of the first displayed frame
    frame_times_us: NDArray[np.int64]  # of every frame, ascending from 0
    pts: NDArray[np.int64]  # of every frame, in the stream's time base
    keyframes: NDArray[np.int64]  # [n, 2]: presentation and decoding timestamps
    warning: str | None  # for the user, if the file is truncated

    @property
    def has_audio(self) -> bool:
        return bool(self.audio_tracks)

    def frame_index_at(self, time_us: int) -> int:
        """Return the index of the frame that is displayed at `time_us`."""
        return max(0, int(np.searchsorted(self.frame_times_us, time_us, side="right")) - 1)

    def frame_span(self, index: int) -> Span:
        """Return the span during which a frame is displayed."""
        is_last = index + 1 == len(self.frame_times_us)
        end_us = self.duration_us if is_last else int(self.frame_times_us[index + 1])
        return Span(int(self.frame_times_us[index]), end_us)

    def snap_to_frame_boundary(self, time_us: int) -> int:
        """Return the frame boundary within half a millisecond of a time, or else the time itself.

        That undoes the rounding of a frame's time to milliseconds.
        """
        frame = self.frame_span(self.frame_index_at(time_us))
        if abs(frame.start_us - time_us) <= _SNAP_TOLERANCE_US:
            return frame.start_us
        if abs(frame.end_us - time_us) <= _SNAP_TOLERANCE_US:
            return frame.end_us
        return time_us


def probe(path: Path) -> MediaInfo:
    """Index a video file, decoding only one frame. Raises `UserError` if it cannot be shown."""
    media, _ = probe_with_frame(path)
    return media


def probe_with_frame(path: Path) -> tuple[MediaInfo, VideoFrame | None]:
    """Probe a video file, and also return its first frame if that is the one that was decoded."""
    with open_container(path) as container:
        stream = find_video_stream(container, path)
        _check_frame_size(path, stream.codec_context.width, stream.codec_context.height)

        # The packets that go into decoding a frame are needed for the index too. Their timings
        # are kept, because opening the file again would cost another decode.
        packets = demux_packets(container, stream)
        first_timings: list[PacketTiming] = []
        frame = _decode_one_frame(path, stream, _record_timings(packets, first_timings))
        quarter_turns = round(frame.rotation / 90) % 4
        width, height = _display_size(stream, frame, quarter_turns)
        _check_frame_size(path, width, height)

        file_fingerprint = fingerprint(path)
        tick_us = float((stream.time_base or 1) * SECOND_US)
        timings = chain(first_timings, map(PacketTiming.from_packet, packets))
        index = load_frame_index(path, file_fingerprint, timings, tick_us)
        first_pts = int(index.pts[0])
        frame_times_us = np.round((index.pts - first_pts) * tick_us).astype(np.int64)
        interval_us = _median_frame_interval_us(frame_times_us)
        last_frame_us = max(round(index.last_frame_ticks * tick_us), interval_us)
        duration_us = int(frame_times_us[-1]) + last_frame_us
        if duration_us > MAX_DURATION_US:
            raise video_too_long_error(path)

        audio_tracks, default_track_index = _find_audio_tracks(container)
        stated_duration_us = _stated_duration_us(container, stream)
        media = MediaInfo(
            path=path,
            fingerprint=file_fingerprint,
            size=(width, height),
            quarter_turns=quarter_turns,
            audio_tracks=audio_tracks,
            audio_track_index=default_track_index,
            duration_us=duration_us,
            origin_us=round(first_pts * tick_us),
            frame_times_us=frame_times_us,
            pts=index.pts,
            keyframes=index.keyframes,
            warning=_truncation_warning(path, duration_us, stated_duration_us, interval_us),
        )
        first_frame = frame if frame.pts == first_pts else None
        return media, first_frame


def find_video_stream(container: InputContainer, path: Path) -> VideoStream:
    """Return the first video stream that is not cover art. Raises `UserError` if there is none."""
    streams = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic
    ]
    if not streams:
        raise UserError(path, "it has no video stream", "Choose a video file, such as an MP4.")
    if streams[0].codec_context is None:
        raise UserError(path, "its video codec is not supported", "Convert it to H.264.")
    return streams[0]


def fingerprint(path: Path) -> str:
    """Return a hash of a file's size and of a megabyte from its start, middle and end.

    That tells videos apart without reading gigabytes. Projects store it, so it must not change.
    """
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in (0, size // 2, max(0, size - _FINGERPRINT_SAMPLE_BYTES)):
            file.seek(offset)
            digest.update(file.read(_FINGERPRINT_SAMPLE_BYTES))
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]


def _check_frame_size(path: Path, width: int, height: int) -> None:
    if width * height > limits.MAX_FRAME_PIXELS:
        limit = f"{limits.MAX_FRAME_PIXELS // 10**6} million pixels"
        cause = f"its frames are {width:,} × {height:,}, and the limit is {limit}"
        raise UserError(path, cause, "Scale it down.")


def _record_timings(
    packets: Iterator["Packet[Any]"], timings: list[PacketTiming]
) -> Iterator["Packet[Any]"]:
    """Pass on packets, and append the timing of each to `timings`."""
    for packet in packets:
        timings.append(PacketTiming.from_packet(packet))
        yield packet


def _decode_one_frame(
    path: Path, stream: VideoStream, packets: Iterator["Packet[Any]"]
) -> VideoFrame:
    """Return the first frame that can be decoded.

    The first packet is tried on its own, because a decoder otherwise waits for several.
    """
    first_packet = list(islice(packets, 1))  # empty if the stream has none
    frame: VideoFrame | None = next(decode_packets(stream, iter(first_packet)), None)
    if frame is None:
        stream.codec_context.flush_buffers()
        frame = next(decode_packets(stream, chain(first_packet, packets)), None)
    if frame is None:
        codec = stream.codec_context.name
        cause = f"none of its {codec} frames can be decoded, so it is cut short or damaged"
        raise UserError(path, cause, COPY_AGAIN_REMEDY)
    return frame


def _display_size(stream: VideoStream, frame: VideoFrame, quarter_turns: int) -> tuple[int, int]:
    """Return a frame's width and height after making its pixels square and rotating it."""
    width = frame.width
    if stream.sample_aspect_ratio:
        width = round(width * stream.sample_aspect_ratio)
    if quarter_turns % 2 == 1:
        return frame.height, width
    return width, frame.height


def _median_frame_interval_us(frame_times_us: NDArray[np.int64]) -> int:
    if len(frame_times_us) < 2:
        return _DEFAULT_FRAME_INTERVAL_US
    intervals_us = np.sort(np.diff(frame_times_us))  # np.median would import numpy.ma, slowly
    return int(intervals_us[(len(intervals_us) - 1) // 2])


def _find_audio_tracks(container: InputContainer) -> tuple[tuple[AudioTrack, ...], int]:
    """Return the audio tracks that can be decoded, and the index of the file's default one."""
    streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
    tracks = tuple(
        AudioTrack(stream.index, _track_title(number, stream))
        for number, stream in enumerate(streams, start=1)
    )
    default_indices = (
        index for index, stream in enumerate(streams) if stream.disposition & Disposition.default
    )
    return tracks, next(default_indices, 0)


def _track_title(number: int, stream: AudioStream) -> str:
    language = None if stream.language == "und" else stream.language  # "undetermined"
    details = [stream.metadata.get("title"), language, stream.codec_context.layout.name]
    return f"Track {number} ({', '.join(detail for detail in details if detail)})"


def _stated_duration_us(container: InputContainer, stream: VideoStream) -> int:
    """Return the video stream's duration according to the file's header, or 0 if it has none."""
    if container.format.name == "avi" and stream.average_rate:
        return round(stream.frames / stream.average_rate * SECOND_US)
    if stream.duration and stream.time_base:
        return round(stream.duration * stream.time_base * SECOND_US)
    try:  # Matroska and WebM state the time at which the stream ends in a tag
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        end_us = round((hours * 3600 + minutes * 60 + seconds) * SECOND_US)
    except (KeyError, ValueError, OverflowError):
        return container.duration or 0
    return end_us - (container.start_time or 0)


def _truncation_warning(
    path: Path, duration_us: int, stated_duration_us: int, frame_interval_us: int
) -> str | None:
    tolerance_us = max(_TRUNCATION_TOLERANCE_US, _TRUNCATION_TOLERANCE_FRAMES * frame_interval_us)
    if duration_us >= stated_duration_us - tolerance_us:
        return None
    cause = (
        f"the video ends at {format_timestamp(duration_us)} instead of "
        f"{format_timestamp(stated_duration_us)}, so the file seems to be cut short. Only the part "
        "that is there is used"
    )
    return str(UserError(path, cause, "Copy or download it again to get the rest."))
