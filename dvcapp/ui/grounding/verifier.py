"""Verifying captions in the background, and passing the results on to the window."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import Event, Video
from dvcapp.core.jobs import Failed, JobOutcome, Reply, VerifyJob
from dvcapp.core.support import CaptionKey, CaptionSupport
from dvcapp.core.text import pluralize
from dvcapp.grounding.support import load_supports
from dvcapp.store.project import Project
from dvcapp.ui.grounding.scheduler import GroundingScheduler
from dvcapp.ui.inference.job_queue import AuxiliaryTask
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows.grounding.verifying import captions_to_verify, kept_captions, most_doubtful

_EDIT_DELAY_MS = 400  # edits that follow each other this closely are verified together


class VerifyController(QObject):
    """Verifies the videos that the user asks for, and from then on each change to their captions.

    Results from earlier days, and from `dvcapp verify`, come from the cache and need no model.
    """

    changed = Signal()  # `supports`
    shown_video_verified = Signal()
    all_verified = Signal()  # the videos that were asked for together are done

    def __init__(
        self,
        document: Document,
        video_queue: VideoQueue,
        scheduler: GroundingScheduler,
        verify_always: QAction,
    ) -> None:
        super().__init__(document)
        self._document = document
        self._video_queue = video_queue
        self._scheduler = scheduler
        self._verify_always = verify_always
        self.supports: dict[CaptionKey, CaptionSupport] = {}  # of the shown video
        self._shown_video: Video | None = None
        self._shown_events: Sequence[Event] = ()
        self._followed_ids: set[str] = set()  # the videos that the user has asked for
        self._failed_ids: set[str] = set()
        self._is_stopped = False  # nothing is verified unasked after a cancellation
        self._awaits_report = False
        self._has_verified_others = False
        self._edit_timer = QTimer(self, interval=_EDIT_DELAY_MS, singleShot=True)
        self._edit_timer.timeout.connect(self._follow_shown_video)
        self._cache_reader = GeneratorWorker(self)
        self._cache_reader.yielded.connect(self._show_cached_doubts)
        document.project_changed.connect(self._reset)
        document.reloaded.connect(self._read_cached_doubts)
        document.summaries_loaded.connect(self._read_cached_doubts)
        document.events_changed.connect(self._on_events_changed)
        scheduler.changed.connect(self._report_when_done)
        scheduler.stopped.connect(self._stop)
        verify_always.toggled.connect(self._restart)

    @property
    def selected_support(self) -> CaptionSupport | None:
        """The result for the selected event, as it is now."""
        event = self._document.selected
        return None if event is None else self.supports.get((event.span, event.text))

    def verify_shown_video(self) -> None:
        if self._document.video is not None and self._document.save_typing():
            self._verify([self._document.video.id])

    def verify_all(self) -> None:
        """Verify every video that has a file, with the listed ones first."""
        if self._document.save_typing() and self._document.require_summaries():
            self._verify(list(dict.fromkeys([*self._video_queue.ids, *self._document.videos])))

    def move_to_better_span(self) -> None:
        """Give the selected event the span that is offered for it.

        A draft is accepted there. Left undecided, it would get new words for its new span.
        """
        result = self.selected_support if self._document.save_typing() else None
        if result is None or result.better_span is None:
            return
        span = result.better_span
        self._document.edit_selected(
            "Move to the better span", lambda event: replace(edits.accept(event), span=span)
        )

    def follow(self, video_id: str) -> None:
        """Call this when a video's captions have changed. It is verified if the user wants that."""
        is_wanted = video_id in self._followed_ids or self._verify_always.isChecked()
        if is_wanted and not self._is_stopped and video_id not in self._failed_ids:
            self._scheduler.request("verify", video_id, partial(self._new_task, video_id))

    def close(self) -> None:
        self._edit_timer.stop()
        self._cache_reader.close()

    def _verify(self, video_ids: list[str]) -> None:
        video_ids = [key for key in video_ids if key not in self._document.missing_ids]
        if not video_ids:
            self._document.announced.emit("Nothing can be verified without the video's file")
            return
        self._is_stopped = False
        self._awaits_report = True
        self._followed_ids.update(video_ids)
        self._failed_ids.difference_update(video_ids)
        for video_id in video_ids:
            self.follow(video_id)
        self._document.announced.emit("Verifying captions. You can keep working")

    def _follow_shown_video(self) -> None:
        video = self._document.video
        if video is not None and captions_to_verify(self._all_events(video), video, self.supports):
            self.follow(video.id)

    def _new_task(self, video_id: str) -> AuxiliaryTask | None:
        video = self._document.videos.get(video_id)
        if video is None or video.path is None or video_id in self._document.missing_ids:
            return None
        known = load_supports(video.fingerprint)
        if self._is_shown(video):
            known |= self.supports
        captions = captions_to_verify(self._all_events(video), video, known)
        if not captions:
            self._finish_video(video, known)
            return None
        job = VerifyJob(video.path, self._scheduler.runtime, captions)
        return AuxiliaryTask(job, partial(self._on_reply, video, known), video)

    def _all_events(self, video: Video) -> list[Event]:
        """Return the user's events, and those of other annotators that the checks look at."""
        document = self._document
        annotations = document.annotations
        if not self._is_shown(video):
            loaded = document.read(lambda project: project.load_annotations(video))
            annotations = loaded[0] if loaded else None
        if annotations is None:
            return []
        kept = [caption.event for caption in kept_captions(annotations, None)]
        return [*annotations.events_of(document.annotator), *kept]

    def _on_reply(
        self, video: Video, known: dict[CaptionKey, CaptionSupport], reply: Reply
    ) -> None:
        if isinstance(reply, CaptionSupport):
            known[reply.key] = reply
            if self._is_shown(video):
                self.supports[reply.key] = reply
                self.changed.emit()
        elif isinstance(reply, JobOutcome):
            if isinstance(reply, Failed):
                self._failed_ids.add(video.id)
            self._finish_video(video, known)

    def _finish_video(self, video: Video, known: dict[CaptionKey, CaptionSupport]) -> None:
        document = self._document
        if self._is_shown(video):
            self.supports |= known
            self._set_doubt(video, most_doubtful(document.events, self.supports))
            self.changed.emit()
            self.shown_video_verified.emit()
        elif known:
            self._has_verified_others = True
            events = document.read(lambda p: p.load_events(video.id, document.annotator))
            self._set_doubt(video, most_doubtful(events or (), known))

    def _report_when_done(self) -> None:
        if not (self._awaits_report or self._has_verified_others):
            return
        if self._scheduler.pending_count("verify"):
            return
        if self._awaits_report:
            self._document.announced.emit(self._summary())
            self._video_queue.sort_doubtful_again()
        if self._has_verified_others:
            self.all_verified.emit()
        self._awaits_report = self._has_verified_others = False

    def _summary(self) -> str:
        if self._has_verified_others:
            videos = pluralize(len(self._video_queue.doubts), "video")
            return f"Verified. Unreviewed captions are doubtful in {videos}; the checks list all"
        results = [self.supports.get((event.span, event.text)) for event in self._document.events]
        verified = [result for result in results if result is not None]
        doubtful_count = sum(result.doubt is not None for result in verified)
        return f"Verified {pluralize(len(verified), 'caption')}: {doubtful_count:,} doubtful"

    def _on_events_changed(self) -> None:
        video, events = self._document.video, self._document.events
        if events is self._shown_events:
            return  # only the selection has changed
        self._shown_events = events
        if video != self._shown_video:
            self._shown_video = video
            self.supports = load_supports(video.fingerprint) if video else {}
            self.changed.emit()
        if video is None:
            return
        if self.supports:
            self._set_doubt(video, most_doubtful(events, self.supports))
        if video.id in self._followed_ids or self._verify_always.isChecked():
            self._edit_timer.start()

    def _set_doubt(self, video: Video, doubt: CaptionSupport | None) -> None:
        doubts = self._video_queue.doubts
        if doubts.get(video.id) == doubt:
            return
        if doubt is None:
            del doubts[video.id]
        else:
            doubts[video.id] = doubt
        self._video_queue.changed.emit()

    def _read_cached_doubts(self) -> None:
        document = self._document
        self._cache_reader.cancel()
        if document.project is not None and document.summaries.is_complete:
            videos = list(document.videos.values())
            self._cache_reader.start(
                _read_doubts(document.project.path, videos, document.annotator)
            )

    def _show_cached_doubts(self, doubts: dict[str, CaptionSupport]) -> None:
        if doubts != self._video_queue.doubts:
            self._video_queue.doubts = doubts
            self._video_queue.sort_doubtful_again()

    def _is_shown(self, video: Video) -> bool:
        return self._document.video is not None and self._document.video.id == video.id

    def _stop(self) -> None:
        self._is_stopped = True
        self._awaits_report = False

    def _restart(self, is_on: bool) -> None:
        if is_on:
            self._is_stopped = False
            self._follow_shown_video()

    def _reset(self) -> None:
        self._followed_ids.clear()
        self._failed_ids.clear()
        self._is_stopped = self._awaits_report = self._has_verified_others = False
        self._video_queue.doubts = {}
        self._read_cached_doubts()


def _read_doubts(
    path: Path, videos: Sequence[Video], annotator: str
) -> Iterator[dict[str, CaptionSupport] | None]:
    """Yield each video's most doubtful caption. If none was verified, the project is not read."""
    supports_by_id = {}
    for video in videos:
        if supports := load_supports(video.fingerprint):
            supports_by_id[video.id] = supports
        yield None
    doubts = {}
    if supports_by_id:
        with Project(path) as project:
            verified = [video for video in videos if video.id in supports_by_id]
            for each in project.iter_annotations(verified, [annotator], traces=False):
                if doubt := most_doubtful(each.events_of(annotator), supports_by_id[each.video.id]):
                    doubts[each.video.id] = doubt
                yield None
    yield doubts
