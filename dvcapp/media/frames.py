"""Decoding the frame that shows at a given time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from dvcapp.core.errors import UserError
from dvcapp.media.container import COPY_AGAIN, decoded, open_container, packets
from dvcapp.media.probe import Media, picture_stream

Picture = NDArray[np.uint8]  # [height, width, 3], RGB


@dataclass(frozen=True)
class _Decoded:
    index: int
    frame: av.VideoFrame


class FrameReader:
    """Exact frames by number. Reading forwards is cheap. Use one reader per thread."""

    def __init__(self, media: Media) -> None:
        self.media = media
        self._container = open_container(media.path)
        self._stream = picture_stream(self._container, media.path)
        self._stream.thread_type = "AUTO"
        self._reformatter = VideoReformatter()
        self._frames: Iterator[_Decoded] = iter(())
        self._current: _Decoded | None = None
        self._ahead: _Decoded | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._frames = iter(())
        self._container.close()

    def picture(self, index: int, size: tuple[int, int] | None = None) -> Picture:
        """Return frame `index`, upright and scaled to `size` (width, height).

        A frame lost to damage is stood in for by its neighbour, as a player would.
        """
        width, height = size or self.media.size
        turns = self.media.quarter_turns
        if turns % 2:
            width, height = height, width
        frame = self._reformatter.reformat(
            self._decode(index), width, height, "rgb24", interpolation="BICUBIC"
        )
        return np.ascontiguousarray(np.rot90(frame.to_ndarray(), turns), dtype=np.uint8)

    def _decode(self, index: int) -> av.VideoFrame:
        current = self._current
        if (
            current is None
            or index < current.index
            or self._keyframe_before(index) > self._keyframe_before(current.index + 1)
        ):
            self._seek(index)
        while self._current is not None and self._current.index < index:
            self._ahead = self._ahead or next(self._frames, None)
            if self._ahead is None or self._ahead.index > index:
                break
            self._current, self._ahead = self._ahead, None
        if self._current is None:
            raise UserError(self.media.path, "its pictures cannot be decoded", COPY_AGAIN)
        return self._current.frame

    def _keyframe_before(self, index: int) -> int:
        pts = self.media.pts[min(index, len(self.media.pts) - 1)]
        return max(0, int(np.searchsorted(self.media.keyframes[:, 0], pts, side="right")) - 1)

    def _seek(self, index: int) -> None:
        """Land at or before `index`. Containers index by either timestamp, and some land late."""
        key = self._keyframe_before(index)
        keyframes = self.media.keyframes
        for target in (*keyframes[key], keyframes[max(0, key - 1), 1], keyframes[0, 1] - 1):
            try:
                self._container.seek(int(target), stream=self._stream)
            except av.FFmpegError:
                continue
            self._frames = self._numbered()
            self._current, self._ahead = next(self._frames, None), None
            if self._current is not None and self._current.index <= index:
                return

    def _numbered(self) -> Iterator[_Decoded]:
        """Decode from the next keyframe on, and give each frame its number."""
        source = packets(self._container, self._stream)
        first = next((packet for packet in source if packet.is_keyframe), None)
        if first is None:
            return
        start = first.dts if first.pts is None else first.pts
        # AVI stamps H.264 in decoding order, so there frames are counted from the keyframe.
        counted = self._container.format.name == "avi" and self._stream.name == "h264"
        index = int(np.searchsorted(self.media.pts, start or 0)) - 1
        for frame in decoded(self._stream, chain([first], source)):
            if counted or frame.pts is None:
                index += 1
            else:
                index = int(np.searchsorted(self.media.pts, frame.pts))
            yield _Decoded(index, frame)
