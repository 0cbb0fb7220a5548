"""What the reviewing commands do to the document and the player."""

from PySide6.QtCore import QObject, Signal

from dvcapp.core import edits
from dvcapp.core.records import Status
from dvcapp.core.time import SECOND_US, Span
from dvcapp.ui.document import Document
from dvcapp.ui.playback.player import Player

_NEW_EVENT_US = 3 * SECOND_US


class Review(QObject):
    wants_caption = Signal()  # the caret should go to the editor

    def __init__(self, parent: QObject, document: Document, player: Player) -> None:
        super().__init__(parent)
        self._document = document
        self._player = player

    def go_to(self, event_id: str) -> None:
        self._document.select(event_id)
        if (event := self._document.selected) is not None and event.id == event_id:
            self._player.seek(event.span.start_us)

    def step_event(self, offset: int) -> None:
        events, selected = self._document.events, self._document.selected
        if selected in events and 0 <= (index := events.index(selected) + offset) < len(events):
            self.go_to(events[index].id)

    def step_video(self, offset: int) -> None:
        videos, shown = self._document.videos, self._document.video
        if shown in videos and 0 <= (index := videos.index(shown) + offset) < len(videos):
            self._document.show_video(videos[index])

    def play_event(self) -> None:
        if self._document.selected is not None:
            self._player.play(self._document.selected.span)

    def accept(self) -> None:
        if not self._document.save_typing() or (event := self._document.selected) is None:
            return
        decided = event.status not in (Status.DRAFT, Status.REJECTED)
        if decided or self._document.change("Accept", edits.accept):
            self.step_event(1)

    def reject(self) -> None:
        if (event := self._document.selected) is None:
            return
        if event.status is Status.REJECTED or self._document.change("Reject", edits.reject):
            self.step_event(1)

    def add(self, span: Span | None = None) -> None:
        """Add an event, by default at the playhead, and ask for its caption."""
        start_us = self._player.frame_span.start_us
        span = self._checked(span or Span(start_us, start_us + _NEW_EVENT_US))
        if span is not None and self._document.add(edits.add(span)):
            self.wants_caption.emit()

    def retime(self, span: Span) -> None:
        event, checked = self._document.selected, self._checked(span)
        if event is not None and checked is not None and checked != event.span:
            self._document.change("Retime", lambda event: edits.retime(event, checked))
        else:
            self._document.events_changed.emit()  # put the refused times back

    def start_here(self) -> None:
        if (event := self._document.selected) is not None:
            self.retime(Span(self._player.frame_span.start_us, event.span.end_us))

    def end_here(self) -> None:
        """End the event with the frame on screen as its last."""
        if (event := self._document.selected) is not None:
            self.retime(Span(event.span.start_us, self._player.frame_span.end_us))

    def _checked(self, span: Span) -> Span | None:
        if self._document.video is None:
            return None
        span = Span(max(0, span.start_us), min(span.end_us, self._document.video.duration_us))
        if span.length_us < edits.MIN_LENGTH_US:
            self._document.announced.emit("Not changed: an event must end after it starts")
            return None
        return span
