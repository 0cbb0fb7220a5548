"""The bar that shows warnings and errors without interrupting playback or typing."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton

from dvcapp.ui.widgets import factory

_MAX_VISIBLE = 3


class MessageBar(QFrame):
    """Shows the newest few messages until they are dismissed. Without any, it is hidden."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []
        self.setObjectName("messages")  # style.qss refers to this name
        self.setAccessibleName("Messages")
        self._label = factory.plain_label(wrap=True)
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._label.setMinimumWidth(200)  # without a minimum, a long path would widen the window
        self._button = QPushButton()
        factory.set_tab_focus(self._button, factory.Key.Key_Space)
        self._button.clicked.connect(self.dismiss)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 4, 6, 4)
        layout.addWidget(self._label, stretch=1)
        layout.addWidget(self._button, alignment=Qt.AlignmentFlag.AlignTop)
        self.hide()

    def add(self, message: object) -> None:
        """Show a string or an error, unless the same text is already in the bar."""
        text = str(message)
        if text not in self.messages:
            self.messages.append(text)
            self._refresh()

    def dismiss(self) -> None:
        """Remove the visible messages, which uncovers any earlier ones."""
        del self.messages[-_MAX_VISIBLE:]
        self._refresh()

    def _refresh(self) -> None:
        visible = self.messages[-_MAX_VISIBLE:]
        hidden_count = len(self.messages) - len(visible)
        self._label.setText("\n".join(f"⚠ {text}" for text in visible))
        self._button.setText(f"Show {hidden_count} more" if hidden_count else "Dismiss")
        self.setVisible(bool(visible))
