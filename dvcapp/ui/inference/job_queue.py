"""The bridge from the model process to Qt."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.annotation.records import Draft, Video
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import (
    Ending,
    Failed,
    Finished,
    Job,
    Notice,
    Progress,
    Reply,
    RunStarted,
    Strength,
)
from dvcapp.runner.local import Runner
from dvcapp.workflows.drafting.eta import Estimate
from dvcapp.workflows.drafting.task import Drafting

_POLL_MS = 40


@dataclass(frozen=True)
class Errand:
    """A job that writes no drafts."""

    job: Job
    save: Callable[[Reply], None]
    video: Video | None = None
    suggests = False


Work = Drafting | Errand


class Jobs(QObject):
    """Runs jobs one after another, saving each reply before it is signalled."""

    changed = Signal()  # `current`, `waiting`, `progress` or `device`
    drafted = Signal(str)  # the id of a video whose drafts have changed
    given_up = Signal()  # the user has cancelled, or no video can be drafted
    ended = Signal()
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.runner = Runner(background=True)
        self.current: Work | None = None
        self.waiting: deque[Work] = deque()
        self.progress = Progress("")
        self.device: str | None = None
        self.estimate = Estimate()
        self._cancelling = False
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def pending(self) -> list[Drafting]:
        return [work for work in self._all if isinstance(work, Drafting)]

    @property
    def _all(self) -> list[Work]:
        running = [self.current] if self.current and not self._cancelling else []
        return [*running, *self.waiting]

    def set_errand(self, errand: Errand | None) -> None:
        """Replace the one errand. It waits only for the running job, and for its own video's."""
        if errand and any(work.job == errand.job for work in self._all):
            return
        if isinstance(self.current, Errand) and not self._cancelling:
            self._cancelling = True
            self.runner.interrupt()
        self.waiting = deque(work for work in self.waiting if isinstance(work, Drafting))
        if errand:
            others = (n for n, work in enumerate(self.waiting) if work.video != errand.video)
            self.waiting.insert(next(others, len(self.waiting)), errand)
        self._advance()

    def add(self, drafting: Drafting) -> None:
        """Queue a video behind the others, unless it is queued already."""
        if not any(_rivals(drafting, other) for other in self.pending):
            self.waiting.append(drafting)
            self._advance()

    def add_all(self, draftings: list[Drafting]) -> None:
        queued = {drafting.job for drafting in self.pending}
        self.waiting.extend(drafting for drafting in draftings if drafting.job not in queued)
        self._advance()

    def add_first(self, drafting: Drafting) -> None:
        """Run what the user is waiting for. A video that has to give way is taken up again."""
        running = None if self._cancelling else self.current
        if running is not None and running.job == drafting.job:
            return
        if running is not None and not running.suggests:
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
        self.given_up.emit()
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
                drafting.save(reply)
            except UserError as error:
                self.close()
                self.given_up.emit()
                self.failed.emit(error)
                return
            self._show(drafting, reply)

    def _show(self, drafting: Work, reply: Reply) -> None:
        match reply:
            case Progress() if not self._cancelling:
                self.progress = reply
            case RunStarted(device):
                self.device = device
                self.estimate.start_video()
            case Finished() if not drafting.suggests:
                if isinstance(drafting, Drafting):
                    self.estimate.finish_video()
                self.waiting = deque(d for d in self.waiting if d is not drafting)
            case Notice(text):
                self.noticed.emit(text)
            case Failed(error):
                if isinstance(error, ModelError) and isinstance(drafting, Drafting):
                    self.waiting.clear()
                    self.given_up.emit()
                self.failed.emit(error)
        if isinstance(reply, Ending):
            self.current = None
        self._advance()
        if isinstance(drafting, Drafting) and isinstance(reply, Strength | Draft | Ending):
            self.drafted.emit(drafting.video.id)
        if isinstance(reply, Ending):
            self.ended.emit()


def _rivals(first: Drafting, second: Work) -> bool:
    """Whether one makes the other pointless."""
    if isinstance(second, Errand) or first.suggests or second.suggests:
        return first.job == second.job
    return first.video.id == second.video.id
