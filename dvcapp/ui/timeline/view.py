"""The timeline: a ruler over the filmstrip, the waveform and the events."""

from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QApplication

from dvcapp.core.time import SECOND_US, clock_text, to_seconds, to_us
from dvcapp.media.probe import Media
from dvcapp.media.waveform import peak_blocks
from dvcapp.ui import theme
from dvcapp.ui.background import Background
from dvcapp.ui.timeline.events import EventLane
from dvcapp.ui.timeline.filmstrip import Filmstrip, thumbnails
from dvcapp.ui.timeline.lane import Lane
from dvcapp.ui.timeline.waveform import Waveform

_TICK_STEPS_S = 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600
_TICK_GAP_PX = 70


class _Ruler(pg.AxisItem):
    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        least = (high - low) * _TICK_GAP_PX / max(size, 1)
        return [(next((step for step in _TICK_STEPS_S if step >= least), least), 0)]

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        return [clock_text(to_us(value))[: -2 if spacing < 1 else -4] for value in values]


class Timeline(pg.GraphicsLayoutWidget):
    sought = Signal(object)  # microseconds

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Timeline")
        self.setBackground(theme.BASE)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumHeight(150)
        self.ci.setContentsMargins(8, 2, 12, 4)
        self.ci.setSpacing(3)
        self.events = EventLane()
        self._lanes = {"Picture": Lane(), "Sound": Lane(), "Events": self.events}
        self.filmstrip = Filmstrip(self._lanes["Picture"])
        self.waveform = Waveform(self._lanes["Sound"])
        self._playheads = []
        self._time_s = 0.0
        ruler = _Ruler("top", linkView=self.events, pen=theme.MUTED, textPen=theme.MUTED)
        self.addItem(ruler, 0, 1)
        for row, (name, lane) in enumerate(self._lanes.items(), 1):
            self.addLabel(name, row, 0, color=theme.MUTED, justify="left")
            self.addItem(lane, row, 1)
            playhead = pg.InfiniteLine(pen=pg.mkPen(theme.PLAYHEAD, width=2))
            lane.addItem(playhead, ignoreBounds=True)
            self._playheads.append(playhead)
            lane.sought.connect(self.sought)
            if lane is not self.events:
                lane.setXLink(self.events)
                self.ci.layout.setRowFixedHeight(row, 44 if name == "Picture" else 34)
        self._pictures, self._peaks = Background(self), Background(self)
        self._pictures.item.connect(self.filmstrip.add)
        self._peaks.item.connect(self.waveform.add)

    def sizeHint(self) -> QSize:
        return QSize(800, 176)

    def show_duration(self, duration_us: int) -> None:
        self.events.duration_us = duration_us
        seconds = to_seconds(duration_us or SECOND_US)
        for lane in self._lanes.values():
            lane.setLimits(xMin=0, xMax=seconds, minXRange=min(0.5, seconds))
        self.events.setXRange(0, seconds, padding=0)

    def show_media(self, media: Media | None) -> None:
        self.filmstrip.clear()
        self.waveform.clear(silent=media is not None and not media.has_sound)
        self._pictures.start(thumbnails(media) if media else ())
        self._peaks.start(peak_blocks(media) if media and media.has_sound else ())
        if media is not None:
            self.show_duration(media.duration_us)

    def show_time(self, time_us: int) -> None:
        """Move the playhead, and turn the page when it leaves the view."""
        (left, right), _ = self.events.viewRange()
        self._time_s = time_s = to_seconds(time_us)
        for playhead in self._playheads:
            playhead.setValue(time_s)
        if not left <= time_s <= right and not QApplication.mouseButtons():
            start = time_s - (right - left) / 10
            self.events.setXRange(start, start + right - left, padding=0)

    def zoom(self, factor: float) -> None:
        self.events.scaleBy(x=1 / factor, center=pg.Point(self._time_s, 0))

    def stop(self) -> None:
        self._pictures.close()
        self._peaks.close()
