"""What goes on unasked: saving again, following other programs, backups and the cache's cap."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication

from dvcapp.core.errors import UserError
from dvcapp.store.backups import back_up_when_due
from dvcapp.system import cache_eviction
from dvcapp.ui.project.document import Document
from dvcapp.ui.threads import GeneratorWorker

_LOOK_MS = 2000
_CHORES_S = 60
_REST = 20  # times as long as reading the project took, before it is read again


class Maintenance(QObject):
    failed = Signal(object)  # UserError

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._read_at = self._chores_at = 0.0
        self._told: UserError | None = None
        self._chores = GeneratorWorker(self)
        self._chores.failed.connect(self._tell_once)
        document.project_changed.connect(lambda: setattr(self, "_chores_at", 0))
        self._timer = QTimer(self, interval=_LOOK_MS)
        self._timer.timeout.connect(self.poll)
        self._timer.start()

    def poll(self) -> None:
        document = self._document
        if (project := document.project) is None:
            return
        if time.monotonic() >= self._chores_at and not self._chores.is_running:
            self._chores_at = time.monotonic() + _CHORES_S
            self._chores.start(_chores(project.path))
        if QApplication.activeModalWidget() or QApplication.mouseButtons():
            return  # what is being worked on must not change meanwhile
        if not document.retry(0) or document.is_typing or time.monotonic() < self._read_at:
            return
        with suppress(UserError):  # the next look will do
            with project.database.busy_timeout(0):
                changed = project.database.data_version() != document.version
            if changed:
                began = time.monotonic()
                document.refresh()
                self._read_at = began + _REST * (time.monotonic() - began)

    def close(self) -> None:
        self._timer.stop()
        self._chores.cancel()  # a backup that is cut off leaves only a scratch file

    def _tell_once(self, error: UserError) -> None:
        if str(error) != str(self._told):
            self._told = error
            self.failed.emit(error)


def _chores(project: Path) -> Iterator[None]:
    cache_eviction.evict_if_due()
    back_up_when_due(project)
    yield
