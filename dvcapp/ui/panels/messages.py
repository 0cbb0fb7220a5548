"""Warnings and errors, in a bar that does not interrupt playback or typing."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton

from dvcapp.ui.widgets import factory

_SHOWN = 3


class MessageBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []
        self.setObjectName("messages")
        self.setAccessibleName("Messages")
        self._label = factory.plain_label(wrap=True)
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._label.setMinimumWidth(200)  # or a long path would widen the window
        self._button = QPushButton()
        factory.set_tab_focus(self._button, factory.Key.Key_Space)
        self._button.clicked.connect(self.dismiss)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 4, 6, 4)
        layout.addWidget(self._label, 1)
        layout.addWidget(self._button, 0, Qt.AlignmentFlag.AlignTop)
        self.hide()

    def add(self, message: object) -> None:
        if str(message) not in self.messages:
            self.messages.append(str(message))
            self._refresh()

    def dismiss(self) -> None:
        """Drop the newest messages, which are the ones on show."""
        del self.messages[-_SHOWN:]
        self._refresh()

    def _refresh(self) -> None:
        earlier = len(self.messages) - _SHOWN
        self._label.setText("\n".join(f"⚠ {text}" for text in self.messages[-_SHOWN:]))
        self._button.setText(f"{earlier} more" if earlier > 0 else "Dismiss")
        self.setVisible(bool(self.messages))
