"""The lane that shows the video's thumbnails and marks its cuts."""

import math
from bisect import bisect_left
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from dvcapp.ui.timeline.lane import Lane, LaneViewport
from dvcapp.ui.timeline.media_previews import MediaPreviews

_MIN_MEAN_CUT_GAP_PX = 8  # closer than this, the marks would hide the thumbnails


class FilmstripLane(Lane):
    """Fills its width with tiles, each showing the thumbnail nearest to the time at its centre."""

    def __init__(self, previews: MediaPreviews) -> None:
        super().__init__()
        self._previews = previews
        previews.thumbnails_changed.connect(self.redraw)

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        if self._previews.thumbnails:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            self._draw_thumbnails(painter, viewport)
            self._draw_cuts(painter, viewport)

    def _draw_thumbnails(self, painter: QPainter, viewport: LaneViewport) -> None:
        thumbnails = self._previews.thumbnails
        times_us = sorted(thumbnails)
        first = thumbnails[times_us[0]]
        tile_width = viewport.height * first.width() / first.height()
        origin_x = viewport.x(0)  # tiles are counted from time 0, so that they move with a pan
        first_tile = int(-origin_x / tile_width)
        stop_tile = math.ceil((viewport.width - origin_x) / tile_width)
        for tile in range(first_tile, stop_tile):
            centre_us = (tile + 0.5) * tile_width * viewport.us_per_pixel
            rect = QRectF(origin_x + tile * tile_width, 0, tile_width, viewport.height)
            painter.drawImage(rect, thumbnails[_nearest(times_us, centre_us)])

    def _draw_cuts(self, painter: QPainter, viewport: LaneViewport) -> None:
        cuts_us = self._previews.cuts_us
        first = bisect_left(cuts_us, viewport.start_us)
        stop = bisect_left(cuts_us, viewport.end_us)
        if (stop - first) * _MIN_MEAN_CUT_GAP_PX > viewport.width:
            return
        painter.setPen(QPen(QColor("black"), 1))
        painter.setBrush(Qt.GlobalColor.white)
        for cut_us in cuts_us[first:stop]:
            x = round(viewport.x(cut_us))
            painter.drawRect(QRectF(x - 1, -1, 2, viewport.height + 1))
            arrowhead = [QPointF(x - 5, -1), QPointF(x + 5, -1), QPointF(x, 6)]
            painter.drawPolygon(arrowhead)


def _nearest(sorted_times_us: Sequence[int], time_us: float) -> int:
    after = bisect_left(sorted_times_us, time_us)
    neighbours_us = sorted_times_us[max(0, after - 1) : after + 1]
    return min(neighbours_us, key=lambda neighbour_us: abs(neighbour_us - time_us))
