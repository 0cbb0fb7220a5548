"""Probing a video file for its frame times, display format, audio tracks and fingerprint."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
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
from dvcapp.core.excerpts import Excerpt, excerpt_of, file_of, with_excerpt
from dvcapp.core.time import SECOND_US, Span, format_timestamp
from dvcapp.media.container import (
    COPY_AGAIN_REMEDY,
    decode_packets,
    demux_packets,
    is_bare_stream,
    open_container,
)
from dvcapp.media.frame_index import MAX_DURATION_US, load_frame_index, video_too_long_error
from dvcapp.media.picture import DisplayFormat, PixelAspect
from dvcapp.media.timestamps import (
    MISSING,
    PacketRow,
    RepairedTimestamps,
    StreamTraits,
    describe_packet,
)

_FINGERPRINT_SAMPLE_BYTES = 2**20
_FINGERPRINT_LENGTH = 32  # in hex digits
_SNAP_TOLERANCE_US = 500  # files and people give times to the nearest millisecond
_DEFAULT_FRAME_INTERVAL_US = SECOND_US // 25  # assumed for a video of a single frame
# A video counts as truncated if it is shorter than its header says by more than both of these.
_TRUNCATION_TOLERANCE_US = SECOND_US
_TRUNCATION_TOLERANCE_FRAMES = 3

_PACKED_FRAMES_MARK = re.compile(rb"DivX\d+(b|Build)\d+p")  # Xvid writes it too
# How a file of each of these formats begins. FFmpeg may stop where a second one is appended.
_FILE_SIGNATURES = {
    "mov": re.compile(rb"\x00\x00\x00[\x10-\x40]ftyp(iso|mp4|qt |M4V|3gp|avc|XAV|MSN)"),
    "avi": re.compile(rb"AVI LIST....hdrl", re.DOTALL),
    "matroska": re.compile(rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81", re.DOTALL),
    "flv": re.compile(rb"FLV\x01.\x00\x00\x00\x09", re.DOTALL),
    "ogg": re.compile(rb"OggS\x00\x02\x00{8}"),
    "asf": re.compile(rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11"),
}
# A transport stream has no signature. It counts as going on, under another stream id, if it has
# more video packets after the end than another channel of the same broadcast would.
_MPEG_VIDEO_PACKET_START = b"\x00\x00\x01\xe0"
_MAX_TRAILING_VIDEO_PACKETS = 25
_SIGNATURE_SEARCH_BYTES = 16 * 2**20  # room for the last frame, and for an index after it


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
    file_size: int  # in bytes, when it was probed
    modified_ns: int  # likewise
    display: DisplayFormat
    is_interlaced: bool  # true of its first frame; each frame is treated by its own flag
    audio_tracks: tuple[AudioTrack, ...]
    audio_track_index: int  # the selected track, as an index into `audio_tracks`
    duration_us: int
    origin_us: int  # the file's own timestamp of the first displayed frame
    frame_times_us: NDArray[np.int64]  # of every frame, ascending from 0
    pts: NDArray[np.int64]  # of every frame, in the stream's time base
    keyframes: NDArray[np.int64]  # [n, 2]: presentation and decoding timestamps
    repaired: RepairedTimestamps | None  # None if the file's own timestamps identify its frames
    warning: str | None  # for the user, if a part of the video is missing

    @property
    def size(self) -> tuple[int, int]:
        """The width and height as displayed."""
        return self.display.size

    @property
    def is_joined(self) -> bool:
        """Whether the file holds several recordings, each with a clock of its own."""
        return self.repaired is not None and len(self.repaired.recordings) > 1

    @property
    def is_excerpt(self) -> bool:
        """Whether the video is only a part of its file."""
        return excerpt_of(self.path) is not None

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

    def is_up_to_date(self) -> bool:
        """Return whether the file has the size and the date that it had when it was probed."""
        try:
            status = file_of(self.path).stat()
        except OSError:
            return False
        return (status.st_size, status.st_mtime_ns) == (self.file_size, self.modified_ns)

    def check_still_whole(self) -> None:
        """Raise `UserError` if the file has been cut short or overwritten since it was probed.

        A file that has only grown, as during a download, still has everything that was indexed.
        """
        try:
            if self.is_up_to_date() or file_of(self.path).stat().st_size > self.file_size:
                return
            if fingerprint(self.path) == self.fingerprint:
                return
        except OSError:  # a file that was moved or deleted can still be read while it is open
            return
        raise cut_short_error(self.path)


def cut_short_error(path: Path) -> UserError:
    cause = "the file was cut short or overwritten while it was in use"
    return UserError(path, cause, "Open or draft it again once it is whole.")


def probe(path: Path) -> MediaInfo:
    """Index a video file, decoding only one frame. Raises `UserError` if it cannot be shown."""
    media, _ = probe_with_frame(path)
    return media


def probe_with_frame(path: Path) -> tuple[MediaInfo, VideoFrame | None]:
    """Probe a video file, and also return its first frame if that is ready to be shown."""
    if excerpt := excerpt_of(path):
        return _probe_excerpt(file_of(path), excerpt), None
    with open_container(path) as container:
        status = path.stat()
        stream = find_video_stream(container, path)
        _check_frame_size(path, stream.codec_context.width, stream.codec_context.height)
        pixel_aspect = PixelAspect(stream)

        # The packets that go into decoding a frame are needed for the index too. Their rows are
        # kept, because opening the file again would cost another decode.
        packets = demux_packets(container, stream)
        first_packet = list(islice(packets, 1))  # empty if the stream has none
        first_rows = [describe_packet(packet) for packet in first_packet]
        frame = _decode_one_frame(path, stream, first_packet, _record_rows(packets, first_rows))
        display = DisplayFormat.from_frame(frame, pixel_aspect.of(frame))
        _check_frame_size(path, *display.size)

        file_fingerprint = fingerprint(path)
        traits = _stream_traits(container, stream, first_packet[0], frame)
        rows = chain(first_rows, map(describe_packet, packets))
        index = load_frame_index(path, file_fingerprint, rows, traits, stream.frames)
        first_pts = int(index.pts[0])
        if (int(index.pts[-1]) - first_pts) * traits.tick_us > MAX_DURATION_US:
            raise video_too_long_error(path)  # before times that large can overflow
        frame_times_us = np.round((index.pts - first_pts) * traits.tick_us).astype(np.int64)
        interval_us = _median_frame_interval_us(frame_times_us)
        last_frame_us = max(round(index.last_frame_ticks * traits.tick_us), interval_us)
        duration_us = int(frame_times_us[-1]) + last_frame_us
        if duration_us > MAX_DURATION_US:
            raise video_too_long_error(path)

        audio_tracks, default_track_index = _find_audio_tracks(container)
        media = MediaInfo(
            path=path,
            fingerprint=file_fingerprint,
            file_size=status.st_size,
            modified_ns=status.st_mtime_ns,
            display=display,
            is_interlaced=traits.is_interlaced,
            audio_tracks=audio_tracks,
            audio_track_index=default_track_index,
            duration_us=duration_us,
            origin_us=round(first_pts * traits.tick_us),
            frame_times_us=frame_times_us,
            pts=index.pts,
            keyframes=index.keyframes,
            repaired=index.repaired,
            warning=_appended_file_warning(path, container, index.last_position),
        )
        if media.warning is None and not media.is_joined:  # no header states a joined duration
            stated_duration_us = _stated_duration_us(container, stream)
            warning = _truncation_warning(path, duration_us, stated_duration_us, interval_us)
            media = replace(media, warning=warning)
        is_ready = frame.pts == first_pts and not traits.is_interlaced
        return media, frame if is_ready else None


def _probe_excerpt(file: Path, excerpt: Excerpt) -> MediaInfo:
    """Return a file's index, narrowed to the frames of an excerpt."""
    try:
        status = file.stat()
        whole = _probe_shared_file(file, status.st_size, status.st_mtime_ns)
    except OSError:
        whole = probe(file)  # this explains why it cannot be read
    # The excerpt's times are sums of rounded durations, so each stands for the nearest frame.
    tolerance_us = _median_frame_interval_us(whole.frame_times_us) // 2
    start_us = excerpt.span.start_us - whole.origin_us
    end_us = excerpt.span.end_us - whole.origin_us
    first, stop = whole.frame_times_us.searchsorted(
        [start_us - tolerance_us, end_us - tolerance_us]
    )
    if first >= stop:
        raise UserError(file, f"it has no frame of {excerpt.name}", COPY_AGAIN_REMEDY)
    offset_us = int(whole.frame_times_us[first])
    duration_us = whole.frame_span(int(stop) - 1).end_us - offset_us
    warning = None
    if abs(excerpt.span.length_us - duration_us) <= tolerance_us:
        duration_us = excerpt.span.length_us
    elif end_us > whole.duration_us + _TRUNCATION_TOLERANCE_US:
        warning = str(UserError(file, f"it ends before {excerpt.name} does", COPY_AGAIN_REMEDY))
    return replace(
        whole,
        path=with_excerpt(file, excerpt),
        fingerprint=whole.fingerprint + excerpt.fragment,
        duration_us=duration_us,
        origin_us=whole.origin_us + offset_us,
        frame_times_us=whole.frame_times_us[first:stop] - offset_us,
        pts=whole.pts[first:stop],
        warning=warning,
    )


