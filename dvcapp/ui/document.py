"""The open project as the window sees it: one video, its events and the selection."""

import getpass
from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from dvcapp.core import edits
from dvcapp.core.errors import UserError
from dvcapp.core.records import Event, Revision, Video
from dvcapp.store.history import Change
from dvcapp.store.project import Project


class Document(QObject):
    """The one write path for edits. Each is on the disk before any signal shows it."""

    videos_changed = Signal()
    video_changed = Signal()
    events_changed = Signal()  # also when only the selection has changed
    announced = Signal(str)
    failed = Signal(object)  # UserError

    def __init__(self, parent: QObject, annotator: str | None) -> None:
        super().__init__(parent)
        self._named_annotator = annotator
        self.annotator = ""
        self.project: Project | None = None
        self.videos: list[Video] = []
        self.video: Video | None = None
        self.events: list[Event] = []
        self.selected: Event | None = None
        self.typed: str | None = None  # the selected event's caption, while it is being typed
        self.undoable: Change | None = None
        self.redoable: Change | None = None

    def open(self, project: Project | None) -> None:
        """Take over a project, and close the last one. Call `save_typing` first."""
        videos = project.videos.all() if project else []
        names = project.history.annotators() if project else []
        if self.project is not None:
            self.project.close()
        # A project moved to a machine with another login name must still show its edits.
        login = _login_name()
        self.annotator = self._named_annotator or (
            names[0] if names and login not in names else login
        )
        self.project, self.videos, self.typed = project, videos, None
        self.videos_changed.emit()
        self.show_video(None)

    def reload_videos(self) -> None:
        self.videos = self.project.videos.all() if self.project else []
        if self.video is not None:
            self.video = self._video(self.video.id)
        self.videos_changed.emit()

    def show_video(self, video: Video | None) -> None:
        if self.save_typing():
            self.video, self.selected = video, None
            self.video_changed.emit()
            self.reload_events()
        else:
            self.videos_changed.emit()  # the list has moved on, and must go back

    def reload_events(self, select: str | None = None) -> None:
        events: list[Event] = []
        self.undoable = self.redoable = None
        if self.project is not None and self.video is not None:
            events = self.project.events(self.video.id, self.annotator)
            self.undoable = self.project.history.next_undo(self.annotator)
            self.redoable = self.project.history.next_redo(self.annotator)
        select = select or (self.selected.id if self.selected else None)
        selected = next((event for event in events if event.id == select), None)
        if selected is None and self.selected is not None and self.typed is not None:
            # A new run has replaced the draft that is being corrected. It stays until it is saved.
            selected = self.selected
            events = sorted([*events, selected], key=lambda event: event.span)
        self.events, self.selected = events, selected or next(iter(events), None)
        self.events_changed.emit()

    def select(self, event_id: str) -> None:
        if self.save_typing():
            self.selected = next((e for e in self.events if e.id == event_id), self.selected)
        self.events_changed.emit()

    def type(self, text: str) -> None:
        self.typed = text if self.selected and edits.tidy(text) != self.selected.text else None

    def save_typing(self) -> bool:
        """Save the caption being typed. If that fails it is kept, and the selection must stay."""
        if self.typed is None or self.selected is None:
            return True
        return self._record("Edit caption", edits.reword(self.selected, self.typed))

    def change(self, label: str, make: Callable[[Event], Revision]) -> bool:
        """Apply an edit to the selected event, and return whether it was saved."""
        return self.save_typing() and bool(
            self.selected and self._record(label, make(self.selected))
        )

    def add(self, revision: Revision) -> bool:
        return self.save_typing() and self._record("Add event", revision)

    def undo(self) -> None:
        if self.project is not None:
            self._step("Undone", self.project.history.undo)

    def redo(self) -> None:
        if self.project is not None:
            self._step("Redone", self.project.history.redo)

    def _record(self, label: str, revision: Revision) -> bool:
        if self.project is None or self.video is None:
            return False
        try:
            self.project.history.record(self.annotator, self.video.id, label, [revision])
        except UserError as error:
            self.failed.emit(UserError(error.subject, f"not saved: {error.cause}", error.remedy))
            self.events_changed.emit()
            return False
        self.typed = None
        self.reload_events(select=revision.event_id)
        self.announced.emit(f"Saved: {label.lower()}")
        return True

    def _step(self, verb: str, step: Callable[[str], Change | None]) -> None:
        if self.save_typing() and (change := step(self.annotator)) is not None:
            if self.video is None or self.video.id != change.video_id:
                self.reload_videos()
                self.show_video(self._video(change.video_id))
            self.reload_events(select=change.event_id)
            self.announced.emit(f"{verb}: {change.label.lower()}")

    def _video(self, video_id: str) -> Video | None:
        return next((video for video in self.videos if video.id == video_id), None)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "annotator"
