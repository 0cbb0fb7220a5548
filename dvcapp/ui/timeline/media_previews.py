"""The thumbnails, cuts, waveform and spectrogram that the timeline draws for a video."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from dvcapp.core.time import to_seconds
from dvcapp.media.probe import MediaInfo
from dvcapp.media.waveform import (
    BAND_COUNT,
    COLUMNS_PER_SECOND,
    PEAKS_PER_SECOND,
    WaveformChunk,
    read_waveform_chunks,
)
from dvcapp.system.sys_path import SYS_PATH_LOCK
from dvcapp.ui.pause_gate import PauseGate, PauseReason
from dvcapp.ui.playback.picture import to_qimage
from dvcapp.ui.threads import GeneratorWorker

if TYPE_CHECKING:
    from dvcapp.media.filmstrip import FilmstripChunk

_BRIEF_PAUSE_S = 0.1


class MediaPreviews(QObject):
    """Decodes the current video in two background threads and collects what they find.

    The attributes fill up chunk by chunk. They are changed only in the GUI thread.
    """

    thumbnails_changed = Signal()
    audio_changed = Signal()

    def __init__(self, parent: QObject, gate: PauseGate) -> None:
        """The work waits whenever `gate` is closed."""
        super().__init__(parent)
        self.media: MediaInfo | None = None
        self.thumbnails: dict[int, QImage] = {}  # keyed by time in microseconds
        self.cuts_us: list[int] = []
        self.scanned_us = 0  # how far the search for cuts has come
        self.peaks = np.zeros(0, np.float32)
        self.spectrogram = np.zeros((0, BAND_COUNT), np.uint8)
        self.max_peak = 0.0
        self.decoded_audio_s = 0.0
        self._gate = gate
        self._filmstrip_worker = GeneratorWorker(self, gate)
        self._audio_worker = GeneratorWorker(self, gate)
        self._filmstrip_worker.yielded.connect(self._add_filmstrip_chunk)
        self._audio_worker.yielded.connect(self._add_audio_chunk)

    def set_media(self, media: MediaInfo | None) -> None:
        """Start on another video. If only the audio track differs, the thumbnails are kept."""
        previous = self.media
        if media is previous:
            return
        self.media = media
        same_frames = media is not None and previous is not None and media.pts is previous.pts
        if not same_frames:
            self._restart_filmstrip(media)
        self._restart_audio(media)

    def pause_briefly(self) -> None:
        """Leave the processor to the window for a moment, as while the timeline moves."""
        self._gate.pause(PauseReason.TIMELINE_MOVING, seconds=_BRIEF_PAUSE_S)

    def close(self) -> None:
        self._filmstrip_worker.close()
        self._audio_worker.close()

    def _restart_filmstrip(self, media: MediaInfo | None) -> None:
        self.thumbnails = {}
        self.cuts_us = []
        self.scanned_us = 0
        if media is None:
            self._filmstrip_worker.cancel()
        else:
            self._filmstrip_worker.start(_filmstrip_chunks(media))
        self.thumbnails_changed.emit()

    def _restart_audio(self, media: MediaInfo | None) -> None:
        seconds = 0
        if media is not None and media.has_audio:
            seconds = math.ceil(to_seconds(media.duration_us))
        self.peaks = np.zeros(seconds * PEAKS_PER_SECOND, np.float32)
        self.spectrogram = np.zeros((seconds * COLUMNS_PER_SECOND, BAND_COUNT), np.uint8)
        self.max_peak = 0.0
        self.decoded_audio_s = 0.0
        if media is None or seconds == 0:
            self._audio_worker.cancel()
        else:
            self._audio_worker.start(read_waveform_chunks(media))
        self.audio_changed.emit()

    def _add_filmstrip_chunk(self, chunk: "FilmstripChunk") -> None:
        for time_us, pixels in chunk.thumbnails.items():
            self.thumbnails[time_us] = to_qimage(pixels)
        self.cuts_us += chunk.cuts_us
        self.scanned_us = chunk.scanned_until_us
        self.thumbnails_changed.emit()

    def _add_audio_chunk(self, chunk: WaveformChunk) -> None:
        first_peak = chunk.start_s * PEAKS_PER_SECOND
        self.peaks[first_peak : first_peak + len(chunk.peaks)] = chunk.peaks
        first_column = chunk.start_s * COLUMNS_PER_SECOND
        self.spectrogram[first_column : first_column + len(chunk.spectrogram)] = chunk.spectrogram
        self.max_peak = max(self.max_peak, float(chunk.peaks.max()))
        self.decoded_audio_s = chunk.start_s + len(chunk.peaks) / PEAKS_PER_SECOND
        self.audio_changed.emit()


def _filmstrip_chunks(media: MediaInfo) -> Iterator["FilmstripChunk | None"]:
    # OpenCV is slow to import. In a generator, the import runs in the worker and can be paused.
    with SYS_PATH_LOCK:
        from dvcapp.media.filmstrip import read_filmstrip_chunks

    yield from read_filmstrip_chunks(media)
