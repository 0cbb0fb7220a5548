"""Choosing which video SigLIP 2 indexes or verifies next."""

from collections.abc import Callable
from typing import Literal

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import DownloadStage
from dvcapp.ui.inference.draft_scheduler import DraftScheduler
from dvcapp.ui.inference.job_queue import AuxiliaryTask, JobQueue
from dvcapp.ui.project.document import Document

GroundingPurpose = Literal["index", "verify"]
TaskFactory = Callable[[], AuxiliaryTask | None]  # None when there turns out to be nothing to do
_RequestKey = tuple[GroundingPurpose, str]  # with a video's id

_IDLE_MS = 5 * 60 * 1000  # after this long without a job, the process is ended to free its memory


class GroundingScheduler(QObject):
    """Runs requests in order, but the shown video's first.

    It has a model process of its own, so that neither drafting nor this work waits for the other.
    """

    changed = Signal()  # a request has been made, has started or has ended
    stopped = Signal()  # the user has cancelled, or the model cannot run

    def __init__(self, document: Document, draft_scheduler: DraftScheduler) -> None:
        super().__init__(document)
        self._document = document
        self._draft_scheduler = draft_scheduler
        self.jobs = JobQueue(document)
        self._requests: dict[_RequestKey, TaskFactory] = {}
        self._running: tuple[_RequestKey, TaskFactory] | None = None
        self._advance_timer = QTimer(self, interval=0, singleShot=True)
        self._advance_timer.timeout.connect(self._advance)
        self._idle_timer = QTimer(self, interval=_IDLE_MS, singleShot=True)
        self._idle_timer.timeout.connect(self.jobs.close)
        self.jobs.job_ended.connect(self._on_job_ended)
        self.jobs.aborted.connect(self._stop)
        self.jobs.failed.connect(self._on_failed)
        document.video_changed.connect(self._advance_soon)
        document.project_changed.connect(self.close)

    @property
    def runtime(self) -> RuntimeConfig:
        """The device and the folder of models, which are those of drafting."""
        return self._draft_scheduler.model.runtime

    def pending_count(self, purpose: GroundingPurpose) -> int:
        """Return the number of videos that are waiting or running for this purpose."""
        keys = {*self._requests, self._running[0]} if self._running else self._requests
        return sum(key[0] == purpose for key in keys)

    def is_running(self, purpose: GroundingPurpose, video_id: str) -> bool:
        return self._running is not None and self._running[0] == (purpose, video_id)

    def request(self, purpose: GroundingPurpose, video_id: str, make_task: TaskFactory) -> None:
        """Queue a video once. Its task is made when its turn comes, and so is never out of date."""
        self._requests[purpose, video_id] = make_task
        self._advance_soon()

    def close(self) -> None:
        """Drop every request, and end the process."""
        self._requests.clear()
        self._running = None
        self._idle_timer.stop()
        self.jobs.close()

    def _advance_soon(self) -> None:
        if self._requests:
            self._advance_timer.start()

    def _advance(self) -> None:
        urgent_key = self._key_of_shown_video()
        if self.jobs.current is not None:
            if urgent_key is not None:
                self._make_way(urgent_key)
        elif self._requests:
            key = urgent_key or next(iter(self._requests))
            make_task = self._requests.pop(key)
            task = make_task()
            if task is None:
                self._advance_soon()  # through the event loop, since there may be thousands
            else:
                self._running = key, make_task
                self._idle_timer.stop()
                self.jobs.set_auxiliary_task(task)
        self.changed.emit()

    def _key_of_shown_video(self) -> _RequestKey | None:
        video = self._document.video
        if video is None:
            return None
        keys: list[_RequestKey] = [("index", video.id), ("verify", video.id)]
        return next((key for key in keys if key in self._requests), None)

    def _make_way(self, urgent_key: _RequestKey) -> None:
        """Interrupt another video's job, which will go on later from what it has cached."""
        if self._running is None or isinstance(self.jobs.progress.stage, DownloadStage):
            return
        key, make_task = self._running
        if key[1] != urgent_key[1]:
            self._requests = {key: make_task, **self._requests}
            self._running = None
            self.jobs.set_auxiliary_task(None)

    def _on_job_ended(self) -> None:
        self._running = None
        self._idle_timer.start()
        self._advance_soon()
        self.changed.emit()

    def _on_failed(self, error: UserError) -> None:
        if isinstance(error, ModelError):
            self._stop()

    def _stop(self) -> None:
        self._requests.clear()
        self._running = None
        self.stopped.emit()
        self.changed.emit()
