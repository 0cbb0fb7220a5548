"""The bridge from the model process to Qt."""

from collections import deque

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.messages import Ending, Failed, Finished, Notice, Progress, Reply, RunStarted
from dvcapp.core.records import Draft
from dvcapp.runner import Runner
from dvcapp.workflows.drafting import Drafting

_POLL_MS = 40


class Jobs(QObject):
    """Drafts videos one after another, saving each reply before it is signalled."""

    changed = Signal()  # `current`, `waiting`, `progress` or `device`
    drafted = Signal(str)  # the id of a video whose drafts have changed
    announced = Signal(str)
    noticed = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.runner = Runner(background=True)
        self.current: Drafting | None = None
        self.waiting: deque[Drafting] = deque()
        self.progress = Progress("")
        self.device: str | None = None
        self._cancelling = False
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    def add(self, drafting: Drafting, *, first: bool = False) -> None:
        """Queue a video, unless it is being drafted now."""
        wanted = drafting.video.id
        if self.current is not None and self.current.video.id == wanted and not self._cancelling:
            return
        self.waiting = deque(other for other in self.waiting if other.video.id != wanted)
        self.waiting.insert(0 if first else len(self.waiting), drafting)
        self._advance()

    def cancel(self) -> None:
        """Stop, and empty the queue. Drafts that have arrived are kept."""
        self.waiting.clear()
        if self.current is not None:
            self._cancelling, self.progress = True, Progress("Cancelling")
            self.runner.cancel()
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
                self.failed.emit(error)
                return
            self._show(drafting, reply)

    def _show(self, drafting: Drafting, reply: Reply) -> None:
        match reply:
            case Progress() if not self._cancelling:
                self.progress = reply
            case RunStarted(device):
                self.device = device
            case Notice(text):
                self.noticed.emit(text)
            case Failed(error):
                if isinstance(error, ModelError):
                    self.waiting.clear()
                self.failed.emit(error)
        if isinstance(reply, Ending):
            self.current = None
            verb = "Drafted" if isinstance(reply, Finished) else "Stopped drafting"
            self.announced.emit(f"{verb} {drafting.video.name}")
        self._advance()
        if isinstance(reply, Draft | Finished):
            self.drafted.emit(drafting.video.id)
