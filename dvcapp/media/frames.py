"""Decoding the frame that shows at a given time."""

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

# In these, a frame marked as no reference is never needed by another. HEVC does not promise that.
_SKIPPING_CODECS = ("h264", "mpeg2video")


@dataclass(frozen=True)
class DecodedFrame:
    index: int
    av_frame: av.VideoFrame  # as decoded: not yet upright, scaled or RGB


def to_upright_array(
    stored: av.VideoFrame,
    media: MediaInfo,
    size: tuple[int, int],
    layout: str,
    method: str,
    reformatter: VideoReformatter | None = None,
) -> ImageArray:
    width, height = size[::-1] if media.quarter_turns % 2 else size
    reformatter = reformatter or VideoReformatter()
    made = reformatter.reformat(stored, width, height, layout, interpolation=method)
    return np.ascontiguousarray(np.rot90(made.to_ndarray(), media.quarter_turns), dtype=np.uint8)


class FrameReader:
    """Exact frames by number. Reading forwards is cheap. Use one reader per thread."""

    def __init__(self, media: MediaInfo, *, cache_bytes: int = 0, rough: bool = False) -> None:
        """A `rough` reader leaves half the cores alone, and its pictures are fit for thumbnails."""
        self.media = media
        self._container = open_container(media.path)
        self._stream = find_video_stream(self._container, media.path)
        self._stream.thread_type = "AUTO"
        if rough:
            self._stream.codec_context.thread_count = max(1, (os.cpu_count() or 1) // 2)
            self._stream.codec_context.options["skip_loop_filter"] = "all"
        # AVI stamps H.264 in decoding order, so there frames are counted from the keyframe.
        self._counted = self._container.format.name == "avi" and self._stream.name == "h264"
        self._skips = self._stream.name in _SKIPPING_CODECS and self._container.format.name != "avi"
        self._reformatter = VideoReformatter()
        self._frames: Iterator[DecodedFrame] = iter(())
        self._current: DecodedFrame | None = None
        self._ahead: DecodedFrame | None = None
        self._needed_from = 0  # earlier frames are decoded only if later ones refer to them
        self._skipped_to = -1  # the last frame that may have been left out since the last seek
        self._cache: dict[int, DecodedFrame] = {}
        self._cache_bytes = cache_bytes
        self.cache_capacity = 0  # of the cache, in frames; known once one has been decoded

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._frames, self._cache = iter(()), {}
        self._container.close()

    def read_rgb(self, index: int, size: tuple[int, int] | None = None) -> ImageArray:
        """Return frame `index` in RGB, upright and scaled to `size` (width, height)."""
        return self.to_rgb(self.read_frame(index), size or self.media.size)

    def to_rgb(self, frame: DecodedFrame, size: tuple[int, int]) -> ImageArray:
        return self.to_array(frame, size, "rgb24", "BICUBIC")

    def to_array(
        self, frame: DecodedFrame, size: tuple[int, int], layout: str, method: str
    ) -> ImageArray:
        return to_upright_array(frame.av_frame, self.media, size, layout, method, self._reformatter)

    def read_frame(
        self, index: int, *, cache_behind: int = 0, should_stop: Callable[[], bool] = lambda: False
    ) -> DecodedFrame:
        """Decode up to frame `index`, caching it and that many frames `cache_behind` it.

        A frame lost to damage is stood in for by its neighbour, as a player would. On
        `should_stop`, the frame reached so far is returned.
        """
        if index in self._cache:
            return self._cache[index]
        self._needed_from = max(0, index - cache_behind)
        if self._must_seek(index):
            self._seek(index)
        while self._current is not None:
            self._remember(self._current, index)
            if self._current.index >= index or should_stop():
                break
            self._ahead = self._ahead or next(self._frames, None)
            if self._ahead is None or self._ahead.index > index:
                break
            self._current, self._ahead = self._ahead, None
        if self._current is None:
            raise UserError(self.media.path, "its pictures cannot be decoded", COPY_AGAIN_REMEDY)
        return self._current

    def read_keyframe(self, index: int) -> DecodedFrame:
        """Return quickly a frame at or before `index`: a cached one, or else its keyframe."""
        if index in self._cache:
            return self._cache[index]
        self._needed_from = 0
        self._seek(index, alone=True)
        found, self._current = self._current, None
        return found or self.read_frame(index)

    def gop_index(self, index: int) -> int:
        """Return the number of the keyframe that frame `index` is decoded from."""
        pts = self.media.pts[min(index, len(self.media.pts) - 1)]
        return max(0, int(np.searchsorted(self.media.keyframes[:, 0], pts, side="right")) - 1)

    def _must_seek(self, index: int) -> bool:
        current = self._current
        return (
            current is None
            or index < current.index
            or current.index < index <= self._skipped_to
            or self.gop_index(index) > self.gop_index(current.index + 1)
        )

    def _remember(self, frame: DecodedFrame, wanted: int) -> None:
        if self._cache_bytes and frame.index >= self._needed_from:
            self.cache_capacity = self._cache_bytes // sum(
                p.buffer_size for p in frame.av_frame.planes
            )
            self._cache[frame.index] = frame
            while len(self._cache) > self.cache_capacity:
                low, high = min(self._cache), max(self._cache)
                del self._cache[low if wanted - low > high - wanted or high <= wanted else high]

    def _seek(self, index: int, *, alone: bool = False) -> None:
        """Land at or before `index`. Containers index by either timestamp, and some land late."""
        key = self.gop_index(index)
        keyframes = self.media.keyframes
        for target in (*keyframes[key], keyframes[max(0, key - 1), 1], keyframes[0, 1] - 1):
            try:
                self._container.seek(int(target), stream=self._stream)
            except av.FFmpegError:
                continue
            self._frames, self._skipped_to = self._numbered(alone), -1
            self._current, self._ahead = next(self._frames, None), None
            if self._current is not None and self._current.index <= index:
                return

    def _numbered(self, alone: bool) -> Iterator[DecodedFrame]:
        """Decode from the next keyframe on, or that one `alone`, and number each frame."""
        source = demux_packets(self._container, self._stream)
        first = next((packet for packet in source if packet.is_keyframe), None)
        if first is None:
            return
        index = self._number((first.dts if first.pts is None else first.pts) or 0) - 1
        wanted = map(self._marked, chain([first], () if alone else source))
        for frame in decode_packets(self._stream, wanted):
            index = index + 1 if self._counted or frame.pts is None else self._number(frame.pts)
            yield DecodedFrame(index, frame)

    def _marked(self, packet: "av.Packet[Any]") -> "av.Packet[Any]":
        """Tell the decoder whether it may leave out the packet that it is about to get."""
        if self._skips:
            number = self._needed_from if packet.pts is None else self._number(packet.pts)
            early = number < self._needed_from
            self._stream.codec_context.skip_frame = "NONREF" if early else "DEFAULT"
            self._skipped_to = max(self._skipped_to, number if early else -1)
        return packet

    def _number(self, pts: int) -> int:
        return int(self.media.pts.searchsorted(pts))
