"""How strongly the proposer sees a boundary at each second."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtGui import QPainter

from dvcapp.core.time import SECOND_US
from dvcapp.ui.timeline.lane import Lane, View, draw_indexed
from dvcapp.ui.timeline.sound import highest
from dvcapp.ui.widgets import theme


class StrengthLane(Lane):
    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("How much picture and sound change here: the model's case for a boundary")
        self.values: Sequence[float] = ()
        self._heights = np.zeros(0, np.float32)

    def show_strength(self, values: Sequence[float]) -> None:
        if values is not self.values:
            self.values, self._heights = values, np.array([*values, 0], np.float32)
            self.redraw()

    def draw(self, painter: QPainter, view: View) -> None:
        if self.values:
            density = painter.device().devicePixelRatioF()
            edges_us = view.edges_us(density)
            if view.pixel_us < SECOND_US:
                seconds = np.arange(len(self._heights))
                heights = np.interp(edges_us[:-1] / SECOND_US, seconds, self._heights)
            else:
                heights = highest(self._heights, 1, edges_us).astype(np.float64)
            levels = np.linspace(1, 0, round(view.height * density))[:, None]
            colours = theme.now.base, theme.faded(theme.now.amber, 170)
            draw_indexed(painter, view.area, levels <= heights, colours)
