"""Learning from corrections in the background, and which model the project drafts with."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Reply
from dvcapp.core.models.finetune_report import FinetuneReport
from dvcapp.core.text import pluralize
from dvcapp.ui.inference.draft_scheduler import DraftScheduler
from dvcapp.ui.inference.job_queue import AuxiliaryTask, JobQueue
from dvcapp.ui.project.document import Document
from dvcapp.workflows import model_history
from dvcapp.workflows.models import ModelSelection


class FinetuneController(QObject):
    """It has a model process of its own, so that asking for a draft does not have to wait."""

    report_ready = Signal()
    noticed = Signal(str)

    def __init__(self, document: Document, drafter: DraftScheduler) -> None:
        super().__init__(document)
        self._document = document
        self._drafter = drafter
        self.jobs = JobQueue(self)
        self.default_model = drafter.model  # for projects that have learnt nothing
        self.is_model_pinned = False  # on the usual model, because the command line named it
        self.report: FinetuneReport | None = None
        self.candidate_checkpoint: Path | None = None  # a better model, which has not been taken up
        self._output: Path | None = None
        self.jobs.job_ended.connect(self._end)
        document.project_changed.connect(self._follow)

    def start(self) -> None:
        from dvcapp.workflows.training.finetune import (
            finetune_job_from_project,  # it would slow the window's start
        )

        document = self._document
        if document.project is None or self.jobs.current or not document.save_typing():
            return
        job = finetune_job_from_project(document.project, document.annotator, self._drafter.model)
        self.close()
        self._output = job.output
        self._drafter.hold(True)
        self.jobs.set_auxiliary_task(AuxiliaryTask(job, self._take))
        document.announced.emit("Learning from your corrections. You can go on working")

    def activate_candidate(self) -> None:
        from dvcapp.workflows.drafting.redraft import plan_redrafts

        document = self._document
        if (
            document.project is None
            or self.candidate_checkpoint is None
            or not document.save_typing()
        ):
            return
        model_history.activate_model(document.project, self.candidate_checkpoint)
        self.candidate_checkpoint, self.is_model_pinned = None, False
        self._follow()
        count = self._drafter.redraft(list(plan_redrafts(document.project, self._drafter.model)))
        document.announced.emit(
            f"Redrafting what is untouched in {pluralize(count, 'video')}, "
            f"with {self._drafter.model.name}"
        )

    def roll_back(self) -> None:
        if self._document.project is not None:
            model_history.roll_back_model(self._document.project)
            self.is_model_pinned = False
            self._follow()
            self._document.announced.emit(f"New drafts come from {self._drafter.model.name} again")

    def set_default_model(self, usual: ModelSelection) -> None:
        """Make a model the usual one, and the open project's."""
        if self._document.project is not None:
            model_history.activate_model(self._document.project, None)
        self.default_model = usual
        self._follow(anew=True)

    def close(self) -> None:
        """Stop, and drop what was not taken up."""
        self.jobs.close()
        self._drafter.hold(False, go_on=False)
        if self.candidate_checkpoint is not None:
            with suppress(OSError):
                self.candidate_checkpoint.unlink()
        self.report = self.candidate_checkpoint = None

    def _take(self, reply: Reply) -> None:
        if isinstance(reply, FinetuneReport):
            self.report, self.candidate_checkpoint = reply, self._output if reply.improved else None
            self.report_ready.emit()

    def _end(self) -> None:
        self.jobs.close()  # which frees its memory
        self._drafter.hold(False)

    def _follow(self, *, anew: bool = False) -> None:
        project, model = self._document.project, self.default_model
        if project is not None:
            self._document.project_settings = project.settings
            try:
                model = (
                    model if self.is_model_pinned else model_history.active_model(project, model)
                )
            except UserError as error:
                self.noticed.emit(f"{error} Until then, drafts come from {model.name}.")
        if anew or model != self._drafter.model:
            self._drafter.set_model(model)
