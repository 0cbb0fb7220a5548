"""The thin lane that shows the whole video, with a frame around the visible range."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGraphicsRectItem

from dvcapp.ui.timeline.bars import EventRow, status_palette
from dvcapp.ui.timeline.lane import Lane, LaneViewport, draw_indexed_image
from dvcapp.ui.widgets import theme

_BAR_OPACITY = 130
_BAR_MARGIN_PX = 3
_FLAG_WIDTH_PX = 3
_FRAME_OPACITY = 30
_MIN_FRAME_WIDTH_PX = 2


class OverviewLane(Lane):
    """Shows every event and flag of the video in one row.

    Clicking or dragging emits `seek_requested`, which the timeline answers by bringing that time
    into view. The playhead stays where it is.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("This is the whole video. Click or drag to bring another part into view.")
        self._rows: Sequence[EventRow] = ()
        self._frame = QGraphicsRectItem(self)
        self._frame.setZValue(1)

    def show_rows(self, rows: Sequence[EventRow]) -> None:
        self._rows = rows
        self.redraw()

    def show_visible_range(self, start_us: float, end_us: float) -> None:
        """Put the frame around the range that the other lanes show."""
        viewport = self.viewport
        left = max(0.5, viewport.x(start_us))
        right = min(viewport.x(end_us), viewport.width - 1)
        width = max(right - left, _MIN_FRAME_WIDTH_PX)
        self._frame.setPen(pg.mkPen(theme.current.text))
        self._frame.setBrush(theme.with_opacity(theme.current.text, _FRAME_OPACITY))
        self._frame.setRect(QRectF(left, 0.5, width, viewport.height - 1.5))

    def handle_left_drag(self, event: Any) -> None:
        self.seek_requested.emit(self.time_at(event.pos()))

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        painter.fillRect(viewport.rect, theme.current.window)
        edges_us = viewport.pixel_edges_us()
        indices = np.zeros(len(edges_us) - 1, np.uint8)
        for row in self._rows:  # a lower row shows only where those above it are empty
            indices = np.where(indices == 0, row.colour_indices(edges_us), indices)
        rect = viewport.rect.adjusted(0, _BAR_MARGIN_PX, 0, -_BAR_MARGIN_PX)
        draw_indexed_image(painter, rect, indices[np.newaxis], status_palette(_BAR_OPACITY))
        for row in self._rows:
            flag_xs = viewport.x(row.starts_us[row.flagged]).astype(int)
            for x in set(flag_xs.tolist()):
                painter.fillRect(QRectF(x, 0, _FLAG_WIDTH_PX, viewport.height), theme.current.flag)
