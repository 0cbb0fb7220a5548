"""Decoding the player's video frames in a background thread."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, QSize, Qt, Signal
from PySide6.QtGui import QImage

from dvcapp.core.errors import UserError
from dvcapp.core.time import SECOND_US
from dvcapp.media.frames import DecodedFrame, FrameReader, ImageArray
from dvcapp.media.probe import MediaInfo
from dvcapp.ui.pause_gate import PauseGate, PauseReason
from dvcapp.ui.playback.clock import PlaybackClock
from dvcapp.ui.playback.latest import LatestRequestWorker

_CACHE_BYTES = 110_000_000  # 35 frames of 1080p
FRAMES_CACHED_BEHIND = 3  # before a seek's target, since users often seek a little too late
_MAX_QUEUED_FRAMES = 8
_FULL_QUEUE_WAIT_S = 0.01
_PREVIEW_EVERY_S = 0.05  # while scrubbing, previews come ever closer to the target frame
_MAX_FRAMES_PER_SECOND = 61  # at high speed, frames that no screen would show are not converted
_MIN_SIDE_PX = 2
_RGB_CHANNELS = 3


def to_qimage(pixels: ImageArray) -> QImage:
    """Copy RGB or BGRA pixels into a QImage of the format that is quickest to paint."""
    height, width, channels = pixels.shape
    bytes_per_line = channels * width
    if channels == _RGB_CHANNELS:
        borrowed = QImage(pixels.data, width, height, bytes_per_line, QImage.Format.Format_RGB888)
        return borrowed.convertToFormat(QImage.Format.Format_RGB32)
    borrowed = QImage(pixels.data, width, height, bytes_per_line, QImage.Format.Format_RGB32)
    return borrowed.copy()


def fitted_size(media: MediaInfo, bounds: QSize) -> tuple[int, int]:
    """Return the largest width and height that fit `bounds` and keep the video's aspect ratio."""
    size = QSize(*media.size).scaled(bounds, Qt.AspectRatioMode.KeepAspectRatio)
    return max(_MIN_SIDE_PX, size.width()), max(_MIN_SIDE_PX, size.height())


def open_reader(media: MediaInfo) -> FrameReader:
    """Return a reader with the cache that stepping back needs."""
    return FrameReader(media, cache_bytes=_CACHE_BYTES)


def scaled_image(reader: FrameReader, frame: DecodedFrame, size: tuple[int, int]) -> QImage:
    return to_qimage(reader.to_array(frame, size, "bgra", "BILINEAR"))


@dataclass(frozen=True, eq=False)
class FrameRequest:
    """A request for one frame or, if it has a `clock`, for playback from that frame on."""

    media: MediaInfo
    index: int
    size: tuple[int, int]  # width and height in device pixels
    scrubbing: bool = False  # a nearby frame at once is worth more than the exact one later
    backwards: bool = False  # the frames before this one will be needed next
    clock: PlaybackClock | None = None
    queue: deque[tuple[int, QImage]] = field(default_factory=deque)  # playback's decoded frames

    def is_same_frame(self, other: "FrameRequest") -> bool:
        return self.media.pts is other.media.pts and self.index == other.index

    def is_same_image(self, other: "FrameRequest") -> bool:
        return self.is_same_frame(other) and self.size == other.size


