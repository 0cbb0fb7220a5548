"""Small parts that the panels are made of."""

import html
from collections.abc import Sequence
from typing import TypeVar

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QAction, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QToolButton, QWidget

from dvcapp.ui.widgets import icons

WidgetT = TypeVar("WidgetT", bound=QWidget)
Key = Qt.Key
ENTER_KEYS = Key.Key_Return, Key.Key_Enter
VERTICAL_KEYS = Key.Key_Up, Key.Key_Down
HORIZONTAL_KEYS = Key.Key_Left, Key.Key_Right
STRETCH = 0  # in `hbox`, a gap that takes the spare room


def with_accessible_name(widget: WidgetT, name: str) -> WidgetT:
    """Give a widget the name that a screen reader says."""
    widget.setAccessibleName(name)
    return widget


def plain_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Return a label that never takes a caption or a file name for rich text."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


class ElidedLabel(QLabel):
    """One line of plain text that gives way instead of widening the window."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, _: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)


def action_button(action: QAction, role: str = "") -> QToolButton:
    """Return a flat icon, or with a `role` a framed button with its text."""
    made = QToolButton()
    made.setDefaultAction(action)
    made.setProperty("role", role)
    made.setAccessibleName(action.text())
    made.setIconSize(QSize(icons.SIZE_PX, icons.SIZE_PX))
    if role:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        made.setSizePolicy(QSizePolicy.Policy.Minimum, QSizePolicy.Policy.Fixed)
    set_tab_focus(made, Key.Key_Space)
    return made


def hbox(*parts: QWidget | int) -> QHBoxLayout:
    """Lay widgets side by side. A number is a gap, and 0 one that takes the spare room."""
    layout = QHBoxLayout()
    layout.setSpacing(4)
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        if isinstance(part, QWidget):
            layout.addWidget(part)
        elif part:
            layout.addSpacing(part)
        else:
            layout.addStretch(1)
    return layout


def set_tab_focus(widget: QWidget, *keys: Qt.Key) -> None:
    """A click leaves the focus where it is. Once tabbed to, the widget keeps `keys`."""
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    reserve_keys(widget, *keys)


def reserve_keys(widget: QWidget, *keys: Qt.Key) -> None:
    """While `widget` has the focus, these keys are its own and fire no command."""
    widget.installEventFilter(_KeyKeeper(widget, keys))


class _KeyKeeper(QObject):
    def __init__(self, parent: QWidget, keys: Sequence[Qt.Key]) -> None:
        super().__init__(parent)
        self._keys = keys

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        kept = (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.key() in self._keys
            and not event.modifiers() & Qt.KeyboardModifier.ControlModifier
        )
        if kept:
            event.accept()
        return kept


def plain_tooltip(*lines: str) -> str:
    """Return a tooltip that shows these lines as they are. Qt guesses at markup in any other."""
    return "".join(f"<div>{html.escape(line)}</div>" for line in lines)
