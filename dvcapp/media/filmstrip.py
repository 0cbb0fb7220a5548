"""Decoding a video once, for both the timeline's thumbnails and its shot cuts."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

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
_PREVIEW_KEYFRAMES = 24  # these are shown while the rest of the video is being decoded
_CHUNK_US = 20 * SECOND_US


@dataclass(frozen=True, eq=False)
class FilmstripChunk:
    """The thumbnails and shot cuts of one part of a video."""

    thumbnails: dict[int, ImageArray]  # by time in microseconds
    cuts_us: list[int]
    scanned_until_us: int  # all cuts before this time have been reported


def read_filmstrip_chunks(media: MediaInfo) -> Iterator[FilmstripChunk | None]:
    """Yield a few keyframes as a quick preview, and then the whole video in order.

    Each chunk is cached, and the preview is left out if the last one is in the cache. None is
    yielded after each decoded frame, so that the caller can pause or stop.
    """
    size = _thumbnail_size(media)
    thumbnail_indices = _thumbnail_indices(media)
    chunk_starts_us = range(0, media.duration_us, _CHUNK_US)
    with FrameReader(media, preview=True) as reader:
        if _load_entry(media, chunk_starts_us[-1]) is None:
            yield from _preview_chunks(reader, size)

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
            yield _chunk_from_arrays(arrays, end_us)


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


def _preview_chunks(reader: FrameReader, size: tuple[int, int]) -> Iterator[FilmstripChunk]:
    media = reader.media
    for time_us in Span(0, media.duration_us).centres(_PREVIEW_KEYFRAMES):
        keyframe = reader.read_keyframe(media.frame_index_at(time_us))
        keyframe_us = media.frame_span(keyframe.index).start_us
        thumbnails = {keyframe_us: reader.to_rgb(keyframe, size)}
        yield FilmstripChunk(thumbnails, cuts_us=[], scanned_until_us=0)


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


def _chunk_from_arrays(arrays: cache.Arrays, end_us: int) -> FilmstripChunk:
    thumbnails = {
        int(key): np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
        for key, jpeg in arrays.items()
        if key.isdigit()
    }
    return FilmstripChunk(thumbnails, cuts_us=arrays["cuts_us"].tolist(), scanned_until_us=end_us)
