"""Finding out what a video holds: its frames' times, its size and its identity."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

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
from dvcapp.media import cache
from dvcapp.media.container import COPY_AGAIN_REMEDY, decode_packets, demux_packets, open_container

_FINGERPRINT_BYTES = 1 << 20
_ROUNDING_US = 500  # files and people give times to the millisecond
_LONGEST_US = limits.MAX_VIDEO_HOURS * 3600 * SECOND_US
_SLOW_FRAMES = 20_000  # an index this long is worth caching


@dataclass(frozen=True)
class AudioTrack:
    stream_index: int  # its number in the file
    title: str


@dataclass(frozen=True, eq=False)
class MediaInfo:
    """A readable video. Frame times come from its packets, since headers can be wrong."""

    path: Path
    fingerprint: str
    size: tuple[int, int]  # width and height as displayed
    quarter_turns: int  # anticlockwise, to stand a decoded picture upright
    audio_tracks: tuple[AudioTrack, ...]  # of sound
    audio_track_index: int  # the one that is heard, as an index into `audio_tracks`
    duration_us: int
    origin_us: int  # the file's own timestamp of the first displayed frame
    frame_times_us: NDArray[np.int64]  # of every frame, ascending from 0
    pts: NDArray[np.int64]  # of every frame, in the stream's time base
    keyframes: NDArray[np.int64]  # [n, 2]: presentation and decoding timestamp
    warning: str | None  # set when the file breaks off early

    @property
    def has_audio(self) -> bool:
        return bool(self.audio_tracks)

    def frame_index_at(self, time_us: int) -> int:
        """Return the number of the frame that is showing at `time_us`."""
        return max(0, int(np.searchsorted(self.frame_times_us, time_us, side="right")) - 1)

    def frame_span(self, index: int) -> Span:
        """Return when a frame appears and goes."""
        start_us, end_us, *_ = *self.frame_times_us[index : index + 2], self.duration_us
        return Span(int(start_us), int(end_us))

    def snap_to_frame_boundary(self, time_us: int) -> int:
        """Return the frame boundary that a rounded time stands for, or else the time itself."""
        frame = self.frame_span(self.frame_index_at(time_us))
        near = (t for t in (frame.start_us, frame.end_us) if abs(t - time_us) <= _ROUNDING_US)
        return next(near, time_us)


def probe(path: Path) -> MediaInfo:
    """Index the video at `path`, decoding one frame. Raises `UserError` if it cannot be shown."""
    return probe_with_frame(path)[0]


def probe_with_frame(path: Path) -> tuple[MediaInfo, VideoFrame | None]:
    """Also return the video's first frame, if that is the one that probing decoded."""
    with open_container(path) as container:
        stream = find_video_stream(container, path)
        source, stamps = demux_packets(container, stream), list[_Stamp]()
        _check_size(path, stream.codec_context.width, stream.codec_context.height)
        frame = _any_frame(stream, _noted(source, stamps), path)
        size, quarter_turns = _geometry(stream, frame)
        _check_size(path, *size)
        tick_us = float((stream.time_base or 1) * SECOND_US)
        identity = fingerprint(path)
        name = f"index-{path.stat().st_mtime_ns}"
        every = _within_limits(chain(stamps, map(_Stamp.of, source)), tick_us, path)
        index = cache.load(identity, name) or _index(every, path, identity, name)
        pts, keyframes, last_ticks = index["pts"], index["keyframes"], int(index["last_ticks"])
        sounds = [sound for sound in container.streams.audio if sound.codec_context is not None]
        usual = (n for n, sound in enumerate(sounds) if sound.disposition & Disposition.default)
        times_us = np.round((pts - pts[0]) * tick_us).astype(np.int64)
        steps_us = np.sort(np.diff(times_us))  # np.median would import numpy.ma at the start
        usual_us = int(steps_us[(len(pts) - 2) // 2]) if len(pts) > 1 else SECOND_US // 25
        duration_us = int(times_us[-1]) + max(round(last_ticks * tick_us), usual_us)
        if duration_us > _LONGEST_US:
            raise _too_long(path)
        warning = None
        promised_us = _promised_us(container, stream)
        if duration_us < promised_us - max(SECOND_US, 3 * usual_us):
            cause = (
                f"the picture breaks off at {format_timestamp(duration_us)} of "
                f"{format_timestamp(promised_us)}, so the file seems cut short and only that part is used"
            )
            warning = str(UserError(path, cause, "Copy or download it again to get the rest."))
        media = MediaInfo(
            path=path,
            fingerprint=identity,
            size=size,
            quarter_turns=quarter_turns,
            audio_tracks=tuple(AudioTrack(s.index, _title(n, s)) for n, s in enumerate(sounds, 1)),
            audio_track_index=next(usual, 0),
            duration_us=duration_us,
            origin_us=round(int(pts[0]) * tick_us),
            frame_times_us=times_us,
            pts=pts,
            keyframes=keyframes,
            warning=warning,
        )
        return media, frame if frame.pts == pts[0] else None


def find_video_stream(container: InputContainer, path: Path) -> VideoStream:
    """Return the first moving picture; a song's cover art does not count."""
    for stream in container.streams.video:
        if stream.disposition & Disposition.attached_pic:
            continue
        if stream.codec_context is None:
            raise UserError(path, "its picture format is not supported", "Convert it to H.264.")
        return stream
    raise UserError(path, "it holds no picture", "Choose a video file, such as an MP4.")


class _Stamp(NamedTuple):
    pts: int | None
    dts: int | None
    ticks: int
    key: bool
    shown: bool

    @classmethod
    def of(cls, packet: "Packet[Any]") -> Self:
        pts = None if packet.is_corrupt else packet.dts if packet.pts is None else packet.pts
        return cls(pts, packet.dts, packet.duration or 0, packet.is_keyframe, not packet.is_discard)


def _noted(source: Iterator["Packet[Any]"], stamps: list[_Stamp]) -> Iterator["Packet[Any]"]:
    """Pass packets on and keep their times, since opening the file again costs a decode."""
    for packet in source:
        stamps.append(_Stamp.of(packet))
        yield packet


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > limits.MAX_FRAME_PIXELS:
        most = f"{limits.MAX_FRAME_PIXELS // 10**6} million pixels"
        cause = f"its picture is {width:,} × {height:,}, and the limit is {most}"
        raise UserError(path, cause, "Scale it down.")


def _within_limits(stamps: Iterable[_Stamp], tick_us: float, path: Path) -> Iterator[_Stamp]:
    first, most_ticks = None, _LONGEST_US / tick_us
    for number, stamp in enumerate(stamps):
        first = stamp.pts if first is None else first
        if number >= limits.MAX_VIDEO_FRAMES or (
            stamp.pts and stamp.pts - (first or 0) > most_ticks
        ):
            raise _too_long(path)
        yield stamp


def _too_long(path: Path) -> UserError:
    most = f"{limits.MAX_VIDEO_HOURS} hours or {limits.MAX_VIDEO_FRAMES:,} frames"
    return UserError(path, f"it is longer than the limit of {most}", "Cut it into parts.")


def _any_frame(stream: VideoStream, source: Iterator["Packet[Any]"], path: Path) -> VideoFrame:
    """The first packet is tried alone, since a decoder otherwise waits for several."""
    first = [*islice(source, 1)]
    frame: VideoFrame | None = next(decode_packets(stream, iter(first)), None)
    if frame is None:
        stream.codec_context.flush_buffers()
        frame = next(decode_packets(stream, chain(first, source)), None)
    if frame is None:
        cause = f"none of its {stream.codec_context.name} pictures can be decoded"
        raise UserError(path, f"{cause}, so it is cut short or damaged", COPY_AGAIN_REMEDY)
    return frame


def _geometry(stream: VideoStream, frame: VideoFrame) -> tuple[tuple[int, int], int]:
    width = round(frame.width * (stream.sample_aspect_ratio or Fraction(1)))
    quarter_turns = round(frame.rotation / 90) % 4
    return ((frame.height, width) if quarter_turns % 2 else (width, frame.height)), quarter_turns


def _index(stamps: Iterable[_Stamp], path: Path, identity: str, name: str) -> cache.Arrays:
    """Return the frames' timestamps, the keyframes' and the last frame's length, in ticks."""
    lengths: dict[int, int] = {}
    keyframes: list[tuple[int, int]] = []
    for pts, dts, ticks, key, shown in stamps:
        if pts is None:
            continue
        if key or not keyframes:
            keyframes.append((pts, pts if dts is None else dts))
        if shown:
            lengths[pts] = ticks
    if not lengths:
        raise UserError(path, "its pictures carry no times", "Convert it to an MP4 file.")
    ordered = np.array(sorted(lengths), dtype=np.int64)
    index = {
        "pts": ordered,
        "keyframes": np.array(sorted(keyframes), dtype=np.int64),
        "last_ticks": np.array(lengths[int(ordered[-1])]),
    }
    return cache.store(identity, name, index) if len(ordered) > _SLOW_FRAMES else index


def _title(number: int, sound: AudioStream) -> str:
    language = sound.language if sound.language != "und" else None
    facts = sound.metadata.get("title"), language, sound.codec_context.layout.name
    return f"Track {number} ({', '.join(filter(None, facts))})"


def _promised_us(container: InputContainer, stream: VideoStream) -> int:
    """Return how long the header says that the picture lasts, or 0."""
    if container.format.name == "avi" and stream.average_rate:
        return round(stream.frames / stream.average_rate * SECOND_US)
    if stream.duration and stream.time_base:
        return round(stream.duration * stream.time_base * SECOND_US)
    try:  # Matroska and WebM state it in a tag
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return round((hours * 3600 + minutes * 60 + seconds) * SECOND_US) - (
            container.start_time or 0
        )
    except (KeyError, ValueError, OverflowError):
        return container.duration or 0


def fingerprint(path: Path) -> str:
    """Hash the size and three samples, which tells videos apart without reading gigabytes."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in (0, size // 2, max(0, size - _FINGERPRINT_BYTES)):
            file.seek(offset)
            digest.update(file.read(_FINGERPRINT_BYTES))
    return digest.hexdigest()[:32]
