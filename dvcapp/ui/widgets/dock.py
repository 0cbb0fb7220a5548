"""The dockable panels of the main window, with their ids and their titles."""

from enum import StrEnum

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QWidget

from dvcapp.ui.widgets import factory


class DockId(StrEnum):
    """The object name by which a layout saved in settings.ini refers to each dock.

    These values must never change. To reword a title, edit `DOCK_TITLES`.
    """

    VIDEOS = "Videos"
    EVENTS = "Events"
    DETAILS = "Details"
    TIMELINE = "Timeline"
    GUIDELINES = "Guidelines"
    DATASET = "Dataset"
    COMPARE = "Compare"
    FIND = "Find"


DOCK_TITLES = {
    DockId.VIDEOS: "Videos",
    DockId.EVENTS: "Events",
    DockId.DETAILS: "Details",
    DockId.TIMELINE: "Timeline",
    DockId.GUIDELINES: "Guidelines",
    DockId.DATASET: "Dataset",
    DockId.COMPARE: "Compare",
    DockId.FIND: "Find",
}


class Dock(QDockWidget):
    """A panel that the user can move, float or hide.

    Dragging its title moves it, double-clicking the title floats it, and the View menu hides it.
    `tools` go at the right of the title bar, and are laid out as by `factory.hbox`.
    """

    def __init__(
        self, parent: QWidget, dock_id: DockId, content: QWidget, *tools: QWidget | int
    ) -> None:
        title = DOCK_TITLES[dock_id]
        super().__init__(title, parent)
        self.setObjectName(dock_id.value)
        self.setWidget(content)
        heading = factory.plain_label(title, role="heading")
        title_bar = QWidget()
        title_bar.setCursor(Qt.CursorShape.ArrowCursor)
        title_bar.setLayout(factory.hbox(heading, factory.STRETCH, *tools))
        title_bar.setContentsMargins(8, 2, 5, 3)
        self.setTitleBarWidget(title_bar)

    def replace_content(self, content: QWidget) -> None:
        """Put `content` in the place of the empty widget that stood in for it."""
        placeholder = self.widget()
        self.setWidget(content)
        content.show()
        if placeholder is not None:
            placeholder.deleteLater()

    def reveal(self) -> None:
        """Show the panel and activate its window, so that it can take the keyboard focus."""
        self.show()
        self.raise_()
        if not self.isActiveWindow() or self.isFloating():
            self.activateWindow()
