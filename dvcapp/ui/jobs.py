"""The bridge from the model process to Qt."""

from collections import deque

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.messages import (
    Ending,
    Failed,
    Finished,
    Notice,
    Progress,
    Reply,
    RunStarted,
    Strength,
)
from dvcapp.core.records import Draft
from dvcapp.runner import Runner
from dvcapp.workflows.drafting import Drafting
from dvcapp.workflows.estimate import Estimate

_POLL_MS = 40


class Jobs(QObject):
    """Drafts videos one after another, saving each reply before it is signalled."""

    changed = Signal()  # `current`, `waiting`, `progress` or `device`
    drafted = Signal(str)  # the id of a video whose drafts have changed
    given_up = Signal()  # the user has cancelled, or no video can be drafted
    ended = Signal()
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.runner = Runner(background=True)
        self.current: Drafting | None = None
        self.waiting: deque[Drafting] = deque()
        self.progress = Progress("")
        self.device: str | None = None
        self.estimate = Estimate()
        self._cancelling = False
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def pending(self) -> list[Drafting]:
        running = [self.current] if self.current and not self._cancelling else []
        return [*running, *self.waiting]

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

    def _show(self, drafting: Drafting, reply: Reply) -> None:
        match reply:
            case Progress() if not self._cancelling:
                self.progress = reply
            case RunStarted(device):
                self.device = device
                self.estimate.start_video()
            case Finished() if not drafting.suggests:
                self.estimate.finish_video()
                self.waiting = deque(d for d in self.waiting if d is not drafting)
            case Notice(text):
                self.noticed.emit(text)
            case Failed(error):
                if isinstance(error, ModelError):
                    self.waiting.clear()
                    self.given_up.emit()
                self.failed.emit(error)
        if isinstance(reply, Ending):
            self.current = None
        self._advance()
        if isinstance(reply, Strength | Draft | Ending):
            self.drafted.emit(drafting.video.id)
        if isinstance(reply, Ending):
            self.ended.emit()


def _rivals(first: Drafting, second: Drafting) -> bool:
    """Whether one makes the other pointless."""
    if first.suggests or second.suggests:
        return first.job == second.job
    return first.video.id == second.video.id
