"""List views that paint their own two-line rows, and stay fast with thousands of them."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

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
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QPainter, QPaintEvent, QTextLayout
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from dvcapp.core.sequences import changed_slices
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import CENTRED_AND_WRAPPED

ModelIndex = QModelIndex | QPersistentModelIndex
ItemT = TypeVar("ItemT")
_MAX_ROWS_SET_SINGLY = 20
_PADDING_PX = 4
_SEPARATOR_PX = 1
_SELECTION_STRIPE_PX = 3
_MIN_ROW_WIDTH_PX = 60
_EMPTY_TEXT_MARGIN_PX = 16
_COLUMN_GAP_PX = 10


class TwoLineListView(QListView):
    """A list whose rows are two lines high, and are painted by a subclass's `paint_row`.

    The Qt model holds one text for each row, which is what a screen reader says.
    """

    row_picked = Signal(int)  # by the user; `set_current_row` does not emit it

    def __init__(self, accessible_name: str, model: QStringListModel | None = None) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self.setUniformItemSizes(True)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.texts: Sequence[str] = []
        self.empty_text = ""
        self._model = QStringListModel() if model is None else model
        self._model.setParent(self)
        self.setModel(self._model)
        self.setItemDelegate(_RowDelegate(self))
        self.pressed.connect(lambda index: self.row_picked.emit(index.row()))

    @property
    def row_height(self) -> int:
        return 2 * self.fontMetrics().height() + 2 * _PADDING_PX + _SEPARATOR_PX

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        """Paint a row's content in `rect`. Its background and selection are already painted."""
        raise NotImplementedError

    def is_also_selected(self, _row: int) -> bool:
        """Return whether a row is selected together with the current one."""
        return False

    def show_rows(self, texts: Sequence[str]) -> None:
        """Replace the rows, and keep the scroll position."""
        if texts is not self.texts and texts != self.texts:
            scroll_position = self.verticalScrollBar().value()
            self._replace_changed_rows(texts)
            self.texts = texts
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scroll_position)
        self.viewport().update()

    def _replace_changed_rows(self, texts: Sequence[str]) -> None:
        removed, added = changed_slices(self.texts, texts)
        new_texts = texts[added]
        if len(new_texts) > _MAX_ROWS_SET_SINGLY or len(new_texts) == len(texts):
            self._model.setStringList(list(texts))
            return
        self.selectionModel().clear()  # as replacing all the rows does
        self._model.removeRows(removed.start, removed.stop - removed.start)
        self._model.insertRows(added.start, len(new_texts))
        for row, text in enumerate(new_texts, start=added.start):
            self._model.setData(self._model.index(row), text)

    def set_current_row(self, row: int | None, *, reveal: bool) -> None:
        """Highlight a row, or none. With `reveal`, scroll to it as well."""
        self.setAutoScroll(reveal)
        if row is None:
            self.selectionModel().clear()
        else:
            self.setCurrentIndex(self._model.index(row))

    def set_empty_text(self, text: str) -> None:
        """Set the placeholder that is shown while the list has no rows."""
        if text != self.empty_text:
            self.empty_text = text
            self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Pick the row to which a key moves the highlight, if the key is not a shortcut."""
        previous_row = self.currentIndex().row()
        super().keyPressEvent(event)
        row = self.currentIndex().row()
        if row != previous_row:
            self.row_picked.emit(row)

    def selectionCommand(
        self, index: ModelIndex, _event: QEvent | None = None
    ) -> QItemSelectionModel.SelectionFlag:
        """Always select the current row. With Ctrl held, Qt would deselect it."""
        if index.isValid():
            return QItemSelectionModel.SelectionFlag.ClearAndSelect
        return QItemSelectionModel.SelectionFlag.NoUpdate

    def inputMethodQuery(self, query: Qt.InputMethodQuery) -> object:
        """Turn any input method off, since it would take the letters that are shortcuts here."""
        if query == Qt.InputMethodQuery.ImEnabled:
            return False
        return super().inputMethodQuery(query)

    def keyboardSearch(self, _: str) -> None:
        """Do nothing, so that a letter that is not a shortcut leaves the highlight alone."""

    def mouseMoveEvent(self, _: object) -> None:
        """Do nothing, so that dragging the mouse leaves the highlight alone."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.texts:
            return
        rect = self.viewport().rect().adjusted(_EMPTY_TEXT_MARGIN_PX, 0, -_EMPTY_TEXT_MARGIN_PX, 0)
        with QPainter(self.viewport()) as painter:
            painter.setPen(theme.current.muted)
            painter.drawText(rect, CENTRED_AND_WRAPPED, self.empty_text)


