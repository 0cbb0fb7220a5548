"""Fine-tuning on corrections in the background, and choosing the model that a project uses."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Reply
from dvcapp.core.models.finetune_report import FinetuneReport
from dvcapp.core.text import pluralize
from dvcapp.store.project import Project
from dvcapp.ui.inference.draft_scheduler import DraftScheduler
from dvcapp.ui.inference.job_queue import AuxiliaryTask, JobQueue
from dvcapp.ui.pause_gate import PauseReason
from dvcapp.ui.project.document import Document
from dvcapp.workflows import model_history
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection


class FinetuneController(QObject):
    """Fine-tunes in a model process of its own, so that a request for drafts need not wait."""

    report_ready = Signal()
    noticed = Signal(str)

    def __init__(self, document: Document, scheduler: DraftScheduler) -> None:
        super().__init__(document)
        self._document = document
        self._scheduler = scheduler
        self.jobs = JobQueue(document)
        self.default_model = scheduler.model  # for projects without a fine-tuned one
        self.is_model_pinned = False  # to the default model, because the command line named it
        self.report: FinetuneReport | None = None
        self.candidate_checkpoint: Path | None = None  # a better model that is not active yet
        self.jobs.job_ended.connect(self._on_job_ended)
        document.project_changed.connect(self._use_project_model)

    def start(self) -> None:
        # This import would slow the window's start.
        from dvcapp.workflows.training.finetune import finetune_job_from_project

        document = self._document
        if document.project is None or self.jobs.current or not document.save_all():
            return
        job = finetune_job_from_project(document.project, document.annotator, self._scheduler.model)
        self.close()
        self._scheduler.gate.pause(PauseReason.FINETUNING)
        self.jobs.set_auxiliary_task(AuxiliaryTask(job, partial(self._on_reply, job.output)))
        document.announced.emit("Fine-tuning on your corrections. You can keep working")

    def activate_candidate(self) -> None:
        """Make the fine-tuned model the project's, and redraft what nobody has touched."""
        checkpoint = self.candidate_checkpoint
        if checkpoint is None or not self._document.save_typing():
            return

        def on_saved() -> None:
            self.candidate_checkpoint = None
            self._unpin_model()
            self._redraft_untouched()

        self._change_model(partial(model_history.activate_model, path=checkpoint), on_saved)

    def roll_back(self) -> None:
        """Go back to the model that the project used before."""

        def on_saved() -> None:
            self._unpin_model()
            name = self._scheduler.model.name
            self._document.announced.emit(f"New drafts come from {name} again")

        self._change_model(model_history.roll_back_model, on_saved)

    def set_default_model(self, model: ModelSelection) -> None:
        """Make a model the default one, and the open project's."""
        self.default_model = model
        if self._document.project is None:
            self._scheduler.set_model(model)
        else:
            deactivate = partial(model_history.activate_model, path=None)
            self._change_model(deactivate, partial(self._scheduler.set_model, model))

    def close(self) -> None:
        """Stop, and delete a fine-tuned model that was not activated."""
        self.jobs.close()
        self._scheduler.gate.resume(PauseReason.FINETUNING)
        if self.candidate_checkpoint is not None:
            with suppress(OSError):
                self.candidate_checkpoint.unlink()
        self.report = None
        self.candidate_checkpoint = None

    def _change_model(
        self, change: Callable[[Project], None], on_saved: Callable[[], None]
    ) -> None:
        def run(project: Project) -> ProjectSettings:
            change(project)
            return project.settings

        def finish(settings: ProjectSettings) -> None:
            self._document.use_settings(settings)
            on_saved()

        self._document.write("the choice of model", run, finish)
        self._document.writer.wait_briefly()

    def _redraft_untouched(self) -> None:
        from dvcapp.workflows.drafting.redraft import plan_redrafts

        document, model = self._document, self._scheduler.model

        def queue(tasks: list[DraftTask]) -> None:
            self._scheduler.redraft(tasks)
            videos = pluralize(len(tasks), "video")
            document.announced.emit(f"Redrafting unreviewed events in {videos} with {model.name}")

        # Planning in the writer's queue takes into account every edit that has been made so far.
        document.write("redrafting", lambda project: list(plan_redrafts(project, model)), queue)

    def _on_reply(self, checkpoint: Path, reply: Reply) -> None:
        if isinstance(reply, FinetuneReport):
            self.report = reply
            self.candidate_checkpoint = checkpoint if reply.improved else None
            self.report_ready.emit()

    def _on_job_ended(self) -> None:
        self.jobs.close()  # this frees the process's memory
        self._scheduler.gate.resume(PauseReason.FINETUNING)
        self._scheduler.draft_next_video()

    def _unpin_model(self) -> None:
        self.is_model_pinned = False
        self._use_project_model()

    def _use_project_model(self) -> None:
        project, model = self._document.project, self.default_model
        if project is not None and not self.is_model_pinned:
            try:
                model = model_history.active_model(project, model)
            except UserError as error:
                self.noticed.emit(f"{error} Until then, drafts come from {model.name}.")
        if model != self._scheduler.model:
            self._scheduler.set_model(model)
