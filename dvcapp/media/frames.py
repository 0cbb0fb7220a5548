"""Frame-accurate decoding of a video's frames, by their index."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from dvcapp.core.errors import UserError
from dvcapp.media.container import COPY_AGAIN_REMEDY, decode_packets, demux_packets, open_container
from dvcapp.media.probe import MediaInfo, find_video_stream

ImageArray = NDArray[np.uint8]  # [height, width, channels]

# In these codecs, no frame depends on one that is marked as non-reference, so the decoder can skip
# those on its way to a later frame. HEVC does not guarantee that.
_CODECS_WITH_SKIPPABLE_FRAMES = ("h264", "mpeg2video")


@dataclass(frozen=True)
class DecodedFrame:
    """A frame as it left the decoder: not yet rotated, scaled or converted to RGB."""

    index: int
    av_frame: av.VideoFrame


def to_upright_array(
    av_frame: av.VideoFrame,
    media: MediaInfo,
    size: tuple[int, int],
    pixel_format: str,
    interpolation: str,
    reformatter: VideoReformatter | None = None,
) -> ImageArray:
    """Convert a decoded frame to an upright array of `size`, which is (width, height).

    `pixel_format` and `interpolation` take FFmpeg's names, such as "rgb24" and "BICUBIC". Passing
    the same `reformatter` each time saves setting up the scaler again.
    """
    width, height = size
    if media.quarter_turns % 2 == 1:  # it is scaled before it is rotated
        width, height = height, width
    if reformatter is None:
        reformatter = VideoReformatter()
    scaled = reformatter.reformat(
        av_frame, width=width, height=height, format=pixel_format, interpolation=interpolation
    )
    rotated = np.rot90(scaled.to_ndarray(), media.quarter_turns)
    return np.ascontiguousarray(rotated, dtype=np.uint8)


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
        self.media = media
        self.cache_capacity = 0  # in frames; known once the first frame has been decoded
        self._container = open_container(media.path)
        self._stream = find_video_stream(self._container, media.path)
        self._stream.thread_type = "AUTO"
        if preview:
            self._stream.codec_context.thread_count = max(1, (os.cpu_count() or 1) // 2)
            self._stream.codec_context.options["skip_loop_filter"] = "all"

        # In AVI, H.264's timestamps are in decoding order and cannot identify a frame. Frames are
        # then numbered by counting from the keyframe.
        is_avi = self._container.format.name == "avi"
        self._numbers_by_counting = is_avi and self._stream.name == "h264"
        self._can_skip_frames = not is_avi and self._stream.name in _CODECS_WITH_SKIPPABLE_FRAMES

        self._reformatter = VideoReformatter()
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
        """Convert a frame as `to_upright_array` does, reusing this reader's scaler."""
        return to_upright_array(
            frame.av_frame, self.media, size, pixel_format, interpolation, self._reformatter
        )

    def read_frame(
        self, index: int, *, cache_behind: int = 0, should_stop: Callable[[], bool] = lambda: False
    ) -> DecodedFrame:
        """Decode the frame at `index`, and cache it with the `cache_behind` frames before it.

        If the frame is lost to damage, a neighbour is returned, as a player would show. If
        `should_stop` returns true on the way, the frame that has been reached is returned.
        """
        if index in self._cache:
            return self._cache[index]
        self._first_needed_index = max(0, index - cache_behind)
        if self._needs_seek(index):
            self._seek(index)
        if self._current is None:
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
        for timestamp in self._seek_targets(index):
            try:
                self._container.seek(timestamp, stream=self._stream)
            except av.FFmpegError:
                continue
            self._last_skipped_index = -1
            self._lookahead = None
            self._decoded_frames = self._decode_from_next_keyframe(keyframe_only=keyframe_only)
            self._current = next(self._decoded_frames, None)
            if self._current is not None and self._current.index <= index:
                return

    def _seek_targets(self, index: int) -> list[int]:
        """Return the timestamps to try seeking to, the nearest first.

        Some containers index their keyframes by presentation time and some by decoding time, and
        some land later than they were asked to.
        """
        gop = self.gop_index(index)
        pts, dts = self.media.keyframes[gop]
        _, previous_dts = self.media.keyframes[max(0, gop - 1)]
        _, first_dts = self.media.keyframes[0]
        return [int(pts), int(dts), int(previous_dts), int(first_dts) - 1]

    def _decode_from_next_keyframe(self, *, keyframe_only: bool) -> Iterator[DecodedFrame]:
        packets = demux_packets(self._container, self._stream)
        keyframe_packet = next((packet for packet in packets if packet.is_keyframe), None)
        if keyframe_packet is None:
            return
        later_packets = () if keyframe_only else packets
        packets = chain([keyframe_packet], later_packets)

        timestamp = keyframe_packet.dts if keyframe_packet.pts is None else keyframe_packet.pts
        index = self._index_of_pts(timestamp or 0) - 1
        for av_frame in decode_packets(self._stream, self._with_skipping(packets)):
            if self._numbers_by_counting or av_frame.pts is None:
                index += 1
            else:
                index = self._index_of_pts(av_frame.pts)
            yield DecodedFrame(index, av_frame)

    def _with_skipping(self, packets: Iterator["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
        """Pass on packets, telling the decoder before each one whether it may skip its frame."""
        for packet in packets:
            if self._can_skip_frames:
                index = None if packet.pts is None else self._index_of_pts(packet.pts)
                if index is not None and index < self._first_needed_index:
                    self._stream.codec_context.skip_frame = "NONREF"
                    self._last_skipped_index = max(self._last_skipped_index, index)
                else:
                    self._stream.codec_context.skip_frame = "DEFAULT"
            yield packet

    def _index_of_pts(self, pts: int) -> int:
        return int(self.media.pts.searchsorted(pts))
