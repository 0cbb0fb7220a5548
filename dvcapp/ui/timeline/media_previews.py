"""The shown video's thumbnails, cuts and sound, filled in from the background."""

import math
import threading
import time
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
from dvcapp.ui.playback.picture import to_qimage
from dvcapp.ui.threads import GeneratorWorker

if TYPE_CHECKING:
    from dvcapp.media.filmstrip import FilmstripChunk

_HOLD_S = 0.1


class MediaPreviews(QObject):
    thumbnails_changed = Signal()
    audio_changed = Signal()

    def __init__(self, parent: QObject, gate: threading.Event) -> None:
        """The work waits whenever `gate` is clear."""
        super().__init__(parent)
        self.media: MediaInfo | None = None
        self.thumbnails: dict[int, QImage] = {}  # by time
        self.cuts_us: list[int] = []
        self.scanned_us = 0  # for cuts
        self.peaks = np.zeros(0, np.float32)
        self.spectrogram = np.zeros((0, BAND_COUNT), np.uint8)
        self.max_peak = 0.0
        self.decoded_audio_s = 0.0
        self._held_until = 0.0
        self._pictures, self._sound = GeneratorWorker(self, gate), GeneratorWorker(self, gate)
        self._pictures.yielded.connect(self._add_pictures)
        self._sound.yielded.connect(self._add_sound)

    def set_media(self, media: MediaInfo | None) -> None:
        last, self.media = self.media, media
        if media is last:
            return
        if media is None or last is None or media.pts is not last.pts:  # not just another track
            self.thumbnails, self.cuts_us, self.scanned_us = {}, [], 0
            self._pictures.start(self._yielding(_film_parts(media)) if media else ())
            self.thumbnails_changed.emit()
        seconds = math.ceil(to_seconds(media.duration_us)) if media and media.has_audio else 0
        self.peaks = np.zeros(seconds * PEAKS_PER_SECOND, np.float32)
        self.spectrogram = np.zeros((seconds * COLUMNS_PER_SECOND, BAND_COUNT), np.uint8)
        self.max_peak = self.decoded_audio_s = 0.0
        self._sound.start(self._yielding(read_waveform_chunks(media)) if media and seconds else ())
        self.audio_changed.emit()

    def pause_briefly(self) -> None:
        """Leave the processor to the window for a moment, as while the timeline moves."""
        self._held_until = time.monotonic() + _HOLD_S

    def _yielding(self, parts: Iterator[object]) -> Iterator[object]:
        for part in parts:
            yield part
            while time.monotonic() < self._held_until:
                time.sleep(_HOLD_S / 2)
                yield None

    def close(self) -> None:
        self._pictures.close()
        self._sound.close()

    def _add_pictures(self, part: "FilmstripChunk") -> None:
        self.thumbnails |= {at: to_qimage(picture) for at, picture in part.thumbnails.items()}
        self.cuts_us += part.cuts_us
        self.scanned_us = part.scanned_until_us
        self.thumbnails_changed.emit()

    def _add_sound(self, part: WaveformChunk) -> None:
        self.peaks[part.start_s * PEAKS_PER_SECOND :][: len(part.peaks)] = part.peaks
        columns = self.spectrogram[part.start_s * COLUMNS_PER_SECOND :]
        columns[: len(part.spectrogram)] = part.spectrogram
        self.max_peak = max(self.max_peak, float(part.peaks.max()))
        self.decoded_audio_s = part.start_s + len(part.peaks) / PEAKS_PER_SECOND
        self.audio_changed.emit()


def _film_parts(media: MediaInfo) -> Iterator["FilmstripChunk | None"]:
    from dvcapp.media.filmstrip import (
        read_filmstrip_chunks,  # OpenCV is slow to load, so it waits too
    )

    yield from read_filmstrip_chunks(media)
