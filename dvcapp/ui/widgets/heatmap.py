"""Painting the α of a caption's words, as a grid of layers or as a tint behind each word."""

import copy
from dataclasses import replace
from functools import cache
from statistics import fmean

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QLinearGradient, QPainter, QPen

from dvcapp.core.models.model_info import MEASURED_LABEL
from dvcapp.core.traces.heatmaps import AlphaMatrix, ColourScale, evidence_rows
from dvcapp.core.traces.layers import axis_labels
from dvcapp.ui.widgets import theme

_ALIGN_CENTRE = Qt.AlignmentFlag.AlignCenter
_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_PADDING_PX = 8
_LINE_GAP_PX = 4
_STRIPE_PX = 2
_MIN_STRIPES_PX = 40  # which has room for the numbers of the first and the last layer
_COLOUR_BAR_WIDTH_PX = 80
_COLOUR_LEVELS = 256
_GRADIENT_STOPS = 16
_SUBDUED_OPACITY = 0.3
_STALE_NOTE = "Stale: the event was edited after this trace."
_COLOUR_BAR = ""  # stands for the colour bar among the texts of a legend
_EVIDENCE_GAP_PX = 3  # sets the rows of probabilities and drops apart from α


def alpha_colour(scale: ColourScale, alpha: float) -> QColor:
    """Return the colour of an α value on this scale."""
    return _colour_at(scale.normalize(alpha), is_diverging=scale.is_diverging)


def paint_colour_bar(painter: QPainter, rect: QRectF, scale: ColourScale) -> None:
    """Paint the scale's colours from left to right, over the middle half of `rect`'s height."""
    gradient = QLinearGradient(rect.topLeft(), rect.topRight())
    for stop in range(_GRADIENT_STOPS):
        fraction = stop / (_GRADIENT_STOPS - 1)
        gradient.setColorAt(fraction, _colour_at(fraction, is_diverging=scale.is_diverging))
    inset = rect.height() / 4
    painter.fillRect(rect.adjusted(0, inset, 0, -inset), gradient)


