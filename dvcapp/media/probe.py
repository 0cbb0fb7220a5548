"""Finding out what a video holds: its frames' times, its size and its identity."""

import hashlib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream
from numpy.typing import NDArray

from dvcapp.core.errors import UserError
from dvcapp.core.time import SECOND_US, Span, clock_text
from dvcapp.media import cache
from dvcapp.media.container import COPY_AGAIN, decoded, open_container, packets

_FINGERPRINT_BYTES = 1 << 20
_ROUNDING_US = 500  # files and people give times to the millisecond
_SLOW_FRAMES = 20_000  # an index this long is worth caching


@dataclass(frozen=True)
class Track:
    stream: int  # its number in the file
    title: str


@dataclass(frozen=True, eq=False)
class Media:
    """A readable video. Frame times come from its packets, since headers can be wrong."""

    path: Path
    fingerprint: str
    size: tuple[int, int]  # width and height as displayed
    quarter_turns: int  # anticlockwise, to stand a decoded picture upright
    tracks: tuple[Track, ...]  # of sound
    track: int  # the one that is heard, as an index into `tracks`
    duration_us: int
    origin_us: int  # the file's own timestamp of the first displayed frame
    times_us: NDArray[np.int64]  # of every frame, ascending from 0
    pts: NDArray[np.int64]  # of every frame, in the stream's time base
    keyframes: NDArray[np.int64]  # [n, 2]: presentation and decoding timestamp
    warning: str | None  # set when the file breaks off early

    @property
    def has_sound(self) -> bool:
        return bool(self.tracks)

    def index_at(self, time_us: int) -> int:
        """Return the number of the frame that is showing at `time_us`."""
        return max(0, int(np.searchsorted(self.times_us, time_us, side="right")) - 1)

    def frame_span(self, index: int) -> Span:
        """Return when a frame appears and goes."""
        start_us, end_us, *_ = *self.times_us[index : index + 2], self.duration_us
        return Span(int(start_us), int(end_us))

    def settled(self, time_us: int) -> int:
        """Return the frame boundary that a rounded time stands for, or else the time itself."""
        frame = self.frame_span(self.index_at(time_us))
        near = (t for t in (frame.start_us, frame.end_us) if abs(t - time_us) <= _ROUNDING_US)
        return next(near, time_us)


def probe(path: Path) -> Media:
    """Index the video at `path` without decoding it. Raises `UserError` if it cannot be shown."""
    with open_container(path) as container:
        stream = picture_stream(container, path)
        size, quarter_turns = _geometry(container, stream, path)
    with open_container(path) as container:
        stream = picture_stream(container, path)
        identity = fingerprint(path)
        name = f"index-{path.stat().st_mtime_ns}"
        index = cache.load(identity, name) or _index(container, stream, path, identity, name)
        pts, keyframes, last_ticks = index["pts"], index["keyframes"], int(index["last_ticks"])
        sounds = [sound for sound in container.streams.audio if sound.codec_context is not None]
        usual = (n for n, sound in enumerate(sounds) if sound.disposition & Disposition.default)
        tick_us = float((stream.time_base or 1) * SECOND_US)
        times_us = np.round((pts - pts[0]) * tick_us).astype(np.int64)
        usual_us = int(np.median(np.diff(times_us))) if len(pts) > 1 else SECOND_US // 25
        duration_us = int(times_us[-1]) + max(round(last_ticks * tick_us), usual_us)
        warning = None
        promised_us = _promised_us(container, stream)
        if duration_us < promised_us - max(SECOND_US, 3 * usual_us):
            cause = (
                f"the picture breaks off at {clock_text(duration_us)} of "
                f"{clock_text(promised_us)}, so the file seems cut short and only that part is used"
            )
            warning = str(UserError(path, cause, "Copy or download it again to get the rest."))
        return Media(
            path=path,
            fingerprint=identity,
            size=size,
            quarter_turns=quarter_turns,
            tracks=tuple(Track(s.index, _title(n, s)) for n, s in enumerate(sounds, 1)),
            track=next(usual, 0),
            duration_us=duration_us,
            origin_us=round(int(pts[0]) * tick_us),
            times_us=times_us,
            pts=pts,
            keyframes=keyframes,
            warning=warning,
        )


def picture_stream(container: InputContainer, path: Path) -> VideoStream:
    """Return the first moving picture; a song's cover art does not count."""
    for stream in container.streams.video:
        if stream.disposition & Disposition.attached_pic:
            continue
        if stream.codec_context is None:
            raise UserError(path, "its picture format is not supported", "Convert it to H.264.")
        return stream
    raise UserError(path, "it holds no picture", "Choose a video file, such as an MP4.")


def _geometry(
    container: InputContainer, stream: VideoStream, path: Path
) -> tuple[tuple[int, int], int]:
    frame = next(decoded(stream, packets(container, stream)), None)
    if frame is None:
        cause = f"none of its {stream.codec_context.name} pictures can be decoded"
        raise UserError(path, f"{cause}, so it is cut short or damaged", COPY_AGAIN)
    width = round(frame.width * (stream.sample_aspect_ratio or Fraction(1)))
    quarter_turns = round(frame.rotation / 90) % 4
    return ((frame.height, width) if quarter_turns % 2 else (width, frame.height)), quarter_turns


def _index(
    container: InputContainer, stream: VideoStream, path: Path, identity: str, name: str
) -> cache.Arrays:
    """Return the frames' timestamps, the keyframes' and the last frame's length, in ticks."""
    lengths: dict[int, int] = {}
    keyframes: list[tuple[int, int]] = []
    for packet in packets(container, stream):
        pts = packet.dts if packet.pts is None else packet.pts
        if pts is None or packet.is_corrupt:
            continue
        if packet.is_keyframe or not keyframes:
            keyframes.append((pts, pts if packet.dts is None else packet.dts))
        if not packet.is_discard:
            lengths[pts] = packet.duration or 0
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
    except (KeyError, ValueError):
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
