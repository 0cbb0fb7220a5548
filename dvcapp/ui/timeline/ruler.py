"""The times along the top."""

import math

from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainter

from dvcapp.core.time import format_timestamp, to_us
from dvcapp.ui.timeline.lane import Lane, LaneViewport
from dvcapp.ui.widgets import theme

# Seconds between labels, and how many ticks each such step has.
_STEPS = {0.1: 5, 0.2: 4, 0.5: 5, 1: 5, 2: 4, 5: 5, 10: 5, 15: 3, 30: 6, 60: 6, 120: 4, 300: 5}
_STEPS |= {600: 5, 1800: 3, 3600: 6, 6 * 3600: 6, 24 * 3600: 4}


class RulerLane(Lane):
    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        least_us = (painter.fontMetrics().horizontalAdvance("000:00.0") + 14) * view.us_per_pixel
        step_s = next((step for step in _STEPS if to_us(step) >= least_us), max(_STEPS))
        ticks, bottom = _STEPS[step_s], view.height
        tick_us = to_us(step_s) // ticks
        for n in range(view.start_us // tick_us - ticks, math.ceil(view.end_us / tick_us)):
            x = round(view.x(n * tick_us))
            painter.setPen(theme.current.faint)
            painter.drawLine(QLineF(x, bottom - 3 if n % ticks else 3, x, bottom))
            if not n % ticks:
                painter.setPen(theme.current.muted)
                label = format_timestamp(n * tick_us)[: -2 if step_s < 1 else -4]
                painter.drawText(QPointF(x + 4, painter.fontMetrics().ascent()), label)
