"""Loudness along the timeline."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QPainter, QTransform

from dvcapp.media.waveform import PEAKS_PER_SECOND
from dvcapp.ui import theme
from dvcapp.ui.timeline.lane import Lane, Painted

_QUIETEST_SCALE = 0.05  # hiss is not blown up to fill the lane


class Waveform(Painted):
    def __init__(self, lane: Lane) -> None:
        super().__init__(lane)
        self.clear(silent=False)

    def clear(self, *, silent: bool) -> None:
        self.peaks: NDArray[np.float32] = np.zeros(0, np.float32)
        self.silent = silent
        self._loudest = _QUIETEST_SCALE
        self.update()

    def add(self, peaks: NDArray[np.float32]) -> None:
        self.peaks = np.concatenate([self.peaks, peaks])
        self._loudest = max(self._loudest, float(peaks.max()))
        self.update()

    def paint_pixels(self, painter: QPainter, to_pixels: QTransform, area: QRectF) -> None:
        if self.silent:
            painter.setPen(theme.MUTED)
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, "This video has no sound")
            return
        columns = np.arange(area.left(), area.right() + 1)
        edges = ((columns - to_pixels.dx()) / to_pixels.m11() * PEAKS_PER_SECOND).astype(int)
        starts = edges[:-1][edges[:-1] < len(self.peaks)].clip(min=0)
        if len(starts):
            loudest = np.maximum.reduceat(self.peaks[: edges[len(starts)] + 1], starts)
            reaches = loudest / self._loudest * area.height() / 2
            middle = area.center().y()
            painter.setPen(theme.SOUND)
            pairs = zip(columns.tolist(), reaches.tolist(), strict=False)
            painter.drawLines([QLineF(x, middle - reach, x, middle + reach) for x, reach in pairs])