class FrameDecoder(QObject):
    """Decodes and scales the frames of the newest `FrameRequest` in a worker thread.

    A single frame arrives through `decoded`. During playback, the frames go into the request's
    queue with their indices, and the player takes each one out when it is due.
    """

    decoded = Signal(object, int, QImage, bool)  # FrameRequest, frame index, image, is a preview
    failed = Signal(object)  # UserError

    def __init__(
        self,
        parent: QObject,
        background_gate: PauseGate,
        take_reader: Callable[[FrameRequest], FrameReader | None],
    ) -> None:
        """The decoder closes `background_gate` while a seek or playback needs every core.

        `take_reader` may hand over a reader that already stands at a requested frame.
        """
        super().__init__(parent)
        self._background_gate = background_gate
        self._take_reader = take_reader
        self._reader: FrameReader | None = None
        self._last_sent_index = -1
        self._worker: LatestRequestWorker[FrameRequest] = LatestRequestWorker(self._handle)

    def submit(self, request: FrameRequest | None) -> None:
        """Replace the current request. None stops decoding and closes the video file."""
        if request is not None:
            self._background_gate.pause(PauseReason.DECODING)
        self._worker.submit(request)

    def close(self) -> None:
        self._worker.close()

    # The methods below run in the worker thread.

    def _handle(self, request: FrameRequest | None) -> None:
        if request is None:
            self._close_reader()
            self._background_gate.resume(PauseReason.DECODING)
            return
        try:
            reader = self._reader_for(request)
            self._background_gate.pause(PauseReason.DECODING)
            frame = self._seek(reader, request)
            if frame is None:
                return
            if request.clock is None:
                self._send(reader, request, frame, is_preview=False)
            else:
                self._fill_queue(reader, request, request.clock, frame)
        except UserError as error:
            self.failed.emit(error)
        finally:
            self._background_gate.resume(PauseReason.DECODING)

    def _reader_for(self, request: FrameRequest) -> FrameReader:
        """Return a reader of the video. Choosing another audio track keeps the open one."""
        # A step back needs the cache of the present reader.
        ready = None if request.backwards else self._take_reader(request)
        is_other_video = (
            self._reader is not None and self._reader.media.pts is not request.media.pts
        )
        if ready is not None or is_other_video:
            self._close_reader()
        if self._reader is None:
            self._reader = ready or open_reader(request.media)
        return self._reader

    def _close_reader(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None
            self._last_sent_index = -1

    def _seek(self, reader: FrameReader, request: FrameRequest) -> DecodedFrame | None:
        """Return the requested frame, or None if a newer request arrives first."""
        target = request.index
        if request.scrubbing and (
            reader.gop_index(target) != reader.gop_index(self._last_sent_index)
        ):
            keyframe = reader.read_keyframe(target)
            self._send(reader, request, keyframe, is_preview=keyframe.index != target)
        if request.backwards:
            # This read cannot be interrupted, or a held key would keep the cache from filling.
            return reader.read_frame(target, cache_behind=reader.cache_capacity - 1)
        preview_every_s = _PREVIEW_EVERY_S if request.scrubbing else math.inf
        while True:
            should_stop = partial(self._should_stop, deadline=time.monotonic() + preview_every_s)
            frame = reader.read_frame(
                target, cache_behind=FRAMES_CACHED_BEHIND, should_stop=should_stop
            )
            if frame.index >= target or not should_stop():
                return frame
            is_closer = target - frame.index < abs(self._last_sent_index - target)
            if request.scrubbing and is_closer:
                self._send(reader, request, frame, is_preview=True)
            if self._worker.has_newer_request:
                return None

    def _should_stop(self, deadline: float = math.inf) -> bool:
        return self._worker.has_newer_request or time.monotonic() > deadline

    def _fill_queue(
        self, reader: FrameReader, request: FrameRequest, clock: PlaybackClock, frame: DecodedFrame
    ) -> None:
        """Keep the request's queue full, from `frame` until the end of the clock's span."""
        index = request.index
        last_index = request.media.frame_index_at(clock.span.end_us - 1)
        while not self._worker.has_newer_request:
            if len(request.queue) < _MAX_QUEUED_FRAMES // 2:
                self._background_gate.pause(PauseReason.DECODING)
            elif len(request.queue) >= _MAX_QUEUED_FRAMES:
                self._background_gate.resume(PauseReason.DECODING)
                self._worker.wait(_FULL_QUEUE_WAIT_S)
                continue
            request.queue.append((index, scaled_image(reader, frame, request.size)))
            self._last_sent_index = index
            if index >= last_index:
                return
            index = min(_next_index_to_show(request.media, clock, index), last_index)
            frame = reader.read_frame(index, should_stop=self._should_stop)

    def _send(
        self, reader: FrameReader, request: FrameRequest, frame: DecodedFrame, *, is_preview: bool
    ) -> None:
        self._last_sent_index = frame.index if is_preview else request.index
        image = scaled_image(reader, frame, request.size)
        self.decoded.emit(request, self._last_sent_index, image, is_preview)


def _next_index_to_show(media: MediaInfo, clock: PlaybackClock, index: int) -> int:
    """Return the frame to show after `index`, skipping those that are late or come too fast."""
    min_step_us = clock.speed * SECOND_US / _MAX_FRAMES_PER_SECOND
    earliest_us = round(media.frame_times_us[index] + min_step_us)
    due_index = media.frame_index_at(max(clock.time_us(), earliest_us))
    return max(index + 1, due_index)
