"""Thumbnails and cuts along the timeline."""

import math
from bisect import bisect_left

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from dvcapp.ui.timeline.lane import Lane, LaneViewport
from dvcapp.ui.timeline.media_previews import MediaPreviews

_CUT_GAP_PX = 8  # on average; closer than this, the marks would hide the pictures


class FilmstripLane(Lane):
    def __init__(self, survey: MediaPreviews) -> None:
        super().__init__()
        self._survey = survey
        survey.thumbnails_changed.connect(self.redraw)

    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        images = self._survey.thumbnails
        if not (times_us := sorted(images)):
            return
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        width = view.height * images[times_us[0]].width() / images[times_us[0]].height()
        zero = view.x(0)  # tiles count from it, so they pan with the time
        for tile in range(int(-zero / width), math.ceil((view.width - zero) / width)):
            time_us = (tile + 0.5) * width * view.us_per_pixel
            after = bisect_left(times_us, time_us)
            near_us = min(times_us[max(0, after - 1) : after + 1], key=lambda t: abs(t - time_us))
            painter.drawImage(QRectF(zero + tile * width, 0, width, view.height), images[near_us])
        self._draw_cuts(painter, view)

    def _draw_cuts(self, painter: QPainter, view: LaneViewport) -> None:
        cuts_us = self._survey.cuts_us
        shown = cuts_us[bisect_left(cuts_us, view.start_us) : bisect_left(cuts_us, view.end_us)]
        if len(shown) * _CUT_GAP_PX > view.width:
            return
        painter.setPen(QPen(QColor("black"), 1))
        painter.setBrush(Qt.GlobalColor.white)
        for x in (round(view.x(cut_us)) for cut_us in shown):
            painter.drawRect(QRectF(x - 1, -1, 2, view.height + 1))
            painter.drawPolygon([QPointF(x - 5, -1), QPointF(x + 5, -1), QPointF(x, 6)])
