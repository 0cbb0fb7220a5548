"""The whole video in one thin strip, with a frame around the part that is in view."""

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


class OverviewLane(Lane):
    """A click or a drag brings that part into view, and leaves the playhead alone."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("The whole video. Click or drag to look at another part")
        self._rows: Sequence[EventRow] = ()
        self._frame = QGraphicsRectItem(self)
        self._frame.setZValue(1)

    def show_rows(self, rows: Sequence[EventRow]) -> None:
        self._rows = rows
        self.redraw()

    def show_visible_range(self, start_us: float, end_us: float) -> None:
        view = self.viewport
        left, right = max(0.5, view.x(start_us)), min(view.x(end_us), view.width - 1)
        self._frame.setPen(pg.mkPen(theme.current.text))
        self._frame.setBrush(theme.with_opacity(theme.current.text, 30))
        self._frame.setRect(QRectF(left, 0.5, max(right - left, 2), view.height - 1.5))

    def handle_left_drag(self, event: Any) -> None:
        self.seek_requested.emit(self.time_at(event.pos()))

    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        painter.fillRect(view.rect, theme.current.window)
        edges_us = view.pixel_edges_us()
        top = np.zeros(len(edges_us) - 1, np.uint8)
        for row in self._rows:
            top = np.where(top, top, row.colour_indices(edges_us))
        draw_indexed_image(painter, view.rect.adjusted(0, 3, 0, -3), top[None], status_palette(130))
        for row in self._rows:
            for x in set(view.x(row.starts_us[row.flagged]).astype(int).tolist()):
                painter.fillRect(QRectF(x, 0, 3, view.height), theme.current.red)
