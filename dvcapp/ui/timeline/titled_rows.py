"""The base class of lanes that consist of thin rows, each with its own title."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter

from dvcapp.ui.timeline.lane import Lane
from dvcapp.ui.widgets import theme

SMALL_FONT_PT = 8
_MAX_TITLE_WIDTH_PX = 170
_TITLE_MARGIN_PX = 4


class TitledRowsLane(Lane):
    """A lane with one row for each title. Without titles, it takes no room.

    The timeline puts `title_column` to the left of the lane, in place of a single title.
    """

    row_px = 17

    def __init__(self) -> None:
        super().__init__()
        self.titles: list[str] = []
        self.title_column = _TitleColumn(self)

    @property
    def preferred_height(self) -> int:
        return len(self.titles) * self.row_px

    def show_titles(self, titles: list[str]) -> None:
        self.titles = titles
        metrics = QFontMetrics(small_font())
        widths = [metrics.horizontalAdvance(title) + 2 * _TITLE_MARGIN_PX for title in titles]
        self.title_column.setMinimumWidth(min(max(widths, default=0), _MAX_TITLE_WIDTH_PX))
        self.title_column.update()
        self.redraw()

    def hovered_row(self, hover_event: Any, row_count: int) -> int | None:
        """Return the row under the mouse, if it is one of the first `row_count`."""
        if hover_event.isExit():
            return None
        row = int(hover_event.pos().y() // self.row_px)
        return row if 0 <= row < row_count else None


def small_font() -> QFont:
    """Return the font of the lanes' titles and legends."""
    font = QFont()
    font.setPointSize(SMALL_FONT_PT)
    return font


class _TitleColumn(pg.GraphicsWidget):
    def __init__(self, lane: TitledRowsLane) -> None:
        super().__init__()
        self._lane = lane
        self.setMinimumSize(0, 0)
        self.setPreferredSize(0, 0)

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.setFont(small_font())
        painter.setPen(theme.current.text)
        row_px = self._lane.row_px
        width = self.width() - _TITLE_MARGIN_PX
        for row, title in enumerate(self._lane.titles):
            rect = QRectF(_TITLE_MARGIN_PX, row * row_px, width, row_px)
            text = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, int(width))
            painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter, text)
