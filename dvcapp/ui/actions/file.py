"""What the commands for unsaved edits and backups do."""

import os

from PySide6.QtWidgets import QWidget

from dvcapp.store.backups import back_up, list_backups
from dvcapp.store.project import Project
from dvcapp.ui.actions.edit import Table
from dvcapp.ui.dialogs import questions
from dvcapp.ui.services import Services
from dvcapp.workflows import save_as


class SavingHandlers:
    def __init__(self, parts: Services, window: QWidget) -> None:
        self._parts = parts
        self._document = parts.document
        self._window = window
        self.table: Table = {
            "retry": self._save,
            "save_elsewhere": self._save_elsewhere,
            "discard": parts.document.discard,
            "back_up": self._back_up,
            "restore": self._restore,
        }

    def _save(self) -> None:
        if self._document.save_all():
            self._document.announced.emit("Every edit is saved")

    def _save_elsewhere(self) -> None:
        project = self._document.project
        if project is None or not (path := questions.ask_new_project(self._window, project.path)):
            return
        save_as.save_as(project.path, path)
        with Project(path) as copy:
            saved = self._document.save_into(copy)
        if saved:
            self._parts.opener.open([], path)
            self._document.announced.emit(f"The work goes on in {path}")

    def _back_up(self) -> None:
        if (project := self._document.project) is not None and self._document.save_typing():
            self._parts.tasks.start(
                project.path,
                lambda own: back_up(own.path),
                lambda: self._document.announced.emit("Backed up"),
            )

    def _restore(self) -> None:
        """All projects' are listed, since a damaged one cannot be opened first."""
        from dvcapp.ui.dialogs.backups import BackupsDialog

        project = self._document.project
        own = project.path.resolve() if project else None
        if not (found := sorted(list_backups(None), key=lambda backup: backup.project != own)):
            self._document.announced.emit("There are no backups yet")
            return
        dialog = BackupsDialog(self._window, found)
        backup = found[dialog.list.currentRow()] if dialog.exec() else None
        dialog.deleteLater()
        if backup is None:
            return
        folders = [backup.project.parent]
        if not os.access(folders[0], os.W_OK):
            folders = questions.ask_folder(self._window, "Choose a folder for the restored project")
        for folder in folders:
            self._parts.opener.open([], save_as.restore_backup(backup, folder))
