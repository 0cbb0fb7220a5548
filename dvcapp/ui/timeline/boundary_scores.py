"""How strongly the proposer sees a boundary at each second."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtGui import QPainter

from dvcapp.core.time import SECOND_US
from dvcapp.ui.timeline.audio import max_per_column
from dvcapp.ui.timeline.lane import Lane, LaneViewport, draw_indexed_image
from dvcapp.ui.widgets import theme


class BoundaryScoreLane(Lane):
    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("How much picture and sound change here: the model's case for a boundary")
        self.scores: Sequence[float] = ()
        self._heights = np.zeros(0, np.float32)

    def show_scores(self, values: Sequence[float]) -> None:
        if values is not self.scores:
            self.scores, self._heights = values, np.array([*values, 0], np.float32)
            self.redraw()

    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        if self.scores:
            density = painter.device().devicePixelRatioF()
            edges_us = view.pixel_edges_us(density)
            if view.us_per_pixel < SECOND_US:
                seconds = np.arange(len(self._heights))
                heights = np.interp(edges_us[:-1] / SECOND_US, seconds, self._heights)
            else:
                heights = max_per_column(self._heights, 1, edges_us).astype(np.float64)
            levels = np.linspace(1, 0, round(view.height * density))[:, None]
            colours = theme.current.base, theme.with_opacity(theme.current.amber, 170)
            draw_indexed_image(painter, view.rect, levels <= heights, colours)
