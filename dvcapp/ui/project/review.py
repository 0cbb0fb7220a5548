"""What the reviewing commands do to the document."""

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

_NEW_EVENT_US = 3 * SECOND_US


class ReviewController(QObject):
    caption_focus_requested = Signal()  # the caret should go to the caption
    note_focus_requested = Signal()

    def __init__(
        self,
        document: Document,
        worklist: VideoQueue,
        player: Player,
        navigation: NavigationController,
        hint: Callable[[str], str],
    ) -> None:
        """`hint` names the key of a command."""
        super().__init__(document)
        self._document = document
        self._worklist = worklist
        self._player = player
        self._navigation = navigation
        self._hint = hint
        self._say: Callable[[str], None] = document.announced.emit
        self._warned_of: list[Event] | None = None  # the events when finishing was last refused

    def accept(self) -> None:
        if not self._document.save_typing() or (event := self._document.selected) is None:
            return
        decided = event.status not in (EventStatus.DRAFT, EventStatus.REJECTED)
        if decided or self._document.edit_selected("Accept", edits.accept):
            self._move_on()

    def reject(self) -> None:
        if (event := self._document.selected) is None:
            return
        if event.status is EventStatus.REJECTED or self._document.edit_selected(
            "Reject", edits.reject
        ):
            self._move_on()

    def add(self, span: Span | None = None) -> None:
        """Add an event and ask for its caption. From a gap's playhead, it fills the gap."""
        document, start_us = self._document, self._player.frame_span.start_us
        if span is None and document.video is not None:
            frame_end_us = max(self._player.frame_span.end_us, start_us + 1)
            around = (
                Span(max(start_us, gap.start_us), gap.end_us)
                for gap in find_gaps(document.events, document.duration_us)
                if gap.start_us < frame_end_us <= gap.end_us and document.events
            )
            span = next(around, Span(start_us, start_us + _NEW_EVENT_US))
        if span and (checked := self._checked(span)) and document.add_event(edits.add(checked)):
            self.caption_focus_requested.emit()

    def retime(self, span: Span) -> None:
        event, checked = self._document.selected, self._checked(span)
        if event is not None and checked is not None and checked != event.span:
            self._document.edit_selected("Retime", partial(edits.retime, span=checked))
        else:
            self._document.events_changed.emit()  # put the refused times back

    def start_here(self) -> None:
        if (event := self._document.selected) is not None:
            self.retime(Span(self._player.frame_span.start_us, event.span.end_us))

    def end_here(self) -> None:
        """End the event with the frame on screen as its last."""
        if (event := self._document.selected) is not None:
            self.retime(Span(event.span.start_us, self._player.frame_span.end_us))

    def split(self) -> None:
        """The frame on screen becomes the first of the second half."""
        if (event := self._document.selected) is None:
            return
        at_us = self._player.frame_span.start_us
        if min(at_us - event.span.start_us, event.span.end_us - at_us) < edits.MIN_LENGTH_US:
            self._say("Not split: move the playhead inside the selected event first")
        else:
            self._document.edit_selected("Split", partial(edits.split, at_us=at_us))

    def merge(self) -> None:
        if (event := self._document.selected) is None:
            return
        if (other := following_event(event, self._document.events)) is None:
            self._say("Not merged: no event follows this one")
        else:
            self._document.edit_selected("Merge", partial(edits.merge, second=other))

    def flag(self) -> None:
        event = self._document.selected
        flag = partial(edits.flag, note="")
        if event is not None and (
            event.flag is not None or self._document.edit_selected("Flag", flag)
        ):
            self.note_focus_requested.emit()

    def unflag(self) -> None:
        if (event := self._document.selected) is not None and event.flag is not None:
            self._document.edit_selected("Clear flag", partial(edits.flag, note=None))

    def take_suggestion(self, number: int) -> None:
        """Take a suggestion, counted from 0. What was typed is saved first, so undo has it."""
        suggestions = self._document.suggestions
        if number < len(suggestions):
            take = partial(edits.apply_suggestion, suggestion=suggestions[number])
            self._document.edit_selected("Take suggestion", take)
        elif not suggestions:
            self._say(f"There are no suggestions yet. {self._hint('suggest')} asks for some")

    def finish(self) -> None:
        """Finish the video, but first point out once what is undecided or has no caption."""
        document = self._document
        if document.video is None or not document.save_typing():
            return
        loose = [
            e for e in document.events if not e.is_label and e.status is not EventStatus.REJECTED
        ]
        if loose and self._warned_of is not document.events:
            self._warned_of = document.events
            self._navigation.go_to_event(loose[0].id)
            self._say(
                f"Not finished. Events undecided or without a caption: {len(loose)}. "
                f"{self._hint('finish')} again finishes and leaves them out"
            )
        else:
            self._conclude("Finish video", VideoDecision("finished"))

    def skip(self, reason: str) -> None:
        self._conclude("Skip video", VideoDecision("skipped", normalize_whitespace(reason)))

    def reopen(self) -> None:
        document = self._document
        if document.video is not None and document.summaries[document.video.id].is_concluded:
            document.decide_video("Reopen video", VideoDecision("reopened"))

    def _conclude(self, label: str, verdict: VideoDecision) -> None:
        video = self._document.video
        if video is not None and self._document.decide_video(label, verdict):
            done = f"{verdict.state.capitalize()} {video.name}"
            if upcoming := self._worklist.upcoming():
                self._document.show_video(upcoming[0])
            self._say(done if upcoming else f"{done}. No video in the list is left to review")

    def _move_on(self) -> None:
        """Go to the next undecided event, coming round to any that were passed over."""
        events, selected = self._document.events, self._document.selected
        index = events.index(selected) if selected else 0
        onward = (e for e in (*events[index:], *events[:index]) if e.status is EventStatus.DRAFT)
        if (event := next(onward, None)) is not None:
            self._navigation.go_to_event(event.id)
        else:
            self._navigation.step_event(1)
            self._say(f"Every event is decided. {self._hint('finish')} finishes the video")

    def _checked(self, span: Span) -> Span | None:
        if self._document.video is None:
            return None
        if (media := self._player.media) is not None:
            span = Span(
                media.snap_to_frame_boundary(span.start_us),
                media.snap_to_frame_boundary(span.end_us),
            )
        last_us = self._document.video.duration_us or span.end_us  # which may be unknown
        span = Span(max(0, span.start_us), min(span.end_us, last_us))
        if span.length_us < edits.MIN_LENGTH_US:
            self._say("Not changed: an event must end after it starts")
            return None
        return span
