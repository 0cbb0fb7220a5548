"""The open project as the window sees it: its videos, and one video's events and selection."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.events import current_events, suggestions_for
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import (
    Draft,
    Event,
    EventStatus,
    Revision,
    Run,
    Video,
    VideoDecision,
    normalize_whitespace,
)
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.quality.review_progress import (
    PROGRESS_NOT_LOADED,
    ReviewProgress,
    summarise_review,
)
from dvcapp.core.splits import distinct_splits
from dvcapp.store.history import HistoryEntry, UndoableEdit
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled
from dvcapp.system.paths import login_name
from dvcapp.ui.project.writer import LOCK_WAIT_S, PendingEdit, ProjectWriter
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.workflows.videos import is_missing

_READ_AT_ONCE = 1000  # videos; with more, the window shows first and their summaries follow
_HEAD_START_S = 0.4  # since that reading would hold up the first paint


class Document(QObject):
    """The one write path for edits. Each is on the disk before any signal shows it.

    One that cannot be saved waits. It goes before the next, which would otherwise overwrite it.
    """

    project_changed = Signal()
    reloaded = Signal()  # any of the project may have changed, or whose work is shown
    summaries_loaded = Signal()  # no summary is `PROGRESS_NOT_LOADED` any longer
    videos_changed = Signal()  # `videos`, `load_review_progress` or `missing_ids`
    video_changed = Signal()
    events_changed = Signal()  # also when only the selection has changed
    undo_target_selected = Signal()  # undo or redo has selected the event that it changed
    typing_changed = Signal()
    announced = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject, annotator: str | None) -> None:
        super().__init__(parent)
        self._named_annotator = annotator
        self.annotator = ""
        self.annotators: list[
            str
        ] = []  # who had worked on any video when the project was last read
        self.project: Project | None = None
        self.project_settings = ProjectSettings()
        self.videos: dict[str, Video] = {}  # by id, as are the next two
        self.summaries: dict[str, ReviewProgress] = {}
        self.missing_ids: set[str] = set()
        self.video: Video | None = None
        self.runs: list[Run] = []
        self.events: list[Event] = []
        self.events_of_others: dict[str, list[Event]] = {}  # the other annotators' events, by name
        self.selected: Event | None = None
        self.typed_caption: str | None = (
            None  # the selected event's caption, while it is being typed
        )
        self.typed_note: str | None = None  # and its flag's note
        self.version = 0  # of the project when it was last read
        self.next_undo: UndoableEdit | None = None
        self.next_redo: UndoableEdit | None = None
        self.writer = ProjectWriter(self)
        self.writer.announced.connect(self.announced)
        self._summarising = GeneratorWorker(self)
        self._summarising.yielded.connect(self._take_summaries)
        self._summarising.failed.connect(self.failed)

    @property
    def splits(self) -> tuple[str, ...]:
        return distinct_splits(split for video in self.videos.values() for split in video.splits)

    @property
    def duration_us(self) -> int:
        """Of the shown video or, where that is unknown, as far as anyone's events go."""
        if self.video is None or self.video.duration_us:
            return self.video.duration_us if self.video else 0
        events = (
            event for lane in (self.events, *self.events_of_others.values()) for event in lane
        )
        return max((max(e.span.start_us, e.span.end_us) for e in events), default=0)

    @property
    def suggestions(self) -> list[Draft]:
        return suggestions_for(self.selected, self.runs) if self.selected else []

    def selected_history(self) -> list[HistoryEntry]:
        if self.project is None or self.video is None or self.selected is None:
            return []
        return self.project.history.event_history(self.video.id, self.annotator, self.selected)

    def open(self, project: Project | None) -> None:
        """Take over a project, and close the last one. Call `save_all` first."""
        self._read(project, self._named_annotator)
        if self.project is not None:
            self.project.close()
        self.project = project
        self.typed_caption = self.typed_note = self.video = None
        self.writer.clear()
        self.project_changed.emit()
        self.show_video(None)

    def refresh(self, annotator: str | None = None) -> bool:
        """Read the whole project again, perhaps to work as someone else."""
        if self.project is None or not self.save_typing():
            return False
        shown = self.video
        self._read(self.project, annotator or self.annotator)
        self.video = self.videos.get(shown.id) if shown else None
        self.reloaded.emit()
        if self.video is None:
            self.show_video(next(iter(self.videos.values()), None))
        else:
            self.events_of_others = self._others_of(self.video)
            self.update_video(self.video)
        return True

    def update_video(self, video: Video) -> None:
        """Take note of a video that was added or relinked, or whose drafts have changed."""
        if self.project is None:
            return
        self.videos[video.id] = video
        (self.missing_ids.add if is_missing(video) else self.missing_ids.discard)(video.id)
        if self.video is not None and self.video.id == video.id:
            self.video, self.runs = video, self.project.runs.for_video(video.id)
            self._reload()
        else:
            self.summaries |= self.project.load_review_progress([video], self.annotator)
            self.videos_changed.emit()

    def show_video(self, video: Video | None, select: Sequence[str] = ()) -> None:
        if self.save_typing():
            self.runs = self.project.runs.for_video(video.id) if self.project and video else []
            self.events_of_others = self._others_of(video)
            self.video, self.events, self.selected = video, [], None
            self._reload(select)
            self.video_changed.emit()
        else:
            self.videos_changed.emit()  # the list has moved on, and must go back

    def select(self, event_id: str) -> None:
        if self.save_typing():
            self.selected = next((e for e in self.events if e.id == event_id), self.selected)
        self.events_changed.emit()

    @property
    def is_typing(self) -> bool:
        return self.selected is not None and (self.typed_caption, self.typed_note) != (None, None)

    def type_caption(self, text: str) -> None:
        self.typed_caption = (
            text if self.selected and normalize_whitespace(text) != self.selected.text else None
        )
        self.typing_changed.emit()

    def type_note(self, text: str) -> None:
        flag = self.selected.flag if self.selected else None
        self.typed_note = text if flag not in (None, normalize_whitespace(text)) else None
        self.typing_changed.emit()

    def save_typing(self) -> bool:
        """Save what is being typed. If that fails it is kept, and the selection must stay."""
        return not self.is_typing or self.save_all()

    def save_all(self) -> bool:
        """Save the edit that waits and what is being typed, and return whether both are saved."""
        if not self.retry():
            return False
        if (event := self.selected) is None or not self.is_typing:
            self.writer.clear()
            return True
        if self.typed_note is not None:
            event = replace(event, flag=normalize_whitespace(self.typed_note))
        if self.typed_caption is None:
            edit = self._edit("Edit note", [edits.flag(event, event.flag)])
        else:
            edit = self._edit("Edit caption", [edits.reword(event, self.typed_caption)])
        if saved := self.writer.write(self.project, edit):
            self.typed_caption = self.typed_note = None
            self.typing_changed.emit()
            self._show(edit)
        return saved

    def retry(self, wait_s: float = LOCK_WAIT_S) -> bool:
        """Save the edit that waits, if there is one."""
        if (edit := self.writer.pending) and self.writer.write(self.project, edit, wait_s):
            self._show(edit)
        return self.writer.pending is None

    def save_into(self, copy: Project) -> bool:
        """Save all that is unsaved in a copy of the project, which should be opened next."""
        own, self.project = self.project, copy
        try:
            return self.save_all()
        finally:
            self.project = own

    def discard(self) -> None:
        self.typed_caption = self.typed_note = None
        self.writer.clear()
        self.typing_changed.emit()
        self.events_changed.emit()

    def edit_selected(self, label: str, make: Callable[[Event], Revision | list[Revision]]) -> bool:
        """Apply an edit to the selected event, and return whether it was saved."""
        place = self._place  # the edit that waits may be this event's split
        if not self._make_way(label) or self.selected is None or self._place != place:
            return False
        made = make(self.selected)
        return self._act(self._edit(label, made if isinstance(made, list) else [made]))

    def add_event(self, revision: Revision) -> bool:
        label = "Add event"
        return self._make_way(label) and self._act(self._edit(label, [revision]))

    def edit_videos(self, label: str, revisions: Sequence[tuple[str, Revision]]) -> bool:
        """Save revisions of any videos, each with its video's id, as one edit."""
        edit = PendingEdit(label, self.annotator, self._place, revisions)
        return self._make_way(label) and self._act(edit)

    def decide_video(self, label: str, verdict: VideoDecision) -> bool:
        if not self._make_way(label) or self.video is None:
            return False
        verdicts = [(self.video.id, verdict)]
        return self._act(PendingEdit(label, self.annotator, self._place, (), verdicts))

    def undo(self) -> None:
        if self.project is not None:
            self._step("Undone", self.project.history.undo)

    def redo(self) -> None:
        if self.project is not None:
            self._step("Redone", self.project.history.redo)

    @property
    def _place(self) -> object:
        return self.video and self.video.id, self.selected and self.selected.id

    def _edit(self, label: str, revisions: list[Revision]) -> PendingEdit:
        own = [(self.video.id, revision) for revision in revisions] if self.video else []
        return PendingEdit(
            label, self.annotator, self._place, own, select_ids=[revisions[0].event_id]
        )

    def _make_way(self, label: str) -> bool:
        """To repeat the action that failed is to try it again, and not to do it twice."""
        last = self.writer.pending
        if last and (last.label, last.selection) == (label, self._place) and not self.is_typing:
            return True
        return self.save_all()

    def _act(self, edit: PendingEdit) -> bool:
        self.writer.pending = edit
        if not (saved := self.retry()):
            self.events_changed.emit()  # put back what was dragged
        return saved

    def _show(self, edit: PendingEdit) -> None:
        shown = {self.video.id} if self.video else set()
        if others := {video_id for video_id, _ in (*edit.revisions, *edit.verdicts)} - shown:
            self._summarise(others)
        self._reload(
            edit.select_ids if edit.selection == self._place and not self.is_typing else ()
        )

    def _reload(self, select: Sequence[str] = ()) -> None:
        """Read the shown video's edits again, and select the first of `select` that is there."""
        project, video, name = self.project, self.video, self.annotator
        events: list[Event] = []
        self.next_undo = self.next_redo = None
        if project is not None and video is not None:
            events = current_events(self.runs, project.history.revisions(video.id, name))
            verdict = project.history.decisions_by_video(name, video.id).get(video.id)
            self.summaries[video.id] = summarise_review(
                video, self.runs, events, verdict, blind=video.id in self.project_settings.blind
            )
            self.next_undo = project.history.next_undo(name)
            self.next_redo = project.history.next_redo(name)
        by_id, last = {event.id: event for event in events}, self.selected
        found = next((by_id[key] for key in (*select, last and last.id) if key in by_id), None)
        if found is None and last is not None and self.is_typing:
            # A new run has replaced the draft that is being corrected. It stays until it is saved.
            found = last
            events = sorted([*events, last], key=lambda event: event.span)
        self.events, self.selected = events, found or _successor(last, events)
        self.events_changed.emit()
        self.videos_changed.emit()

    def _read(self, project: Project | None, annotator: str | None) -> None:
        """Change nothing unless all of it can be read."""
        with gc_disabled():
            version = project.database.data_version() if project else 0
            videos = project.videos.all() if project else []
            people, terms = (
                (project.history.annotators(), project.settings)
                if project
                else ([], ProjectSettings())
            )
            annotator = annotator or terms.annotator or _likeliest(project, people)
            self.summaries = (
                project.load_review_progress(videos, annotator)
                if project and len(videos) <= _READ_AT_ONCE
                else dict.fromkeys((video.id for video in videos), PROGRESS_NOT_LOADED)
            )
        (self._summarising.cancel if project else self._summarising.close)()
        if project and len(videos) > _READ_AT_ONCE:
            self._summarising.start(_summaries(project.path, videos, annotator))
        self.annotator, self.annotators, self.project_settings, self.version = (
            annotator,
            people,
            terms,
            version,
        )
        self.videos = {video.id: video for video in videos}
        self.missing_ids = {video.id for video in videos if is_missing(video)}

    def _take_summaries(self, found: dict[str, ReviewProgress]) -> None:
        self.summaries |= {
            key: s for key, s in found.items() if self.summaries[key] is PROGRESS_NOT_LOADED
        }
        self.summaries_loaded.emit()

    def _others_of(self, video: Video | None) -> dict[str, list[Event]]:
        names = [name for name in self.annotators if name != self.annotator]
        if self.project is None or video is None or not names:
            return {}
        [work] = self.project.load_annotations(video, names)
        return {
            n: [e for e in lane if e.status is not EventStatus.DRAFT]
            for n, lane in work.events_by_annotator.items()
        }

    def _summarise(self, video_ids: set[str]) -> None:
        if self.project is not None:
            videos = [self.videos[key] for key in video_ids if key in self.videos]
            self.summaries |= self.project.load_review_progress(videos, self.annotator)

    def _step(self, verb: str, step: Callable[[str], UndoableEdit | None]) -> None:
        if self.project is None or not self.save_all():
            return
        with self.project.database.busy_timeout(LOCK_WAIT_S):
            if (change := step(self.annotator)) is None:
                return
        if not change.video_ids or not self.videos.keys() >= set(change.video_ids):
            self.refresh()  # it was an import or a merge, or another program has added the video
        if not change.video_ids:
            self.announced.emit(f"{verb}: {change.label[0].lower()}{change.label[1:]}")
            return
        self._summarise(set(change.video_ids))
        if self.video is not None and self.video.id in change.video_ids:
            self._reload(change.event_ids)
        else:
            self.show_video(self.videos[change.video_ids[0]], change.event_ids)
        where = self.video.name if self.video else ""
        if self.selected is not None and self.selected.id in change.event_ids:
            where += f" at {self.selected.span}"
            self.undo_target_selected.emit()
        if len(change.video_ids) > 1:
            where = f"{len(change.video_ids)} videos"
        self.announced.emit(f"{verb}: {change.label[0].lower()}{change.label[1:]}, in {where}")


def _summaries(
    path: Path, videos: list[Video], name: str
) -> Iterator[dict[str, ReviewProgress] | None]:
    time.sleep(_HEAD_START_S)
    yield None
    with gc_disabled(), Project(path) as project:
        found = project.load_review_progress(videos, name)
    yield found


def _successor(last: Event | None, events: Sequence[Event]) -> Event | None:
    """Return the event most like one that has gone or, at first, the first undecided one."""
    if last is None:
        return min(events, key=lambda event: event.status is not EventStatus.DRAFT, default=None)
    start_us = last.span.start_us
    return min(
        events,
        key=lambda e: (-e.span.iou(last.span), abs(e.span.start_us - start_us)),
        default=None,
    )


def _likeliest(project: Project | None, people: Sequence[str]) -> str:
    """A project moved to a machine with another login name must still show its edits.

    But a lead who has merged returns must not find themself editing in someone else's name.
    """
    login = login_name()
    if project is None or not people or login in people:
        return login
    if CONSENSUS in people:
        return CONSENSUS
    return login if project.history.leads() else people[0]
