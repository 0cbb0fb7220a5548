"""The text field in which a caption is typed."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import (
    QAction,
    QContextMenuEvent,
    QFocusEvent,
    QInputMethodEvent,
    QKeyEvent,
    QResizeEvent,
    QTextCursor,
)
from PySide6.QtWidgets import QMenu, QPlainTextEdit, QTextEdit

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.spelling import SpellingHighlighter, utf16_length
from dvcapp.workflows.spelling import WORD_PATTERN

_MIN_LINES = 3
_MAX_LINES = 12  # a longer caption scrolls
_FRAME_PX = 18  # the border and padding, above and below together
_HIGHLIGHT_OPACITY = 70
_NEW_LINE_MODIFIERS = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.AltModifier


class CaptionField(QPlainTextEdit):
    """A spell-checked field for one caption, which grows downwards with its text.

    Shift+Enter starts a new line. Like any run of spaces, that is saved as one space.
    """

    confirmed = Signal()  # Enter was pressed
    cancelled = Signal()  # Esc was pressed
    focus_gained = Signal()
    focus_lost = Signal()  # other than to the field's own context menu

    def __init__(self, settings: UserSettings, min_lines: int = _MIN_LINES) -> None:
        super().__init__(tabChangesFocus=True)
        self._min_lines = min_lines
        self.setAccessibleName("Caption")
        self.setAcceptDrops(False)  # a dropped file is meant for the window
        factory.reserve_keys(self, *factory.ENTER_KEYS, *factory.PAGE_KEYS)
        self.spelling = SpellingHighlighter(self.document(), settings)
        self.is_composing = False  # an input method is in the middle of a word
        self.document().documentLayout().documentSizeChanged.connect(self._fit_height)
        self._fit_height()

    @property
    def _is_all_selected(self) -> bool:
        cursor = self.textCursor()
        length = self.document().characterCount() - 1
        return cursor.hasSelection() and cursor.selectionEnd() - cursor.selectionStart() == length

    def show_text(self, text: str) -> None:
        """Show another event's caption, with the cursor at its end and nothing to undo."""
        self.setPlainText(text)
        self.moveCursor(QTextCursor.MoveOperation.End)

    def update_text(self, text: str) -> None:
        """Show the same event's caption, if it differs. Undo in the field brings back the last."""
        if normalize_whitespace(self.toPlainText()) == text:
            return
        was_all_selected = self._is_all_selected
        self.selectAll()
        self.insertPlainText(text)
        if was_all_selected:
            self.selectAll()

    def keep_selected_caption(self) -> None:
        """If the whole caption is selected, go to its end, so that new text is added to it."""
        if self._is_all_selected:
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
        self.is_composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in factory.ENTER_KEYS
        if is_enter and event.modifiers() & _NEW_LINE_MODIFIERS:
            self.keep_selected_caption()
            self.insertPlainText("\n")
        elif is_enter:
            if not event.isAutoRepeat():
                self.confirmed.emit()
        elif event.key() == Qt.Key.Key_Escape:
            self.cancelled.emit()
        else:
            if event.text() == " ":  # no caption starts with a space, so this one goes on
                self.keep_selected_caption()
            super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.focus_gained.emit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.is_composing = False
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.focus_lost.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_height()

    def _fit_height(self) -> None:
        layout = self.document().documentLayout()
        text_px = 0.0
        block = self.document().firstBlock()
        line_px = self.fontMetrics().lineSpacing()
        while block.isValid() and text_px < _MAX_LINES * line_px:
            text_px += layout.blockBoundingRect(block).height()
            block = block.next()
        text_px -= self.document().documentMargin()  # the last block's rectangle includes it
        text_px = min(max(text_px, self._min_lines * line_px), _MAX_LINES * line_px)
        self.setFixedHeight(math.ceil(text_px) + _FRAME_PX)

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
