"""Having the model caption the new spans that a split, a merge or a retime has made."""

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QAction

from dvcapp.core.annotation.recaptions import spans_to_recaption
from dvcapp.core.time import Span
from dvcapp.ui.inference.draft_scheduler import DraftScheduler
from dvcapp.ui.inference.job_queue import JobQueue
from dvcapp.ui.project.document import Document
from dvcapp.workflows.drafting.recaption import RecaptionTask

_SETTLE_MS = 500  # a boundary is often moved several times in a row


class RecaptionController(QObject):
    """Watches the shown video's events, and asks once for each span that lacks a caption."""

    def __init__(
        self, document: Document, jobs: JobQueue, scheduler: DraftScheduler, is_on: QAction
    ) -> None:
        super().__init__(document)
        self._document = document
        self._jobs = jobs
        self._scheduler = scheduler
        self._is_on = is_on
        self._requested: set[tuple[str, Span]] = set()  # by video id; a failure is not repeated
        self._timer = QTimer(self, interval=_SETTLE_MS, singleShot=True)
        self._timer.timeout.connect(self._request)
        for signal in (document.events_changed, jobs.job_ended, is_on.toggled):
            signal.connect(self._request_soon)
        document.project_changed.connect(self._requested.clear)
        scheduler.model_changed.connect(self._requested.clear)

    def _request_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _request(self) -> None:
        document, video = self._document, self._document.video
        if video is None or video.path is None or video.id in document.missing_ids:
            return
        if document.is_blind:
            return
        is_busy = any(isinstance(task, RecaptionTask) for task in self._jobs.pending_drafts)
        if is_busy or not self._is_on.isChecked() or document.summaries[video.id].is_concluded:
            return
        spans = tuple(
            span
            for span in spans_to_recaption(document.events, document.runs)
            if (video.id, span) not in self._requested
        )
        if spans:
            self._requested.update((video.id, span) for span in spans)
            model = self._scheduler.model
            self._jobs.add_first(RecaptionTask(document.project_settings, video, model, spans))
