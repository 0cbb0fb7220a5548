"""Reading a large project's summaries in the background, those on the screen first."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse, islice
from pathlib import Path
from queue import SimpleQueue

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.errors import UserError
from dvcapp.store.database import ProjectLockedError
from dvcapp.store.project import Project
from dvcapp.store.videos import VideoCatalog
from dvcapp.ui.project.summaries.table import SummaryBatch, SummaryTable, read_summaries
from dvcapp.ui.threads import GeneratorWorker

_VIDEOS_PER_BATCH = 100
_FIRST_PAINT_MS = 400  # videos that are not on the screen wait, since they would delay it
_LOCK_WAIT_S = 0.5  # before the next try; closing the window waits for this


class SummaryLoader(QObject):
    """Reads the summaries that a table lacks, and puts them into it.

    The thread gets its next batch only when the GUI thread has taken the last one. So it stands
    still while the window is busy, and an edit never waits for more than one batch's lock.
    """

    loaded = Signal()  # the table has more summaries
    finished = Signal()  # the table is complete
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_running = False
        self._table = SummaryTable(VideoCatalog())
        self._wanted_ids: dict[str, None] = {}  # an ordered set
        self._other_ids: Iterator[str] | None = None  # None until their turn has come
        self._requests: SimpleQueue[list[str] | None] = SimpleQueue()  # None ends the thread
        self._requested_ids: list[str] = []  # the batch that the thread is reading
        self._worker = GeneratorWorker(self)
        self._worker.yielded.connect(self._on_read)
        self._worker.failed.connect(self._on_failed)
        self._delay = QTimer(self, interval=_FIRST_PAINT_MS, singleShot=True)
        self._delay.timeout.connect(self._start_on_others)

    def start(self, path: Path, videos: VideoCatalog, table: SummaryTable, annotator: str) -> None:
        self.cancel()
        self.is_running = True
        self._table = table
        self._requests = SimpleQueue()
        self._worker.start(_read_requested(path, videos, annotator, self._requests))
        self._delay.start()

    def hurry(self, video_ids: Iterable[str]) -> None:
        """Read these videos' summaries before the others."""
        if self.is_running:
            self._wanted_ids.update(dict.fromkeys(video_ids))
            self._request_next()

    def cancel(self) -> None:
        self.is_running = False
        self._delay.stop()
        self._worker.cancel()
        self._requests.put(None)
        self._requested_ids = []
        self._wanted_ids = {}
        self._other_ids = None

    def close(self) -> None:
        """Cancel, and wait until the thread has let go of the project."""
        self.cancel()
        self._worker.close()

    def _start_on_others(self) -> None:
        self._other_ids = iter(list(self._table))
        self._request_next()

    def _request_next(self) -> None:
        if self._requested_ids:
            return
        is_loaded = self._table.is_loaded
        ids = list(islice(filterfalse(is_loaded, self._wanted_ids), _VIDEOS_PER_BATCH))
        if not ids:
            self._wanted_ids = {}
            if self._other_ids is None:
                return
            ids = list(islice(filterfalse(is_loaded, self._other_ids), _VIDEOS_PER_BATCH))
        if not ids:  # a video may have been added meanwhile
            ids = list(islice(filterfalse(is_loaded, self._table), _VIDEOS_PER_BATCH))
        if ids:
            self._requested_ids = ids
            self._requests.put(ids)
        else:
            self.cancel()
            self.finished.emit()

    def _on_read(self, batch: SummaryBatch) -> None:
        # A summary that has been put into the table meanwhile is more recent.
        self._table.put_batch(batch, list(filterfalse(self._table.is_loaded, batch.progress)))
        self.loaded.emit()
        self._requested_ids = []
        if self.is_running:
            self._request_next()

    def _on_failed(self, error: UserError) -> None:
        self.cancel()
        self.failed.emit(error)


def _read_requested(
    path: Path, videos: VideoCatalog, annotator: str, requests: SimpleQueue[list[str] | None]
) -> Iterator[SummaryBatch | None]:
    """Yield each requested batch, and outwait any lock. This runs in a `GeneratorWorker`."""
    project = None
    try:
        while (video_ids := requests.get()) is not None:
            batch = None
            while batch is None:
                with suppress(ProjectLockedError):
                    project = project or Project(path, lock_wait_s=_LOCK_WAIT_S)
                    batch = read_summaries(project, [videos[key] for key in video_ids], annotator)
                yield batch
    finally:
        if project is not None:
            project.close()
