"""A lane of thin rows, each with its name beside it."""

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter

from dvcapp.ui.timeline.lane import Lane
from dvcapp.ui.widgets import theme

_WIDEST_PX = 170


class TitledRowsLane(Lane):
    row_px = 17

    def __init__(self) -> None:
        super().__init__()
        self.titles: list[str] = []
        self.title_column = _Names(self)

    @property
    def preferred_height(self) -> int:
        return len(self.titles) * self.row_px

    def show_titles(self, titles: list[str]) -> None:
        self.titles = titles
        widths = map(QFontMetrics(small_font()).horizontalAdvance, titles)
        self.title_column.setMinimumWidth(min(max(widths, default=-8) + 8, _WIDEST_PX))
        self.title_column.update()
        self.redraw()


def small_font() -> QFont:
    font = QFont()
    font.setPointSize(8)
    return font


class _Names(pg.GraphicsWidget):
    def __init__(self, lane: TitledRowsLane) -> None:
        super().__init__()
        self._lane = lane
        self.setMinimumSize(0, 0)
        self.setPreferredSize(0, 0)

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.setFont(small_font())
        painter.setPen(theme.current.text)
        for number, name in enumerate(self._lane.titles):
            area = QRectF(4, number * self._lane.row_px, self.width() - 4, self._lane.row_px)
            shown = painter.fontMetrics().elidedText(
                name, Qt.TextElideMode.ElideRight, int(area.width())
            )
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, shown)
