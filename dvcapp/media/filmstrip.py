"""Decoding a video once, for both the timeline's thumbnails and its shot cuts."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice

import cv2
import numpy as np

from dvcapp.core.time import SECOND_US, Span
from dvcapp.media import cache, cuts, old_caches
from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import MediaInfo

_THUMBNAIL_HEIGHT = 64
_MIN_THUMBNAIL_WIDTH = 8
_MAX_THUMBNAIL_WIDTH = 256
_THUMBNAILS_PER_SECOND = 2
_MAX_THUMBNAILS = 600
# Keyframes stand in for the thumbnails until the whole video has been decoded. Their number grows
# with its length, so that they always take a small share of the time.
_MIN_PREVIEWS = 24
_US_PER_PREVIEW = 15 * SECOND_US
_PREVIEWS_ENTRY = "keyframes"
_CHUNK_US = 20 * SECOND_US


@dataclass(frozen=True, eq=False)
class FilmstripChunk:
    """The thumbnails and shot cuts of one part of a video."""

    thumbnails: dict[int, ImageArray]  # by time in microseconds
    cuts_us: list[int]
    scanned_until_us: int  # all cuts before this time have been reported


def read_filmstrip_chunks(media: MediaInfo) -> Iterator[FilmstripChunk | None]:
    """Yield keyframes as previews, from coarse to fine, and then the whole video in order.

    A preview has the time of the thumbnail that will replace it. Each chunk is cached, and the
    previews are left out if the last one is in the cache. None is yielded after each decoded frame,
    so that the caller can pause or stop.
    """
    size = _thumbnail_size(media)
    thumbnail_indices = _thumbnail_indices(media)
    chunk_starts_us = range(0, media.duration_us, _CHUNK_US)
    with FrameReader(media, preview=True) as reader:
        if _load_entry(media, chunk_starts_us[-1]) is None:
            yield from _preview_chunks(reader, sorted(thumbnail_indices), size)

        # Neighbouring chunks share some frames, and decoding those again would take a seek.
        @lru_cache(maxsize=2 * cuts.CONTEXT_FRAMES)
        def read_small_frame(index: int) -> ImageArray:
            return reader.read_rgb(index, size)

        for start_us in chunk_starts_us:
            end_us = min(start_us + _CHUNK_US, media.duration_us)
            arrays = _load_entry(media, start_us)
            if arrays is None:
                first, stop = np.searchsorted(media.frame_times_us, [start_us, end_us])
                arrays = yield from _scan_frames(
                    media, range(first, stop), thumbnail_indices, read_small_frame
                )
                cache.store(media.fingerprint, _entry_name(start_us), arrays)
            yield FilmstripChunk(_decode_thumbnails(arrays), arrays["cuts_us"].tolist(), end_us)


def _load_entry(media: MediaInfo, start_us: int) -> cache.Arrays | None:
    accept_version_1 = partial(old_caches.picture_is_unchanged, media)
    return cache.load(media.fingerprint, _entry_name(start_us), accept_version_1)


def _entry_name(start_us: int) -> str:
    return f"film-{start_us}"


def _thumbnail_size(media: MediaInfo) -> tuple[int, int]:
    video_width, video_height = media.size
    width = round(_THUMBNAIL_HEIGHT * video_width / video_height)
    return min(max(_MIN_THUMBNAIL_WIDTH, width), _MAX_THUMBNAIL_WIDTH), _THUMBNAIL_HEIGHT


def _thumbnail_indices(media: MediaInfo) -> set[int]:
    count = min(_THUMBNAILS_PER_SECOND * media.duration_us // SECOND_US + 1, _MAX_THUMBNAILS)
    return {media.frame_index_at(time_us) for time_us in Span(0, media.duration_us).centres(count)}


def _preview_chunks(
    reader: FrameReader, thumbnail_indices: Sequence[int], size: tuple[int, int]
) -> Iterator[FilmstripChunk]:
    """Yield one chunk for each preview or, if they are cached, one chunk for them all."""
    media = reader.media
    arrays = cache.load(media.fingerprint, _PREVIEWS_ENTRY)
    if arrays is not None:
        yield FilmstripChunk(_decode_thumbnails(arrays), cuts_us=[], scanned_until_us=0)
        return
    count = max(_MIN_PREVIEWS, media.duration_us // _US_PER_PREVIEW)
    images_by_gop: dict[int, ImageArray] = {}
    arrays = {}
    for index in islice(_coarse_to_fine(thumbnail_indices), count):
        gop = reader.gop_index(index)
        if gop not in images_by_gop:
            images_by_gop[gop] = reader.to_rgb(reader.read_keyframe(index), size)
        time_us = int(media.frame_times_us[index])
        _, arrays[str(time_us)] = cv2.imencode(".jpg", images_by_gop[gop])
        yield FilmstripChunk({time_us: images_by_gop[gop]}, cuts_us=[], scanned_until_us=0)
    if count > _MIN_PREVIEWS:
        cache.store(media.fingerprint, _PREVIEWS_ENTRY, arrays)


def _coarse_to_fine(items: Sequence[int]) -> Iterator[int]:
    """Yield the middle item, then the middles of the two halves, and so on until none is left."""
    parts = deque([items])
    while parts:
        part = parts.popleft()
        if part:
            middle = len(part) // 2
            yield part[middle]
            parts += part[:middle], part[middle + 1 :]


def _scan_frames(
    media: MediaInfo,
    indices: range,
    thumbnail_indices: set[int],
    read_small_frame: Callable[[int], ImageArray],
) -> Generator[None, None, cache.Arrays]:
    """Decode one chunk's frames, yielding None after each, and return its cache entry.

    The entry has each thumbnail as a JPEG under its time, and the cuts' times under "cuts_us".
    """
    first = max(0, indices.start - cuts.CONTEXT_FRAMES)
    stop = min(indices.stop + cuts.CONTEXT_FRAMES, len(media.frame_times_us))
    arrays: cache.Arrays = {}
    analysis_frames = []
    for index in range(first, stop):
        image = read_small_frame(index)
        resized = cv2.resize(image, cuts.ANALYSIS_SIZE, interpolation=cv2.INTER_AREA)
        analysis_frames.append(np.asarray(resized, np.uint8))
        if index in thumbnail_indices and index in indices:
            _, jpeg = cv2.imencode(".jpg", image)
            arrays[str(media.frame_times_us[index])] = jpeg
        yield None
    cut_indices = [first + position for position in cuts.detect_cuts(analysis_frames)]
    arrays["cuts_us"] = media.frame_times_us[[index for index in cut_indices if index in indices]]
    return arrays


def _decode_thumbnails(arrays: cache.Arrays) -> dict[int, ImageArray]:
    return {
        int(key): np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
        for key, jpeg in arrays.items()
        if key.isdigit()
    }
