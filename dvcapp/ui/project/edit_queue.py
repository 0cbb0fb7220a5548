"""Passing edits, undos and redos to the writer, and keeping track of those that wait."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from dvcapp.core.errors import UserError
from dvcapp.store.history import UndoableEdit
from dvcapp.store.project import Project
from dvcapp.ui.project.pending_edits import HistoryStep, PendingEdits
from dvcapp.ui.project.writer import ProjectWriter, WriteKind, WriteRequest
from dvcapp.workflows import editing
from dvcapp.workflows.editing import Edit

ResultT = TypeVar("ResultT")


class EditQueue(QObject):
    """Saves edits in order. Each call waits briefly for its commit, and then goes on without it."""

    saved = Signal(object)  # Edit
    failed = Signal(object)  # UserError
    announced = Signal(str)

    def __init__(self, parent: QObject, writer: ProjectWriter) -> None:
        super().__init__(parent)
        self._writer = writer
        self.pending = PendingEdits()
        self.is_awaiting_commit = False  # a call of `submit` is waiting, and has not yet returned
        self._saved_undo: UndoableEdit | Edit | None = None
        self._saved_redo: UndoableEdit | None = None

    @property
    def next_undo(self) -> UndoableEdit | Edit | None:
        in_effect, _ = self.pending.replay()
        return in_effect[-1] if in_effect else self._saved_undo

    @property
    def next_redo(self) -> UndoableEdit | Edit | None:
        in_effect, undone = self.pending.replay()
        if undone:
            return undone[-1]
        return None if in_effect else self._saved_redo

    def use_saved_history(
        self, undo: UndoableEdit | Edit | None, redo: UndoableEdit | None
    ) -> None:
        """Take note of what the project would undo and redo, apart from the pending edits."""
        self._saved_undo = undo
        self._saved_redo = redo

    def submit(self, project_path: Path, edit: Edit) -> None:
        def finish(_result: None) -> None:
            self.use_saved_history(edit, None)
            self.announced.emit(f"Saved: {lower_first(edit.label)}")
            self.saved.emit(edit)

        self.is_awaiting_commit = True
        try:
            self._submit(project_path, edit, partial(editing.apply_edit, edit=edit), finish)
        finally:
            self.is_awaiting_commit = False

    def submit_history_step(
        self,
        project_path: Path,
        step: HistoryStep,
        annotator: str,
        on_saved: Callable[[UndoableEdit | None], None],
    ) -> None:
        """Queue an undo or a redo. `on_saved` gets the edit that it concerned, if there was one."""
        run = editing.undo if step == "undo" else editing.redo
        self._submit(project_path, step, partial(run, annotator=annotator), on_saved)

    def _submit(
        self,
        project_path: Path,
        entry: Edit | HistoryStep,
        run: Callable[[Project], ResultT],
        on_saved: Callable[[ResultT], None],
    ) -> None:
        def finish(result: ResultT) -> None:
            self.pending.pop_oldest()
            on_saved(result)

        description = lower_first(entry.label) if isinstance(entry, Edit) else entry
        self.pending.append(entry)
        self._writer.submit(
            WriteRequest(project_path, description, WriteKind.EDIT, run, finish, self._on_failed)
        )
        self._writer.wait_briefly()
        if self.pending:
            self.announced.emit(f"Waiting to save: {description}")

    def _on_failed(self, error: UserError) -> None:
        self.pending.pop_oldest()
        self.failed.emit(error)


def lower_first(label: str) -> str:
    """Return an edit's label as it reads in the middle of a sentence."""
    return label[0].lower() + label[1:]
