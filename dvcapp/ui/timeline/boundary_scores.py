"""The lane that plots the proposer's boundary score for each second of the video."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtGui import QPainter

from dvcapp.core.time import SECOND_US
from dvcapp.ui.timeline.audio import max_per_column
from dvcapp.ui.timeline.lane import Lane, LaneViewport, draw_indexed_image
from dvcapp.ui.widgets import factory, theme

_SCORES_PER_SECOND = 1
_FILL_OPACITY = 170


class BoundaryScoreLane(Lane):
    """Shows, as a filled curve from 0 to 1, where the proposer sees a likely event boundary."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(
            factory.plain_tooltip(
                "The proposer's boundary score shows how much the video and audio change here.",
                "A peak is a likely boundary between two events.",
            )
        )
        self.scores: Sequence[float] = ()
        self._padded_scores = np.zeros(0, np.float32)

    def show_scores(self, scores: Sequence[float]) -> None:
        if scores is not self.scores:
            self.scores = scores
            # The final 0 ends the curve, which would otherwise keep its last value.
            self._padded_scores = np.array([*scores, 0], np.float32)
            self.redraw()

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        if not self.scores:
            return
        pixel_ratio = painter.device().devicePixelRatioF()
        edges_us = viewport.pixel_edges_us(pixel_ratio)
        scores = self._padded_scores
        if viewport.us_per_pixel < SECOND_US:
            heights = np.interp(edges_us[:-1] / SECOND_US, np.arange(len(scores)), scores)
        else:
            heights = max_per_column(scores, _SCORES_PER_SECOND, edges_us).astype(np.float64)
        row_levels = np.linspace(1, 0, round(viewport.height * pixel_ratio))[:, np.newaxis]
        palette = theme.current.base, theme.with_opacity(theme.current.amber, _FILL_OPACITY)
        draw_indexed_image(painter, viewport.rect, row_levels <= heights, palette)
