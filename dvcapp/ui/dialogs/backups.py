"""The dialog that chooses a backup to restore."""

from collections.abc import Sequence

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QVBoxLayout, QWidget

from dvcapp.core.text import format_megabytes
from dvcapp.store.backups import Backup
from dvcapp.ui.widgets import factory

_EXPLANATION = "The backup opens as a new project beside the original, which is not changed."


def ask_backup(parent: QWidget, backups: Sequence[Backup]) -> Backup | None:
    """Return the backup that the user picks, or None if they cancel."""
    dialog = BackupsDialog(parent, backups)
    backup = backups[dialog.list.currentRow()] if dialog.exec() else None
    dialog.deleteLater()
    return backup


class BackupsDialog(QDialog):
    """Lists backups, each with its size and the project that it was made from."""

    def __init__(self, parent: QWidget, backups: Sequence[Backup]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Restore a backup")
        self.list = factory.with_accessible_name(QListWidget(), "Backups")
        for backup in backups:
            self.list.addItem(f"{backup}    {format_megabytes(backup.size)}    {backup.project}")
        self.list.setCurrentRow(0)
        self.list.itemDoubleClicked.connect(self.accept)

        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        restore_button = buttons.addButton("Restore", QDialogButtonBox.ButtonRole.AcceptRole)
        restore_button.setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

        layout = QVBoxLayout(self)
        layout.addWidget(self.list)
        layout.addWidget(factory.plain_label(_EXPLANATION, role="muted", wrap=True))
        layout.addWidget(buttons)
        self.resize(720, 360)
