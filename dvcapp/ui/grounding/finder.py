"""Searching for moments by what they show, while the videos are indexed in the background."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import IndexJob
from dvcapp.ui.grounding.scheduler import GroundingScheduler
from dvcapp.ui.inference.job_queue import AuxiliaryTask
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.navigation import NavigationController
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows.editing import clamp_span

if TYPE_CHECKING:
    from dvcapp.workflows.grounding.finding import Hit, SearchResult

_MAX_HITS = 30
_REFRESH_MS = 5000  # between searches, while frames are being indexed


class FindController(QObject):
    """Holds the search and its hits. A search runs in a thread, and takes no model process."""

    changed = Signal()
    answered = Signal()  # the search that the user started has covered all that it can
    closed = Signal()

    def __init__(
        self, document: Document, navigation: NavigationController, scheduler: GroundingScheduler
    ) -> None:
        super().__init__(document)
        self._document = document
        self._navigation = navigation
        self._scheduler = scheduler
        self.text = ""
        self.in_all_videos = False
        self.result: SearchResult | None = None  # None until the first answer for `text`
        self.current: Hit | None = None
        self._should_index = False  # the next result's videos are queued; a refresh's are not
        self._awaits_answer = False
        self._is_indexing = False
        self._worker = GeneratorWorker(self)
        self._worker.yielded.connect(self._show_result)
        self._worker.failed.connect(self._show_failure)
        self._refresh_timer = QTimer(self, interval=_REFRESH_MS)
        self._refresh_timer.timeout.connect(self._refresh_unless_busy)
        scheduler.changed.connect(self._follow_indexing)
        document.project_changed.connect(self.clear)
        document.video_changed.connect(self._follow_video)

    @property
    def hits(self) -> Sequence["Hit"]:
        return self.result.hits if self.result else ()

    @property
    def current_row(self) -> int | None:
        return None if self.current is None else self.hits.index(self.current)

    def find(self, text: str, *, in_all_videos: bool) -> None:
        """Start a search, and index whatever it lacks. An empty text clears the search."""
        from dvcapp.workflows.grounding.finding import check_query  # it would slow the start

        self.in_all_videos = in_all_videos
        self.clear()
        if not text.strip():
            return
        try:
            self.text = check_query(text)
        except UserError as error:
            self._document.failed.emit(error)
            return
        self._should_index = self._awaits_answer = True
        self._search()
        self.changed.emit()

    def clear(self) -> None:
        """Forget the search. Videos that wait to be indexed stay in the queue."""
        self._worker.cancel()
        self.text = ""
        self.result = self.current = None
        self._should_index = self._awaits_answer = False
        self.changed.emit()

    def go_to(self, row: int) -> None:
        """Show the start of a hit, in whichever video it is."""
        self.current = hit = self.hits[row]
        self._navigation.go_to_span(hit.video.id, hit.span)
        self.changed.emit()

    def step(self, offset: int) -> None:
        """Go to the next or the previous hit, wrapping round."""
        if self.hits:
            row = self.current_row
            self.go_to(0 if row is None else (row + offset) % len(self.hits))

    def add_event(self) -> None:
        """Turn the current hit into an event, with the search as its caption."""
        document, hit = self._document, self.current
        if hit is None or not self._navigation.go_to_span(hit.video.id, hit.span):
            return
        span = clamp_span(hit.span, hit.video)
        if span is None:
            return
        if any(e.is_label and (e.span, e.text) == (span, self.text) for e in document.events):
            document.announced.emit("This hit is an event already")
        else:
            document.add_event(replace(edits.add(span), text=self.text))

    def close(self) -> None:
        self._refresh_timer.stop()
        self._worker.close()
        self.closed.emit()

    def _search(self) -> None:
        document = self._document
        videos = [] if document.video is None else [document.video]
        if self.in_all_videos:
            videos = list(document.videos.values())
        self._worker.start(_search(self.text, videos, self._scheduler.runtime.pretrained_dir))

    def _show_result(self, result: "SearchResult") -> None:
        self.result = result
        self.current = _same_moment(self.current, result.hits)
        if self._should_index:
            self._should_index = False
            for video in result.to_index:
                if not self._scheduler.is_running("index", video.id):
                    self._scheduler.request("index", video.id, partial(self._new_task, video))
        self.changed.emit()
        if self._awaits_answer and not (result.to_index and self._scheduler.pending_count("index")):
            self._awaits_answer = False
            self.answered.emit()

    def _show_failure(self, error: UserError) -> None:
        self.clear()
        self._document.failed.emit(error)

    def _new_task(self, video: Video) -> AuxiliaryTask | None:
        if video.path is None:
            return None
        return AuxiliaryTask(IndexJob(video.path, self._scheduler.runtime), lambda _: None, video)

    def _follow_indexing(self) -> None:
        """Search again from time to time while videos are indexed, and at once when that ends."""
        is_indexing = self._scheduler.pending_count("index") > 0
        if is_indexing == self._is_indexing:
            return
        self._is_indexing = is_indexing
        if is_indexing:
            self._refresh_timer.start()
        else:
            self._refresh_timer.stop()
            if self.text:
                self._search()

    def _refresh_unless_busy(self) -> None:
        if self.text and self.result and self.result.to_index and not self._worker.is_running:
            self._search()

    def _follow_video(self) -> None:
        if self.text and not self.in_all_videos:
            self.result = self.current = None
            self._should_index = True
            self._awaits_answer = False
            self._search()
        self.changed.emit()


def _search(
    text: str, videos: list[Video], pretrained_dir: Path | None
) -> Iterator["SearchResult"]:
    from dvcapp.workflows.grounding.finding import search

    yield search(text, videos, pretrained_dir, _MAX_HITS)


def _same_moment(hit: "Hit | None", hits: Sequence["Hit"]) -> "Hit | None":
    """Return what has become of a hit in newer results, whose spans may differ a little."""
    if hit is None:
        return None
    in_video = (other for other in hits if other.video.id == hit.video.id)
    return next((other for other in in_video if other.span.overlap_us(hit.span)), None)
