"""The page that is shown while no project is open."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QAction, QIcon, QKeyEvent, QPainter
from PySide6.QtWidgets import QLabel, QVBoxLayout, QWidget

from dvcapp.system.paths import resource_path
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.list_view import TwoLineListView, draw_line

_INTRODUCTION = "A local model drafts timed captions for your videos. You correct and export them."
_DROP_HINT = "You can also drop videos, a folder or a project on this window."
_DOWNLOAD_NOTE = (
    "The first draft downloads about 2 GB of models. Your videos never leave this machine."
)
_LOGO_PX = 64
_SPACING_PX = 12
_RECENT_LIST_WIDTH_PX = 560
_MAX_RECENT_PROJECTS = 5


class WelcomePage(QWidget):
    """Introduces the program, with a large button for each of `actions` and the recent projects."""

    project_selected = Signal(object)  # the Path of a recent project

    def __init__(self, actions: Sequence[QAction]) -> None:
        super().__init__()
        self.recent = _RecentProjectList()
        self.recent.row_picked.connect(self._on_row_picked)
        self._recent_heading = factory.plain_label("Recent projects", role="heading")
        self._build_layout(actions)

    def show_recent(self, projects: Sequence[Path]) -> None:
        """List the first few of these projects, and give the list the focus."""
        self.recent.show_rows([str(path) for path in projects[:_MAX_RECENT_PROJECTS]])
        height = len(self.recent.texts) * self.recent.row_height
        self.recent.setFixedSize(_RECENT_LIST_WIDTH_PX, height)
        self.recent.set_current_row(0 if projects else None, reveal=True)
        self._recent_heading.setVisible(bool(projects))
        self.recent.setVisible(bool(projects))
        self.recent.setFocus()

    def _build_layout(self, actions: Sequence[QAction]) -> None:
        logo = QLabel(pixmap=QIcon(str(resource_path("icon.svg"))).pixmap(_LOGO_PX))
        buttons = [factory.action_button(action, role="big") for action in actions]
        button_row = QWidget()
        button_row.setLayout(factory.hbox(*buttons))
        layout = QVBoxLayout(self)
        layout.setSpacing(_SPACING_PX)

        def add_centred(widget: QWidget) -> None:
            layout.addWidget(widget, alignment=Qt.AlignmentFlag.AlignCenter)

        layout.addStretch(2)
        add_centred(logo)
        add_centred(factory.plain_label("dvcapp", role="title"))
        add_centred(factory.plain_label(_INTRODUCTION))
        add_centred(button_row)
        add_centred(factory.plain_label(_DROP_HINT, role="muted"))
        layout.addSpacing(_SPACING_PX)
        add_centred(self._recent_heading)
        add_centred(self.recent)
        layout.addStretch(3)
        add_centred(factory.plain_label(_DOWNLOAD_NOTE, role="muted"))

    def _on_row_picked(self, row: int) -> None:
        self.project_selected.emit(Path(self.recent.texts[row]))


class _RecentProjectList(TwoLineListView):
    """Lists each project's name above its folder. Enter opens the highlighted one."""

    def __init__(self) -> None:
        super().__init__("Recent projects")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in factory.ENTER_KEYS and self.currentIndex().isValid():
            self.row_picked.emit(self.currentIndex().row())
        else:
            super().keyPressEvent(event)

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        path = Path(self.texts[row])
        draw_line(painter, rect, 0, path.stem, theme.current.text)
        draw_line(painter, rect, 1, str(path.parent), theme.current.muted)
