"""Writing the window's edits, and keeping the one that could not be written."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.records import Revision, Verdict
from dvcapp.core.errors import UserError
from dvcapp.store.project import Project

LOCK_WAIT_S = 1.0  # the window stands still meanwhile


@dataclass(frozen=True)
class Edit:
    """One action. Each record comes with its video's id."""

    label: str
    annotator: str
    place: object  # the video and event that were selected
    revisions: Sequence[tuple[str, Revision]] = ()
    verdicts: Sequence[tuple[str, Verdict]] = ()
    selects: Sequence[str] = ()  # the event to select afterwards


class Saver(QObject):
    announced = Signal(str)
    changed = Signal()  # `trouble`

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.waiting: Edit | None = None
        self.trouble: str | None = None  # what could not be saved, and why

    def write(self, project: Project | None, edit: Edit, wait_s: float = LOCK_WAIT_S) -> bool:
        if project is None:
            return False
        action = edit.label[0].lower() + edit.label[1:]
        try:
            with project.database.waiting(wait_s):
                project.history.record(edit.annotator, edit.label, edit.revisions, edit.verdicts)
        except UserError as error:
            if (trouble := f"Not saved: {action}. {error}") != self.trouble:
                self.trouble = trouble
                self.announced.emit(f"Not saved: {action}")
                self.changed.emit()
            return False
        self.clear()
        self.announced.emit(f"Saved: {action}")
        return True

    def clear(self) -> None:
        self.waiting = None
        if self.trouble is not None:
            self.trouble = None
            self.changed.emit()
