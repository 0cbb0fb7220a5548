"""Choosing what the model drafts: what the user has asked for, and the videos that come next."""

from dataclasses import replace
from itertools import islice

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction

from dvcapp.core.annotation.events import latest_run
from dvcapp.core.annotation.records import Video
from dvcapp.core.jobs import AnalyzeJob
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.ui.inference.job_queue import JobQueue
from dvcapp.ui.pause_gate import PauseGate, PauseReason
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.workflows.drafting.consent import drafting_side_effect
from dvcapp.workflows.drafting.fields import plan_missing_fields
from dvcapp.workflows.drafting.recaption import RecaptionTask, touched_draft_spans, touched_spans
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection

DETAIL_LABELS = "Coarsest", "Coarser", "Default", "Finer", "Finest"
MAX_DETAIL = len(DETAIL_LABELS) // 2
_VIDEOS_AHEAD = 5


class DraftScheduler(QObject):
    """Fills the job queue. Drafting that nobody has asked for waits while `gate` is closed."""

    model_changed = Signal()

    def __init__(
        self,
        document: Document,
        video_queue: VideoQueue,
        jobs: JobQueue,
        model: ModelSelection,
        draft_ahead: QAction,
    ) -> None:
        super().__init__(document)
        self._document = document
        self._video_queue = video_queue
        self._jobs = jobs
        self._draft_ahead = draft_ahead
        self.model = model
        self.gate = PauseGate()
        self._attempted_ids: set[str] = set()  # a video that fails is not tried again unasked
        self._has_been_asked = False  # for drafts, in this project and with this model
        jobs.drafted.connect(self._show_drafts)
        jobs.aborted.connect(lambda: self.gate.pause(PauseReason.DRAFTING_STOPPED))
        jobs.job_ended.connect(self.draft_next_video)
        draft_ahead.toggled.connect(self.schedule)
        document.project_changed.connect(self._reset)

    @property
    def detail(self) -> int:
        """The granularity that the shown video's drafts have, or are about to have."""
        shown = self._document.video
        for task in self._jobs.pending_drafts:
            is_shown = shown is not None and task.video.id == shown.id
            if is_shown and not task.is_suggestion and isinstance(task.job, AnalyzeJob):
                return task.job.granularity
        run = latest_run(self._document.runs)
        stored = run.provenance.get("detail") if run else 0
        if not isinstance(stored, int):
            return 0
        return max(-MAX_DETAIL, min(stored, MAX_DETAIL))

    @property
    def held_back_action(self) -> str | None:
        """What drafting would do that keeps it from starting by itself, as in "It would …"."""
        if self._has_been_asked:
            return None
        return drafting_side_effect(self._document.project_settings, self.model)

    def schedule(self) -> None:
        """Call this when a video has opened. It goes first if it has no drafts."""
        video = self._document.video
        if video is not None and self._needs_drafts(video):
            is_waiting = any(
                isinstance(task, DraftTask) and not task.is_suggestion and task.video.id == video.id
                for task in self._jobs.waiting
            )
            if is_waiting or video.id not in self._attempted_ids:
                self._jobs.add_first(self._new_task(video))
        self.draft_next_video()

    def set_model(self, model: ModelSelection) -> None:
        """Draft with another model. The running job is finished by the model that began it."""
        self.model = model
        self.model_changed.emit()
        self._reset()
        self._jobs.waiting.clear()
        self._jobs.device = None  # the new model may run elsewhere, such as on a server
        self._jobs.changed.emit()
        self.schedule()

    def redraft(self, tasks: list[DraftTask]) -> None:
        """Queue tasks in the order in which their videos will be reviewed."""
        videos = list(self._video_queue.upcoming())
        if self._document.video is not None:
            videos.insert(0, self._document.video)
        positions = {video.id: position for position, video in enumerate(videos)}
        self._jobs.add_all(sorted(tasks, key=lambda t: positions.get(t.video.id, len(positions))))

    def draft(self) -> None:
        """Draft the shown video now. A draft that was changed stays, and gets a suggestion."""
        document, video = self._document, self._document.video
        if video is None or not document.save_typing() or document.annotations is None:
            return
        if not document.require_not_blind():
            return
        self._replace_undecided(video, self.detail)
        spans = touched_draft_spans(document.annotations, document.annotator)
        if spans:
            self._jobs.add(RecaptionTask(document.project_settings, video, self.model, spans))
            drafts = pluralize(len(spans), "draft")
            document.announced.emit(
                f"Keeping the {drafts} that you changed. New words for those come as suggestions"
            )

    def draft_all(self) -> None:
        """Queue every video that has no drafts, with the listed ones first."""
        document = self._document
        self._note_request()
        if not document.require_summaries():
            return
        for video_id in dict.fromkeys([*self._video_queue.ids, *document.videos]):
            if document.summaries[video_id].needs_drafts and video_id not in document.missing_ids:
                self._jobs.add(self._new_task(document.videos[video_id]))
        if not self._jobs.pending_drafts:
            document.announced.emit("Every video has been drafted")

    def set_detail(self, detail: int) -> None:
        """Draft the shown video at another granularity, without repeating decided events."""
        document = self._document
        if document.video is None or abs(detail) > MAX_DETAIL or detail == self.detail:
            return
        if not document.require_not_blind():
            return
        self._replace_undecided(document.video, detail)
        name = DETAIL_LABELS[detail + MAX_DETAIL].lower()
        document.announced.emit(f"Redrafting the undecided events at the {name} granularity")

    def draft_undecided(self) -> None:
        """Draft the shown video with the project's settings, without repeating decided events."""
        if self._document.video is not None and self._document.require_not_blind():
            self._replace_undecided(self._document.video, self.detail)
            self._document.announced.emit("Replacing the undecided drafts")

    def suggest(self) -> None:
        """Ask for captions of the selected event that differ from those it has been offered."""
        document = self._document
        video, event = document.video, document.selected
        if video is None or event is None or not document.require_not_blind():
            return
        captions = [event.text]
        if event.draft is not None:
            captions.append(event.draft.text)
        captions += [suggestion.text for suggestion in document.suggestions]
        known = tuple(dict.fromkeys(filter(None, captions)))
        settings = document.project_settings
        task = DraftTask.for_suggestions(
            settings, video, self.model, event.span, known, event.track
        )
        self._jobs.add_first(task)

    def draft_fields(self) -> None:
        """Ask for the values that the shown video's events lack, the selected ones' first."""
        document = self._document
        if not document.save_typing() or document.annotations is None:
            return
        if not document.require_not_blind():
            return
        settings = replace(document.project_settings, schema=document.schema)
        events = [*document.selected_events, *document.track_events, *document.events]
        task = plan_missing_fields(settings, document.annotations, self.model, events)
        if task is None:
            document.announced.emit("No field that the model can draft is empty in this video")
        else:
            self._jobs.add_first(task)

    def draft_next_video(self) -> None:
        """If the model is idle, start on the first of the coming videos that has no drafts."""
        if self._jobs.current is not None or not self.gate.is_open:
            return
        for video in islice(self._video_queue.upcoming(), _VIDEOS_AHEAD):
            if self._needs_drafts(video) and video.id not in self._attempted_ids:
                self._jobs.add(self._new_task(video))
                return

    def _note_request(self) -> None:
        """Let automatic drafting go on, now that the user has asked for drafts."""
        self._has_been_asked = True
        self.gate.resume(PauseReason.DRAFTING_STOPPED)

    def _replace_undecided(self, video: Video, detail: int) -> None:
        self._note_request()
        annotations = self._document.annotations
        touched = touched_spans(annotations, self._document.annotator) if annotations else ()
        self._jobs.add_first(self._new_task(video, detail, touched))

    def _new_task(
        self, video: Video, detail: int = 0, decided_spans: tuple[Span, ...] = ()
    ) -> DraftTask:
        self._attempted_ids.add(video.id)
        settings = self._document.project_settings
        return DraftTask(
            settings, video, self.model, granularity=detail, decided_spans=decided_spans
        )

    def _needs_drafts(self, video: Video) -> bool:
        """Whether the video should be drafted without the user's asking."""
        return (
            self._draft_ahead.isChecked()
            and not self.gate.is_paused_for(PauseReason.DRAFTING_STOPPED)
            and video.id not in self._document.missing_ids
            and self._document.summaries[video.id].needs_drafts
            and self.held_back_action is None
        )

    def _show_drafts(self, video_id: str) -> None:
        self._document.update_video(self._document.videos[video_id])

    def _reset(self) -> None:
        self.gate.resume(PauseReason.DRAFTING_STOPPED)
        self._attempted_ids.clear()
        self._has_been_asked = False
