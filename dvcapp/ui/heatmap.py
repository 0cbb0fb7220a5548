"""Painting α, layer by word. The panel and the overlay both use this."""

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QLinearGradient, QPainter

from dvcapp.core.records import Event
from dvcapp.core.words import words_of
from dvcapp.ui import theme

_CENTRE = Qt.AlignmentFlag.AlignCenter
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_PADDING = 10
_BAR_WIDTH = 110


class Heatmap:
    """The α of an event's draft, on a scale that is either stretched to fit or fixed at −1…1."""

    def __init__(self, event: Event, *, stretched: bool) -> None:
        if event.draft is None:
            raise ValueError("only drafts have α")
        self.words = words_of(event.draft.trace)
        self.layers = [layer.name for layer in event.draft.trace.layers]
        self.stale = (event.span, event.text) != (event.draft.span, event.draft.text)
        values = [alpha for word in self.words for alpha in word.alphas]
        self.low, self.high = (min(values), max(values)) if stretched and values else (-1.0, 1.0)
        self._title = f"α of {event.draft.span}, {'stretched' if stretched else 'fixed'} scale"
        self._colours = pg.colormap.get("viridis" if stretched else "CET-D1")

    def colour(self, alpha: float) -> QColor:
        share = (alpha - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return QColor(self._colours.mapToQColor(share))

    def columns(self, metrics: QFontMetricsF, width: float) -> list[QRectF]:
        """Return each word's column, wrapping to as many lines as the width needs."""
        left = max(map(metrics.horizontalAdvance, self.layers), default=0) + _PADDING
        height = (1 + len(self.layers)) * _row_height(metrics)
        narrowest = metrics.horizontalAdvance("-0.00")
        x, y, columns = left, 0.0, []
        for word in self.words:
            size = max(metrics.horizontalAdvance(word.text), narrowest) + _PADDING
            if x > left and x + size > width:
                x, y = left, y + height + 4
            columns.append(QRectF(x, y, size, height))
            x += size
        return columns

    def extent(self, metrics: QFontMetricsF, width: float) -> QRectF:
        """Return the area that `paint` covers."""
        area = QRectF(0, 0, min(width, sum(size for _, size in self._legend(metrics))), 1)
        for column in self.columns(metrics, width):
            area = area.united(column)
        return area.adjusted(0, 0, 0, _row_height(metrics) + 4)

    def paint(self, painter: QPainter, width: float) -> None:
        metrics = QFontMetricsF(painter.font())
        row, columns = _row_height(metrics), self.columns(metrics, width)
        for word, column in zip(self.words, columns, strict=True):
            cell = QRectF(column.x(), column.y(), column.width(), row)
            painter.setPen(theme.TEXT)
            painter.drawText(cell, _CENTRE, word.text)
            for name, alpha in zip(self.layers, word.alphas, strict=True):
                cell.translate(0, row)
                colour = self.colour(alpha)
                painter.fillRect(cell.adjusted(0.5, 0.5, -0.5, -0.5), colour)
                painter.setPen(QColor("black" if _luminance(colour) > 0.5 else "white"))
                painter.drawText(cell, _CENTRE, f"{alpha:.2f}")
                if column.x() == columns[0].x():
                    painter.setPen(theme.MUTED)
                    painter.drawText(QRectF(0, cell.y(), column.x(), row), _LEFT, name)
        self._paint_legend(painter, self.extent(metrics, width).bottom() - row)

    def _legend(self, metrics: QFontMetricsF) -> list[tuple[str | None, float]]:
        """Return the legend's texts and widths; None is the colour bar."""
        texts = [f"{self._title}:  {self.low:.2f}", None, f"{self.high:.2f}"]
        if self.stale:
            texts.append("Stale: edited since this draft")
        return [(t, _PADDING + (metrics.horizontalAdvance(t) if t else _BAR_WIDTH)) for t in texts]

    def _paint_legend(self, painter: QPainter, top: float) -> None:
        metrics = QFontMetricsF(painter.font())
        x, row = 0.0, _row_height(metrics)
        for number, (text, size) in enumerate(self._legend(metrics)):
            if text is None:
                gradient = QLinearGradient(x, 0, x + _BAR_WIDTH, 0)
                for step in range(11):
                    gradient.setColorAt(step / 10, self._colours.mapToQColor(step / 10))
                painter.fillRect(QRectF(x, top + row / 4, _BAR_WIDTH, row / 2), gradient)
            else:
                painter.setPen(theme.CAUTION if number > 2 else theme.MUTED)
                painter.drawText(QRectF(x, top, size, row), _LEFT, text)
            x += size


def _row_height(metrics: QFontMetricsF) -> float:
    return metrics.height() + 6


def _luminance(colour: QColor) -> float:
    return 0.299 * colour.redF() + 0.587 * colour.greenF() + 0.114 * colour.blueF()
