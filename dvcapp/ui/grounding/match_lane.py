"""The timeline's lane that plots how well each moment matches the search."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from dvcapp.core.time import Span
from dvcapp.ui.timeline.lane import Lane, LaneViewport, draw_indexed_image
from dvcapp.ui.widgets import factory, theme

if TYPE_CHECKING:
    from dvcapp.workflows.grounding.finding import MatchCurve

_HEIGHT_PX = 30
_FILL_OPACITY = 190
_HIT_OPACITY = 70
# The lane spans at least these log-odds, so that a video without a match stays flat and low.
_MIN_TOP_LOGIT = 2.0
_MIN_LOGIT_RANGE = 4.0
_FLOOR = 0.06  # of the lane's height; it tells indexed frames from those that are still to come


class MatchLane(Lane):
    """Shows a filled curve, with the current hit shaded. Without a search, the lane is hidden."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(factory.plain_tooltip("How well each moment matches the search."))
        self.curve: MatchCurve | None = None
        self._current_span: Span | None = None
        self._heights = np.zeros(0)

    @property
    def preferred_height(self) -> int:
        return 0 if self.curve is None else _HEIGHT_PX

    def show_curve(self, curve: "MatchCurve | None", current_span: Span | None) -> None:
        if curve is not None and curve is not self.curve:
            top = max(curve.logits.max(), _MIN_TOP_LOGIT)
            bottom = min(curve.logits.min(), top - _MIN_LOGIT_RANGE)
            self._heights = _FLOOR + (1 - _FLOOR) * (curve.logits - bottom) / (top - bottom)
        self.curve = curve
        self._current_span = current_span
        self.redraw()

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        if self.curve is None:
            return
        pixel_ratio = painter.device().devicePixelRatioF()
        edges = viewport.pixel_edges_us(pixel_ratio) / self.curve.slot_us  # in slots
        heights = self._heights
        if viewport.us_per_pixel < self.curve.slot_us:
            columns = np.interp(edges[:-1] - 0.5, np.arange(len(heights)), heights)
        else:  # a column shows the best of its slots, so that no match is hidden
            columns = np.maximum.reduceat(heights, edges.astype(int).clip(0, len(heights) - 1))[:-1]
        columns[edges[:-1] >= len(heights)] = -1
        row_levels = np.linspace(1, 0, round(viewport.height * pixel_ratio))[:, np.newaxis]
        palette = theme.current.base, theme.with_opacity(theme.current.violet, _FILL_OPACITY)
        draw_indexed_image(painter, viewport.rect, row_levels <= columns, palette)
        if self._current_span is not None:
            left, right = viewport.clipped_x_range(self._current_span)
            shade = theme.with_opacity(theme.current.text, _HIT_OPACITY)
            painter.fillRect(QRectF(left, 0, max(right - left, 1), viewport.height), shade)
