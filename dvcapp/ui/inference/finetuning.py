"""Learning from corrections in the background, and which model the project drafts with."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Reply
from dvcapp.core.models.finetune_report import Lesson
from dvcapp.core.text import counted
from dvcapp.ui.inference.draft_scheduler import Drafter
from dvcapp.ui.inference.job_queue import Errand, Jobs
from dvcapp.ui.project.document import Document
from dvcapp.workflows import model_history
from dvcapp.workflows.models import Model


class Learner(QObject):
    """It has a model process of its own, so that asking for a draft does not have to wait."""

    learnt = Signal()
    noticed = Signal(str)

    def __init__(self, document: Document, drafter: Drafter) -> None:
        super().__init__(document)
        self._document = document
        self._drafter = drafter
        self.jobs = Jobs(self)
        self.usual = drafter.model  # for projects that have learnt nothing
        self.insists = False  # on the usual model, because the command line named it
        self.lesson: Lesson | None = None
        self.offer: Path | None = None  # a better model, which has not been taken up
        self._output: Path | None = None
        self.jobs.ended.connect(self._end)
        document.project_changed.connect(self._follow)

    def start(self) -> None:
        from dvcapp.workflows.training.finetune import (
            from_corrections,  # it would slow the window's start
        )

        document = self._document
        if document.project is None or self.jobs.current or not document.save_typing():
            return
        job = from_corrections(document.project, document.annotator, self._drafter.model)
        self.close()
        self._output = job.output
        self._drafter.hold(True)
        self.jobs.set_errand(Errand(job, self._take))
        document.announced.emit("Learning from your corrections. You can go on working")

    def take_up(self) -> None:
        from dvcapp.workflows.drafting.redraft import redrafts

        document = self._document
        if document.project is None or self.offer is None or not document.save_typing():
            return
        model_history.take_up(document.project, self.offer)
        self.offer, self.insists = None, False
        self._follow()
        count = self._drafter.redraft(list(redrafts(document.project, self._drafter.model)))
        document.announced.emit(
            f"Redrafting what is untouched in {counted(count, 'video')}, "
            f"with {self._drafter.model.name}"
        )

    def go_back(self) -> None:
        if self._document.project is not None:
            model_history.go_back(self._document.project)
            self.insists = False
            self._follow()
            self._document.announced.emit(f"New drafts come from {self._drafter.model.name} again")

    def choose(self, usual: Model) -> None:
        """Make a model the usual one, and the open project's."""
        if self._document.project is not None:
            model_history.take_up(self._document.project, None)
        self.usual = usual
        self._follow(anew=True)

    def close(self) -> None:
        """Stop, and drop what was not taken up."""
        self.jobs.close()
        self._drafter.hold(False, go_on=False)
        if self.offer is not None:
            with suppress(OSError):
                self.offer.unlink()
        self.lesson = self.offer = None

    def _take(self, reply: Reply) -> None:
        if isinstance(reply, Lesson):
            self.lesson, self.offer = reply, self._output if reply.better else None
            self.learnt.emit()

    def _end(self) -> None:
        self.jobs.close()  # which frees its memory
        self._drafter.hold(False)

    def _follow(self, *, anew: bool = False) -> None:
        project, model = self._document.project, self.usual
        if project is not None:
            self._document.terms = project.terms
            try:
                model = model if self.insists else model_history.own_model(project, model)
            except UserError as error:
                self.noticed.emit(f"{error} Until then, drafts come from {model.name}.")
        if anew or model != self._drafter.model:
            self._drafter.use(model)
