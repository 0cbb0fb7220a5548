"""One pass over a video's pictures, for its thumbnails and its cuts."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from dvcapp.core.time import SECOND_US, Span
from dvcapp.media import cache, cuts
from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import MediaInfo

_HEIGHT, _MAX_WIDTH = 64, 256
_MOST_THUMBNAILS = 600
_FIRST_LOOKS = 24
_PART_US = 20 * SECOND_US


@dataclass(frozen=True, eq=False)
class FilmstripChunk:
    thumbnails: dict[int, ImageArray]  # by time
    cuts_us: list[int]
    scanned_until_us: int  # how far the search for cuts has come


def read_filmstrip_chunks(media: MediaInfo) -> Iterator[FilmstripChunk | None]:
    """Yield a few keyframes at once, and then the whole video in order, caching each part.

    None comes after each decoded frame, so that the caller can pause or stop.
    """
    size = min(max(8, round(_HEIGHT * media.size[0] / media.size[1])), _MAX_WIDTH), _HEIGHT
    starts_us = range(0, media.duration_us, _PART_US)
    count = min(2 * media.duration_us // SECOND_US + 1, _MOST_THUMBNAILS)
    wanted = {
        media.frame_index_at(time_us) for time_us in Span(0, media.duration_us).centres(count)
    }
    with FrameReader(media, rough=True) as reader:
        if cache.load(media.fingerprint, f"film-{starts_us[-1]}") is None:
            for time_us in Span(0, media.duration_us).centres(_FIRST_LOOKS):
                key = reader.read_keyframe(media.frame_index_at(time_us))
                yield FilmstripChunk(
                    {media.frame_span(key.index).start_us: reader.to_rgb(key, size)}, [], 0
                )
        picture = lru_cache(2 * cuts.CONTEXT_FRAMES)(lambda index: reader.read_rgb(index, size))
        for start_us in starts_us:
            name, end_us = f"film-{start_us}", min(start_us + _PART_US, media.duration_us)
            if (arrays := cache.load(media.fingerprint, name)) is None:
                frames = range(*np.searchsorted(media.frame_times_us, [start_us, end_us]))
                scanned = yield from _scan(media, frames, wanted, picture)
                arrays = cache.store(media.fingerprint, name, scanned)
            thumbnails = {
                int(key): np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
                for key, jpeg in arrays.items()
                if key.isdigit()
            }
            yield FilmstripChunk(thumbnails, arrays["cuts_us"].tolist(), end_us)


def _scan(
    media: MediaInfo, frames: range, wanted: set[int], picture: Callable[[int], ImageArray]
) -> Generator[None, None, cache.Arrays]:
    first = max(0, frames.start - cuts.CONTEXT_FRAMES)
    arrays: cache.Arrays = {}
    small = []
    for index in range(first, min(frames.stop + cuts.CONTEXT_FRAMES, len(media.frame_times_us))):
        resized = cv2.resize(picture(index), cuts.ANALYSIS_SIZE, interpolation=cv2.INTER_AREA)
        small.append(np.asarray(resized, np.uint8))
        if index in wanted and index in frames:
            arrays[str(media.frame_times_us[index])] = cv2.imencode(".jpg", picture(index))[1]
        yield None
    found = [first + n for n in cuts.detect_cuts(small) if first + n in frames]
    return {**arrays, "cuts_us": media.frame_times_us[found]}
