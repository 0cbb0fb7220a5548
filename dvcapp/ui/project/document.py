"""The open project as the window sees it: its videos, and one video's events and selection."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation.events import suggested_fields, suggestions_for
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import (
    Draft,
    Event,
    Fields,
    Revision,
    Run,
    Video,
    VideoDecision,
)
from dvcapp.core.annotation.schema import Schema, Track
from dvcapp.core.annotation.track_rules import broken_rule
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.errors import UserError
from dvcapp.core.splits import distinct_splits
from dvcapp.store.history import HistoryEntry, UndoableEdit
from dvcapp.store.project import Project
from dvcapp.store.videos import VideoCatalog
from dvcapp.system.paths import login_name
from dvcapp.ui.project import snapshots
from dvcapp.ui.project.edit_queue import EditQueue
from dvcapp.ui.project.pending_edits import HistoryStep
from dvcapp.ui.project.reader import ProjectReader
from dvcapp.ui.project.recent_states import RecentStates
from dvcapp.ui.project.selection import EventSelection, SelectionCommand
from dvcapp.ui.project.snapshots import ProjectSnapshot
from dvcapp.ui.project.summaries.loader import SummaryLoader
from dvcapp.ui.project.summaries.table import SummaryTable, read_summaries
from dvcapp.ui.project.typed_text import TypedText
from dvcapp.ui.project.writer import ProjectWriter, WriteKind, WriteRequest
from dvcapp.workflows import editing
from dvcapp.workflows.editing import Edit

ResultT = TypeVar("ResultT")

_SHOW_VIDEO = "show video"  # the purpose of a postponed step


class Document(QObject):
    """Holds what the widgets show, and passes every change to the `ProjectWriter`.

    The events on screen are the saved ones with the pending edits applied, so work goes on while
    the project is locked. An edit is announced as saved only after its commit.
    """

    project_changed = Signal()
    reloaded = Signal()  # any part of the project may have changed, or whose work is shown
    summaries_loaded = Signal()  # no summary is `PROGRESS_NOT_LOADED` any longer
    settings_changed = Signal()
    videos_changed = Signal()  # `videos`, `summaries` or `missing_ids`
    video_changed = Signal()
    events_changed = Signal()  # also when only the selection has changed
    undo_target_selected = Signal()  # undo or redo has selected the event that it changed
    other_videos_undone = Signal()  # undo or redo has changed videos that are not shown
    announced = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject, annotator: str | None) -> None:
        super().__init__(parent)
        self._named_annotator = annotator
        self.project: Project | None = None  # only for reading
        self.project_settings = ProjectSettings()
        self.data_version = 0  # of the project when it was last read whole
        self.annotator = ""
        self.annotators: list[str] = []  # everyone who has worked on any video
        self.videos = VideoCatalog()
        self.summaries = SummaryTable(self.videos)

        self.video: Video | None = None
        self.annotations: VideoAnnotations | None = None  # of `video`, with the pending edits
        self.events: list[Event] = []
        self.tracks: list[Track] = list(self.schema.tracks)  # and any other that `events` are on
        self._events_by_track: dict[str, list[Event]] = {}
        self.events_of_others: dict[str, list[Event]] = {}  # by annotator
        self.selection = EventSelection()
        self.typed = TypedText(self, self.selection)

        self.writer = ProjectWriter(self)
        self.reader = ProjectReader(self)
        self._edits = EditQueue(self, self.writer)
        self._edits.saved.connect(self._on_edit_saved)
        self._edits.failed.connect(self._on_edit_failed)
        self._edits.announced.connect(self.announced)
        self.pending = self._edits.pending
        self._saved_annotations: VideoAnnotations | None = None
        self._recent_states = RecentStates()  # of `_saved_annotations`
        self.summary_loader = SummaryLoader(self)
        self.summary_loader.finished.connect(self.summaries_loaded)
        self.summary_loader.failed.connect(self.failed)

    @property
    def selected(self) -> Event | None:
        """The event that the editor shows. Others may be selected with it."""
        return self.selection.current

    @property
    def selected_events(self) -> list[Event]:
        """Every selected event, starting with `selected`."""
        return [self.selected, *self.selection.others] if self.selected else []

    @property
    def schema(self) -> Schema:
        """The schema under whose names the shown events were read."""
        return self.annotations.schema if self.annotations else self.project_settings.schema

    @property
    def track(self) -> Track:
        """The current track, which the selected events are on and new events go to."""
        return self.schema.track(self.selection.track)

    @property
    def track_events(self) -> list[Event]:
        """The events of the current track."""
        return self._events_by_track.get(self.selection.track, [])

    @property
    def suggested_fields(self) -> Fields:
        """The values that the model has drafted for the selected event's empty fields."""
        return self.suggested_fields_of(self.selected) if self.selected else {}

    @property
    def runs(self) -> Sequence[Run]:
        return self._saved_annotations.runs if self._saved_annotations else ()

    @property
    def is_blind(self) -> bool:
        """Whether the shown video was assigned to be captioned without drafts."""
        return self.video is not None and self.video.id in self.project_settings.blind

    @property
    def missing_ids(self) -> set[str]:
        """The videos that are known to lack their file."""
        return self.summaries.missing_ids

    @property
    def splits(self) -> tuple[str, ...]:
        return distinct_splits(self.videos.split_names())

    @property
    def duration_us(self) -> int:
        """The shown video's duration or, if that is unknown, the last time in anyone's events."""
        if self.video is None:
            return 0
        if self.video.duration_us:
            return self.video.duration_us
        event_lists = self.events, *self.events_of_others.values()
        spans = (event.span for events in event_lists for event in events)
        return max((max(span.start_us, span.end_us) for span in spans), default=0)

    @property
    def suggestions(self) -> list[Draft]:
        return suggestions_for(self.selected, self.runs) if self.selected else []

    @property
    def next_undo(self) -> UndoableEdit | Edit | None:
        return self._edits.next_undo

    @property
    def next_redo(self) -> UndoableEdit | Edit | None:
        return self._edits.next_redo

    def suggested_fields_of(self, event: Event) -> Fields:
        """Return the drafted values for an event's empty fields, unless they were declined."""
        fields = self.schema.track(event.track).fields
        lacking = [field.name for field in fields if field.name not in event.fields]
        if self.annotations is None or not lacking:
            return {}
        revisions = self.annotations.revisions.get(self.annotator, ())
        values = suggested_fields(event, self.runs, revisions)
        return {name: values[name] for name in lacking if name in values}

    # Reading

    def read(self, read: Callable[[Project], ResultT]) -> ResultT | None:
        """Return what `read` finds in the project, or None if none is open or it is locked."""
        if self.project is None:
            return None
        return self.reader.try_read(self.project, read)

    def require_summaries(self) -> bool:
        """Return whether every video's summary and file have been looked at. If not, say so."""
        if not self.summaries.is_complete:
            self.announced.emit("The project is still being read. Try again in a moment")
        return self.summaries.is_complete

    def require_not_blind(self) -> bool:
        """Return whether the model may write about the shown video. If not, say so."""
        if self.is_blind:
            self.announced.emit("This video is to be captioned without drafts from the model")
        return not self.is_blind

    def selected_history(self) -> list[HistoryEntry]:
        video, event = self.video, self.selected
        if video is None or event is None:
            return []
        entries = self.read(lambda p: p.history.event_history(video.id, self.annotator, event))
        return entries or []

    def open(self, project: Project | None) -> None:
        """Take over a project, and close the last one. Call `save_all` first."""
        snapshot = snapshots.read_project(project, self._named_annotator) if project else None
        self.writer.close()
        self.pending.clear()
        self.reader.reset()
        if self.project is not None:
            self.project.close()
        self.project = project
        self._use_snapshot(snapshot)
        self.typed.clear()
        self.video = None
        self.project_changed.emit()
        self.show_video(None)

    def refresh(self, annotator: str | None = None) -> bool:
        """Read the whole project again, perhaps as another annotator, and return whether it was."""
        annotator = annotator or self.annotator
        is_switching = annotator != self.annotator
        if self.project is None or not self.save_typing():
            return False
        if is_switching and not self.save_all():
            return False
        snapshot = self.read(lambda project: snapshots.read_project(project, annotator))
        if snapshot is None:
            if is_switching:
                self.announced.emit("Another program has locked the project. Try again shortly")
            else:
                self._postpone_while_idle("refresh", self.refresh)
            return False
        self._use_snapshot(snapshot)
        self.video = self.videos.get(self.video.id) if self.video else None
        self.reloaded.emit()
        if self.video is None:
            self.show_video(next(iter(self.videos.values()), None))
        else:
            self.update_video(self.video)
        return True

    def refresh_after_typing(self) -> None:
        self._when_not_typing("refresh", self.refresh)

    def update_video(self, video: Video) -> None:
        """Take note of a video that was added or relinked, or whose drafts have changed."""
        if self.project is None:
            return
        self.videos.put(video)
        self.summaries.check_file(video)
        if self._is_shown(video.id):
            self.video = video
        self.reload_videos([video.id])

    def reload_videos(self, video_ids: Iterable[str], select: Sequence[str] = ()) -> None:
        """Read these videos again: the shown one whole, and the others' summaries."""
        videos = [self.videos[key] for key in video_ids if key in self.videos]
        unread = [video for video in videos if not self._is_shown(video.id)]
        is_shown_among = len(unread) < len(videos)
        if unread:
            summaries = self.read(lambda p: read_summaries(p, unread, self.annotator))
            if summaries is not None:
                self.summaries.put_batch(summaries, summaries.progress)
                unread = []
            self.videos_changed.emit()
        if is_shown_among and self.video is not None:
            if self._load_video(self.video):
                self._update_events(select)
            else:
                unread.append(self.video)
        if unread:
            retry = partial(self.reload_videos, [video.id for video in unread])
            self.reader.postpone(" ".join(video.id for video in unread), retry)

    def show_video(self, video: Video | None, select: Sequence[str] = ()) -> None:
        """Show a video, and select the first event of `select` that it has."""
        self.reader.cancel(_SHOW_VIDEO)
        if not self.save_typing():
            self.videos_changed.emit()  # the list has moved on, and must go back
            return
        if video is None:
            self._saved_annotations = None
            self._recent_states.clear()
            self._edits.use_saved_history(None, None)
            self.events_of_others = {}
        elif not self._load_video(video):
            self.announced.emit(f"{video.name} will open when the project's lock is released")
            self._postpone_while_idle(_SHOW_VIDEO, partial(self.show_video, video, select))
            self.videos_changed.emit()
            return
        if video is not None and not self.summaries.is_loaded(video.id):
            self.summaries.check_file(video)
        self.video = video
        self.selection.clear()
        self._update_events(select)
        self.video_changed.emit()

    def select(self, event_id: str, command: SelectionCommand = "replace") -> None:
        if self.save_typing():
            self.selection.select(self.events, event_id, command)
        self.events_changed.emit()

    def select_track(self, track: str, time_us: int) -> None:
        """Make a track current, and select its event that is nearest to a time."""
        if track != self.selection.track and self.save_typing():
            self.selection.select_track(self.events, track, time_us)
        self.events_changed.emit()

    def select_all(self) -> None:
        if self.save_typing():
            self.selection.select_all(self.events)
            self.events_changed.emit()

    # Typing

    @property
    def is_typing(self) -> bool:
        return self.selected is not None and not self.typed.is_empty

    def save_typing(self) -> bool:
        """Turn what is being typed into an edit. If that is refused, the selection must stay."""
        if self.selected is None or self.typed.is_empty:
            return True
        try:
            label, revisions = self.typed.to_revisions(self.selected, self.suggested_fields)
        except ValueError as error:
            self.announced.emit(f"Not saved: {error}. Correct it, or press Esc in that field")
            return False
        edit = self._edit_of_shown_video(label, revisions)
        if not self._check(edit):
            return False
        self.typed.clear()
        self._submit_edit(edit, select=edit.event_ids)
        self.typed.changed.emit()
        return True

    def cancel_typing(self) -> None:
        self.typed.clear()
        self.typed.changed.emit()
        self._update_events()

    # Editing. Each method returns whether the edit was taken, to be saved now or later.

    def edit_selected(self, label: str, make: Callable[[Event], Revision | list[Revision]]) -> bool:
        """Apply the revisions that `make` derives from the selected event."""
        if not self.save_typing() or self.selected is None:
            return False
        made = make(self.selected)
        return self.edit_events(label, made if isinstance(made, list) else [made])

    def edit_events(self, label: str, revisions: list[Revision], *, select: bool = True) -> bool:
        """Apply revisions of the shown video as one edit and, with `select`, go to the first."""
        rule = broken_rule(self.schema, self.events, revisions)
        if rule is not None:
            self.events_changed.emit()  # put back what was dragged
            self.announced.emit(f"Not changed: {rule}")
            return False
        edit = self._edit_of_shown_video(label, revisions)
        return self.apply(edit, select=edit.event_ids if select else ())

    def add_event(self, revision: Revision) -> bool:
        return self.edit_events("Add event", [revision])

    def edit_videos(self, label: str, revisions: Sequence[tuple[str, Revision]]) -> bool:
        """Apply revisions of any videos, each with its video's id, as one edit."""
        return self.apply(Edit(self.annotator, label, revisions))

    def decide_video(self, label: str, decision: VideoDecision) -> bool:
        if self.video is None:
            return False
        return self.apply(Edit(self.annotator, label, decisions=[(self.video.id, decision)]))

    def apply(self, edit: Edit, select: Sequence[str] = ()) -> bool:
        if not self.save_typing() or not self._check(edit):
            self.events_changed.emit()  # put back what was dragged
            return False
        self._submit_edit(edit, select)
        return True

    def submit_history_step(
        self, step: HistoryStep, on_saved: Callable[[UndoableEdit | None], None]
    ) -> None:
        """Queue an undo or a redo. If it concerns a pending edit, it shows at once."""
        if self.project is not None:
            self._edits.submit_history_step(self.project.path, step, self.annotator, on_saved)
        if self.pending:
            self._update_events()

    def show_history_step(
        self, step: HistoryStep, edit: UndoableEdit, select: Sequence[str]
    ) -> bool:
        """Show a saved undo or redo without reading the video again, if that is possible."""
        annotations = self._recent_states.take_step(step, edit)
        if annotations is None:
            return False
        name = self.annotator
        history = self.read(lambda p: (p.history.next_undo(name), p.history.next_redo(name)))
        if history is None:
            self._recent_states.clear()
            return False
        self._saved_annotations = annotations
        self._edits.use_saved_history(*history)
        self._update_events(select)
        return True

    # Other changes, and saving

    def write(
        self,
        description: str,
        run: Callable[[Project], ResultT],
        on_saved: Callable[[ResultT], object],
        kind: WriteKind = WriteKind.ROUTINE,
        on_failed: Callable[[UserError], object] | None = None,
    ) -> None:
        """Queue a change to the open project. `run` is called in the writer's thread."""
        if self.project is not None:
            on_failed = on_failed or self.failed.emit
            request = WriteRequest(self.project.path, description, kind, run, on_saved, on_failed)
            self.writer.submit(request)

    def update_settings(
        self, changes: Mapping[str, object], on_saved: Callable[[], object] = lambda: None
    ) -> None:
        """Change fields of the project's settings. They take effect once they are saved."""

        def finish(settings: ProjectSettings) -> None:
            self.use_settings(settings)
            on_saved()

        self.write(
            "the project's settings", lambda p: editing.update_settings(p, **changes), finish
        )
        self.writer.wait_briefly()

    def use_settings(self, settings: ProjectSettings) -> None:
        """Take note of settings that have been saved."""
        self.project_settings = settings
        self.settings_changed.emit()

    def save_all(self) -> bool:
        """Save what is being typed and all that waits, and return whether everything is saved."""
        return self.save_typing() and self.writer.flush()

    def save_into(self, copy: Path) -> bool:
        """Save all that is unsaved in a copy of the project, which should be opened next."""
        if not self.save_typing():
            return False
        self.writer.redirect(copy.absolute())
        return self.writer.flush()

    def discard(self) -> None:
        """Drop what is being typed and all that waits to be saved."""
        self.typed.clear()
        self.writer.discard()
        in_effect, _ = self.pending.replay()
        self.pending.clear()
        self.typed.changed.emit()
        self._update_events()
        self.reload_videos({video_id for edit in in_effect for video_id in edit.video_ids})

    def _edit_of_shown_video(self, label: str, revisions: list[Revision]) -> Edit:
        if self.video is None:
            return Edit(self.annotator, label)
        return Edit(self.annotator, label, [(self.video.id, revision) for revision in revisions])

    def _check(self, edit: Edit) -> bool:
        if self.project is None:
            return False
        try:
            editing.check_edit(self.project.path, edit)
        except UserError as error:
            self.failed.emit(error)
            return False
        return True

    def _submit_edit(self, edit: Edit, select: Sequence[str]) -> None:
        self.reader.cancel(_SHOW_VIDEO)  # the user has gone on with this video instead
        if self.project is not None:
            self._edits.submit(self.project.path, edit)
        self._update_events(select)

    def _on_edit_saved(self, edit: Edit) -> None:
        if self._saved_annotations is not None:
            before = self._saved_annotations
            self._saved_annotations = editing.preview_edits(before, [edit])
            self._recent_states.add(edit, before, self._saved_annotations)
        self.reload_videos([key for key in edit.video_ids if not self._is_shown(key)])
        if not self._edits.is_awaiting_commit:
            self.events_changed.emit()

    def _on_edit_failed(self, error: UserError) -> None:
        self._update_events()
        self.failed.emit(error)

    def _is_shown(self, video_id: str) -> bool:
        return self.video is not None and self.video.id == video_id

    def _postpone_while_idle(self, purpose: str, step: Callable[[], object]) -> None:
        self.reader.postpone(purpose, partial(self._when_not_typing, purpose, step))

    def _when_not_typing(self, purpose: str, step: Callable[[], object]) -> None:
        """Take a step now or, since it would save half a sentence, after the typing."""
        if self.is_typing:
            self._postpone_while_idle(purpose, step)
        else:
            step()

    def _use_snapshot(self, snapshot: ProjectSnapshot | None) -> None:
        if snapshot is None:
            self.summary_loader.close()
            annotator = self._named_annotator or login_name()
            snapshot = ProjectSnapshot(0, ProjectSettings(), annotator, [], VideoCatalog(), None)
        self.data_version = snapshot.data_version
        self.project_settings = snapshot.settings
        self.annotator = snapshot.annotator
        self.annotators = snapshot.annotators
        self.videos = snapshot.videos
        self.summaries = SummaryTable(self.videos)
        if snapshot.summaries is not None:
            self.summary_loader.cancel()
            self.summaries.put_batch(snapshot.summaries, self.videos)
        elif self.project is not None:
            path = self.project.path
            self.summary_loader.start(path, self.videos, self.summaries, self.annotator)

    def _load_video(self, video: Video) -> bool:
        snapshot = self.read(
            lambda project: snapshots.read_video(project, video, self.annotator, self.annotators)
        )
        if snapshot is None:
            return False
        self._saved_annotations = snapshot.annotations
        self._recent_states.clear()
        self._edits.use_saved_history(snapshot.next_undo, snapshot.next_redo)
        self.events_of_others = snapshot.events_of_others
        return True

    def _update_events(self, select: Sequence[str] = ()) -> None:
        """Derive the events from the saved and pending edits, and keep or move the selection."""
        events: list[Event] = []
        self.annotations = None
        if self._saved_annotations is not None and self.video is not None:
            in_effect, _ = self.pending.replay()
            self.annotations = editing.preview_edits(self._saved_annotations, in_effect)
            events = self.annotations.events_of(self.annotator)
            self.summaries.put_edited(self.annotations, self.annotator, events, blind=self.is_blind)
        previous, is_typing = self.selected, self.is_typing
        if not self.selection.follow(events, select) and previous is not None and is_typing:
            # A new run has replaced the draft that is being corrected. It stays until it is saved.
            events = sorted([*events, previous], key=lambda event: event.span)
            self.selection.select(events, previous.id, "replace")
        self.events = events
        self._group_by_track()
        self.events_changed.emit()
        self.videos_changed.emit()

    def _group_by_track(self) -> None:
        schema = self.schema
        names = {event.track for event in self.events}
        removed_names = sorted(name for name in names if not schema.has_track(name))
        self.tracks = [*schema.tracks, *map(schema.track, removed_names)]
        if len(names) == 1:
            self._events_by_track = {self.events[0].track: self.events}
        else:
            self._events_by_track = {name: [] for name in names}
            for event in self.events:
                self._events_by_track[event.track].append(event)
        if all(track.name != self.selection.track for track in self.tracks):  # it has been removed
            self.selection.clear()
            self.selection.follow(self.events, ())
