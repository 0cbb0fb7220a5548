"""Reading the open project from the GUI thread, without waiting for another program's lock."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer

from dvcapp.store.database import ProjectLockedError
from dvcapp.store.project import Project

ResultT = TypeVar("ResultT")

_READ_WAIT_S = 0.25  # enough for an ordinary commit, the writer's own included
_RETRY_MS = 250


class ProjectReader(QObject):
    """Runs short reads, and repeats postponed steps until the project can be read again."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._is_locked = False
        self._postponed: dict[str, Callable[[], object]] = {}
        self._timer = QTimer(self, interval=_RETRY_MS, singleShot=True)
        self._timer.timeout.connect(self._retry)

    def try_read(self, project: Project, read: Callable[[Project], ResultT]) -> ResultT | None:
        """Return what `read` returns, or None if the project is locked.

        Only the first read of a locked project waits, so a long lock costs one short pause.
        """
        wait_s = 0.0 if self._is_locked else _READ_WAIT_S
        try:
            with project.database.busy_timeout(wait_s):
                result = read(project)
        except ProjectLockedError:
            self._is_locked = True
            return None
        self._is_locked = False
        return result

    def postpone(self, purpose: str, step: Callable[[], object]) -> None:
        """Call `step` again shortly, in place of any earlier step with the same purpose."""
        self._postponed[purpose] = step
        if not self._timer.isActive():
            self._timer.start()

    def cancel(self, purpose: str) -> None:
        self._postponed.pop(purpose, None)

    def reset(self) -> None:
        self._postponed.clear()
        self._is_locked = False

    def _retry(self) -> None:
        steps = list(self._postponed.values())
        self._postponed.clear()
        for step in steps:
            step()