class Heatmap:
    """Lays out and paints a caption's words, with a row of α values for each layer below them.

    The words wrap to any width. This is not a widget: it paints with whatever painter it is given.
    Many layers are drawn as stripes, under one row of values: those of `layer`, or else the means.
    Under α come the rows of evidence: each word's probability, and its drops if they are known.
    """

    def __init__(
        self,
        matrix: AlphaMatrix,
        scale: ColourScale,
        *,
        show_title: bool = False,
        show_legend: bool = True,
        subdued: bool = False,
        layer: str | None = None,
    ) -> None:
        """With `subdued`, the cells are only tinted, so that they do not draw the eye.

        The rows of evidence are then left out too, unless the user has asked for the drops.
        """
        self._evidence = evidence_rows(matrix) if matrix.drops or not subdued else []
        self._is_subdued = subdued
        self.matrix = matrix
        self.scale = scale
        self.words = matrix.words
        self.layers = matrix.layers
        self.stale = matrix.is_stale
        self.selected_word: int | None = None
        self._row_labels = list(matrix.layers)
        self._layer_index = matrix.layers.index(layer) if layer in matrix.layers else None
        self._stripe_labels: list[str] = []
        self._stripes_height = 0
        if matrix.is_striped:
            self._stripe_labels = axis_labels(matrix.layers)
            self._stripes_height = max(_STRIPE_PX * len(matrix.layers), _MIN_STRIPES_PX)
            index = self._layer_index
            self._row_labels = ["Mean" if index is None else matrix.layers[index]]
        self._title = matrix.title if show_title else ""
        self._legend_label = ""
        if show_legend:
            self._legend_label = "Difference in α" if matrix.trace is None else "α by layer"
            if matrix.trace is not None and matrix.is_measured and not show_title:
                self._legend_label += f" ({MEASURED_LABEL})"  # a title says so itself

    @property
    def row_labels(self) -> list[str]:
        """The label of each row of numbers, from the top."""
        return [*self._row_labels, *(row.label for row in self._evidence)]

    def colour(self, alpha: float) -> QColor:
        return alpha_colour(self.scale, alpha)

    def shortened(self, metrics: QFontMetricsF, width: float, height: float) -> "Heatmap":
        """Return a copy without the lines of words that do not fit. The first line always stays."""
        rects = self.word_rects(metrics, width)
        excess = self.bounding_rect(metrics, width).height() - height
        if excess <= 0 or not rects:
            return self
        bottom = max(rects[-1].bottom() - excess, rects[0].bottom())
        count = sum(rect.bottom() <= bottom for rect in rects)
        shortened = copy.copy(self)
        if count < len(self.words):
            shortened.words = (*self.words[: count - 1], replace(self.words[count - 1], text="…"))
        return shortened

    def word_rects(self, metrics: QFontMetricsF, width: float) -> list[QRectF]:
        """Return the rectangle of each word and its values, on as many lines as the width needs."""
        labels = [*self.row_labels, *self._stripe_labels[-1:]]
        label_widths = [metrics.horizontalAdvance(text) + _PADDING_PX for text in labels]
        left = max(label_widths, default=0)
        height = self._alpha_height(metrics)
        if self._evidence:
            height += _EVIDENCE_GAP_PX + len(self._evidence) * _row_height(metrics)
        word_widths = self._word_widths(metrics)
        x = left
        y = _row_height(metrics) if self._title else 0.0
        rects = []
        for index, word_width in enumerate(word_widths):
            needed = word_width
            if index == len(word_widths) - 2:
                needed += word_widths[-1]  # the full stop must not be alone on its line
            if x > left and x + needed > width:
                x = left
                y += height + _LINE_GAP_PX
            rects.append(QRectF(x, y, word_width, height))
            x += word_width
        return rects

    def bounding_rect(self, metrics: QFontMetricsF, width: float) -> QRectF:
        """Return the area that `paint` covers."""
        bounds = QRectF(0, 0, 1, 1)
        for rect in self.word_rects(metrics, width):
            bounds = bounds.united(rect)
        for rect in self._legend_rects(metrics, width).values():
            bounds = bounds.united(rect)
        return bounds

    def paint(self, painter: QPainter, width: float, colours: theme.ThemeColours) -> None:
        """Paint the title, the words and the legend, starting at the painter's origin."""
        metrics = QFontMetricsF(painter.font())
        rects = self.word_rects(metrics, width)
        title = metrics.elidedText(self._title, Qt.TextElideMode.ElideMiddle, width)
        painter.setPen(colours.blue)
        painter.drawText(QRectF(0, 0, width, _row_height(metrics)), _ALIGN_LEFT, title)
        for index, rect in enumerate(rects):
            alpha_rect = QRectF(rect.x(), rect.y(), rect.width(), self._alpha_height(metrics))
            self._paint_word(painter, index, alpha_rect, colours)
            self._paint_evidence(painter, index, alpha_rect, colours)
            starts_line = rect.x() == rects[0].x()
            if starts_line:
                self._paint_row_labels(painter, alpha_rect, colours)
        if self.selected_word is not None:
            painter.setPen(QPen(colours.text, 2))
            painter.drawRect(rects[self.selected_word])
        for text, rect in self._legend_rects(metrics, width).items():
            if text == _COLOUR_BAR:
                painter.setOpacity(_SUBDUED_OPACITY if self._is_subdued else 1)
                paint_colour_bar(painter, rect, self.scale)
                painter.setOpacity(1)
            else:
                painter.setPen(colours.amber if text == _STALE_NOTE else colours.muted)
                painter.drawText(rect, _ALIGN_LEFT, text)

    def _alpha_height(self, metrics: QFontMetricsF) -> float:
        """Return the height of a word together with its α values."""
        return (1 + len(self._row_labels)) * _row_height(metrics) + self._stripes_height

    def _word_widths(self, metrics: QFontMetricsF) -> list[float]:
        widths = []
        for index, word in enumerate(self.words):
            texts = [word.text, *(row.texts[index] for row in self._evidence)]
            if self._row_labels:
                texts.append("-0.00")
            widths.append(max(map(metrics.horizontalAdvance, texts)) + _PADDING_PX)
        return widths

    def _paint_word(
        self, painter: QPainter, index: int, rect: QRectF, colours: theme.ThemeColours
    ) -> None:
        word = self.words[index]
        row_height = (rect.height() - self._stripes_height) / (1 + len(self._row_labels))
        cell = QRectF(rect.x(), rect.y(), rect.width(), row_height)
        is_changed = index in self.matrix.changed_words
        painter.setPen(colours.amber if is_changed else colours.text)
        painter.drawText(cell, _ALIGN_CENTRE, word.text)
        if is_changed:
            underline = cell.adjusted(3, row_height - 3, -3, -1.5)
            painter.fillRect(underline, colours.amber)
        numbered = word.alphas
        if self._stripes_height:
            layer_index = self._layer_index
            numbered = (fmean(word.alphas) if layer_index is None else word.alphas[layer_index],)
            stripe_height = self._stripes_height / len(word.alphas)
            top = rect.bottom() - self._stripes_height
            stripe = QRectF(rect.x() + 0.5, top, rect.width() - 1, stripe_height)
            for alpha in word.alphas:
                painter.fillRect(stripe, self._cell_colour(alpha, colours))
                stripe.translate(0, stripe_height)
        for alpha in numbered:
            cell.translate(0, row_height)
            _paint_cell(painter, cell, self._cell_colour(alpha, colours), self.scale.format(alpha))

    def _paint_evidence(
        self, painter: QPainter, index: int, alpha_rect: QRectF, colours: theme.ThemeColours
    ) -> None:
        row_height = _row_height(QFontMetricsF(painter.font()))
        top = alpha_rect.bottom() + _EVIDENCE_GAP_PX
        cell = QRectF(alpha_rect.x(), top, alpha_rect.width(), row_height)
        for row in self._evidence:
            strength = row.strengths[index]
            hue = colours.blue if strength >= 0 else colours.amber
            _paint_cell(painter, cell, _blend(colours.base, hue, abs(strength)), row.texts[index])
            cell.translate(0, row_height)

    def _cell_colour(self, alpha: float, colours: theme.ThemeColours) -> QColor:
        colour = self.colour(alpha)
        return _blend(colours.base, colour, _SUBDUED_OPACITY) if self._is_subdued else colour

    def _paint_row_labels(
        self, painter: QPainter, first_word: QRectF, colours: theme.ThemeColours
    ) -> None:
        """Name the rows, to the left of the first word of a line."""
        row_height = (first_word.height() - self._stripes_height) / (1 + len(self._row_labels))
        painter.setPen(colours.muted)
        for row, label in enumerate(self._row_labels, start=1):
            rect = QRectF(0, first_word.y() + row * row_height, first_word.x(), row_height)
            painter.drawText(rect, _ALIGN_LEFT, label)
        if self._stripes_height:
            top = first_word.bottom() - self._stripes_height
            rect = QRectF(0, top, first_word.x(), self._stripes_height)
            painter.drawText(rect, Qt.AlignmentFlag.AlignTop, self._stripe_labels[0])
            painter.drawText(rect, Qt.AlignmentFlag.AlignBottom, self._stripe_labels[-1])
        top = first_word.bottom() + _EVIDENCE_GAP_PX
        for number, evidence in enumerate(self._evidence):
            rect = QRectF(0, top + number * row_height, first_word.x(), row_height)
            painter.drawText(rect, _ALIGN_LEFT, evidence.label)

    def _legend_rects(self, metrics: QFontMetricsF, width: float) -> dict[str, QRectF]:
        """Return the legend's texts with their rectangles, which wrap below the words."""
        texts = []
        if self._legend_label:
            scale = self.scale
            low_text = f"{self._legend_label}, {scale.name}:  {scale.format(scale.low)}"
            texts += [low_text, _COLOUR_BAR, f" {scale.format(scale.high)}"]
        if self.stale:
            texts.append(_STALE_NOTE)
        word_rects = self.word_rects(metrics, width)
        row_height = _row_height(metrics)
        x = 0.0
        y = word_rects[-1].bottom() + _LINE_GAP_PX if word_rects else 0.0
        rects = {}
        for text in texts:
            if text == _COLOUR_BAR:
                text_width: float = _COLOUR_BAR_WIDTH_PX
            else:
                text_width = metrics.horizontalAdvance(text) + _PADDING_PX
            if x > 0 and x + text_width > width:
                x = 0
                y += row_height
            rects[text] = QRectF(x, y, text_width, row_height)
            x += text_width
        return rects


