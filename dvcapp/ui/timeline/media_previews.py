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
from dvcapp.media.probe import Media
from dvcapp.media.waveform import (
    BANDS,
    COLUMNS_PER_SECOND,
    PEAKS_PER_SECOND,
    SoundPart,
    sound_parts,
)
from dvcapp.ui.playback.picture import to_image
from dvcapp.ui.threads import Background

if TYPE_CHECKING:
    from dvcapp.media.filmstrip import FilmPart

_HOLD_S = 0.1


class Survey(QObject):
    pictures_changed = Signal()
    sound_changed = Signal()

    def __init__(self, parent: QObject, gate: threading.Event) -> None:
        """The work waits whenever `gate` is clear."""
        super().__init__(parent)
        self.media: Media | None = None
        self.thumbnails: dict[int, QImage] = {}  # by time
        self.cuts_us: list[int] = []
        self.searched_us = 0  # for cuts
        self.peaks = np.zeros(0, np.float32)
        self.spectrogram = np.zeros((0, BANDS), np.uint8)
        self.loudest = 0.0
        self.heard_s = 0.0
        self._held_until = 0.0
        self._pictures, self._sound = Background(self, gate), Background(self, gate)
        self._pictures.item.connect(self._add_pictures)
        self._sound.item.connect(self._add_sound)

    def show(self, media: Media | None) -> None:
        last, self.media = self.media, media
        if media is last:
            return
        if media is None or last is None or media.pts is not last.pts:  # not just another track
            self.thumbnails, self.cuts_us, self.searched_us = {}, [], 0
            self._pictures.start(self._yielding(_film_parts(media)) if media else ())
            self.pictures_changed.emit()
        seconds = math.ceil(to_seconds(media.duration_us)) if media and media.has_sound else 0
        self.peaks = np.zeros(seconds * PEAKS_PER_SECOND, np.float32)
        self.spectrogram = np.zeros((seconds * COLUMNS_PER_SECOND, BANDS), np.uint8)
        self.loudest = self.heard_s = 0.0
        self._sound.start(self._yielding(sound_parts(media)) if media and seconds else ())
        self.sound_changed.emit()

    def hold(self) -> None:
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

    def _add_pictures(self, part: "FilmPart") -> None:
        self.thumbnails |= {at: to_image(picture) for at, picture in part.thumbnails.items()}
        self.cuts_us += part.cuts_us
        self.searched_us = part.searched_us
        self.pictures_changed.emit()

    def _add_sound(self, part: SoundPart) -> None:
        self.peaks[part.start_s * PEAKS_PER_SECOND :][: len(part.peaks)] = part.peaks
        columns = self.spectrogram[part.start_s * COLUMNS_PER_SECOND :]
        columns[: len(part.spectrogram)] = part.spectrogram
        self.loudest = max(self.loudest, float(part.peaks.max()))
        self.heard_s = part.start_s + len(part.peaks) / PEAKS_PER_SECOND
        self.sound_changed.emit()


def _film_parts(media: Media) -> Iterator["FilmPart | None"]:
    from dvcapp.media.filmstrip import film_parts  # OpenCV is slow to load, so it waits too

    yield from film_parts(media)
