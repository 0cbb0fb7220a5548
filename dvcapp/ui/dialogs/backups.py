"""Choosing a backup to restore."""

from collections.abc import Sequence

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QVBoxLayout, QWidget

from dvcapp.core.text import format_megabytes
from dvcapp.store.backups import Backup
from dvcapp.ui.widgets import factory

_NOTE = "The backup opens as a new project beside the old one, which stays as it is."


class BackupsDialog(QDialog):
    def __init__(self, parent: QWidget, backups: Sequence[Backup]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Restore a backup")
        self.list = factory.with_accessible_name(QListWidget(), "Backups")
        self.list.addItems([f"{b}    {format_megabytes(b.size)}    {b.project}" for b in backups])
        self.list.setCurrentRow(0)
        self.list.itemDoubleClicked.connect(self.accept)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Restore", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in (self.list, factory.plain_label(_NOTE, "muted", wrap=True), buttons):
            layout.addWidget(widget)
        self.resize(720, 360)
