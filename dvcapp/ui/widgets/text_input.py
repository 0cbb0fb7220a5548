"""Keeping what is typed in a text field from triggering the window's shortcuts."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QInputMethodEvent, QKeyEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QLineEdit,
    QPlainTextEdit,
    QTextEdit,
    QWidget,
)

from dvcapp.ui.widgets.factory import ENTER_KEYS

_CONFIRM_AND_CANCEL_KEYS = *ENTER_KEYS, Qt.Key.Key_Escape
_CTRL = Qt.KeyboardModifier.ControlModifier
_ALT = Qt.KeyboardModifier.AltModifier
_META = Qt.KeyboardModifier.MetaModifier


class TextInputGuard(QObject):
    """Watches whichever text field has the focus, in the window and in every dialog.

    A key that types a character never triggers a shortcut, which Qt allows for AltGr. While an
    input method is composing a word, no key does, and Enter and Esc belong to the input method.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._is_composing = False
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._watch)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if isinstance(event, QInputMethodEvent):
            self._is_composing = bool(event.preeditString())
        elif isinstance(event, QKeyEvent):
            if event.type() == QEvent.Type.KeyPress:
                return self._is_composing and event.key() in _CONFIRM_AND_CANCEL_KEYS
            is_typed = self._is_composing or _types_character(event)
            if event.type() == QEvent.Type.ShortcutOverride and is_typed:
                event.accept()
                return True
        return False

    def _watch(self, old: QWidget | None, new: QWidget | None) -> None:
        self._is_composing = False
        if old is not None:
            old.removeEventFilter(self)
        if new is not None and is_text_field(new):
            new.installEventFilter(self)


def is_text_field(widget: QWidget) -> bool:
    """Return whether text can be typed into a widget."""
    is_field = isinstance(widget, QLineEdit | QPlainTextEdit | QTextEdit | QAbstractSpinBox)
    return is_field and not widget.property("readOnly")


def _types_character(event: QKeyEvent) -> bool:
    """Return whether a key enters text. Windows reports AltGr as Ctrl and Alt together."""
    held = event.modifiers() & (_CTRL | _ALT | _META)
    if not event.text() or not event.text().isprintable():
        return False
    if held == _CTRL | _ALT:
        return not (event.text().isascii() and event.text().isalnum())
    return not held