class TextListView(TwoLineListView):
    """A list that shows each text's first line normally, and its second line in a muted colour."""

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        first, _, second = self.texts[row].partition("\n")
        draw_line(painter, rect, 0, first, theme.current.text)
        draw_line(painter, rect, 1, second, theme.current.muted)


class RowTexts(Generic[ItemT]):
    """Makes the texts of immutable items, reusing those of the items that it was given last."""

    def __init__(self, describe: Callable[[ItemT], str]) -> None:
        self._describe = describe
        self._items: Sequence[ItemT] = ()
        self._texts: list[str] = []

    def of(self, items: Sequence[ItemT]) -> list[str]:
        removed, added = changed_slices(self._items, items)
        self._items = items
        self._texts = self._texts.copy()
        self._texts[removed] = map(self._describe, items[added])
        return self._texts


class _RowDelegate(QStyledItemDelegate):
    """Paints a row's selection and separator, and leaves its content to the view."""

    def __init__(self, view: TwoLineListView) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, _option: QStyleOptionViewItem, _index: ModelIndex) -> QSize:
        return QSize(_MIN_ROW_WIDTH_PX, self._view.row_height)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        rect: QRect = option.rect
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            stripe = QRect(rect.x(), rect.y(), _SELECTION_STRIPE_PX, rect.height())
            painter.fillRect(rect, theme.current.selection)
            painter.fillRect(stripe, theme.current.accent)
        elif self._view.is_also_selected(index.row()):
            painter.fillRect(rect, theme.current.selection)
        separator = rect.adjusted(0, rect.height() - _SEPARATOR_PX, 0, 0)
        painter.fillRect(separator, theme.current.window)
        content = rect.adjusted(9, _PADDING_PX, -6, -_PADDING_PX - _SEPARATOR_PX)
        self._view.paint_row(painter, content, index.row())
        painter.restore()


def draw_line(painter: QPainter, rect: QRect, line: int, text: str, colour: QColor) -> None:
    """Draw text on line 0 or line 1 of a row, with an ellipsis if it does not fit."""
    metrics = painter.fontMetrics()
    elided = metrics.elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
    baseline = rect.top() + line * metrics.height() + metrics.ascent()
    painter.setPen(colour)
    painter.drawText(rect.left(), baseline, elided)


def draw_wrapped(painter: QPainter, rect: QRect, text: str, colour: QColor) -> None:
    """Draw text wrapped over both lines of a row, with an ellipsis if it does not fit."""
    for number, line in enumerate(elided_lines(text, painter.font(), rect.width(), max_lines=2)):
        draw_line(painter, rect, number, line, colour)


def elided_lines(text: str, font: QFont, width: int, max_lines: int) -> list[str]:
    """Wrap text to a width, and end its last line with an ellipsis if there are too many."""
    lines: list[str] = []
    while text and len(lines) < max_lines - 1:
        layout = QTextLayout(text, font)
        layout.beginLayout()
        line = layout.createLine()
        line.setLineWidth(width)
        layout.endLayout()
        # Qt gives the line's length in UTF-16 code units, which take two bytes each.
        first = text.encode("utf-16-le")[: 2 * line.textLength()].decode("utf-16-le", "ignore")
        lines.append(first.rstrip())
        text = text[len(first) :]
    if text:
        lines.append(text)
    metrics = QFontMetrics(font)
    return [metrics.elidedText(each, Qt.TextElideMode.ElideRight, width) for each in lines]


def column_width(metrics: QFontMetrics, *texts: str) -> int:
    """Return the width of a column that fits the widest of these texts, with a gap after it."""
    return max(metrics.horizontalAdvance(text) for text in texts) + _COLUMN_GAP_PX
