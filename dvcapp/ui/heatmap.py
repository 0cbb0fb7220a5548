"""Painting α, layer by word. The panel and the overlay both use this."""

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QLinearGradient, QPainter

from dvcapp.core.records import Event
from dvcapp.core.words import words_of
from dvcapp.ui import theme

_CENTRE = Qt.AlignmentFlag.AlignCenter
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_PADDING = 8
_BAR_WIDTH = 80
_STALE = "Stale: edited since this draft"


class Heatmap:
    """The α of an event's draft, on a scale that is either stretched to fit or fixed at −1…1."""

    def __init__(self, event: Event, *, stretched: bool) -> None:
        if event.draft is None:
            raise ValueError("only drafts have α")
        self.words = words_of(event.draft.trace)
        self.layers = [layer.name for layer in event.draft.trace.layers]
        self._labels = _telling_parts(self.layers)
        self.stale = (event.span, event.text) != (event.draft.span, event.draft.text)
        values = [alpha for word in self.words for alpha in word.alphas]
        self.low, self.high = (min(values), max(values)) if stretched and values else (-1.0, 1.0)
        self._title = f"α by layer, {'stretched' if stretched else 'fixed'} scale"
        self._colours = pg.colormap.get("viridis" if stretched else "CET-D1")

    def colour(self, alpha: float) -> QColor:
        share = (alpha - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return QColor(self._colours.mapToQColor(share))

    def columns(self, metrics: QFontMetricsF, width: float) -> list[QRectF]:
        """Return each word's column, wrapping to as many lines as the width needs."""
        left = max(map(metrics.horizontalAdvance, self._labels), default=0) + _PADDING
        height = (1 + len(self.layers)) * _row_height(metrics)
        narrowest = metrics.horizontalAdvance("-0.00")
        x, y, columns = left, 0.0, []
        sizes = [max(metrics.horizontalAdvance(w.text), narrowest) + _PADDING for w in self.words]
        for n, size in enumerate(sizes):
            tail = sizes[-1] if n == len(sizes) - 2 else 0  # so the full stop never stands alone
            if x > left and x + size + tail > width:
                x, y = left, y + height + 4
            columns.append(QRectF(x, y, size, height))
            x += size
        return columns

    def extent(self, metrics: QFontMetricsF, width: float) -> QRectF:
        """Return the area that `paint` covers."""
        area = QRectF()
        for box in (*self.columns(metrics, width), *self._legend(metrics, width).values()):
            area = area.united(box)
        return area

    def paint(self, painter: QPainter, width: float, inks: theme.Colours) -> None:
        metrics = QFontMetricsF(painter.font())
        row, columns = _row_height(metrics), self.columns(metrics, width)
        for word, column in zip(self.words, columns, strict=True):
            cell = QRectF(column.x(), column.y(), column.width(), row)
            painter.setPen(inks.text)
            painter.drawText(cell, _CENTRE, word.text)
            for name, alpha in zip(self._labels, word.alphas, strict=True):
                cell.translate(0, row)
                colour = self.colour(alpha)
                painter.fillRect(cell.adjusted(0.5, 0.5, -0.5, -0.5), colour)
                painter.setPen(QColor("black" if _luminance(colour) > 0.5 else "white"))
                painter.drawText(cell, _CENTRE, f"{alpha:.2f}")
                if column.x() == columns[0].x():
                    painter.setPen(inks.muted)
                    painter.drawText(QRectF(0, cell.y(), column.x(), row), _LEFT, name)
        self._paint_legend(painter, width, inks)

    def _legend(self, metrics: QFontMetricsF, width: float) -> dict[str, QRectF]:
        """Return the legend's texts and their places; the empty one is the colour bar."""
        columns, row = self.columns(metrics, width), _row_height(metrics)
        texts = [f"{self._title}:  {self.low:.2f}", "", f" {self.high:.2f}", *[_STALE] * self.stale]
        x, y, places = 0.0, columns[-1].bottom() + 4 if columns else 0.0, {}
        for text in texts:
            size = metrics.horizontalAdvance(text) + _PADDING if text else _BAR_WIDTH
            if x and x + size > width:
                x, y = 0, y + row
            places[text] = QRectF(x, y, size, row)
            x += size
        return places

    def _paint_legend(self, painter: QPainter, width: float, inks: theme.Colours) -> None:
        for text, box in self._legend(QFontMetricsF(painter.font()), width).items():
            if text:
                painter.setPen(inks.amber if text == _STALE else inks.muted)
                painter.drawText(box, _LEFT, text)
            else:
                gradient = QLinearGradient(box.topLeft(), box.topRight())
                for step in range(11):
                    gradient.setColorAt(step / 10, self._colours.mapToQColor(step / 10))
                painter.fillRect(box.adjusted(0, box.height() / 4, 0, -box.height() / 4), gradient)


def _telling_parts(names: list[str]) -> list[str]:
    """Shorten names like "decoder.24.visual" to the parts in which they differ."""
    parts = [name.split(".") for name in names]
    shared = set(parts[0]).intersection(*parts[1:]) if len(parts) > 1 else set()
    return [".".join(part for part in each if part not in shared) for each in parts]


def _row_height(metrics: QFontMetricsF) -> float:
    return metrics.height() + 3


def _luminance(colour: QColor) -> float:
    return 0.299 * colour.redF() + 0.587 * colour.greenF() + 0.114 * colour.blueF()
