"""Long tasks that the user starts, such as exports and imports, run off the GUI thread."""

import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from dvcapp.core.errors import UserError
from dvcapp.store.project import Project
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.writer import WriteKind, WriteRequest
from dvcapp.ui.threads import GeneratorWorker


class BackgroundTasks(QObject):
    """Runs tasks that read a project in threads of their own, and queues those that change it."""

    noticed = Signal(object)  # a warning, or a UserError

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._workers: list[GeneratorWorker] = []
        self.closing = threading.Event()  # tells a task that can be resumed later to stop

    @property
    def is_running(self) -> bool:
        return bool(self._workers) or not self._document.writer.is_idle

    def start(
        self, path: Path, read: Callable[[Project], object], on_done: Callable[[], object]
    ) -> None:
        """Start a task that only reads the project, such as an export, once all edits are saved."""
        if not self._document.save_all():
            cause = "some changes are not saved yet, and the result would lack them"
            self.noticed.emit(UserError(path, cause, "Try again when they are saved."))
            return
        worker = GeneratorWorker(self)

        def run() -> Iterator[bool]:
            with Project(path) as project:
                read(project)
            yield True

        def finish(result: object) -> None:
            self._workers.remove(worker)
            worker.deleteLater()
            if isinstance(result, UserError):
                self.noticed.emit(result)
            else:
                on_done()

        self._workers.append(worker)
        worker.yielded.connect(finish)
        worker.failed.connect(finish)
        self._document.announced.emit("Writing…")
        worker.start(run())

    def start_write(
        self,
        path: Path,
        description: str,
        write: Callable[[Project], object],
        on_done: Callable[[], object],
    ) -> None:
        """Queue a long change, such as an import. The project need not be open, or exist."""
        self._document.announced.emit("Writing…")
        self._document.writer.submit(
            WriteRequest(
                path=path.absolute(),
                description=description,
                kind=WriteKind.BULK,
                run=write,
                on_saved=lambda _: on_done(),
                on_failed=self.noticed.emit,
            )
        )

    def close(self) -> None:
        self.closing.set()
        for worker in self._workers:
            worker.close()
