"""The bridge from the model process to Qt."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.annotation.records import Draft, Video
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import (
    BoundaryScores,
    Failed,
    Finished,
    Job,
    JobOutcome,
    Notice,
    Progress,
    Reply,
    RunStarted,
)
from dvcapp.runner.local import LocalRunner
from dvcapp.workflows.drafting.eta import EtaEstimator
from dvcapp.workflows.drafting.task import DraftTask

_POLL_MS = 40


@dataclass(frozen=True)
class AuxiliaryTask:
    """A job that writes no drafts."""

    job: Job
    save_reply: Callable[[Reply], None]
    video: Video | None = None
    is_suggestion = False


QueuedTask = DraftTask | AuxiliaryTask


class JobQueue(QObject):
    """Runs jobs one after another, saving each reply before it is signalled."""

    changed = Signal()  # `current`, `waiting`, `progress` or `device`
    drafted = Signal(str)  # the id of a video whose drafts have changed
    aborted = Signal()  # the user has cancelled, or no video can be drafted
    job_ended = Signal()
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.runner = LocalRunner(background=True)
        self.current: QueuedTask | None = None
        self.waiting: deque[QueuedTask] = deque()
        self.progress = Progress("")
        self.device: str | None = None
        self.eta = EtaEstimator()
        self._cancelling = False
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def pending_drafts(self) -> list[DraftTask]:
        return [work for work in self._all if isinstance(work, DraftTask)]

    @property
    def _all(self) -> list[QueuedTask]:
        running = [self.current] if self.current and not self._cancelling else []
        return [*running, *self.waiting]

    def set_auxiliary_task(self, errand: AuxiliaryTask | None) -> None:
        """Replace the one errand. It waits only for the running job, and for its own video's."""
        if errand and any(work.job == errand.job for work in self._all):
            return
        if isinstance(self.current, AuxiliaryTask) and not self._cancelling:
            self._cancelling = True
            self.runner.interrupt()
        self.waiting = deque(work for work in self.waiting if isinstance(work, DraftTask))
        if errand:
            others = (n for n, work in enumerate(self.waiting) if work.video != errand.video)
            self.waiting.insert(next(others, len(self.waiting)), errand)
        self._advance()

    def add(self, drafting: DraftTask) -> None:
        """Queue a video behind the others, unless it is queued already."""
        if not any(_rivals(drafting, other) for other in self.pending_drafts):
            self.waiting.append(drafting)
            self._advance()

    def add_all(self, draftings: list[DraftTask]) -> None:
        queued = {drafting.job for drafting in self.pending_drafts}
        self.waiting.extend(drafting for drafting in draftings if drafting.job not in queued)
        self._advance()

    def add_first(self, drafting: DraftTask) -> None:
        """Run what the user is waiting for. A video that has to give way is taken up again."""
        running = None if self._cancelling else self.current
        if running is not None and running.job == drafting.job:
            return
        if running is not None and not running.is_suggestion:
            self._cancelling = True
            self.runner.interrupt()
            self.waiting.appendleft(running)
        self.waiting = deque([drafting, *(d for d in self.waiting if not _rivals(drafting, d))])
        self._advance()

    def cancel(self) -> None:
        """Stop, and empty the queue. Drafts that have arrived are kept."""
        self.waiting.clear()
        if self.current is not None:
            self._cancelling, self.progress = True, Progress("Cancelling")
            self.runner.cancel()
        self.aborted.emit()
        self.changed.emit()

    def close(self) -> None:
        """Stop at once. The run in progress stays marked as unfinished."""
        self.runner.close()
        self.waiting.clear()
        self.current = None
        self._advance()

    def _advance(self) -> None:
        if self.current is None and self.waiting:
            self.current, self.progress = self.waiting.popleft(), Progress("Starting the model")
            self._cancelling = False
            self.runner.submit(self.current.job)
            self._timer.start()
        elif self.current is None:
            self._timer.stop()
        self.changed.emit()

    def _poll(self) -> None:
        while self.current is not None and (reply := self.runner.poll()) is not None:
            drafting = self.current
            try:
                drafting.save_reply(reply)
            except UserError as error:
                self.close()
                self.aborted.emit()
                self.failed.emit(error)
                return
            self._show(drafting, reply)

    def _show(self, drafting: QueuedTask, reply: Reply) -> None:
        match reply:
            case Progress() if not self._cancelling:
                self.progress = reply
            case RunStarted(device):
                self.device = device
                self.eta.start_video()
            case Finished() if not drafting.is_suggestion:
                if isinstance(drafting, DraftTask):
                    self.eta.finish_video()
                self.waiting = deque(d for d in self.waiting if d is not drafting)
            case Notice(text):
                self.noticed.emit(text)
            case Failed(error):
                if isinstance(error, ModelError) and isinstance(drafting, DraftTask):
                    self.waiting.clear()
                    self.aborted.emit()
                self.failed.emit(error)
        if isinstance(reply, JobOutcome):
            self.current = None
        self._advance()
        if isinstance(drafting, DraftTask) and isinstance(
            reply, BoundaryScores | Draft | JobOutcome
        ):
            self.drafted.emit(drafting.video.id)
        if isinstance(reply, JobOutcome):
            self.job_ended.emit()


def _rivals(first: DraftTask, second: QueuedTask) -> bool:
    """Whether one makes the other pointless."""
    if isinstance(second, AuxiliaryTask) or first.is_suggestion or second.is_suggestion:
        return first.job == second.job
    return first.video.id == second.video.id
