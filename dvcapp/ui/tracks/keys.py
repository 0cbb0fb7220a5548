"""The keys that a schema gives to the fields and choices of the current track."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QKeyCombination, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QWidget

from dvcapp.core.annotation.fields import Field
from dvcapp.core.annotation.schema import Track
from dvcapp.ui.widgets.text_input import is_text_field

_KEY_EVENTS = QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress
_COMMAND_MODIFIERS = (
    Qt.KeyboardModifier.ControlModifier
    | Qt.KeyboardModifier.AltModifier
    | Qt.KeyboardModifier.MetaModifier
)


def normalize_key(key: str) -> str:
    """Return a key as the window's shortcuts spell it, such as "Shift+G" for "shift+g"."""
    return QKeySequence(key).toString()


def keys_of(track: Track) -> dict[str, tuple[Field, str]]:
    """Return the field and the choice of each of a track's keys. A field's own has no choice."""
    keys = {}
    for field in track.fields:
        if field.key:
            keys[normalize_key(field.key)] = field, ""
        for choice in field.choices:
            if choice.key:
                keys[normalize_key(choice.key)] = field, choice.name
    return keys


class FieldKeys(QObject):
    """Takes the schema's keys before the window's shortcuts do, except in a text field."""

    pressed = Signal(object, str)  # the Field, and the choice's name or else ""

    def __init__(self, workbench: QWidget, is_enabled: Callable[[], bool]) -> None:
        super().__init__(workbench)
        self._workbench = workbench
        self._is_enabled = is_enabled
        self.keys: dict[str, tuple[Field, str]] = {}
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._watch)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if not self.keys or not isinstance(event, QKeyEvent) or event.type() not in _KEY_EVENTS:
            return False
        target = self._target_of(event)
        if target is None or not self._is_enabled():
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            self.pressed.emit(*target)
        return True

    def _target_of(self, event: QKeyEvent) -> tuple[Field, str] | None:
        modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        spellings = [QKeySequence(QKeyCombination(modifiers, Qt.Key(event.key()))).toString()]
        # Some keyboards need Shift for digits, and all need it for some punctuation.
        if not event.text().isalpha() and not modifiers & _COMMAND_MODIFIERS:
            spellings.append(event.text())
        return next((self.keys[key] for key in spellings if key in self.keys), None)

    def _watch(self, old: QWidget | None, new: QWidget | None) -> None:
        if old is not None:
            old.removeEventFilter(self)
        if new is not None and not is_text_field(new) and self._is_in_workbench(new):
            new.installEventFilter(self)

    def _is_in_workbench(self, widget: QWidget) -> bool:
        """Return whether a widget is in the workbench, or in a dock that floats beside it."""
        window = widget.window()
        if window.windowType() in (Qt.WindowType.Dialog, Qt.WindowType.Popup):
            return False
        return self._workbench.isAncestorOf(widget) or window.parent() is self._workbench
