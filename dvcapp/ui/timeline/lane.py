"""The base class of the timeline's lanes, and the drawing helpers that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPixmap

from dvcapp.core.time import SECOND_US, Span, to_us
from dvcapp.ui.widgets import theme

_WHEEL_DELTA_PER_NOTCH = 120
_ZOOM_PER_NOTCH = 1.3
_PAN_PER_NOTCH = 0.1  # as a fraction of the visible range


@dataclass(frozen=True)
class LaneViewport:
    """The time range that a lane shows, and the lane's size in pixels."""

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
        """Return the horizontal position of a time, or of each time in an array."""
        return (time_us - self.start_us) / self.us_per_pixel

    def clipped_x_range(self, span: Span, overhang_px: float = 0) -> tuple[float, float]:
        """Return where a span starts and ends, but at most `overhang_px` outside the lane."""
        min_x = -overhang_px
        max_x = self.width + overhang_px
        left = min(max(self.x(span.start_us), min_x), max_x)
        right = min(max(self.x(span.end_us), min_x), max_x)
        return left, right

    def pixel_edges_us(self, pixel_ratio: float = 1) -> NDArray[np.float64]:
        """Return the times at the edges of the pixel columns: one more than there are columns."""
        column_count = max(1, round(self.width * pixel_ratio))
        return np.linspace(self.start_us, self.end_us, column_count + 1)


class Lane(pg.ViewBox):
    """One horizontal strip of the timeline. A subclass paints it by implementing `draw`.

    The left button seeks and scrubs, the wheel zooms, and the other buttons and Shift+wheel pan.
    A lane only requests another time range; the timeline then sets it for all the lanes.
    """

    seek_requested = Signal(object)  # microseconds
    scrubbed = Signal(object)  # microseconds
    zoom_requested = Signal(float, object)  # the factor, and the time that stays in place
    pan_requested = Signal(float)  # the distance, as a fraction of the visible range
    menu_requested = Signal(object)  # a QPoint on the screen

    def __init__(self) -> None:
        super().__init__(enableMenu=False, invertY=True, defaultPadding=0)
        self.setRange(xRange=(0, 1), yRange=(0, 1), padding=0)
        self._canvas = _CachedCanvas(self)

    @property
    def viewport(self) -> LaneViewport:
        start_s, end_s = self.state["viewRange"][0]
        return LaneViewport(to_us(start_s), to_us(end_s), self.width(), self.height())

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        """Paint the visible range, in pixels from the lane's top left corner."""
        raise NotImplementedError

    def redraw(self) -> None:
        """Have `draw` called again. A subclass calls this whenever its data changes."""
        self._canvas.invalidate()

    def set_time_range(self, start_us: float, end_us: float) -> None:
        self.setXRange(start_us / SECOND_US, end_us / SECOND_US, padding=0)
        self._canvas.update()

    def time_at(self, position: QPointF) -> int:
        """Return the time, in microseconds, at a position in the lane."""
        viewport = self.viewport
        return viewport.start_us + round(position.x() * viewport.us_per_pixel)

    def wheelEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        notches = event.delta() / _WHEEL_DELTA_PER_NOTCH
        is_horizontal = event.orientation() == Qt.Orientation.Horizontal
        if is_horizontal or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.pan_requested.emit(-_PAN_PER_NOTCH * notches)
        else:
            self.zoom_requested.emit(_ZOOM_PER_NOTCH**notches, self.time_at(event.pos()))

    def mouseClickEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            self.seek_requested.emit(self.time_at(event.pos()))
        elif event.button() == Qt.MouseButton.RightButton:
            event.accept()
            self.menu_requested.emit(event.screenPos().toPoint())

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if event.button() == Qt.MouseButton.LeftButton:
            self.handle_left_drag(event)
        else:
            self.pan_requested.emit((event.lastPos().x() - event.pos().x()) / self.width())

    def handle_left_drag(self, event: Any) -> None:
        """Scrub through the video. A subclass may give the left button another meaning."""
        self.scrubbed.emit(self.time_at(event.pos()))


class _CachedCanvas(pg.GraphicsWidget):
    """Keeps a pixmap of its lane, so that moving the playhead does not draw the lane again."""

    def __init__(self, lane: Lane) -> None:
        super().__init__(lane)
        self._lane = lane
        self._pixmap = QPixmap()
        self._cache_key: object = None
        lane.sigResized.connect(lambda: self.setGeometry(QRectF(QPointF(), lane.size())))

    def invalidate(self) -> None:
        self._cache_key = None
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        viewport = self._lane.viewport
        if viewport.width < 1 or viewport.height < 1:
            return
        pixel_ratio = painter.device().devicePixelRatioF()
        cache_key = viewport, pixel_ratio, id(theme.current)
        if cache_key != self._cache_key:
            self._cache_key = cache_key
            self._pixmap = self._render(viewport, pixel_ratio)
        painter.drawPixmap(0, 0, self._pixmap)

    def _render(self, viewport: LaneViewport, pixel_ratio: float) -> QPixmap:
        pixmap = QPixmap(round(viewport.width * pixel_ratio), round(viewport.height * pixel_ratio))
        pixmap.setDevicePixelRatio(pixel_ratio)
        pixmap.fill(theme.current.base)
        with QPainter(pixmap) as painter:
            self._lane.draw(painter, viewport)
        return pixmap


def draw_indexed_image(
    painter: QPainter, rect: QRectF, indices: NDArray[Any], palette: Sequence[QColor] | list[int]
) -> None:
    """Stretch a [height, width] array of indices into `palette` over `rect`.

    This is far quicker than drawing a shape for each value. The palette holds QColors, or their
    `rgba()` integers.
    """
    pixels = np.ascontiguousarray(indices, np.uint8)
    height, width = pixels.shape
    bytes_per_line = width
    image = QImage(pixels.data, width, height, bytes_per_line, QImage.Format.Format_Indexed8)
    image.setColorTable([entry if isinstance(entry, int) else entry.rgba() for entry in palette])
    painter.drawImage(rect, image)


def draw_notice(painter: QPainter, viewport: LaneViewport, text: str) -> None:
    """Write a message in the middle of a lane that has nothing else to show."""
    painter.setPen(theme.current.muted)
    painter.drawText(viewport.rect, Qt.AlignmentFlag.AlignCenter, text)
