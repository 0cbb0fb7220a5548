"""Painting α by word: as a grid of layers, or as the tint of a caption."""

from functools import cache

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QLinearGradient, QPainter, QPen

from dvcapp.core.traces.heatmaps import AlphaMatrix, ColourScale, short_layer_names
from dvcapp.ui.widgets import theme

_CENTRE = Qt.AlignmentFlag.AlignCenter
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_PADDING = 8
_BAR_WIDTH = 80
_STALE = "Stale: the event has changed since"


def alpha_colour(scale: ColourScale, alpha: float) -> QColor:
    return _colours(scale.is_diverging)[round(255 * scale.normalize(alpha))]


@cache
def _colours(diverging: bool) -> list[QColor]:
    colours = pg.colormap.get("CET-D1" if diverging else "viridis")
    return [QColor(*rgb) for rgb in colours.getLookupTable(nPts=256, alpha=False).tolist()]


def paint_colour_bar(painter: QPainter, box: QRectF, scale: ColourScale) -> None:
    gradient = QLinearGradient(box.topLeft(), box.topRight())
    for step in range(16):
        gradient.setColorAt(step / 15, _colours(scale.is_diverging)[17 * step])
    painter.fillRect(box.adjusted(0, box.height() / 4, 0, -box.height() / 4), gradient)


class Heatmap:
    """A row of words over a row for each layer, wrapped to any width."""

    def __init__(
        self, grid: AlphaMatrix, scale: ColourScale, *, titled: bool = False, legend: bool = True
    ) -> None:
        self.matrix, self.scale = grid, scale
        self.words, self.layers, self.stale = grid.words, grid.layers, grid.is_stale
        self.selected_word: int | None = None
        self._labels = short_layer_names(grid.layers)
        self._title = grid.title if titled else ""
        self._what = ("α by layer" if grid.trace else "Difference") * legend

    def colour(self, alpha: float) -> QColor:
        return alpha_colour(self.scale, alpha)

    def word_rects(self, metrics: QFontMetricsF, width: float) -> list[QRectF]:
        """Return each word's column, wrapping to as many lines as the width needs."""
        left = max((metrics.horizontalAdvance(t) + _PADDING for t in self._labels), default=0)
        height = (1 + len(self._labels)) * _row_height(metrics)
        narrowest = metrics.horizontalAdvance("-0.00") * bool(self._labels)
        x, y, columns = left, _row_height(metrics) * bool(self._title), []
        sizes = [max(metrics.horizontalAdvance(w.text), narrowest) + _PADDING for w in self.words]
        for n, size in enumerate(sizes):
            tail = sizes[-1] if n == len(sizes) - 2 else 0  # so the full stop never stands alone
            if x > left and x + size + tail > width:
                x, y = left, y + height + 4
            columns.append(QRectF(x, y, size, height))
            x += size
        return columns

    def bounding_rect(self, metrics: QFontMetricsF, width: float) -> QRectF:
        """Return the area that `paint` covers."""
        area = QRectF(0, 0, 1, 1)
        for box in (*self.word_rects(metrics, width), *self._legend(metrics, width).values()):
            area = area.united(box)
        return area

    def paint(self, painter: QPainter, width: float, inks: theme.ThemeColours) -> None:
        metrics = QFontMetricsF(painter.font())
        columns = self.word_rects(metrics, width)
        painter.setPen(inks.blue)
        title = metrics.elidedText(self._title, Qt.TextElideMode.ElideMiddle, width)
        painter.drawText(QRectF(0, 0, width, _row_height(metrics)), _LEFT, title)
        for number, column in enumerate(columns):
            self._paint_word(painter, number, column, inks, first=column.x() == columns[0].x())
        if self.selected_word is not None:
            painter.setPen(QPen(inks.text, 2))
            painter.drawRect(columns[self.selected_word])
        for text, box in self._legend(metrics, width).items():
            if text:
                painter.setPen(inks.amber if text == _STALE else inks.muted)
                painter.drawText(box, _LEFT, text)
            else:
                paint_colour_bar(painter, box, self.scale)

    def _paint_word(
        self,
        painter: QPainter,
        number: int,
        column: QRectF,
        inks: theme.ThemeColours,
        *,
        first: bool,
    ) -> None:
        word, row = self.words[number], column.height() / (1 + len(self._labels))
        cell, changed = (
            QRectF(column.x(), column.y(), column.width(), row),
            number in self.matrix.changed_words,
        )
        painter.setPen(inks.amber if changed else inks.text)
        painter.drawText(cell, _CENTRE, word.text)
        if changed:
            painter.fillRect(cell.adjusted(3, row - 3, -3, -1.5), inks.amber)
        for name, alpha in zip(self._labels, word.alphas, strict=True):
            cell.translate(0, row)
            _paint_cell(painter, cell, self.colour(alpha), f"{alpha:.2f}")
            if first:
                painter.setPen(inks.muted)
                painter.drawText(QRectF(0, cell.y(), column.x(), row), _LEFT, name)

    def _legend(self, metrics: QFontMetricsF, width: float) -> dict[str, QRectF]:
        """Return the legend's texts and their places; the empty one is the colour bar."""
        columns, row, scale = self.word_rects(metrics, width), _row_height(metrics), self.scale
        bar = [f"{self._what}, {scale.name}:  {scale.low:.2f}", "", f" {scale.high:.2f}"]
        x, y, places = 0.0, columns[-1].bottom() + 4 if columns else 0.0, {}
        for text in bar * bool(self._what) + [_STALE] * self.stale:
            size = metrics.horizontalAdvance(text) + _PADDING if text else _BAR_WIDTH
            if x and x + size > width:
                x, y = 0, y + row
            places[text] = QRectF(x, y, size, row)
            x += size
        return places


class TintedCaption(Heatmap):
    """The caption alone, each word on the colour of its α in one layer; by default the last."""

    def __init__(self, grid: AlphaMatrix, scale: ColourScale, layer: str | None) -> None:
        super().__init__(grid, scale)
        self._number = grid.layers.index(layer) if layer in grid.layers else -1
        self._labels, self._what = [], f"α in {grid.layers[self._number]}"

    def _paint_word(
        self,
        painter: QPainter,
        number: int,
        column: QRectF,
        inks: theme.ThemeColours,
        *,
        first: bool,
    ) -> None:
        word = self.words[number]
        _paint_cell(painter, column, self.colour(word.alphas[self._number]), word.text)


def _paint_cell(painter: QPainter, cell: QRectF, colour: QColor, text: str) -> None:
    painter.fillRect(cell.adjusted(0.5, 0.5, -0.5, -0.5), colour)
    luminance = 0.299 * colour.redF() + 0.587 * colour.greenF() + 0.114 * colour.blueF()
    painter.setPen(QColor("black" if luminance > 0.5 else "white"))
    painter.drawText(cell, _CENTRE, text)


def _row_height(metrics: QFontMetricsF) -> float:
    return metrics.height() + 3
