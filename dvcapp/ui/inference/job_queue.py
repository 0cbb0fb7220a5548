"""A queue of jobs for the model process, whose replies become writes and Qt signals."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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
from dvcapp.ui.project.document import Document
from dvcapp.workflows.drafting.eta import ThroughputMeter
from dvcapp.workflows.drafting.task import DraftTask

_POLL_MS = 40


@dataclass(frozen=True)
class AuxiliaryTask:
    """A job that writes nothing to the project, such as transcription or fine-tuning."""

    job: Job
    on_reply: Callable[[Reply], None]
    video: Video | None = None
    is_suggestion = False


QueuedTask = DraftTask | AuxiliaryTask


class JobQueue(QObject):
    """Runs jobs one after another. A draft is saved before it is signalled.

    While a reply waits for a locked project, the later ones wait in the model process's pipe.
    """

    changed = Signal()  # `current`, `waiting`, `progress` or `device`
    drafted = Signal(str)  # the id of a video whose drafts have changed
    aborted = Signal()  # the user has cancelled, or no video can be drafted
    job_ended = Signal()
    replied = Signal(object, object)  # a task, and one of its replies once that has been saved
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.runner = LocalRunner(background=True)
        self.current: QueuedTask | None = None
        self.waiting: deque[QueuedTask] = deque()
        self.progress = Progress("")
        self.device: str | None = None
        self.eta = ThroughputMeter()
        self._is_cancelling = False
        self._reply_being_saved: Reply | None = None
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def pending_drafts(self) -> list[DraftTask]:
        return [task for task in self._pending_tasks if isinstance(task, DraftTask)]

    @property
    def _pending_tasks(self) -> list[QueuedTask]:
        if self.current is None or self._is_cancelling:
            return list(self.waiting)
        return [self.current, *self.waiting]

    def set_auxiliary_task(self, task: AuxiliaryTask | None) -> None:
        """Replace the one auxiliary task. It waits only for the running job and its own video's."""
        if task is not None and any(other.job == task.job for other in self._pending_tasks):
            return
        if isinstance(self.current, AuxiliaryTask) and not self._is_cancelling:
            self._interrupt()
        self.waiting = deque(other for other in self.waiting if isinstance(other, DraftTask))
        if task is not None:
            position = 0
            while position < len(self.waiting) and self.waiting[position].video == task.video:
                position += 1
            self.waiting.insert(position, task)
        self._advance()

    def add(self, task: DraftTask) -> None:
        """Queue a video behind the others, unless it is queued already."""
        if not any(_supersedes(task, other) for other in self.pending_drafts):
            self.waiting.append(task)
            self._advance()

    def add_all(self, tasks: list[DraftTask]) -> None:
        queued_jobs = {task.job for task in self.pending_drafts}
        self.waiting.extend(task for task in tasks if task.job not in queued_jobs)
        self._advance()

    def add_first(self, task: DraftTask) -> None:
        """Run what the user is waiting for. A video that has to give way is queued again."""
        running = None if self._is_cancelling else self.current
        if running is not None and running.job == task.job and _supersedes(task, running):
            return
        if running is not None and not running.is_suggestion:
            self._interrupt()
            self.waiting.appendleft(running)
        others = (other for other in self.waiting if not _supersedes(task, other))
        self.waiting = deque([task, *others])
        self._advance()

    def withdraw(self, task: DraftTask) -> None:
        """Stop one task, or take it out of the queue. The others go on."""
        self.waiting = deque(other for other in self.waiting if other is not task)
        if self.current is task:
            self._interrupt()
        self.changed.emit()

    def cancel(self) -> None:
        """Stop, and empty the queue. Drafts that have arrived are kept."""
        self.waiting.clear()
        if self.current is not None:
            self._is_cancelling = True
            self.progress = Progress("Cancelling")
            self.runner.cancel()
        self.aborted.emit()
        self.changed.emit()

    def close(self) -> None:
        """Stop at once. The run in progress stays marked as unfinished."""
        self.runner.close()
        self.waiting.clear()
        self.current = None
        self._reply_being_saved = None
        self._advance()

    def _interrupt(self) -> None:
        self._is_cancelling = True
        self.runner.interrupt()

    def _advance(self) -> None:
        if self.current is None and self.waiting:
            self.current = self.waiting.popleft()
            self.progress = Progress("Starting the model")
            self._is_cancelling = False
            self.runner.submit(self.current.job)
            self._timer.start()
        elif self.current is None:
            self._timer.stop()
        self.changed.emit()

    def _poll(self) -> None:
        while self.current is not None and self._reply_being_saved is None:
            task = self.current
            reply = self.runner.poll()
            if reply is None:
                return
            if isinstance(task, AuxiliaryTask):
                task.on_reply(reply)
                self._handle_reply(task, reply)
            elif isinstance(reply, Progress | Notice):
                self._handle_reply(task, reply)
            else:
                self._reply_being_saved = reply
                self._document.write(
                    f"the drafts of {task.video.name}",
                    run=partial(task.save_reply, reply=reply),
                    on_saved=partial(self._on_reply_saved, task, reply),
                    on_failed=self._on_save_failed,
                )

    def _on_reply_saved(self, task: DraftTask, reply: Reply, _result: None) -> None:
        if reply is self._reply_being_saved:  # otherwise the queue has been closed meanwhile
            self._reply_being_saved = None
            self._handle_reply(task, reply)
            QTimer.singleShot(0, self, self._poll)

    def _on_save_failed(self, error: UserError) -> None:
        self.close()
        self.aborted.emit()
        self.failed.emit(error)

    def _handle_reply(self, task: QueuedTask, reply: Reply) -> None:
        is_drafting = isinstance(task, DraftTask)
        match reply:
            case Progress() if not self._is_cancelling:
                self.progress = reply
            case RunStarted(device):
                self.device = device
                self.eta.restart()  # the wait for this job, and for its model, does not count
            case Finished() if not task.is_suggestion:
                if is_drafting:
                    self.eta.count_videos()
                # It may have been queued again by an interruption that came too late.
                self.waiting = deque(other for other in self.waiting if other is not task)
            case Notice(text):
                self.noticed.emit(text)
            case Failed(error):
                if is_drafting and isinstance(error, ModelError):
                    self.waiting.clear()
                    self.aborted.emit()
                self.failed.emit(error)
        if isinstance(reply, JobOutcome):
            self.current = None
        self._advance()
        self.replied.emit(task, reply)
        if isinstance(task, DraftTask) and isinstance(reply, BoundaryScores | Draft | JobOutcome):
            self.drafted.emit(task.video.id)
        if isinstance(reply, JobOutcome):
            self.job_ended.emit()


def _supersedes(task: DraftTask, other: QueuedTask) -> bool:
    """Return whether running one of the two tasks makes the other pointless."""
    if isinstance(other, AuxiliaryTask) or task.is_suggestion or other.is_suggestion:
        return task.job == other.job and task.is_suggestion == other.is_suggestion
    return task.video.id == other.video.id
