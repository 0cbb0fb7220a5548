"""Periodic work: following other programs' changes, making backups and limiting the cache."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication

from dvcapp.core.errors import UserError
from dvcapp.store.backups import back_up_when_due
from dvcapp.store.project import Project
from dvcapp.system import cache_eviction
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.writer import WriteKind
from dvcapp.ui.threads import GeneratorWorker

_POLL_MS = 2000
_HOUSEKEEPING_S = 60
_REFRESH_PAUSE_FACTOR = 20  # the pause after a refresh, as a multiple of the time that it took
_SUMMARY_PAUSE_FACTOR = 4  # the same for the summaries, which are read in the background


class Maintenance(QObject):
    """Polls the open project, and reads it again when another program has changed it."""

    failed = Signal(object)  # UserError

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._next_refresh_at = 0.0
        self._refreshed_at = 0.0  # set while that refresh's summaries are being read
        self._next_housekeeping_at = 0.0
        self._writer_version: tuple[Project, int] | None = None
        self._is_outdated = False
        self._last_error_text = ""
        self._housekeeping = GeneratorWorker(self)
        self._housekeeping.failed.connect(self._report_once)
        document.project_changed.connect(self._reset)
        document.summaries_loaded.connect(self._pause_after_summaries)
        document.writer.started.connect(self._take_baseline)
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self.poll)
        self._timer.start()

    def poll(self) -> None:
        project = self._document.project
        if project is None:
            return
        if time.monotonic() >= self._next_housekeeping_at and not self._housekeeping.is_running:
            self._next_housekeeping_at = time.monotonic() + _HOUSEKEEPING_S
            self._housekeeping.start(_evict_and_back_up(project.path))
        if self._document.writer.is_idle:
            self._probe(self._compare_versions)

    def close(self) -> None:
        self._timer.stop()
        self._housekeeping.cancel()  # a backup that is cut off leaves only a scratch file

    def _reset(self) -> None:
        self._refreshed_at = 0.0
        self._next_housekeeping_at = 0.0
        self._writer_version = None
        self._is_outdated = False

    def _take_baseline(self) -> None:
        """Note the versions before the first write, so that it does not look like a foreign one."""
        with suppress(UserError):
            self._check_own_version()
        self._probe(self._remember_version)

    def _check_own_version(self) -> None:
        """Note whether anyone, the writer included, has committed since the document was read."""
        version = self._document.read(lambda project: project.database.data_version())
        if version != self._document.data_version:
            self._is_outdated = True

    def _remember_version(self, writer_version: tuple[Project, int]) -> None:
        self._writer_version = writer_version

    def _probe(self, on_version: Callable[[tuple[Project, int]], None]) -> None:
        """Ask the writer's connection for its data version, which only others' commits change."""
        self._document.write(
            "a check for changes",
            run=lambda project: (project, project.database.data_version()),
            on_saved=on_version,
            kind=WriteKind.PROBE,
            on_failed=lambda _: None,  # the next poll will do
        )

    def _compare_versions(self, writer_version: tuple[Project, int]) -> None:
        document = self._document
        with suppress(UserError):  # the next poll will do
            if writer_version != self._writer_version:
                # The change may be one that the document has read, or just a new connection.
                self._check_own_version()
                self._writer_version = writer_version
            # A refresh would make a large project's summaries start over, and never end.
            is_loading = document.summary_loader.is_running
            if self._is_outdated and not is_loading and not self._is_user_busy():
                started = time.monotonic()
                if started >= self._next_refresh_at and document.refresh():
                    self._is_outdated = False
                    self._refreshed_at = started if document.summary_loader.is_running else 0.0
                    elapsed_s = time.monotonic() - started
                    self._next_refresh_at = started + _REFRESH_PAUSE_FACTOR * elapsed_s

    def _pause_after_summaries(self) -> None:
        if self._refreshed_at:
            pause_s = _SUMMARY_PAUSE_FACTOR * (time.monotonic() - self._refreshed_at)
            self._next_refresh_at = max(self._next_refresh_at, self._refreshed_at + pause_s)
            self._refreshed_at = 0.0

    def _is_user_busy(self) -> bool:
        """Whether a refresh would change something under the user's hands."""
        if QApplication.activeModalWidget() or QApplication.mouseButtons():
            return True
        return self._document.is_typing or bool(self._document.pending)

    def _report_once(self, error: UserError) -> None:
        if str(error) != self._last_error_text:
            self._last_error_text = str(error)
            self.failed.emit(error)


def _evict_and_back_up(project_path: Path) -> Iterator[None]:
    cache_eviction.evict_if_due()
    back_up_when_due(project_path)
    yield
