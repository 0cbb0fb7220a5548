"""The column of titles beside the lane of events, which names each track in its colour."""

from typing import TYPE_CHECKING

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter

from dvcapp.ui.timeline.titled_rows import small_font
from dvcapp.ui.widgets import theme

if TYPE_CHECKING:
    from dvcapp.ui.timeline.events import EventLane

_ONLY_TITLE = "Events"  # in a project with one track
_SWATCH_PX = 4
_TEXT_LEFT_PX = 8
_MAX_WIDTH_PX = 140


class TrackTitles(pg.GraphicsWidget):
    """Paints the title of each track beside its rows. The current track's is bold."""

    def __init__(self, lane: "EventLane") -> None:
        super().__init__()
        self._lane = lane
        self.setMinimumSize(0, 0)
        self.setPreferredSize(0, 0)

    def fit_titles(self) -> None:
        metrics = QFontMetrics(_title_font(is_current=True))
        width = max(metrics.horizontalAdvance(track.label) for track in self._lane.tracks)
        width = min(width + 2 * _TEXT_LEFT_PX, _MAX_WIDTH_PX) if len(self._lane.tracks) > 1 else 0
        if width != self.minimumWidth():
            self.setMinimumWidth(width)
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        lane = self._lane
        if len(lane.tracks) <= 1:
            painter.setFont(small_font())
            painter.setPen(theme.current.muted)
            painter.drawText(
                self.rect().adjusted(1, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, _ONLY_TITLE
            )
            return
        for track, top, height in lane.track_bands():
            is_current = track.name == lane.current_track
            colour = QColor(lane.schema.colour_of(track.name))
            painter.fillRect(QRectF(0, top + 1, _SWATCH_PX, height - 2), colour)
            painter.setFont(_title_font(is_current=is_current))
            painter.setPen(theme.current.text if is_current else theme.current.muted)
            rect = QRectF(_TEXT_LEFT_PX, top, self.width() - _TEXT_LEFT_PX, height)
            elide = Qt.TextElideMode.ElideRight
            title = painter.fontMetrics().elidedText(track.label, elide, int(rect.width()))
            painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter, title)


def _title_font(*, is_current: bool) -> QFont:
    font = small_font()
    font.setBold(is_current)
    return font
