"""The thread that makes all of the window's writes to a project, in order and with retries."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from dvcapp.core.errors import UserError
from dvcapp.store.database import ProjectError, ProjectLockedError
from dvcapp.store.project import Project

# The GUI thread waits this long for a commit, so that an edit is normally saved when it appears.
BRIEF_WAIT_S = 0.1
# A commit that waits for a reader shuts out the window's own reads, so attempts are short.
_ATTEMPT_S = 0.05
_BULK_ATTEMPT_S = 2.0  # longer, since a failed commit would repeat seconds of work
_LOCK_RETRY_S = 0.1
_FAULT_RETRY_S = 2.0
_REPORT_LOCK_AFTER_S = 1.0  # shorter locks are routine, as during a backup


class WriteKind(Enum):
    """What the writer does when a request fails."""

    EDIT = auto()  # a person's work: retried after any failure of the file, such as a full disk
    ROUTINE = auto()  # drafts and video records: retried only while the project is locked
    BULK = auto()  # imports and merges: the same, with longer attempts
    PROBE = auto()  # changes nothing: never retried, and never reported as unsaved


@dataclass(eq=False)
class WriteRequest:
    """A function to run on the writer's connection, and the callbacks for its outcome.

    `run` is called in the writer's thread, perhaps several times. The callbacks are called in the
    GUI thread, in the order of the requests.
    """

    path: Path
    description: str  # completes "Not saved: …"
    kind: WriteKind
    run: Callable[[Project], Any]
    on_saved: Callable[[Any], object]
    on_failed: Callable[[UserError], object]


class ProjectWriter(QObject):
    """Owns the window's only writing connection, and the queue of what is not saved yet."""

    changed = Signal()  # `error_text` has changed
    started = Signal()  # the first request for a project is about to be queued
    _progressed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.error_text: str | None = None  # what cannot be saved at present, and why
        self._condition = threading.Condition()  # guards the fields from here to `_is_closing`
        self._queue: deque[WriteRequest] = deque()
        self._callbacks: deque[Callable[[], object]] = deque()
        self._running: WriteRequest | None = None
        self._blocked_since: float | None = None  # when the first request began to fail
        self._error: UserError | None = None  # why it fails, once that is worth reporting
        self._failed_attempts = 0
        self._retry_at = 0.0
        self._is_closing = False
        self._thread: threading.Thread | None = None
        self._project: Project | None = None  # only the writer's thread touches this
        self._progressed.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def is_idle(self) -> bool:
        """Whether every request has ended and its callback has been called."""
        with self._condition:
            return not self._queue and not self._callbacks

    def submit(self, request: WriteRequest) -> None:
        """Queue a request behind the others, and return at once."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="writer", daemon=True)
            self._thread.start()
            self.started.emit()
        with self._condition:
            self._queue.append(request)
            self._condition.notify_all()
        self._progressed.emit()

    def wait_briefly(self) -> None:
        """Give the queue a moment to empty, unless it is blocked, and call what has ended."""
        with self._condition:
            self._condition.wait_for(
                lambda: not self._queue or self._blocked_since is not None, BRIEF_WAIT_S
            )
        self._deliver()

    def flush(self) -> bool:
        """Retry now, wait until all is saved or an error is reported, and return which it was."""
        with self._condition:
            failed_before = self._failed_attempts
            self._retry_at = 0.0
            self._condition.notify_all()

            def has_failed_again() -> bool:
                return self._error is not None and self._failed_attempts > failed_before

            self._condition.wait_for(lambda: not self._queue or has_failed_again())
            is_saved = not self._queue
        self._deliver()
        return is_saved

    def redirect(self, path: Path) -> None:
        """Send everything that waits to a copy of the project."""
        with self._condition:
            self._condition.wait_for(lambda: self._running is None)
            for request in self._queue:
                request.path = path
            self._unblock()

    def discard(self) -> None:
        """Drop every waiting request. Each one, unless it is an edit, is told that it failed."""
        with self._condition:
            self._condition.wait_for(lambda: self._running is None)
            for request in self._queue:
                if request.kind is not WriteKind.EDIT:
                    cause = f"what was waiting to be saved ({request.description}) was discarded"
                    error = UserError(request.path, cause, "Repeat it when the project is free.")
                    self._callbacks.append(partial(request.on_failed, error))
            self._queue.clear()
            self._unblock()
        self._deliver()

    def close(self) -> None:
        """Drop whatever still waits, and release the project. A later request starts afresh."""
        with self._condition:
            self._is_closing = True
            self._condition.notify_all()
        if self._thread is not None:
            self._thread.join()
        self._thread = None
        with self._condition:
            self._is_closing = False
            self._queue.clear()
            self._callbacks.clear()
            self._unblock()
        self._deliver()

    def _deliver(self) -> None:
        while self._callbacks:
            self._callbacks.popleft()()
        error_text = self._describe_error()
        if error_text != self.error_text:
            self.error_text = error_text
            self.changed.emit()

    def _describe_error(self) -> str | None:
        with self._condition:
            error = self._error
            unsaved = [each.description for each in self._queue if each.kind != WriteKind.PROBE]
        if error is None or not unsaved:
            return None
        summary = unsaved[0]
        if len(unsaved) > 1:
            summary += f", and {len(unsaved) - 1} more"
        if isinstance(error, ProjectLockedError):
            remedy = "You can go on working, and everything will be saved when it has finished."
            error = UserError(error.subject, error.cause, remedy)
        return f"Not saved: {summary}. {error}"

    def _unblock(self) -> None:
        self._blocked_since = None
        self._error = None
        self._retry_at = 0.0
        self._condition.notify_all()

    # The methods below run in the writer's thread.

    def _work(self) -> None:
        while (request := self._next_request()) is not None:
            try:
                result = self._attempt(request)
            except UserError as error:
                self._handle_error(request, error)
            except Exception as error:  # a bug, which the GUI thread's exception hook reports
                self._finish(partial(_report_bug, request, error))
            else:
                self._finish(partial(request.on_saved, result))
            self._progressed.emit()
        self._disconnect()

    def _next_request(self) -> WriteRequest | None:
        """Wait until the first request is due, and return it. Return None when closing."""
        with self._condition:
            while not self._is_closing:
                delay_s = self._retry_at - time.monotonic()
                if not self._queue:
                    self._condition.wait()
                elif delay_s > 0:
                    self._condition.wait(delay_s)
                else:
                    self._running = self._queue[0]
                    return self._running
        return None

    def _attempt(self, request: WriteRequest) -> object:
        if self._project is None or self._project.path != request.path:
            self._disconnect()
            # Only an import may make a project. If the file has gone, other writes must say so.
            create = request.kind is WriteKind.BULK
            self._project = Project(request.path, create=create, lock_wait_s=_ATTEMPT_S)
        wait_s = _BULK_ATTEMPT_S if request.kind is WriteKind.BULK else _ATTEMPT_S
        with self._project.database.busy_timeout(wait_s):
            return request.run(self._project)

    def _handle_error(self, request: WriteRequest, error: UserError) -> None:
        is_locked = isinstance(error, ProjectLockedError)
        is_file_fault = isinstance(error, ProjectError) and not is_locked
        if is_file_fault:
            self._disconnect()  # the file may be repaired or remounted before the next attempt
        if is_locked and request.kind is not WriteKind.PROBE:
            self._retry_later(error, _LOCK_RETRY_S, report_after_s=_REPORT_LOCK_AFTER_S)
        elif is_file_fault and request.kind is WriteKind.EDIT:
            self._retry_later(error, _FAULT_RETRY_S, report_after_s=0)
        else:
            self._finish(partial(request.on_failed, error))

    def _retry_later(self, error: UserError, delay_s: float, *, report_after_s: float) -> None:
        now = time.monotonic()
        with self._condition:
            self._running = None
            self._failed_attempts += 1
            self._retry_at = now + delay_s
            if self._blocked_since is None:
                self._blocked_since = now
            if now - self._blocked_since >= report_after_s:
                self._error = error
            self._condition.notify_all()

    def _finish(self, callback: Callable[[], object]) -> None:
        with self._condition:
            self._running = None
            self._queue.popleft()
            self._callbacks.append(callback)
            self._unblock()

    def _disconnect(self) -> None:
        if self._project is not None:
            self._project.close()
            self._project = None


def _report_bug(request: WriteRequest, error: Exception) -> None:
    subject = f"Saving “{request.description}”"
    request.on_failed(UserError(subject, "it stopped unexpectedly", "Try again."))
    raise error
