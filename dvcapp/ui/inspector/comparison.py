"""The models that are being compared, and their scores on the project's segments."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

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

# How long after a change the table is rebuilt.
_RELOAD_DELAY_MS = 300
_RELOAD_DELAY_WHILE_RUNNING_MS = 5000


class _RunPlan(NamedTuple):
    """The videos to run on, and each model to run with its options."""

    annotations: list[VideoAnnotations]
    variants: list[tuple[ModelSelection, InferenceOptions]]


class ModelComparison(QObject):
    """Keeps a table of two models' results up to date, and queues the runs that it lacks.

    Any further models are run too, but appear only in the plots. The project is read in the
    background, and `ready` is False while the table is out of date.
    """

    changed = Signal()

    def __init__(self, document: Document, jobs: JobQueue) -> None:
        super().__init__(document)
        self._document = document
        self._jobs = jobs
        self.models: Sequence[ModelSelection] = ()
        self.split: str | None = None
        self.table = ComparisonTable()
        self.ready = True
        self._last_edit: object = None
        self._table_worker = GeneratorWorker(self)
        self._table_worker.yielded.connect(self._set_table)
        self._table_worker.failed.connect(document.failed)
        self._plan_worker = GeneratorWorker(self)
        self._plan_worker.yielded.connect(self._queue_runs)
        self._plan_worker.failed.connect(document.failed)
        self._reload_timer = QTimer(self, singleShot=True)
        self._reload_timer.timeout.connect(self._reload_table)
        document.project_changed.connect(lambda: self.set_models((), split=None))
        document.events_changed.connect(self._invalidate_if_edited)
        jobs.job_ended.connect(self._invalidate)

    @property
    def side_by_side(self) -> Sequence[ModelSelection]:
        """The first two models: the baseline, and the one that is compared with it."""
        return self.models[:2]

    @property
    def inference_options(self) -> InferenceOptions:
        """The options with which all the models are run, so that their results are comparable."""
        if self.models:
            return common_inference_options(self.models)
        return InferenceOptions()

    def set_models(self, models: Sequence[ModelSelection], split: str | None) -> None:
        """Compare these models on a split, or on all videos. With no models, stop comparing."""
        self.models = models
        self.split = split
        self.table = ComparisonTable()
        self.ready = True
        self._plan_worker.cancel()
        self._reload_table()
        self.changed.emit()

    def run_all(self, ablation: InferenceOptions | None = None) -> None:
        """Run each model on every segment for which it has no result.

        With an `ablation`, the second model is also run with those options.
        """
        project = self._document.project
        if project is None or not self._document.save_all():
            return
        variants = [(model, self.inference_options) for model in self.models]
        if ablation is not None:
            variants.append((self.side_by_side[-1], ablation))
        self._plan_worker.start(_plan_runs(project.path, self.split, variants))

    def close(self) -> None:
        self._table_worker.close()
        self._plan_worker.close()

    def _queue_runs(self, plan: _RunPlan) -> None:
        if self._document.project is None:
            return
        available = [entry for entry in plan.annotations if not is_missing(entry.video)]
        blind_ids = set(self._document.project_settings.blind)
        allowed = [entry for entry in available if entry.video.id not in blind_ids]
        tasks = []
        for model, options in plan.variants:
            for annotations, request in comparison_requests(allowed, model, options):
                task = request.pending_task(self._document.project_settings, annotations.runs)
                if task is not None:
                    tasks.append(task)
        self._jobs.add_all(tasks)
        if tasks:
            message = f"Queued {pluralize(len(tasks), 'run')}."
        else:
            message = "Every segment already has its results, so there is nothing to run."
        missing_count = len(plan.annotations) - len(available)
        if missing_count:
            message += f" Skipped {pluralize(missing_count, 'video')} whose file is missing."
        if len(allowed) < len(available):
            message += f" Skipped {pluralize(len(available) - len(allowed), 'blind video')}."
        self._document.announced.emit(message)

    def _invalidate_if_edited(self) -> None:
        """Notice edits, undo and redo. The document's signal also reports a mere selection."""
        last_edit = self._document.next_undo
        if last_edit != self._last_edit:
            self._last_edit = last_edit
            self._invalidate()

    def _invalidate(self) -> None:
        if not self.models:
            return
        self.ready = False
        if self._jobs.current is None:
            self._reload_timer.start(_RELOAD_DELAY_MS)
        elif not self._reload_timer.isActive():
            self._reload_timer.start(_RELOAD_DELAY_WHILE_RUNNING_MS)

    def _reload_table(self) -> None:
        self._table_worker.cancel()
        project = self._document.project
        if project is None or not self.models:
            return
        self.ready = False
        variants = [ModelVariant(model.info, self.inference_options) for model in self.side_by_side]
        self._table_worker.start(_build_table(project.path, self.split, variants))

    def _set_table(self, table: ComparisonTable) -> None:
        self.table = table
        self.ready = not self._reload_timer.isActive()
        self.changed.emit()


# These generators run in a worker thread, so each opens its own connection to the project.


def _plan_runs(
    path: Path, split: str | None, variants: list[tuple[ModelSelection, InferenceOptions]]
) -> Iterator[_RunPlan]:
    with Project(path) as project:
        annotations = project.load_split_annotations(split)
    yield _RunPlan(annotations, variants)


def _build_table(
    path: Path, split: str | None, variants: Sequence[ModelVariant]
) -> Iterator[ComparisonTable]:
    with Project(path) as project:
        annotations = project.load_split_annotations(split)
    yield build_comparison(annotations, variants)
