"""A panel that can be moved, floated or hidden."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QWidget

from dvcapp.ui.widgets import factory


class Dock(QDockWidget):
    """Drag its title to move it, and double-click it to float it. The View menu hides it."""

    def __init__(self, title: str, content: QWidget, *tools: QWidget | int) -> None:
        super().__init__(title)
        self.setObjectName(title)  # the saved layout goes by this
        self.setWidget(content)
        bar = QWidget()
        bar.setCursor(Qt.CursorShape.ArrowCursor)
        heading = factory.plain_label(title, "heading")
        bar.setLayout(factory.hbox(heading, 0, *tools))
        bar.setContentsMargins(8, 2, 5, 3)
        self.setTitleBarWidget(bar)

    def reveal(self) -> None:
        """Show the panel and let it have the keys, wherever it is."""
        self.show()
        self.raise_()
        if not self.isActiveWindow() or self.isFloating():
            self.activateWindow()
