"""Functions that make labels, buttons and layouts, and that set up a widget's keyboard handling."""

import html
from collections.abc import Sequence
from typing import Literal, TypeVar

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QAction, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QToolButton, QWidget

from dvcapp.ui.widgets import icons

WidgetT = TypeVar("WidgetT", bound=QWidget)
Key = Qt.Key
ENTER_KEYS = Key.Key_Return, Key.Key_Enter
VERTICAL_KEYS = Key.Key_Up, Key.Key_Down
HORIZONTAL_KEYS = Key.Key_Left, Key.Key_Right
PAGE_KEYS = Key.Key_PageUp, Key.Key_PageDown
_WINDOW_FRAME = QSize(8, 40)  # the border and title bar, which must fit on a small screen too
STRETCH = 0  # in `hbox`, a gap that takes the spare room
CENTRED_AND_WRAPPED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap  # for `drawText`


def with_accessible_name(widget: WidgetT, name: str) -> WidgetT:
    """Give a widget the name that a screen reader says, and return the widget."""
    widget.setAccessibleName(name)
    return widget


def plain_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Return a label that never mistakes a caption or a file name for rich text.

    `role` selects a style in style.qss: "muted", "heading" or "title".
    """
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


def set_style_property(widget: QWidget, name: str, value: object) -> None:
    """Change a property that style.qss selects by. Qt does not restyle a widget by itself."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def plain_tooltip(*lines: str) -> str:
    """Return a tooltip that shows these lines literally. Qt looks for markup in unescaped text."""
    return "".join(f"<div>{html.escape(line)}</div>" for line in lines)


class ElidedLabel(QLabel):
    """One line of plain text, which is cut short with an ellipsis and never widens the window."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, _: QPaintEvent) -> None:
        rect = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, rect.width())
        with QPainter(self) as painter:
            painter.drawText(rect, self.alignment(), text)


def selection_command(modifiers: Qt.KeyboardModifier) -> Literal["replace", "toggle", "extend"]:
    """Return what a click with these keys held does to a selection of several items."""
    if modifiers & Qt.KeyboardModifier.ShiftModifier:
        return "extend"
    if modifiers & Qt.KeyboardModifier.ControlModifier:
        return "toggle"
    return "replace"


def action_button(action: QAction, role: str = "") -> QToolButton:
    """Return a button that triggers `action`.

    By default it is a flat icon. With the `role` "solid" or "big" of style.qss, it has a frame and
    shows the action's text too.
    """
    button = QToolButton()
    button.setDefaultAction(action)
    button.setProperty("role", role)
    button.setAccessibleName(action.text())
    button.setIconSize(QSize(icons.SIZE_PX, icons.SIZE_PX))
    if role:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        button.setSizePolicy(QSizePolicy.Policy.Minimum, QSizePolicy.Policy.Fixed)
    set_tab_focus(button, Key.Key_Space)
    return button


def hbox(*items: QWidget | int) -> QHBoxLayout:
    """Lay widgets out side by side. An item may also be a gap in pixels, or `STRETCH`."""
    layout = QHBoxLayout()
    layout.setSpacing(4)
    layout.setContentsMargins(0, 0, 0, 0)
    for item in items:
        if isinstance(item, QWidget):
            layout.addWidget(item)
        elif item == STRETCH:
            layout.addStretch(1)
        else:
            layout.addSpacing(item)
    return layout


def fit_to_screen(window: QWidget) -> None:
    """Shrink a window that would reach outside its screen, as it may at a large scale."""
    window.resize(window.size().boundedTo(window.screen().availableSize() - _WINDOW_FRAME))


def set_tab_focus(widget: QWidget, *keys: Qt.Key) -> None:
    """Let a widget take the focus by Tab but not by a click, and reserve `keys` for it."""
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    reserve_keys(widget, *keys)


def reserve_keys(widget: QWidget, *keys: Qt.Key) -> None:
    """Send these keys to `widget` while it has the focus, instead of triggering their shortcuts.

    Shortcuts that include Ctrl still work.
    """
    widget.installEventFilter(_ShortcutOverrideFilter(widget, keys))


class _ShortcutOverrideFilter(QObject):
    def __init__(self, parent: QWidget, keys: Sequence[Qt.Key]) -> None:
        super().__init__(parent)
        self._keys = keys

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        is_reserved = (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.key() in self._keys
            and not event.modifiers() & Qt.KeyboardModifier.ControlModifier
        )
        if is_reserved:
            event.accept()
        return is_reserved
