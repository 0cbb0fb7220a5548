"""Long writes, in the background and through a connection of their own."""

from collections.abc import Callable, Iterator
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from dvcapp.core.errors import UserError
from dvcapp.store.project import Project
from dvcapp.ui.project.document import Document
from dvcapp.ui.threads import GeneratorWorker


class BackgroundTasks(QObject):
    noticed = Signal(object)  # a warning, or a UserError

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._running: list[GeneratorWorker] = []

    @property
    def is_running(self) -> bool:
        return bool(self._running)

    def start(
        self, path: Path, work: Callable[[Project], object], then: Callable[[], None]
    ) -> None:
        def run() -> Iterator[bool]:
            with Project(path, create=True) as project:
                work(project)
            yield True

        def end(result: object) -> None:
            self._running.remove(task)
            task.deleteLater()
            if isinstance(result, UserError):
                self.noticed.emit(result)
            else:
                then()

        self._running.append(task := GeneratorWorker(self))
        task.yielded.connect(end)
        task.failed.connect(end)
        self._document.announced.emit("Writing…")
        task.start(run())

    def close(self) -> None:
        for task in self._running:
            task.close()
