"""Decoding the player's frames off the window's thread."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, QSize, Qt, Signal
from PySide6.QtGui import QImage

from dvcapp.core.errors import UserError
from dvcapp.core.time import SECOND_US
from dvcapp.media.frames import DecodedFrame, FrameReader, ImageArray
from dvcapp.media.probe import MediaInfo
from dvcapp.ui.playback.clock import PlaybackClock
from dvcapp.ui.playback.latest import LatestRequestWorker

_CACHE_BYTES = 110_000_000  # 35 frames of 1080p
_KEPT_BEHIND = 3  # frames before a seek's target, since a seek is often a little late
_QUEUE = 8
_PREVIEW_EVERY_S = 0.05  # while scrubbing, the picture closes in on its target
_MOST_PER_SECOND = 61  # at high speed, frames that no screen would show are not converted


def to_qimage(picture: ImageArray) -> QImage:
    """Copy RGB or BGRA pixels into the format that is quickest to paint."""
    height, width, channels = picture.shape
    layout = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_RGB32
    borrowed = QImage(picture.data, width, height, channels * width, layout)
    return (
        borrowed.convertToFormat(QImage.Format.Format_RGB32) if channels == 3 else borrowed.copy()
    )


def fitted_size(media: MediaInfo, room: QSize) -> tuple[int, int]:
    size = QSize(*media.size).scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
    return max(2, size.width()), max(2, size.height())


@dataclass(frozen=True, eq=False)
class FrameRequest:
    media: MediaInfo
    index: int
    size: tuple[int, int]
    scrubbing: bool = False  # a nearby frame at once is worth more than the exact one later
    backwards: bool = False  # the frames before this one will be wanted next
    clock: PlaybackClock | None = None  # while playing; the frames then go into `queue`
    queue: deque[tuple[int, QImage]] = field(default_factory=deque)


class FrameDecoder(QObject):
    decoded = Signal(object, int, QImage, bool)  # Request, frame number, picture, is a preview
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.idle = threading.Event()  # clear while a seek or playback needs every core
        self.idle.set()
        self._reader: FrameReader | None = None
        self._sent = -1
        self._thread: LatestRequestWorker[FrameRequest] = LatestRequestWorker(self._serve)

    def submit(self, request: FrameRequest | None) -> None:
        if request is not None:
            self.idle.clear()
        self._thread.submit(request)

    def close(self) -> None:
        self._thread.close()

    def _serve(self, request: FrameRequest | None) -> None:
        if self._reader and (request is None or request.media.pts is not self._reader.media.pts):
            self._reader.close()
            self._reader, self._sent = None, -1
        if request is None:
            self.idle.set()
            return
        try:
            self._reader = self._reader or FrameReader(request.media, cache_bytes=_CACHE_BYTES)
            self.idle.clear()
            frame = self._find(self._reader, request)
            if frame is not None and request.clock is not None:
                self._play(self._reader, request, request.clock, frame)
            elif frame is not None:
                self._send(self._reader, request, frame, preview=False)
        except UserError as error:
            self.failed.emit(error)
        finally:
            self.idle.set()

    def _find(self, reader: FrameReader, request: FrameRequest) -> DecodedFrame | None:
        """Return the requested frame, or None if a newer request has come first."""
        index = request.index
        if request.scrubbing and reader.gop_index(index) != reader.gop_index(self._sent):
            key = reader.read_keyframe(index)
            self._send(reader, request, key, preview=key.index != index)
        if request.backwards:  # a held key must not keep the cache from ever being filled
            return reader.read_frame(index, cache_behind=reader.cache_capacity - 1)
        while True:
            until = time.monotonic() + (_PREVIEW_EVERY_S if request.scrubbing else math.inf)
            give_up = partial(self._must_pause, until)
            frame = reader.read_frame(index, cache_behind=_KEPT_BEHIND, should_stop=give_up)
            if frame.index >= index or not give_up():
                return frame
            if request.scrubbing and index - frame.index < abs(self._sent - index):
                self._send(reader, request, frame, preview=True)
            if self._thread.has_newer_request:
                return None

    def _must_pause(self, until: float) -> bool:
        return self._thread.has_newer_request or time.monotonic() > until

    def _play(
        self, reader: FrameReader, request: FrameRequest, clock: PlaybackClock, frame: DecodedFrame
    ) -> None:
        media, index = request.media, request.index
        last = media.frame_index_at(clock.span.end_us - 1)
        while not self._thread.has_newer_request:
            if len(request.queue) < _QUEUE // 2:
                self.idle.clear()
            elif len(request.queue) >= _QUEUE:
                self.idle.set()
                self._thread.wait(0.01)
                continue
            request.queue.append((index, _image(reader, frame, request.size)))
            self._sent = index
            if index >= last:
                return
            soonest_us = media.frame_times_us[index] + clock.speed * SECOND_US / _MOST_PER_SECOND
            due = media.frame_index_at(max(clock.time_us(), round(soonest_us)))
            index = min(last, max(index + 1, due))
            frame = reader.read_frame(index, should_stop=lambda: self._thread.has_newer_request)

    def _send(
        self, reader: FrameReader, request: FrameRequest, frame: DecodedFrame, *, preview: bool
    ) -> None:
        self._sent = frame.index if preview else request.index
        self.decoded.emit(request, self._sent, _image(reader, frame, request.size), preview)


def _image(reader: FrameReader, frame: DecodedFrame, size: tuple[int, int]) -> QImage:
    return to_qimage(reader.to_array(frame, size, "bgra", "BILINEAR"))
