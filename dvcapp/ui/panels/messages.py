"""Warnings and errors, in a bar that does not interrupt playback or typing."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton

from dvcapp.ui import theme

_SHOWN = 3


class MessageBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []
        self.setObjectName("messages")
        self.setStyleSheet("#messages { background: #54421a }")
        self._label = theme.plain_label(wrap=True)
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._label.setMinimumWidth(200)  # or a long path would widen the window
        self._button = QPushButton()
        self._button.clicked.connect(self.dismiss)
        layout = QHBoxLayout(self)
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
