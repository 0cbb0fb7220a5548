"""The annotator's actions on events and videos: accept, reject, retime, split, finish and so on."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.intervals import find_gaps, following_event
from dvcapp.core.annotation.records import Event, EventStatus, VideoDecision, normalize_whitespace
from dvcapp.core.time import SECOND_US, Span
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.navigation import NavigationController
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.workflows.editing import clamp_span

_NEW_EVENT_US = 3 * SECOND_US


class ReviewController(QObject):
    """Turns the selection and the playhead into edits, and moves on to the next piece of work."""

    caption_focus_requested = Signal()
    note_focus_requested = Signal()

    def __init__(
        self,
        document: Document,
        video_queue: VideoQueue,
        player: Player,
        navigation: NavigationController,
        shortcut_hint: Callable[[str], str],
    ) -> None:
        """`shortcut_hint` returns the key of an action, for use in messages."""
        super().__init__(document)
        self._document = document
        self._video_queue = video_queue
        self._player = player
        self._navigation = navigation
        self._shortcut_hint = shortcut_hint
        self._announce: Callable[[str], None] = document.announced.emit
        self._events_at_warning: list[Event] | None = None  # when finishing was last refused

    def accept(self) -> None:
        document = self._document
        if not document.save_typing() or document.selected is None:
            return
        is_accepted = document.selected.status not in (EventStatus.DRAFT, EventStatus.REJECTED)
        if is_accepted or document.edit_selected("Accept", edits.accept):
            self._go_to_next_draft()

    def reject(self) -> None:
        document = self._document
        if document.selected is None:
            return
        is_rejected = document.selected.status is EventStatus.REJECTED
        if is_rejected or document.edit_selected("Reject", edits.reject):
            self._go_to_next_draft()

    def add(self, span: Span | None = None) -> None:
        """Add an event and ask for its caption. By default it starts at the playhead."""
        checked = self._checked_span(span or self._span_from_playhead())
        if checked is not None and self._document.add_event(edits.add(checked)):
            self.caption_focus_requested.emit()

    def retime(self, span: Span) -> None:
        event = self._document.selected
        checked = self._checked_span(span)
        if event is not None and checked is not None and checked != event.span:
            self._document.edit_selected("Retime", partial(edits.retime, span=checked))
        else:
            self._document.events_changed.emit()  # put the refused times back

    def start_here(self) -> None:
        """Start the selected event with the frame on screen."""
        event = self._document.selected
        if event is not None:
            self.retime(Span(self._player.frame_span.start_us, event.span.end_us))

    def end_here(self) -> None:
        """End the selected event with the frame on screen as its last."""
        event = self._document.selected
        if event is not None:
            self.retime(Span(event.span.start_us, self._player.frame_span.end_us))

    def split(self) -> None:
        """Split the selected event. The frame on screen becomes the first of the second half."""
        event = self._document.selected
        if event is None:
            return
        at_us = self._player.frame_span.start_us
        if min(at_us - event.span.start_us, event.span.end_us - at_us) < edits.MIN_LENGTH_US:
            self._announce("Not split: move the playhead inside the selected event first")
        else:
            self._document.edit_selected("Split", partial(edits.split, at_us=at_us))

    def merge(self) -> None:
        """Merge the selected event with the one that follows it."""
        event = self._document.selected
        if event is None:
            return
        following = following_event(event, self._document.events)
        if following is None:
            self._announce("Not merged: no event follows this one")
        else:
            self._document.edit_selected("Merge", partial(edits.merge, second=following))

    def flag(self) -> None:
        """Flag the selected event, unless it is flagged already, and ask for a note."""
        document = self._document
        if document.selected is None:
            return
        is_flagged = document.selected.flag is not None
        if is_flagged or document.edit_selected("Flag", partial(edits.flag, note="")):
            self.note_focus_requested.emit()

    def unflag(self) -> None:
        event = self._document.selected
        if event is not None and event.flag is not None:
            self._document.edit_selected("Clear flag", partial(edits.flag, note=None))

    def take_suggestion(self, index: int) -> None:
        """Use a suggested caption. What was typed is saved first, so that undo brings it back."""
        suggestions = self._document.suggestions
        if index < len(suggestions):
            apply = partial(edits.apply_suggestion, suggestion=suggestions[index])
            self._document.edit_selected("Use suggestion", apply)
        elif not suggestions:
            key = self._shortcut_hint("suggest")
            self._announce(f"There are no suggestions yet. Press {key} to ask for some")

    def finish(self) -> None:
        """Finish the video. The first call warns if events are undecided or have no caption."""
        document = self._document
        if document.video is None or not document.save_typing():
            return
        unfinished = [
            event
            for event in document.events
            if not event.is_label and event.status is not EventStatus.REJECTED
        ]
        if unfinished and self._events_at_warning is not document.events:
            self._events_at_warning = document.events
            self._navigation.go_to_event(unfinished[0].id)
            self._announce(
                f"Not finished. Events undecided or without a caption: {len(unfinished)}. "
                f"Press {self._shortcut_hint('finish')} again to finish without them"
            )
        else:
            self._decide_and_move_on("Finish video", VideoDecision("finished"))

    def skip(self, reason: str) -> None:
        decision = VideoDecision("skipped", normalize_whitespace(reason))
        self._decide_and_move_on("Skip video", decision)

    def reopen(self) -> None:
        document = self._document
        if document.video is not None and document.summaries[document.video.id].is_concluded:
            document.decide_video("Reopen video", VideoDecision("reopened"))

    def _decide_and_move_on(self, label: str, decision: VideoDecision) -> None:
        video = self._document.video
        if video is None or not self._document.decide_video(label, decision):
            return
        message = f"{decision.state.capitalize()} {video.name}"
        upcoming = self._video_queue.upcoming()
        if not upcoming:
            self._announce(f"{message}. No video in the list is left to review")
            return
        self._document.show_video(upcoming[0])
        if self._document.video != video:  # otherwise the document has said why it must wait
            self._announce(message)

    def _go_to_next_draft(self) -> None:
        """Go to the next undecided event, wrapping round to any that were passed over."""
        events, selected = self._document.events, self._document.selected
        index = events.index(selected) if selected else 0
        for event in (*events[index:], *events[:index]):
            if event.status is EventStatus.DRAFT:
                self._navigation.go_to_event(event.id)
                return
        self._navigation.step_event(1)
        key = self._shortcut_hint("finish")
        self._announce(f"Every event is decided. Press {key} to finish the video")

    def _span_from_playhead(self) -> Span:
        """Return the rest of the gap between events that the playhead is in, or a few seconds."""
        document, frame = self._document, self._player.frame_span
        frame_end_us = max(frame.end_us, frame.start_us + 1)
        if document.events:
            for gap in find_gaps(document.events, document.duration_us):
                if gap.start_us < frame_end_us <= gap.end_us:
                    return Span(max(frame.start_us, gap.start_us), gap.end_us)
        return Span(frame.start_us, frame.start_us + _NEW_EVENT_US)

    def _checked_span(self, span: Span) -> Span | None:
        """Snap a span to frame boundaries and clamp it to the video, or say why it will not do."""
        video, media = self._document.video, self._player.media
        if video is None:
            return None
        if media is not None:
            snap = media.snap_to_frame_boundary
            span = Span(snap(span.start_us), snap(span.end_us))
        clamped = clamp_span(span, video)
        if clamped is None:
            self._announce("Not changed: an event must end after it starts")
        return clamped
