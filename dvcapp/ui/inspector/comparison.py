"""The models that are being compared, and how they score on the project's segments."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.text import pluralize
from dvcapp.core.traces.trials import InferenceOptions
from dvcapp.store.project import Project
from dvcapp.ui.inference.job_queue import JobQueue
from dvcapp.ui.project.document import Document
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.comparison import (
    ComparisonTable,
    ModelVariant,
    build_comparison,
    comparison_requests,
)
from dvcapp.workflows.research.trials import common_inference_options
from dvcapp.workflows.videos import is_missing

_SETTLE_MS, _WHILE_RUNNING_MS = 300, 5000


class ModelComparison(QObject):
    """The first two models stand side by side. Any others are run too, for the plots."""

    changed = Signal()

    def __init__(self, document: Document, jobs: JobQueue) -> None:
        super().__init__(document)
        self._document = document
        self._jobs = jobs
        self.models: Sequence[ModelSelection] = ()
        self.split: str | None = None
        self.table = ComparisonTable()
        self.ready = True
        self._seen: object = None
        self._reading, self._planning = GeneratorWorker(self), GeneratorWorker(self)
        self._reading.yielded.connect(self._take)
        self._planning.yielded.connect(lambda found: self._queue(*found))
        for each in (self._reading, self._planning):
            each.failed.connect(document.failed)
        self._waiting = QTimer(self, singleShot=True)
        self._waiting.timeout.connect(self._read)
        document.project_changed.connect(lambda: self.set_models((), None))
        document.events_changed.connect(self._notice_edits)
        jobs.job_ended.connect(self._outdate)

    @property
    def inference_options(self) -> InferenceOptions:
        return common_inference_options(self.models) if self.models else InferenceOptions()

    def set_models(self, models: Sequence[ModelSelection], split: str | None) -> None:
        self.models, self.split, self.table, self.ready = models, split, ComparisonTable(), True
        self._planning.cancel()
        self._read()
        self.changed.emit()

    def run_all(self, changed: InferenceOptions | None = None) -> None:
        """Run each model where it has no result and, if given, the second one so `changed`."""
        if (project := self._document.project) is not None and self._document.save_typing():
            tried = [(model, self.inference_options) for model in self.models]
            tried += [(self.models[:2][-1], changed)] if changed else []
            self._planning.start((works, tried) for works in _works(project.path, self.split))

    def close(self) -> None:
        self._reading.close()
        self._planning.close()

    def _queue(
        self, works: list[VideoAnnotations], tried: list[tuple[ModelSelection, InferenceOptions]]
    ) -> None:
        project, there = self._document.project, [w for w in works if not is_missing(w.video)]
        if project is not None:
            jobs = [
                drafting
                for pair in tried
                for work, each in comparison_requests(there, *pair)
                if (drafting := each.pending_task(project, work.runs))
            ]
            self._jobs.add_all(jobs)
            missing = len(works) - len(there)
            lost = f". Videos without a file: {missing:,}" * bool(missing)
            said = (
                f"Queued {pluralize(len(jobs), 'run')}" if jobs else "Every result is there already"
            )
            self._document.announced.emit(said + lost)

    def _notice_edits(self) -> None:
        latest = self._document.next_undo
        if latest != self._seen:
            self._seen = latest
            self._outdate()

    def _outdate(self) -> None:
        if self.models:
            self.ready = False
            if self._jobs.current is None or not self._waiting.isActive():
                self._waiting.start(_WHILE_RUNNING_MS if self._jobs.current else _SETTLE_MS)

    def _read(self) -> None:
        self._reading.cancel()
        if (project := self._document.project) is not None and self.models:
            self.ready = False
            systems = [
                ModelVariant(model.info, self.inference_options) for model in self.models[:2]
            ]
            self._reading.start(
                build_comparison(each, systems) for each in _works(project.path, self.split)
            )

    def _take(self, table: ComparisonTable) -> None:
        self.table, self.ready = table, not self._waiting.isActive()
        self.changed.emit()


def _works(path: Path, split: str | None) -> Iterator[list[VideoAnnotations]]:
    with Project(path) as project:
        works = project.load_split_annotations(split)
    yield works
