"""The field in which a caption is typed."""

from collections.abc import Sequence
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

_LINES = 3


class CaptionField(QPlainTextEdit):
    dismissed = Signal()  # by key
    focus_lost = Signal()

    def __init__(self, settings: UserSettings) -> None:
        super().__init__(tabChangesFocus=True)
        self.setAccessibleName("Caption")
        self.setAcceptDrops(False)  # a dropped file is for the window
        self.setFixedHeight(_LINES * self.fontMetrics().lineSpacing() + 18)
        self.spelling = SpellingHighlighter(self.document(), settings)
        self._composing = False

    def show_text(self, text: str) -> None:
        self.setPlainText(text)
        self.moveCursor(QTextCursor.MoveOperation.End)

    def highlight_uncertain(self, places: Sequence[slice]) -> None:
        """Shade these parts of the text, as doubtful."""
        text, marks = self.toPlainText(), []
        for place in places:
            mark = QTextEdit.ExtraSelection()
            mark.cursor = self.textCursor()
            mark.cursor.setPosition(utf16_length(text[: place.start]))
            mark.cursor.setPosition(
                utf16_length(text[: place.stop]), QTextCursor.MoveMode.KeepAnchor
            )
            mark.format.setBackground(theme.with_opacity(theme.current.amber, 70))
            marks.append(mark)
        self.setExtraSelections(marks)

    def context_menu_at(self, cursor: QTextCursor) -> QMenu:
        """Return the usual menu, headed by corrections if `cursor` is in a misspelt word."""
        menu, text = self.createStandardContextMenu(), self.toPlainText()
        top = menu.actions()[0]
        for found in WORD_PATTERN.finditer(text):
            start, end = utf16_length(text[: found.start()]), utf16_length(text[: found.end()])
            if start <= cursor.position() <= end and self.spelling.is_misspelled(found[0]):
                cursor.setPosition(start)
                cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
                words = self.spelling.corrections(found[0])
                choices = {word: partial(cursor.insertText, word) for word in words}
                choices["Add to the dictionary"] = partial(
                    self.spelling.add_to_dictionary, found[0]
                )
                for title, choose in choices.items():
                    action = QAction(title, menu)
                    action.triggered.connect(lambda _=False, choose=choose: choose())
                    menu.insertAction(top, action)
                menu.insertSeparator(top)
                break
        return menu

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        menu = self.context_menu_at(
            self.cursorForPosition(event.pos()) if by_mouse else self.textCursor()
        )
        menu.exec(event.globalPos())
        menu.deleteLater()

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (*ENTER_KEYS, Qt.Key.Key_Escape):
            super().keyPressEvent(event)
        elif not self._composing and not event.isAutoRepeat():  # else the input method's key
            self.dismissed.emit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self._composing = False
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.focus_lost.emit()
