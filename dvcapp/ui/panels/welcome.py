"""The page shown until a project is open."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QAction, QIcon, QKeyEvent, QPainter
from PySide6.QtWidgets import QLabel, QVBoxLayout, QWidget

from dvcapp.system.paths import resource_path
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.list_view import TwoLineListView, draw_line

_PITCH = "A local model drafts timed captions for your videos. You correct and export them."
_DROP = "You can also drop videos, a folder or a project on this window."
_DOWNLOAD = "The first draft downloads about 1 GB of models. Your videos never leave this machine."
_SHOWN = 5


class WelcomePage(QWidget):
    project_selected = Signal(object)  # the Path of a recent project

    def __init__(self, actions: Sequence[QAction]) -> None:
        super().__init__()
        logo = QLabel(pixmap=QIcon(str(resource_path("icon.svg"))).pixmap(64))
        self.recent = _Recent()
        self.recent.row_picked.connect(
            lambda row: self.project_selected.emit(Path(self.recent.texts[row]))
        )
        self._heading = factory.plain_label("Recent projects", "heading")
        buttons = QWidget()
        buttons.setLayout(
            factory.hbox(*(factory.action_button(action, "big") for action in actions))
        )
        layout = QVBoxLayout(self)
        layout.setSpacing(12)
        layout.addStretch(2)
        for widget in (
            logo,
            factory.plain_label("dvcapp", "title"),
            factory.plain_label(_PITCH),
            buttons,
            factory.plain_label(_DROP, "muted"),
            self._heading,
            self.recent,
        ):
            layout.addWidget(widget, 0, Qt.AlignmentFlag.AlignCenter)
        layout.insertSpacing(layout.indexOf(self._heading), 12)
        layout.addStretch(3)
        layout.addWidget(factory.plain_label(_DOWNLOAD, "muted"), 0, Qt.AlignmentFlag.AlignCenter)

    def show_recent(self, projects: Sequence[Path]) -> None:
        self.recent.show_rows([str(path) for path in projects[:_SHOWN]])
        self.recent.setFixedSize(560, len(self.recent.texts) * self.recent.row_height)
        self.recent.set_current_row(0 if projects else None, reveal=True)
        for widget in (self._heading, self.recent):
            widget.setVisible(bool(projects))
        self.recent.setFocus()


class _Recent(TwoLineListView):
    def __init__(self) -> None:
        super().__init__("Recent projects")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in factory.ENTER_KEYS and self.currentIndex().isValid():
            self.row_picked.emit(self.currentIndex().row())
        else:
            super().keyPressEvent(event)

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        path = Path(self.texts[row])
        draw_line(painter, area, 0, path.stem, theme.current.text)
        draw_line(painter, area, 1, str(path.parent), theme.current.muted)
