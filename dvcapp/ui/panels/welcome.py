"""The page shown until a project is open."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QVBoxLayout, QWidget

from dvcapp.ui import theme
from dvcapp.ui.actions import button_row

_PITCH = "Open a video. A local model drafts timed captions; you correct and export them."
_DOWNLOAD = "The first draft downloads about 1 GB of models. Your videos never leave this machine."


class Welcome(QWidget):
    def __init__(self, actions: Sequence[QAction]) -> None:
        super().__init__()
        title = theme.plain_label("dvcapp")
        title.setStyleSheet("font-size: 30pt; font-weight: 300")
        buttons = button_row(actions)
        buttons.setAlignment(Qt.AlignmentFlag.AlignCenter)
        note = theme.plain_label(_DOWNLOAD, theme.MUTED)
        layout = QVBoxLayout(self)
        layout.setSpacing(18)
        layout.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for label in (title, theme.plain_label(_PITCH), note):
            layout.addWidget(label, 0, Qt.AlignmentFlag.AlignCenter)
        layout.insertLayout(2, buttons)