@lru_cache(maxsize=2)  # the excerpts of a file are opened one after another
def _probe_shared_file(file: Path, size: int, modified_ns: int) -> MediaInfo:
    """Probe a file. Its size and time are given so that a changed file is probed again."""
    return probe(file)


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
    if excerpt := excerpt_of(path):
        return fingerprint(file_of(path)) + excerpt.fragment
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


def _record_rows(
    packets: Iterator["Packet[Any]"], rows: list[PacketRow]
) -> Iterator["Packet[Any]"]:
    """Pass on packets, and append the description of each to `rows`."""
    for packet in packets:
        rows.append(describe_packet(packet))
        yield packet


def _decode_one_frame(
    path: Path,
    stream: VideoStream,
    first_packet: list["Packet[Any]"],
    later_packets: Iterator["Packet[Any]"],
) -> VideoFrame:
    """Return the first frame that can be decoded.

    The first packet is tried on its own, because a decoder otherwise waits for several.
    """
    frame: VideoFrame | None = next(decode_packets(stream, iter(first_packet)), None)
    if frame is None:
        stream.codec_context.flush_buffers()
        frame = next(decode_packets(stream, chain(first_packet, later_packets)), None)
    if frame is None:
        codec = stream.codec_context.name
        cause = f"none of its {codec} frames can be decoded, so it is cut short or damaged"
        raise UserError(path, cause, COPY_AGAIN_REMEDY)
    return frame


