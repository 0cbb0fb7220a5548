"""The selected draft's heatmap."""

import html
import math

from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QFontMetricsF, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from dvcapp.ui import theme
from dvcapp.ui.heatmap import Heatmap

_MARGIN = 6
_USUAL_LINES = 8
_MEANING = (
    "α is the cosine between a PAM layer's cross-attention query and its output, at the step that "
    "wrote each word. It is neither an attention weight nor confidence."
)


class AlphaPanel(QWidget):
    """Grows as tall as the wrapped heatmap, so it belongs in a scroll area."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("α by layer and word")
        self.setMouseTracking(True)
        self.heatmap: Heatmap | None = None
        self._empty = ""

    def show_heatmap(self, heatmap: Heatmap | None, why_none: str) -> None:
        self.heatmap, self._empty = heatmap, why_none
        self._fit()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(400, _USUAL_LINES * self.fontMetrics().height())

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.now.base)
            if self.heatmap is None:
                painter.setPen(theme.now.muted)
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._empty)
            else:
                painter.translate(_MARGIN, _MARGIN)
                self.heatmap.paint(painter, self._room(), theme.now)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        lines = [_MEANING]
        if self.heatmap is not None:
            columns = self.heatmap.columns(QFontMetricsF(self.font()), self._room())
            for word, column in zip(self.heatmap.words, columns, strict=True):
                if column.contains(event.position() - QPointF(_MARGIN, _MARGIN)):
                    pairs = zip(self.heatmap.layers, word.alphas, strict=True)
                    lines = [f"{name}: α = {alpha:.4f}" for name, alpha in pairs]
                    lines += [f"The mean of {word.tokens} tokens"] * (word.tokens > 1)
        self.setToolTip("".join(f"<div>{html.escape(line)}</div>" for line in lines))

    def _room(self) -> int:
        return self.width() - 2 * _MARGIN

    def _fit(self) -> None:
        metrics = QFontMetricsF(self.font())
        height = self.heatmap.extent(metrics, self._room()).height() if self.heatmap else 0
        self.setMinimumHeight(math.ceil(height) + 2 * _MARGIN)
