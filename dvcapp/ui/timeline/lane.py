"""What the timeline's lanes share: seconds across, scrubbing, and painting in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPixmap

from dvcapp.core.time import SECOND_US, to_us
from dvcapp.ui.widgets import theme

_NOTCH = 120  # of a mouse wheel
_ZOOM_PER_NOTCH, _PAN_PER_NOTCH = 1.3, 0.1


@dataclass(frozen=True)
class LaneViewport:
    """The part of the video that a lane shows, and the lane's size in pixels."""

    start_us: int
    end_us: int
    width: float
    height: float

    @property
    def rect(self) -> QRectF:
        return QRectF(0, 0, self.width, self.height)

    @property
    def us_per_pixel(self) -> float:
        return (self.end_us - self.start_us) / max(self.width, 1)

    def x(self, time_us: Any) -> Any:
        """Return the position of a time, or of an array of them."""
        return (time_us - self.start_us) / self.us_per_pixel

    def pixel_edges_us(self, density: float = 1) -> NDArray[np.float64]:
        """Return the times at which the columns of pixels meet."""
        return np.linspace(self.start_us, self.end_us, max(1, round(self.width * density)) + 1)


class Lane(pg.ViewBox):
    """The left button seeks, the wheel zooms, and the other buttons and Shift+wheel pan.

    A lane only asks for another range. The timeline then sets it for all of them.
    """

    seek_requested = Signal(object)  # microseconds
    scrubbed = Signal(object)
    zoom_requested = Signal(float, object)  # the factor, and the time that stays in place
    pan_requested = Signal(float)  # by this share of the view

    def __init__(self) -> None:
        super().__init__(enableMenu=False, invertY=True, defaultPadding=0)
        self.setRange(xRange=(0, 1), yRange=(0, 1), padding=0)
        self._canvas = _Canvas(self)

    @property
    def viewport(self) -> LaneViewport:
        left, right = self.state["viewRange"][0]
        return LaneViewport(to_us(left), to_us(right), self.width(), self.height())

    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        """Paint what is in view, in pixels from the lane's top left."""
        raise NotImplementedError

    def redraw(self) -> None:
        self._canvas.discard()

    def set_time_range(self, start_us: float, end_us: float) -> None:
        self.setXRange(start_us / SECOND_US, end_us / SECOND_US, padding=0)
        self._canvas.update()

    def time_at(self, position: QPointF) -> int:
        return self.viewport.start_us + round(position.x() * self.viewport.us_per_pixel)

    def wheelEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        sideways = event.orientation() == Qt.Orientation.Horizontal
        if sideways or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.pan_requested.emit(-_PAN_PER_NOTCH * event.delta() / _NOTCH)
        else:
            self.zoom_requested.emit(
                _ZOOM_PER_NOTCH ** (event.delta() / _NOTCH), self.time_at(event.pos())
            )

    def mouseClickEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            self.seek_requested.emit(self.time_at(event.pos()))

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if event.button() == Qt.MouseButton.LeftButton:
            self.handle_left_drag(event)
        else:
            self.pan_requested.emit((event.lastPos().x() - event.pos().x()) / self.width())

    def handle_left_drag(self, event: Any) -> None:
        self.scrubbed.emit(self.time_at(event.pos()))


class _Canvas(pg.GraphicsWidget):
    """Keeps its lane's picture, so that the playhead's moves cost no drawing."""

    def __init__(self, lane: Lane) -> None:
        super().__init__(lane)
        self._lane = lane
        self._picture = QPixmap()
        self._shows: object = None
        lane.sigResized.connect(lambda: self.setGeometry(QRectF(QPointF(), lane.size())))

    def discard(self) -> None:
        self._shows = None
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        view, density = self._lane.viewport, painter.device().devicePixelRatioF()
        if view.width < 1 or view.height < 1:
            return
        if self._shows != (view, density, id(theme.current)):
            self._shows = view, density, id(theme.current)
            self._picture = QPixmap(round(view.width * density), round(view.height * density))
            self._picture.setDevicePixelRatio(density)
            self._picture.fill(theme.current.base)
            with QPainter(self._picture) as own:
                self._lane.draw(own, view)
        painter.drawPixmap(0, 0, self._picture)


def draw_indexed_image(
    painter: QPainter, area: QRectF, indices: NDArray[Any], colours: Sequence[QColor] | list[int]
) -> None:
    """Stretch a grid of colour numbers over `rect`. This is far quicker than a shape each."""
    grid = np.ascontiguousarray(indices, np.uint8)
    height, width = grid.shape
    image = QImage(grid.data, width, height, width, QImage.Format.Format_Indexed8)
    image.setColorTable([c if isinstance(c, int) else c.rgba() for c in colours])
    painter.drawImage(area, image)


def draw_notice(painter: QPainter, view: LaneViewport, text: str) -> None:
    painter.setPen(theme.current.muted)
    painter.drawText(view.rect, Qt.AlignmentFlag.AlignCenter, text)
