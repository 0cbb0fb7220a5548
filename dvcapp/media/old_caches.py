"""Deciding whether what version 1 of the caches holds for a video is still right.

Version 1 was written while timestamps were never repaired, frames were never flipped, fitted,
deinterlaced or tone-mapped, and channels in opposite phase cancelled out. For most videos that
makes no difference. Each check looks at a sample of the video, runs only when such an entry is
found, and has its result cached.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from fractions import Fraction
from functools import lru_cache
from itertools import islice

import av
import numpy as np
from av.video.stream import VideoStream

from dvcapp.core.time import SECOND_US, Span
from dvcapp.media import cache, hdr
from dvcapp.media.audio import has_opposite_phase
from dvcapp.media.container import decode_packets, demux_packets, is_bare_stream, open_container
from dvcapp.media.picture import PixelAspect, is_untagged_hd
from dvcapp.media.probe import MediaInfo, find_video_stream
from dvcapp.media.seeking import Seeker, make_seeker
from dvcapp.media.timestamps import lacks_timestamps

_SAMPLED_KEYFRAMES = 50
_SAMPLED_FIRST_FRAMES = 100
_SAMPLED_SOUND_SPANS = 24
_SOUND_SPAN_US = 5 * SECOND_US


@lru_cache(maxsize=2)
def picture_is_unchanged(media: MediaInfo) -> bool:
    """Return whether version 1's filmstrip and picture features can be used for a video."""
    return _cached_check(media, "same-picture", _check_picture)


@lru_cache(maxsize=2)
def sound_is_unchanged(media: MediaInfo) -> bool:
    """Return whether version 1's waveform, sound features and transcripts can be used."""
    return _cached_check(media, _sound_entry_name(media.audio_track_index), _check_sound)


def sound_is_known_to_differ(fingerprint: str, track: int) -> bool:
    """Return whether `sound_is_unchanged` has found otherwise. This needs no video file."""
    arrays = cache.load(fingerprint, _sound_entry_name(track))
    return arrays is not None and not arrays["is_unchanged"]


def _sound_entry_name(track: int) -> str:
    return f"same-sound-{track}"


def _cached_check(media: MediaInfo, entry_name: str, check: Callable[[MediaInfo], bool]) -> bool:
    arrays = cache.load(media.fingerprint, entry_name)
    if arrays is None:
        arrays = {"is_unchanged": np.array(_timing_is_unchanged(media) and check(media))}
        cache.store(media.fingerprint, entry_name, arrays)
    return bool(arrays["is_unchanged"])


def _timing_is_unchanged(media: MediaInfo) -> bool:
    if media.repaired is None:
        return True
    if media.is_joined or media.repaired.packets["is_corrupt"].any():
        return False
    with open_container(media.path) as container:
        if lacks_timestamps(media.repaired.packets, is_bare_stream(container)):
            return False
        # A stream that could have B-frames may have none, and then its timestamps were right.
        stream = find_video_stream(container, media.path)
        frames = decode_packets(stream, demux_packets(container, stream))
        decoded_pts = [frame.pts for frame in islice(frames, _SAMPLED_FIRST_FRAMES)]
    return bool(decoded_pts == media.pts[:_SAMPLED_FIRST_FRAMES].tolist())


def _check_picture(media: MediaInfo) -> bool:
    display = media.display
    if display.is_flipped or display.tilt_degrees:
        return False
    size = display.canvas_size
    for frame, pixel_aspect in _sample_keyframes(media):
        if frame.interlaced_frame or hdr.is_hdr(frame) or is_untagged_hd(frame):
            return False
        if display.fit(frame, pixel_aspect, size) != size:
            return False
    return True


def _sample_keyframes(media: MediaInfo) -> Iterator[tuple[av.VideoFrame, Fraction]]:
    count = len(media.keyframes)
    gops = np.linspace(0, count - 1, min(count, _SAMPLED_KEYFRAMES)).round().astype(int)
    with open_container(media.path) as container:
        stream = find_video_stream(container, media.path)
        pixel_aspect = PixelAspect(stream)
        with closing(make_seeker(media, container, stream)) as seeker:
            for gop in gops.tolist():
                frame = _decode_keyframe(media, seeker, stream, gop)
                if frame is not None:
                    yield frame, pixel_aspect.of(frame)


def _decode_keyframe(
    media: MediaInfo, seeker: Seeker, stream: VideoStream, gop: int
) -> av.VideoFrame | None:
    for packets, _ in seeker.attempts(gop):
        frame: av.VideoFrame | None = next(decode_packets(stream, islice(packets, 1)), None)
        if frame is not None and (frame.pts is None or frame.pts <= media.keyframes[gop, 0]):
            return frame
    return None


def _check_sound(media: MediaInfo) -> bool:
    whole = Span(0, media.duration_us)
    if whole.length_us <= _SAMPLED_SOUND_SPANS * _SOUND_SPAN_US:
        return not has_opposite_phase(media, whole)
    starts_us = Span(0, whole.end_us - _SOUND_SPAN_US).centres(_SAMPLED_SOUND_SPANS)
    spans = (Span(start_us, start_us + _SOUND_SPAN_US) for start_us in starts_us)
    return not any(has_opposite_phase(media, span) for span in spans)
