"""Frame-accurate decoding of a video's frames, by their index."""

import heapq
import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice
from typing import Self

import av
import numpy as np

from dvcapp.core.errors import UserError
from dvcapp.media.container import COPY_AGAIN_REMEDY, decode_packets, open_container
from dvcapp.media.filters import DecodedFrame, deinterlace
from dvcapp.media.picture import ImageArray, PictureConverter, PixelAspect, tag_colour_matrix
from dvcapp.media.probe import MediaInfo, find_video_stream
from dvcapp.media.seeking import NonReferenceFrames, Packets, make_seeker

__all__ = ["DecodedFrame", "FrameReader", "ImageArray", "to_upright_array"]

_MAX_CONSECUTIVE_B_FRAMES = 16


def to_upright_array(
    first_frame: av.VideoFrame,
    media: MediaInfo,
    size: tuple[int, int],
    pixel_format: str,
    interpolation: str,
) -> ImageArray:
    """Convert the frame that `probe_with_frame` returns, as `FrameReader.to_array` would."""
    canvas_width, _ = media.display.canvas_size
    pixel_aspect = Fraction(canvas_width, first_frame.width)
    converter = PictureConverter(media.display)
    return converter.convert(first_frame, pixel_aspect, size, pixel_format, interpolation)


class FrameReader:
    """Decodes exactly the frames that are asked for, by index.

    Reading forwards is cheap, and reading backwards takes a seek unless the frame is cached.
    Each thread needs its own reader.
    """

    def __init__(self, media: MediaInfo, *, cache_bytes: int = 0, preview: bool = False) -> None:
        """Open a video, with a cache of decoded frames that takes up to `cache_bytes`.

        A `preview` reader uses only half the cores and skips deblocking, so its frames are good
        enough only for thumbnails.
        """
        media.check_still_whole()
        self.media = media
        self.cache_capacity = 0  # in frames; known once the first frame has been decoded
        self._container = open_container(media.path)
        self._stream = find_video_stream(self._container, media.path)
        self._stream.thread_type = "AUTO"
        if preview:
            self._stream.codec_context.thread_count = max(1, (os.cpu_count() or 1) // 2)
            self._stream.codec_context.options["skip_loop_filter"] = "all"

        self._in_decoding_order = media.repaired is not None and media.repaired.in_decoding_order
        self._is_interlaced = media.is_interlaced  # also set when such frames turn up later
        self._non_reference = NonReferenceFrames(self._stream)

        self._seeker = make_seeker(media, self._container, self._stream)
        self._pixel_aspect = PixelAspect(self._stream)
        self._converter = PictureConverter(media.display)
        self._decoded_frames: Iterator[DecodedFrame] = iter(())  # from the last seek onwards
        self._current: DecodedFrame | None = None
        self._lookahead: DecodedFrame | None = None  # the frame after it, if already decoded
        self._first_needed_index = 0  # earlier frames are decoded only if later ones refer to them
        self._last_skipped_index = -1  # the last frame that may have been skipped since the seek
        self._cache: dict[int, DecodedFrame] = {}
        self._cache_bytes = cache_bytes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._decoded_frames = iter(())
        self._cache = {}
        self._seeker.close()
        self._container.close()

    def read_rgb(self, index: int, size: tuple[int, int] | None = None) -> ImageArray:
        """Return a frame in RGB, upright, and scaled to `size` (width, height) if it is given."""
        return self.to_rgb(self.read_frame(index), size or self.media.size)

    def to_rgb(self, frame: DecodedFrame, size: tuple[int, int]) -> ImageArray:
        """Convert a frame to upright RGB of `size` (width, height), with bicubic scaling."""
        return self.to_array(frame, size, pixel_format="rgb24", interpolation="BICUBIC")

    def to_array(
        self, frame: DecodedFrame, size: tuple[int, int], pixel_format: str, interpolation: str
    ) -> ImageArray:
        """Convert a frame to its picture. See `PictureConverter.convert` for the arguments."""
        return self._converter.convert(
            frame.av_frame, frame.pixel_aspect, size, pixel_format, interpolation
        )

    def read_frame(
        self, index: int, *, cache_behind: int = 0, should_stop: Callable[[], bool] = lambda: False
    ) -> DecodedFrame:
        """Decode the frame at `index`, and cache it with the `cache_behind` frames before it.

        If the frame is lost to damage, a neighbour is returned, as a player would show. If
        `should_stop` returns true on the way, the frame that has been reached is returned. Raises
        `UserError` if the frame is lost because the file has been cut short since it was probed.
        """
        if index in self._cache:
            return self._cache[index]
        self._first_needed_index = max(0, index - cache_behind)
        was_interlaced = self._is_interlaced
        frame = self._decode_up_to(index, should_stop)
        if self._is_interlaced and not was_interlaced:
            # Frames may have been skipped on the way, and deinterlacing needs them all.
            self._cache = {}
            self._current = None
            frame = self._decode_up_to(index, should_stop)
        if frame.index != index or frame.av_frame.is_corrupt:
            self.media.check_still_whole()
        return frame

    def read_keyframe(self, index: int) -> DecodedFrame:
        """Return quickly the frame at `index` if it is cached, or else the keyframe before it."""
        if index in self._cache:
            return self._cache[index]
        self._first_needed_index = 0
        self._seek(index, keyframe_only=True)
        keyframe = self._current
        self._current = None  # the decoder has been flushed, so the next read must seek
        if keyframe is None:
            return self.read_frame(index)
        return keyframe

    def gop_index(self, index: int) -> int:
        """Return the row of `media.keyframes` from which the frame at `index` is decoded."""
        last_index = len(self.media.pts) - 1
        pts = self.media.pts[min(index, last_index)]
        keyframe_pts = self.media.keyframes[:, 0]
        return max(0, int(np.searchsorted(keyframe_pts, pts, side="right")) - 1)

    def _decode_up_to(self, index: int, should_stop: Callable[[], bool]) -> DecodedFrame:
        if self._needs_seek(index):
            self._seek(index)
        if self._current is None:
            self.media.check_still_whole()
            raise UserError(self.media.path, "its frames cannot be decoded", COPY_AGAIN_REMEDY)

        while True:
            self._add_to_cache(self._current, wanted_index=index)
            if self._current.index >= index or should_stop():
                return self._current
            if self._lookahead is None:
                self._lookahead = next(self._decoded_frames, None)
            if self._lookahead is None or self._lookahead.index > index:
                return self._current  # the wanted frame is missing from the file
            self._current = self._lookahead
            self._lookahead = None

    def _needs_seek(self, index: int) -> bool:
        if self._current is None or index < self._current.index:
            return True
        may_have_been_skipped = self._current.index < index <= self._last_skipped_index
        return may_have_been_skipped or self._has_keyframe_before(index, self._current)

    def _has_keyframe_before(self, index: int, current: DecodedFrame) -> bool:
        """Return whether seeking would get closer to `index` than decoding the next frame."""
        return self.gop_index(index) > self.gop_index(current.index + 1)

    def _add_to_cache(self, frame: DecodedFrame, *, wanted_index: int) -> None:
        """Cache a frame, and evict those that are furthest from the one that is wanted."""
        if self._cache_bytes == 0 or frame.index < self._first_needed_index:
            return
        frame_bytes = sum(plane.buffer_size for plane in frame.av_frame.planes)
        self.cache_capacity = self._cache_bytes // frame_bytes
        self._cache[frame.index] = frame
        while len(self._cache) > self.cache_capacity:
            first = min(self._cache)
            last = max(self._cache)
            if last <= wanted_index or wanted_index - first > last - wanted_index:
                del self._cache[first]
            else:
                del self._cache[last]

    def _seek(self, index: int, *, keyframe_only: bool = False) -> None:
        """Restart decoding at a keyframe at or before `index`, and make it the current frame."""
        needs_previous_frame = self._is_interlaced and not keyframe_only
        gop = self.gop_index(max(0, index - 1) if needs_previous_frame else index)
        for packets, is_last_resort in self._seeker.attempts(gop):
            self._last_skipped_index = -1
            self._lookahead = None
            self._decoded_frames = self._decode(packets, keyframe_only, is_last_resort)
            self._current = next(self._decoded_frames, None)
            if self._current is not None and self._current.index <= index:
                return

    def _decode(
        self, packets: Packets, keyframe_only: bool, is_last_resort: bool
    ) -> Iterator[DecodedFrame]:
        """Decode from a keyframe on, and leave out first frames that need earlier ones to be exact.

        Nothing is left out at the start of the video, or as the last resort.
        """
        keyframe = next(packets, None)
        if keyframe is None:
            return
        timestamp = keyframe.dts if keyframe.pts is None else keyframe.pts
        first_index = self._index_of_pts(timestamp or 0)
        keep_first = is_last_resort or first_index == 0
        if keyframe_only and not self._in_decoding_order:
            packets = iter(())

        frames = self._number_frames(chain([keyframe], packets), first_index)
        if self._in_decoding_order:
            frames = _sort_indices(frames, first_index)
            if not keep_first:
                frames = _without_misplaced_keyframe(frames)
        yield from deinterlace(frames, keep_first=keep_first or keyframe_only)

    def _number_frames(self, packets: Packets, first_index: int) -> Iterator[DecodedFrame]:
        """Decode packets, and give each frame the index of its packet's timestamp."""
        index = first_index - 1
        is_excerpt = self.media.is_excerpt
        for av_frame in decode_packets(self._stream, self._with_skipping(packets)):
            if av_frame.pts is None:
                index += 1
            elif is_excerpt and av_frame.pts < self.media.pts[0]:
                continue  # the keyframe lies before the excerpt
            else:
                index = self._index_of_pts(av_frame.pts)
            if av_frame.interlaced_frame:
                self._is_interlaced = True
            tag_colour_matrix(av_frame)
            yield DecodedFrame(index, av_frame, self._pixel_aspect.of(av_frame))

    def _with_skipping(self, packets: Packets) -> Packets:
        """Pass on packets, but skip the frames on the way that no other frame refers to.

        A frame that the decoder skips still takes one of its threads' turns, which leaves cores
        idle. So its packet is withheld, if that can be recognised here.
        """
        if not self._non_reference.can_be_skipped or self._in_decoding_order:
            yield from packets
            return
        for packet in packets:
            index = None if packet.pts is None else self._index_of_pts(packet.pts)
            if index is None or index >= self._first_needed_index or self._is_interlaced:
                self._stream.codec_context.skip_frame = "DEFAULT"
                yield packet
                continue
            self._last_skipped_index = max(self._last_skipped_index, index)
            if not self._non_reference.is_only_content_of(packet):
                self._stream.codec_context.skip_frame = "NONREF"
                yield packet

    def _index_of_pts(self, pts: int) -> int:
        return int(self.media.pts.searchsorted(pts))


def _sort_indices(frames: Iterator[DecodedFrame], first_index: int) -> Iterator[DecodedFrame]:
    """Hand the frames' indices out again in ascending order.

    A decoder outputs frames in the order of display, whatever their timestamps. Counting them
    would go wrong after a packet that gives no frame, whereas here its index is passed over.
    """
    waiting: deque[DecodedFrame] = deque()
    indices: list[int] = []  # a heap
    next_index = first_index
    for frame in frames:
        waiting.append(frame)
        heapq.heappush(indices, frame.index)
        while waiting and (indices[0] <= next_index or len(waiting) > _MAX_CONSECUTIVE_B_FRAMES):
            index = heapq.heappop(indices)
            next_index = index + 1
            yield replace(waiting.popleft(), index=index)
    for frame in waiting:
        yield replace(frame, index=heapq.heappop(indices))


def _without_misplaced_keyframe(frames: Iterator[DecodedFrame]) -> Iterator[DecodedFrame]:
    """Leave out the first frame unless the second follows it directly.

    In an open GOP, the packets after a keyframe hold B-frames that are shown before it. After a
    seek those cannot be decoded, and the keyframe would take the place of the first of them.
    """
    first_two = list(islice(frames, 2))
    is_consecutive = len(first_two) == 2 and first_two[1].index == first_two[0].index + 1
    yield from first_two if is_consecutive else first_two[1:]
    yield from frames
