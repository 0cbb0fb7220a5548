"""A list that paints its own rows, so that thousands of them cost nothing."""

from collections.abc import Sequence

from PySide6.QtCore import (
    QEvent,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSize,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFontMetrics, QKeyEvent, QPainter, QPaintEvent, QTextLayout
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from dvcapp.ui.widgets import theme

ModelIndex = QModelIndex | QPersistentModelIndex
_PADDING = 4
_WRAPPED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap


class TwoLineListView(QListView):
    """Each row is two lines high. Its text in the model is what a screen reader says."""

    row_picked = Signal(int)  # by the user

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setUniformItemSizes(True)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.texts: Sequence[str] = []
        self.empty_text = ""
        self._model = QStringListModel(self)
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self))
        self.pressed.connect(lambda index: self.row_picked.emit(index.row()))

    @property
    def row_height(self) -> int:
        return 2 * self.fontMetrics().height() + 2 * _PADDING + 1

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        raise NotImplementedError

    def show_rows(self, texts: Sequence[str]) -> None:
        if texts != self.texts:
            scrolled = self.verticalScrollBar().value()
            self.texts = texts
            self._model.setStringList(list(texts))
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scrolled)
        self.viewport().update()

    def set_current_row(self, row: int | None, *, reveal: bool) -> None:
        self.setAutoScroll(reveal)
        if row is None:
            self.selectionModel().clear()
        else:
            self.setCurrentIndex(self._model.index(row))

    def set_empty_text(self, text: str) -> None:
        if text != self.empty_text:
            self.empty_text = text
            self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """A key that is no command, but moves the highlight, picks that row."""
        before = self.currentIndex().row()
        super().keyPressEvent(event)
        if (row := self.currentIndex().row()) != before:
            self.row_picked.emit(row)

    def selectionCommand(
        self, index: ModelIndex, _event: QEvent | None = None
    ) -> QItemSelectionModel.SelectionFlag:
        """With Ctrl held, Qt would take the highlight off the current row."""
        flags = QItemSelectionModel.SelectionFlag
        return flags.ClearAndSelect if index.isValid() else flags.NoUpdate

    def keyboardSearch(self, _: str) -> None:
        """A letter that is no command must not move the highlight."""

    def mouseMoveEvent(self, _: object) -> None:
        """Nor must a drag."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.texts:
            with QPainter(self.viewport()) as painter:
                painter.setPen(theme.current.muted)
                area = self.viewport().rect().adjusted(16, 0, -16, 0)
                painter.drawText(area, _WRAPPED, self.empty_text)


class TextListView(TwoLineListView):
    """Each text is two lines, of which the second is muted."""

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        first, _, second = self.texts[row].partition("\n")
        draw_line(painter, area, 0, first, theme.current.text)
        draw_line(painter, area, 1, second, theme.current.muted)


class _Delegate(QStyledItemDelegate):
    def __init__(self, rows: TwoLineListView) -> None:
        super().__init__(rows)
        self._rows = rows

    def sizeHint(self, _option: QStyleOptionViewItem, _index: ModelIndex) -> QSize:
        return QSize(60, self._rows.row_height)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        area: QRect = option.rect
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, theme.current.selection)
            painter.fillRect(area.adjusted(0, 0, 3 - area.width(), 0), theme.current.accent)
        painter.fillRect(area.adjusted(0, area.height() - 1, 0, 0), theme.current.window)
        self._rows.paint_row(painter, area.adjusted(9, _PADDING, -6, -_PADDING - 1), index.row())
        painter.restore()


def draw_line(painter: QPainter, area: QRect, line: int, text: str, colour: QColor) -> None:
    """Draw one of a row's two lines, cut short if need be."""
    metrics = painter.fontMetrics()
    painter.setPen(colour)
    shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width())
    painter.drawText(area.left(), area.top() + line * metrics.height() + metrics.ascent(), shown)


def draw_wrapped(painter: QPainter, area: QRect, text: str, colour: QColor) -> None:
    """Draw text over both of a row's lines."""
    layout = QTextLayout(text, painter.font())
    layout.beginLayout()
    first = layout.createLine()
    first.setLineWidth(area.width())
    layout.endLayout()
    head = text.encode("utf-16-le")[: 2 * first.textLength()].decode("utf-16-le", "ignore")
    draw_line(painter, area, 0, head.rstrip(), colour)
    draw_line(painter, area, 1, text[len(head) :], colour)


def column_width(metrics: QFontMetrics, *texts: str) -> int:
    return max(map(metrics.horizontalAdvance, texts)) + 10
