"""The text field in which a caption is typed."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import (
    QAction,
    QContextMenuEvent,
    QFocusEvent,
    QInputMethodEvent,
    QKeyEvent,
    QTextCursor,
)
from PySide6.QtWidgets import QMenu, QPlainTextEdit, QTextEdit

from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import ENTER_KEYS
from dvcapp.ui.widgets.spelling import WORD_PATTERN, SpellingHighlighter, utf16_length

_VISIBLE_LINES = 3
_FRAME_PX = 18  # the border and padding, above and below together
_HIGHLIGHT_OPACITY = 70


class CaptionField(QPlainTextEdit):
    """A spell-checked field for one caption. Enter and Esc leave it, and add no line break."""

    dismissed = Signal()  # Enter or Esc was pressed
    focus_lost = Signal()  # other than to the field's own context menu

    def __init__(self, settings: UserSettings) -> None:
        super().__init__(tabChangesFocus=True)
        self.setAccessibleName("Caption")
        self.setAcceptDrops(False)  # a dropped file is meant for the window
        self.setFixedHeight(_VISIBLE_LINES * self.fontMetrics().lineSpacing() + _FRAME_PX)
        self.spelling = SpellingHighlighter(self.document(), settings)
        self._is_composing = False  # an input method is in the middle of a word

    def show_text(self, text: str) -> None:
        """Replace the text, and put the cursor at its end."""
        self.setPlainText(text)
        self.moveCursor(QTextCursor.MoveOperation.End)

    def highlight_uncertain(self, ranges: Sequence[slice]) -> None:
        """Shade these slices of the text, which are the words that the model was unsure of."""
        highlights = []
        for text_range in ranges:
            highlight = QTextEdit.ExtraSelection()
            highlight.cursor = self._cursor_over(text_range.start, text_range.stop)
            highlight.format.setBackground(
                theme.with_opacity(theme.current.amber, _HIGHLIGHT_OPACITY)
            )
            highlights.append(highlight)
        self.setExtraSelections(highlights)

    def context_menu_at(self, cursor: QTextCursor) -> QMenu:
        """Return the standard menu, headed by corrections if `cursor` is in a misspelled word."""
        menu = self.createStandardContextMenu()
        selection = self._select_misspelled_word(cursor.position())
        if selection is None:
            return menu
        word = selection.selectedText()
        actions = [
            _menu_action(menu, correction, partial(selection.insertText, correction))
            for correction in self.spelling.corrections(word)
        ]
        add_word = partial(self.spelling.add_to_dictionary, word)
        actions.append(_menu_action(menu, "Add to the dictionary", add_word))
        first_standard_action = menu.actions()[0]
        menu.insertActions(first_standard_action, actions)
        menu.insertSeparator(first_standard_action)
        return menu

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse:
            cursor = self.cursorForPosition(event.pos())
        else:
            cursor = self.textCursor()
        menu = self.context_menu_at(cursor)
        menu.exec(event.globalPos())
        menu.deleteLater()

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._is_composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (*ENTER_KEYS, Qt.Key.Key_Escape):
            super().keyPressEvent(event)
            return
        # While an input method is composing, Enter and Esc belong to it.
        if not self._is_composing and not event.isAutoRepeat():
            self.dismissed.emit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self._is_composing = False
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.focus_lost.emit()

    def _cursor_over(self, start: int, stop: int) -> QTextCursor:
        """Return a cursor that selects the text between two Python string indices."""
        text = self.toPlainText()
        cursor = self.textCursor()
        cursor.setPosition(utf16_length(text[:start]))
        cursor.setPosition(utf16_length(text[:stop]), QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def _select_misspelled_word(self, position: int) -> QTextCursor | None:
        """Return a cursor that selects the misspelled word at a cursor position, if any."""
        for match in WORD_PATTERN.finditer(self.toPlainText()):
            selection = self._cursor_over(match.start(), match.end())
            is_at_position = selection.selectionStart() <= position <= selection.selectionEnd()
            if is_at_position and self.spelling.is_misspelled(match.group()):
                return selection
        return None


def _menu_action(menu: QMenu, text: str, callback: Callable[[], object]) -> QAction:
    action = QAction(text, menu)
    action.triggered.connect(lambda: callback())  # the lambda drops the signal's `checked`
    return action
