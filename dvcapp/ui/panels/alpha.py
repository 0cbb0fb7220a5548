"""The heatmaps of the selected event, one under another."""

import math
from collections.abc import Iterator, Sequence

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFontMetricsF, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from dvcapp.core.traces.heatmaps import ALPHA_EXPLANATION
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import plain_tooltip
from dvcapp.ui.widgets.heatmap import Heatmap

_MARGIN = 6
_USUAL_LINES = 6
_WRAPPED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap


class AlphaPanel(QWidget):
    """Grows as tall as the wrapped heatmaps, so it belongs in a scroll area."""

    word_clicked = Signal(int, int)  # a heatmap, and one of its words

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("α by layer and word")
        self.setMouseTracking(True)
        self.heatmaps: Sequence[Heatmap] = ()
        self._empty = ""

    @property
    def heatmap(self) -> Heatmap | None:
        return next(iter(self.heatmaps), None)

    def show_heatmaps(self, heatmaps: Sequence[Heatmap], why_none: str) -> None:
        self.heatmaps, self._empty = heatmaps, why_none
        self._fit()
        self.update()

    def word_rects(self) -> Iterator[tuple[int, int, QRectF]]:
        """Yield the number of each heatmap and word, with its place."""
        for number, (heatmap, top) in enumerate(zip(self.heatmaps, self._tops(), strict=False)):
            for word, column in enumerate(
                heatmap.word_rects(QFontMetricsF(self.font()), self._room())
            ):
                yield number, word, column.translated(_MARGIN, top)

    def sizeHint(self) -> QSize:
        return QSize(400, _USUAL_LINES * self.fontMetrics().height())

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.current.base)
            painter.setPen(theme.current.muted)
            painter.drawText(self.rect(), _WRAPPED, "" if self.heatmaps else self._empty)
            for heatmap, top in zip(self.heatmaps, self._tops(), strict=False):
                painter.save()
                painter.translate(_MARGIN, top)
                heatmap.paint(painter, self._room(), theme.current)
                painter.restore()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        lines = [ALPHA_EXPLANATION]
        if (place := self._at(event.position())) is not None:
            heatmap = self.heatmaps[place[0]]
            word, what = heatmap.words[place[1]], "α" if heatmap.matrix.trace else "difference"
            pairs = zip(heatmap.layers, word.alphas, strict=True)
            lines = [f"{name}: {what} = {alpha:.4f}" for name, alpha in pairs]
            lines += [f"The mean of {word.token_count} tokens"] * (word.token_count > 1)
        self.setToolTip(plain_tooltip(*lines))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (place := self._at(event.position())) is not None:
            self.word_clicked.emit(*place)

    def _at(self, position: QPointF) -> tuple[int, int] | None:
        return next(
            ((n, word) for n, word, box in self.word_rects() if box.contains(position)), None
        )

    def _room(self) -> int:
        return self.width() - 2 * _MARGIN

    def _tops(self) -> list[int]:
        """Return where each heatmap begins, and where the last one ends."""
        tops, metrics = [_MARGIN], QFontMetricsF(self.font())
        for heatmap in self.heatmaps:
            tops.append(
                tops[-1]
                + math.ceil(heatmap.bounding_rect(metrics, self._room()).height())
                + _MARGIN
            )
        return tops

    def _fit(self) -> None:
        self.setMinimumHeight(
            self._tops()[-1] if self.heatmaps else 2 * self.fontMetrics().height()
        )
