"""The time axis along the top of the timeline."""

import math

from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainter

from dvcapp.core.time import format_timestamp, to_us
from dvcapp.ui.timeline.lane import Lane, LaneViewport
from dvcapp.ui.widgets import theme

# The possible intervals between labels, in seconds, with the number of ticks in each.
_TICKS_BY_INTERVAL_S = {
    0.1: 5,
    0.2: 4,
    0.5: 5,
    1: 5,
    2: 4,
    5: 5,
    10: 5,
    15: 3,
    30: 6,
    60: 6,
    120: 4,
    300: 5,
    600: 5,
    1800: 3,
    3600: 6,
    6 * 3600: 6,
    24 * 3600: 4,
}
_WIDEST_LABEL = "000:00.0"
_MIN_LABEL_GAP_PX = 14
_LABEL_MARGIN_PX = 4
_MINOR_TICK_PX = 3
_MAJOR_TICK_TOP_PX = 3


class RulerLane(Lane):
    """Draws ticks and timestamps, at the shortest interval for which the labels fit."""

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        metrics = painter.fontMetrics()
        label_px = metrics.horizontalAdvance(_WIDEST_LABEL) + _MIN_LABEL_GAP_PX
        interval_s = _label_interval_s(min_interval_us=label_px * viewport.us_per_pixel)
        ticks_per_label = _TICKS_BY_INTERVAL_S[interval_s]
        tick_us = to_us(interval_s) // ticks_per_label
        # Start one label early, since its text may reach into view.
        first_tick = viewport.start_us // tick_us - ticks_per_label
        for tick in range(first_tick, math.ceil(viewport.end_us / tick_us)):
            x = round(viewport.x(tick * tick_us))
            has_label = tick % ticks_per_label == 0
            top = _MAJOR_TICK_TOP_PX if has_label else viewport.height - _MINOR_TICK_PX
            painter.setPen(theme.current.faint)
            painter.drawLine(QLineF(x, top, x, viewport.height))
            if has_label:
                position = QPointF(x + _LABEL_MARGIN_PX, metrics.ascent())
                painter.setPen(theme.current.muted)
                painter.drawText(position, _label(tick * tick_us, interval_s))


def _label_interval_s(min_interval_us: float) -> float:
    for interval_s in _TICKS_BY_INTERVAL_S:
        if to_us(interval_s) >= min_interval_us:
            return interval_s
    return max(_TICKS_BY_INTERVAL_S)


def _label(time_us: int, interval_s: float) -> str:
    """Format a time in whole seconds, or in tenths if the labels are under a second apart."""
    seconds, _, milliseconds = format_timestamp(time_us).rpartition(".")
    if interval_s < 1:
        return f"{seconds}.{milliseconds[0]}"
    return seconds
