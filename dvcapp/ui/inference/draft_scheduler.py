"""Deciding what the model works on: what was asked for, and the videos that come next."""

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from dvcapp.core.annotation.events import latest_run
from dvcapp.core.annotation.records import EventStatus, Video
from dvcapp.core.jobs import AnalyzeJob
from dvcapp.core.quality.review_progress import PROGRESS_NOT_LOADED
from dvcapp.ui.inference.job_queue import JobQueue
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection

DETAIL_LABELS = "Coarsest", "Coarser", "Usual", "Finer", "Finest"
MAX_DETAIL = len(DETAIL_LABELS) // 2
_AHEAD = 5  # videos


class DraftScheduler(QObject):
    def __init__(
        self,
        document: Document,
        worklist: VideoQueue,
        jobs: JobQueue,
        model: ModelSelection,
        automatic: QAction,
    ) -> None:
        super().__init__(document)
        self._document = document
        self._worklist = worklist
        self._jobs = jobs
        self.model = model
        self._automatic = automatic
        self._paused = False  # by a cancel or a broken model, until drafts are asked for again
        self._held = False  # while the cores are wanted for learning
        self._tried: set[str] = set()  # a video that fails is not tried again unasked
        jobs.drafted.connect(self._show)
        jobs.aborted.connect(self._pause)
        jobs.job_ended.connect(self._run_ahead)
        automatic.toggled.connect(self.schedule)
        document.project_changed.connect(self._reset)

    @property
    def detail(self) -> int:
        """How fine the shown video's drafts are, or are about to be."""
        shown = self._document.video
        for drafting in self._jobs.pending_drafts:
            if shown and drafting.video.id == shown.id and isinstance(drafting.job, AnalyzeJob):
                return drafting.job.granularity
        run = latest_run(self._document.runs)
        detail = run.provenance.get("detail") if run else 0
        return max(-MAX_DETAIL, min(detail, MAX_DETAIL)) if isinstance(detail, int) else 0

    def schedule(self) -> None:
        """Call this when a video has opened: it goes first if it has no drafts."""
        video = self._document.video
        if video is not None and self._is_due(video, again=True):
            self._start(video)
        self._run_ahead()

    def set_model(self, model: ModelSelection) -> None:
        """What is being drafted is finished by the model that began it."""
        self.model, self._paused = model, False
        self._tried.clear()
        self._jobs.waiting.clear()
        self._jobs.changed.emit()
        self.schedule()

    def hold(self, held: bool, *, go_on: bool = True) -> None:
        self._held = held
        if go_on:
            self._run_ahead()

    def redraft(self, draftings: list[DraftTask]) -> int:
        """Queue these in the order of review, and return how many there are."""
        shown = [self._document.video] if self._document.video else []
        order = {video.id: n for n, video in enumerate([*shown, *self._worklist.upcoming()])}
        self._jobs.add_all(sorted(draftings, key=lambda d: order.get(d.video.id, len(order))))
        return len(draftings)

    def draft(self) -> None:
        if self._document.video is not None:
            self._paused = False
            self._start(self._document.video, self.detail)

    def draft_all(self) -> None:
        document, self._paused = self._document, False
        if any(summary is PROGRESS_NOT_LOADED for summary in document.summaries.values()):
            document.announced.emit("The project is still being read. Try again in a moment")
            return
        for key in dict.fromkeys([*self._worklist.ids, *document.videos]):
            wanted = document.summaries[key].needs_drafts and key not in document.missing_ids
            if wanted and document.project is not None:
                self._tried.add(key)
                self._jobs.add(DraftTask(document.project, document.videos[key], self.model))
        if not self._jobs.pending_drafts:
            document.announced.emit("Every video has been drafted")

    def set_detail(self, detail: int) -> None:
        """Draft the shown video again, leaving out what would repeat a decided event."""
        document = self._document
        if document.video is not None and abs(detail) <= MAX_DETAIL and detail != self.detail:
            self._paused = False
            self._start(document.video, detail, around_decided=True)
            name = DETAIL_LABELS[detail + MAX_DETAIL].lower()
            document.announced.emit(f"Replacing the undecided drafts with the {name} ones")

    def suggest(self) -> None:
        document = self._document
        project, video, event = document.project, document.video, document.selected
        if project is None or video is None or event is None:
            return
        drafts = [*filter(None, [event.draft]), *document.suggestions]
        known = tuple(dict.fromkeys(filter(None, [event.text, *(d.text for d in drafts)])))
        self._jobs.add_first(
            DraftTask.for_suggestions(project, video, self.model, event.span, known)
        )

    def _start(self, video: Video, detail: int = 0, *, around_decided: bool = False) -> None:
        document = self._document
        if document.project is not None:
            decided = (e.span for e in document.events if e.status is not EventStatus.DRAFT)
            taken = tuple(decided) if around_decided else ()
            self._tried.add(video.id)
            self._jobs.add_first(
                DraftTask(
                    document.project, video, self.model, granularity=detail, decided_spans=taken
                )
            )

    def _run_ahead(self) -> None:
        project = self._document.project
        if project is not None and self._jobs.current is None and not self._held:
            for video in filter(self._is_due, self._worklist.upcoming()[:_AHEAD]):
                self._tried.add(video.id)
                self._jobs.add(DraftTask(project, video, self.model))
                return

    def _is_due(self, video: Video, *, again: bool = False) -> bool:
        """With `again`, a video that is waiting in the queue counts too."""
        queued = again and any(
            isinstance(work, DraftTask) and work.video.id == video.id for work in self._jobs.waiting
        )
        return (
            self._automatic.isChecked()
            and not self._paused
            and (queued or video.id not in self._tried)
            and video.id not in self._document.missing_ids
            and self._document.summaries[video.id].needs_drafts
        )

    def _show(self, video_id: str) -> None:
        self._document.update_video(self._document.videos[video_id])

    def _pause(self) -> None:
        self._paused = True

    def _reset(self) -> None:
        self._paused, self._tried = False, set()
