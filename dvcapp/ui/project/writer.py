"""Writing the window's edits, and keeping the one that could not be written."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.records import Revision, VideoDecision
from dvcapp.core.errors import UserError
from dvcapp.store.project import Project

LOCK_WAIT_S = 1.0  # the window stands still meanwhile


@dataclass(frozen=True)
class PendingEdit:
    """One action. Each record comes with its video's id."""

    label: str
    annotator: str
    selection: object  # the video and event that were selected
    revisions: Sequence[tuple[str, Revision]] = ()
    verdicts: Sequence[tuple[str, VideoDecision]] = ()
    select_ids: Sequence[str] = ()  # the event to select afterwards


class ProjectWriter(QObject):
    announced = Signal(str)
    changed = Signal()  # `error_text`

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.pending: PendingEdit | None = None
        self.error_text: str | None = None  # what could not be saved, and why

    def write(
        self, project: Project | None, edit: PendingEdit, wait_s: float = LOCK_WAIT_S
    ) -> bool:
        if project is None:
            return False
        action = edit.label[0].lower() + edit.label[1:]
        try:
            with project.database.busy_timeout(wait_s):
                project.history.record(edit.annotator, edit.label, edit.revisions, edit.verdicts)
        except UserError as error:
            if (trouble := f"Not saved: {action}. {error}") != self.error_text:
                self.error_text = trouble
                self.announced.emit(f"Not saved: {action}")
                self.changed.emit()
            return False
        self.clear()
        self.announced.emit(f"Saved: {action}")
        return True

    def clear(self) -> None:
        self.pending = None
        if self.error_text is not None:
            self.error_text = None
            self.changed.emit()
