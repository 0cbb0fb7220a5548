"""The models that are being compared, and how they score on the project's segments."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.annotation.video_annotations import Work
from dvcapp.core.text import counted
from dvcapp.core.traces.trials import Handling
from dvcapp.store.project import Project
from dvcapp.ui.inference.job_queue import Jobs
from dvcapp.ui.project.document import Document
from dvcapp.ui.threads import Background
from dvcapp.workflows.models import Model
from dvcapp.workflows.research.comparison import System, Table, table_of, wishes
from dvcapp.workflows.research.trials import alike_handling
from dvcapp.workflows.videos import is_lost

_SETTLE_MS, _WHILE_RUNNING_MS = 300, 5000


class Contest(QObject):
    """The first two models stand side by side. Any others are run too, for the plots."""

    changed = Signal()

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__(document)
        self._document = document
        self._jobs = jobs
        self.models: Sequence[Model] = ()
        self.split: str | None = None
        self.table = Table()
        self.ready = True
        self._seen: object = None
        self._reading, self._planning = Background(self), Background(self)
        self._reading.item.connect(self._take)
        self._planning.item.connect(lambda found: self._queue(*found))
        for each in (self._reading, self._planning):
            each.failed.connect(document.failed)
        self._waiting = QTimer(self, singleShot=True)
        self._waiting.timeout.connect(self._read)
        document.project_changed.connect(lambda: self.use((), None))
        document.events_changed.connect(self._notice_edits)
        jobs.ended.connect(self._outdate)

    @property
    def handling(self) -> Handling:
        return alike_handling(self.models) if self.models else Handling()

    def use(self, models: Sequence[Model], split: str | None) -> None:
        self.models, self.split, self.table, self.ready = models, split, Table(), True
        self._planning.abandon()
        self._read()
        self.changed.emit()

    def run_all(self, changed: Handling | None = None) -> None:
        """Run each model where it has no result and, if given, the second one so `changed`."""
        if (project := self._document.project) is not None and self._document.save_typing():
            tried = [(model, self.handling) for model in self.models]
            tried += [(self.models[:2][-1], changed)] if changed else []
            self._planning.start((works, tried) for works in _works(project.path, self.split))

    def close(self) -> None:
        self._reading.close()
        self._planning.close()

    def _queue(self, works: list[Work], tried: list[tuple[Model, Handling]]) -> None:
        project, there = self._document.project, [w for w in works if not is_lost(w.video)]
        if project is not None:
            jobs = [
                drafting
                for pair in tried
                for work, each in wishes(there, *pair)
                if (drafting := each.drafting(project, work.runs))
            ]
            self._jobs.add_all(jobs)
            missing = len(works) - len(there)
            lost = f". Videos without a file: {missing:,}" * bool(missing)
            said = (
                f"Queued {counted(len(jobs), 'run')}" if jobs else "Every result is there already"
            )
            self._document.announced.emit(said + lost)

    def _notice_edits(self) -> None:
        latest = self._document.undoable
        if latest != self._seen:
            self._seen = latest
            self._outdate()

    def _outdate(self) -> None:
        if self.models:
            self.ready = False
            if self._jobs.current is None or not self._waiting.isActive():
                self._waiting.start(_WHILE_RUNNING_MS if self._jobs.current else _SETTLE_MS)

    def _read(self) -> None:
        self._reading.abandon()
        if (project := self._document.project) is not None and self.models:
            self.ready = False
            systems = [System(model.card, self.handling) for model in self.models[:2]]
            self._reading.start(
                table_of(each, systems) for each in _works(project.path, self.split)
            )

    def _take(self, table: Table) -> None:
        self.table, self.ready = table, not self._waiting.isActive()
        self.changed.emit()


def _works(path: Path, split: str | None) -> Iterator[list[Work]]:
    with Project(path) as project:
        works = project.works_in(split)
    yield works
