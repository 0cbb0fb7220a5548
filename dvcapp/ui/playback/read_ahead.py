"""Decoding frames before they are asked for, with the time that the player leaves spare."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from PySide6.QtGui import QImage

from dvcapp.core.errors import UserError
from dvcapp.media.frames import FrameReader
from dvcapp.ui.pause_gate import PauseGate
from dvcapp.ui.playback.latest import LatestRequestWorker
from dvcapp.ui.playback.picture import FRAMES_CACHED_BEHIND, FrameRequest, open_reader, scaled_image

_MAX_IMAGE_BYTES = 40_000_000  # for all the images together
_BYTES_PER_PIXEL = 4


class ReadAhead:
    """Keeps a few frames ready to paint.

    For the likeliest one it also keeps the reader, which stands at that frame. The player's decoder
    takes the reader over, so that playing and stepping from there need no seek either.
    """

    def __init__(self, gate: PauseGate) -> None:
        """The work waits after each decoded frame for as long as `gate` is closed."""
        self._gate = gate
        self._wanted: list[FrameRequest] = []
        self._lock = threading.Lock()  # for the two attributes below
        self._images: list[tuple[FrameRequest, QImage]] = []
        self._waiting_reader: tuple[FrameRequest, FrameReader] | None = None
        self._worker: LatestRequestWorker[list[FrameRequest]] = LatestRequestWorker(self._handle)

    def submit(self, requests: Sequence[FrameRequest]) -> None:
        """Read these frames, which have the likeliest first, and forget all others."""
        wanted: list[FrameRequest] = []
        total_bytes = 0
        for request in requests:
            if not any(map(request.is_same_image, wanted)):
                width, height = request.size
                total_bytes += width * height * _BYTES_PER_PIXEL
                if total_bytes <= _MAX_IMAGE_BYTES:
                    wanted.append(request)
        is_unchanged = len(wanted) == len(self._wanted) and all(
            map(FrameRequest.is_same_image, wanted, self._wanted)
        )
        if not is_unchanged:
            self._wanted = wanted
            self._worker.submit(wanted)

    def image_for(self, request: FrameRequest) -> QImage | None:
        """Return the requested image if it is ready."""
        with self._lock:
            return next(
                (image for each, image in self._images if each.is_same_image(request)), None
            )

    def take_reader(self, request: FrameRequest) -> FrameReader | None:
        """Hand over the reader if it stands at the requested frame. Any thread may call this."""
        with self._lock:
            if self._waiting_reader is None:
                return None
            position, reader = self._waiting_reader
            if not position.is_same_frame(request):
                return None
            self._waiting_reader = None
            return reader

    def close(self) -> None:
        self._worker.close()

    # The methods below run in the worker thread.

    def _handle(self, requests: list[FrameRequest] | None) -> None:
        requests = requests or []
        self._forget_all_but(requests)
        for request in requests:
            keep_reader = request is requests[0] and self._waiting_reader is None
            if keep_reader or self.image_for(request) is None:
                if self._should_stop():
                    return
                with suppress(UserError):  # the player reports it if the user goes there
                    self._read(request, keep_reader=keep_reader)

    def _forget_all_but(self, requests: list[FrameRequest]) -> None:
        unwanted_reader = None
        with self._lock:
            self._images = [
                (each, image)
                for each, image in self._images
                if any(map(each.is_same_image, requests))
            ]
            if self._waiting_reader is not None:
                position, reader = self._waiting_reader
                if not requests or not position.is_same_frame(requests[0]):
                    unwanted_reader = reader
                    self._waiting_reader = None
        if unwanted_reader is not None:
            unwanted_reader.close()

    def _read(self, request: FrameRequest, *, keep_reader: bool) -> None:
        with ExitStack() as stack:
            reader = stack.enter_context(open_reader(request.media))
            cache_behind = FRAMES_CACHED_BEHIND if keep_reader else 0
            frame = reader.read_frame(
                request.index, cache_behind=cache_behind, should_stop=self._should_stop
            )
            if frame.index != request.index:
                return
            image = None
            if self.image_for(request) is None:  # otherwise only the reader was wanted
                image = scaled_image(reader, frame, request.size)
            with self._lock:
                if image is not None:
                    self._images.append((request, image))
                if keep_reader:
                    self._waiting_reader = request, reader
                    stack.pop_all()

    def _should_stop(self) -> bool:
        if not self._worker.has_newer_request:
            self._gate.wait()
        return self._worker.has_newer_request