class TintedCaption(Heatmap):
    """A caption without rows of values, where each word stands on the colour of its α.

    The α is that of `layer` or, if the trace has no such layer, of the last one.
    """

    def __init__(self, matrix: AlphaMatrix, scale: ColourScale, layer: str | None) -> None:
        super().__init__(matrix, scale)
        self._tint_index = matrix.layers.index(layer) if layer in matrix.layers else -1
        self._row_labels = self._stripe_labels = []
        self._evidence = []
        self._stripes_height = 0
        self._legend_label = f"α in {matrix.layers[self._tint_index]}"
        if matrix.is_measured:
            self._legend_label += f" ({MEASURED_LABEL})"

    def _paint_word(
        self, painter: QPainter, index: int, rect: QRectF, colours: theme.ThemeColours
    ) -> None:
        word = self.words[index]
        _paint_cell(painter, rect, self.colour(word.alphas[self._tint_index]), word.text)


def _colour_at(fraction: float, *, is_diverging: bool) -> QColor:
    table = _colour_table("CET-D1" if is_diverging else "viridis")
    return table[round((_COLOUR_LEVELS - 1) * fraction)]


@cache
def _colour_table(colormap_name: str) -> list[QColor]:
    import pyqtgraph as pg  # importing it at the top would slow the window's start

    table = pg.colormap.get(colormap_name).getLookupTable(nPts=_COLOUR_LEVELS, alpha=False)
    return [QColor(*rgb) for rgb in table.tolist()]


def _blend(background: QColor, colour: QColor, opacity: float) -> QColor:
    """Return the colour that a translucent one gives over an opaque background."""

    def mix(below: float, above: float) -> float:
        return below + opacity * (above - below)

    return QColor.fromRgbF(
        mix(background.redF(), colour.redF()),
        mix(background.greenF(), colour.greenF()),
        mix(background.blueF(), colour.blueF()),
    )


def _paint_cell(painter: QPainter, cell: QRectF, colour: QColor, text: str) -> None:
    """Fill a cell, and write on it in black or white, whichever is easier to read."""
    painter.fillRect(cell.adjusted(0.5, 0.5, -0.5, -0.5), colour)
    luma = 0.299 * colour.redF() + 0.587 * colour.greenF() + 0.114 * colour.blueF()  # Rec. 601
    painter.setPen(QColor("black" if luma > 0.5 else "white"))
    painter.drawText(cell, _ALIGN_CENTRE, text)


def _row_height(metrics: QFontMetricsF) -> float:
    return metrics.height() + 3