def _stream_traits(
    container: InputContainer, stream: VideoStream, first_packet: "Packet[Any]", frame: VideoFrame
) -> StreamTraits:
    codec = stream.codec_context
    tick_us = float((stream.time_base or 1) * SECOND_US)
    rate = stream.guessed_rate
    interval_us = float(SECOND_US / rate) if rate else _DEFAULT_FRAME_INTERVAL_US
    has_packed_frames = False
    if codec.name == "mpeg4":
        headers = (codec.extradata or b"") + bytes(first_packet)
        has_packed_frames = _PACKED_FRAMES_MARK.search(headers) is not None
    # H.264 need not announce its B-frames, and AVI never has presentation timestamps.
    is_h264_in_avi = codec.name == "h264" and container.format.name == "avi"
    return StreamTraits(
        tick_us=tick_us,
        frame_ticks=max(1, round(interval_us / tick_us)),
        may_reorder=codec.has_b_frames or is_h264_in_avi,
        has_packed_frames=has_packed_frames,
        is_bare=is_bare_stream(container),
        is_interlaced=frame.interlaced_frame,
        clock_may_jump=container.format.name in ("mpegts", "mpeg"),
    )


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


def _appended_file_warning(path: Path, container: InputContainer, last_position: int) -> str | None:
    """Return a warning if another video file begins after the last packet that can be read."""
    format_name, _, _ = container.format.name.partition(",")
    signature = _FILE_SIGNATURES.get(format_name)
    if last_position == MISSING or (signature is None and format_name != "mpegts"):
        return None
    with path.open("rb") as file:
        file.seek(last_position)
        rest = file.read(_SIGNATURE_SEARCH_BYTES)
    if signature is None:
        goes_on = rest.count(_MPEG_VIDEO_PACKET_START) > _MAX_TRAILING_VIDEO_PACKETS
    else:
        goes_on = signature.search(rest) is not None
    if not goes_on:
        return None
    cause = "another video file was appended to it, and that part cannot be read"
    return str(UserError(path, cause, "Join the original files with a video editor or ffmpeg."))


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
