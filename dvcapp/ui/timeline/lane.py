"""What the timeline's lanes share: seconds across, 0 to 1 down, and scrubbing."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QTransform

from dvcapp.core.time import to_us


class Lane(pg.ViewBox):
    """The left button seeks, the wheel zooms and the middle button pans."""

    sought = Signal(object)  # microseconds

    def __init__(self) -> None:
        super().__init__(enableMenu=False, invertY=True, defaultPadding=0)
        self.setMouseEnabled(x=True, y=False)
        self.setRange(xRange=(0, 1), yRange=(0, 1), padding=0)

    def time_at(self, position: QPointF) -> int:
        return to_us(round(self.mapToView(position).x(), 3))

    def mouseClickEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            self.sought.emit(self.time_at(event.pos()))

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            self.left_drag(event)
        else:
            super().mouseDragEvent(event, axis)

    def left_drag(self, event: Any) -> None:
        self.sought.emit(self.time_at(event.pos()))


class Painted(pg.GraphicsObject):
    """One item that paints a whole lane, in pixels, and only the part that is in view."""

    def __init__(self, lane: Lane) -> None:
        super().__init__()
        self._lane = lane
        lane.addItem(self, ignoreBounds=True)
        lane.sigRangeChanged.connect(self.prepareGeometryChange)

    def boundingRect(self) -> QRectF:
        return QRectF(self._lane.viewRect())

    def paint(self, painter: QPainter, *_: object) -> None:
        to_pixels = painter.transform()
        painter.resetTransform()
        self.paint_pixels(painter, to_pixels, to_pixels.mapRect(self.boundingRect()))

    def paint_pixels(self, painter: QPainter, to_pixels: QTransform, area: QRectF) -> None:
        raise NotImplementedError
