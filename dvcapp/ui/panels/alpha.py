"""The panel that shows the α heatmaps of the selected event, one below another."""

import math
from collections.abc import Iterator, Sequence

from PySide6.QtCore import QPointF, QRectF, QSize, Signal
from PySide6.QtGui import QFontMetricsF, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from dvcapp.core.traces.heatmaps import PROBABILITY_LABEL, drop_label, explain_rows
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import CENTRED_AND_WRAPPED, plain_tooltip
from dvcapp.ui.widgets.heatmap import Heatmap

_MARGIN_PX = 6
_PREFERRED_WIDTH_PX = 400
_PREFERRED_LINES = 6
_EMPTY_LINES = 2


class AlphaPanel(QWidget):
    """Paints heatmaps, and explains the word under the mouse in a tooltip.

    The panel grows as tall as its wrapped heatmaps, so it belongs in a scroll area.
    """

    word_clicked = Signal(int, int)  # the index of a heatmap, and of one of its words

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("α by layer and word")
        self.setMouseTracking(True)
        self.heatmaps: Sequence[Heatmap] = ()
        self.empty_text = ""

    @property
    def heatmap(self) -> Heatmap | None:
        """The first heatmap, if there is any."""
        return self.heatmaps[0] if self.heatmaps else None

    def show_heatmaps(self, heatmaps: Sequence[Heatmap], empty_text: str) -> None:
        """Show these heatmaps or, if there are none, `empty_text`."""
        self.heatmaps = heatmaps
        self.empty_text = empty_text
        self._update_minimum_height()
        self.update()

    def word_rects(self) -> Iterator[tuple[int, int, QRectF]]:
        """Yield each word's heatmap index, its own index, and its rectangle in the panel."""
        metrics = QFontMetricsF(self.font())
        tops = self._heatmap_tops()
        for heatmap_index, heatmap in enumerate(self.heatmaps):
            for word_index, rect in enumerate(heatmap.word_rects(metrics, self._content_width())):
                yield heatmap_index, word_index, rect.translated(_MARGIN_PX, tops[heatmap_index])

    def heatmap_extent(self, index: int) -> tuple[int, int]:
        """Return where a heatmap begins and ends in the panel, with the margins around it."""
        tops = self._heatmap_tops()
        return tops[index] - _MARGIN_PX, tops[index + 1]

    def sizeHint(self) -> QSize:
        return QSize(_PREFERRED_WIDTH_PX, _PREFERRED_LINES * self.fontMetrics().height())

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._update_minimum_height()

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.current.base)
            if not self.heatmaps:
                painter.setPen(theme.current.muted)
                painter.drawText(self.rect(), CENTRED_AND_WRAPPED, self.empty_text)
            for heatmap, top in zip(self.heatmaps, self._heatmap_tops(), strict=False):
                painter.save()
                painter.translate(_MARGIN_PX, top)
                heatmap.paint(painter, self._content_width(), theme.current)
                painter.restore()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        indices = self._word_at(event.position())
        if indices is None:
            matrices = [heatmap.matrix for heatmap in self.heatmaps]
            self.setToolTip(plain_tooltip(*explain_rows(matrices)))
        else:
            heatmap_index, word_index = indices
            self.setToolTip(_word_tooltip(self.heatmaps[heatmap_index], word_index))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        indices = self._word_at(event.position())
        if indices is not None:
            self.word_clicked.emit(*indices)

    def _word_at(self, position: QPointF) -> tuple[int, int] | None:
        for heatmap_index, word_index, rect in self.word_rects():
            if rect.contains(position):
                return heatmap_index, word_index
        return None

    def _content_width(self) -> int:
        return self.width() - 2 * _MARGIN_PX

    def _heatmap_tops(self) -> list[int]:
        """Return where each heatmap begins, and then where the last one ends."""
        metrics = QFontMetricsF(self.font())
        tops = [_MARGIN_PX]
        for heatmap in self.heatmaps:
            height = heatmap.bounding_rect(metrics, self._content_width()).height()
            tops.append(tops[-1] + math.ceil(height) + _MARGIN_PX)
        return tops

    def _update_minimum_height(self) -> None:
        if self.heatmaps:
            self.setMinimumHeight(self._heatmap_tops()[-1])
        else:
            self.setMinimumHeight(_EMPTY_LINES * self.fontMetrics().height())


def _word_tooltip(heatmap: Heatmap, word_index: int) -> str:
    word = heatmap.words[word_index]
    quantity = "difference in α" if heatmap.matrix.trace is None else "α"
    lines = [
        f"{layer}: {quantity} = {alpha:.4f}"
        for layer, alpha in zip(heatmap.layers, word.alphas, strict=True)
    ]
    if word.token_count > 1:
        lines.append(f"Each α is the mean over this word's {word.token_count} tokens.")
    matrix = heatmap.matrix
    if matrix.trace is not None:
        lines.append(f"{PROBABILITY_LABEL}: {matrix.probabilities[word_index]:.3g}")
    for modality, drops in matrix.drops.items():
        lines.append(f"{drop_label(modality)}: {drops[word_index]:+.3f}")
    return plain_tooltip(*lines)
