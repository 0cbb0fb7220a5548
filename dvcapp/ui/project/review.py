"""The annotator's actions on events and videos: accept, reject, retime, split, finish and so on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.intervals import find_gaps, following_event, without_rejected
from dvcapp.core.annotation.neighbours import SharedBoundaries, events_in_row, shared_boundaries
from dvcapp.core.annotation.records import (
    Event,
    EventStatus,
    Revision,
    VideoDecision,
    normalize_whitespace,
)
from dvcapp.core.annotation.track_rules import first_free_part, free_room
from dvcapp.core.text import pluralize
from dvcapp.core.time import SECOND_US, Span
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.navigation import NavigationController
from dvcapp.ui.project.undo import UndoController
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.workflows.editing import clamp_span

_NEW_EVENT_US = 3 * SECOND_US
_NOT_KEPT = EventStatus.DRAFT, EventStatus.REJECTED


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
        undo_controller: UndoController,
        shortcut_hint: Callable[[str], str],
    ) -> None:
        """`shortcut_hint` returns the key of an action, for use in messages."""
        super().__init__(document)
        self._document = document
        self._video_queue = video_queue
        self._player = player
        self._navigation = navigation
        self._undo_controller = undo_controller
        self._shortcut_hint = shortcut_hint
        self.links_boundaries = True  # whether a boundary that two events share moves for both
        self._announce: Callable[[str], None] = document.announced.emit
        self._events_at_warning: list[Event] | None = None  # when finishing was last refused
        self._edit_awaiting_text: object = None  # the new event or flag, until its field is left

    def accept(self) -> None:
        """Accept the selected events with their drafted fields, and move on."""
        if self._document.save_typing():
            events = [
                event
                for event in self._document.selected_events
                if event.status in _NOT_KEPT or self._document.suggested_fields_of(event)
            ]
            if self._edit_each("Accept", self._accept_with_fields, events):
                self._go_to_next_draft()

    def reject(self) -> None:
        """Reject the selected events, and move on."""
        if self._document.save_typing():
            events = without_rejected(self._document.selected_events)
            if self._edit_each("Reject", edits.reject, events):
                self._go_to_next_draft()

    def accept_rest(self) -> None:
        self._decide_rest("Accept", self._accept_with_fields)

    def reject_rest(self) -> None:
        self._decide_rest("Reject", edits.reject)

    def confirm_caption(self) -> bool:
        """Save the typed caption, and return whether its field may be left.

        A changed caption is a decision, so the next draft follows. A new event stays selected,
        because its times usually need work too.
        """
        document, event = self._document, self._document.selected
        is_rewritten = document.typed.caption is not None and event is not None and event.text
        if not self.save_typing():
            return False
        if is_rewritten:
            self._go_to_next_draft()
        return True

    def save_typing(self) -> bool:
        self._edit_awaiting_text = None
        return self._document.save_typing()

    def cancel_typing(self) -> None:
        """Drop what was typed. If it was for a new event or a new flag, undo that too."""
        document = self._document
        was_typing = document.is_typing
        document.cancel_typing()
        if self._edit_awaiting_text is not None and self._edit_awaiting_text == self._last_edit():
            self._undo_controller.undo()
        elif was_typing:
            self._announce("Cancelled. What you typed was not saved")
        self._edit_awaiting_text = None

    def add(self, span: Span | None = None) -> None:
        """Add an event and ask for its caption. By default it starts at the playhead."""
        document, track = self._document, self._document.track
        span = span or self._span_from_playhead()
        if track.whole_video:
            span = Span(0, document.duration_us)
        checked = self._checked_span(span)
        if checked is not None and track.forbid_overlap:
            checked = first_free_part(checked, document.track_events)
            if checked.length_us < edits.MIN_LENGTH_US:
                self._announce(
                    f'Not added: the events of "{track.label}" must not overlap. To split the one '
                    f"that is there, press {self._shortcut_hint('split')}"
                )
                return
        if checked is not None and document.add_event(edits.add(checked, track.name)):
            self.caption_focus_requested.emit()
            self._edit_awaiting_text = self._last_edit()

    def retime(self, span: Span, alone: bool = False) -> None:
        """Change the selected event's span and, unless `alone`, those that share its boundaries."""
        document = self._document
        checked = self._checked_span(span)
        event = document.selected if document.save_typing() else None
        if event is None or checked is None or checked == event.span:
            document.events_changed.emit()  # put the refused times back
            return
        shared = SharedBoundaries()
        if self.links_boundaries and not alone and event.status is not EventStatus.REJECTED:
            shared = shared_boundaries(event, document.events)
        if document.track.forbid_overlap:
            checked = self._within_free_room(event, checked, shared)
            if checked == event.span:
                document.events_changed.emit()
                self._announce(
                    f'Not changed: the events of "{document.track.label}" must not overlap'
                )
                return
        moved = shared.moved_spans(event.span, checked)
        if any(new_span.length_us < edits.MIN_LENGTH_US for _, new_span in moved):
            self._announce(
                "Not changed: nothing would be left of the neighbouring event. Merge the two, or "
                f"press {self._shortcut_hint('link_boundaries')} to move one event at a time"
            )
            document.events_changed.emit()
            return
        revisions = [edits.retime(each, new_span) for each, new_span in [(event, checked), *moved]]
        document.edit_events("Move shared boundary" if moved else "Retime", revisions)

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
        """Merge the selected events or, if there is only one, it and the next in its row."""
        document = self._document
        if not document.save_typing() or document.selected is None:
            return
        events = sorted(document.selected_events, key=lambda event: event.span)
        if len(events) == 1:
            following = following_event(events[0], events_in_row(events[0], document.events))
            if following is None:
                self._announce("Not merged: no event follows this one in its row")
                return
            events.append(following)
        document.edit_events("Merge", self._merge_revisions(events))

    def flag(self) -> None:
        """Flag the selected events that are not flagged yet. For a single one, ask for a note."""
        document = self._document
        if not document.save_typing():
            return
        events = [event for event in document.selected_events if event.flag is None]
        is_taken = self._edit_each("Flag", partial(edits.flag, note=""), events)
        if is_taken and len(document.selected_events) == 1:
            self.note_focus_requested.emit()
            self._edit_awaiting_text = self._last_edit() if events else None

    def unflag(self) -> None:
        if self._document.save_typing():
            events = [event for event in self._document.selected_events if event.flag is not None]
            self._edit_each("Clear flag", partial(edits.flag, note=None), events)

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
        is_warned = self._events_at_warning is document.events
        if not unfinished and not is_warned and self._go_to_missing_value():
            self._events_at_warning = document.events
        elif unfinished and not is_warned:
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

    def _accept_with_fields(self, event: Event) -> Revision:
        fields = {**event.fields, **self._document.suggested_fields_of(event)}
        return edits.accept(replace(event, fields=fields))

    def _within_free_room(self, event: Event, span: Span, shared: SharedBoundaries) -> Span:
        """Stop a span at the neighbours that do not move with it, unless it has leapt over them."""
        document = self._document
        others = [
            other
            for other in document.track_events
            if other not in (event, shared.before, shared.after)
        ]
        duration_us = max(document.duration_us, span.end_us)
        room = free_room(event.span.start_us, event.span.end_us, others, duration_us)
        stopped = Span(max(span.start_us, room.start_us), min(span.end_us, room.end_us))
        return stopped if stopped.length_us >= edits.MIN_LENGTH_US else span

    def _missing_text(self, event: Event) -> str:
        """Return the quoted names of the required fields that a kept event lacks."""
        if event.status in _NOT_KEPT:
            return ""
        missing = self._document.schema.track(event.track).missing_fields(event.fields)
        return " and ".join(f'"{field.name}"' for field in missing)

    def _has_waiting_values(self, event: Event) -> bool:
        """Return whether a kept event shows drafted values that an export would not have."""
        return event.status not in _NOT_KEPT and bool(self._document.suggested_fields_of(event))

    def _go_to_missing_value(self) -> bool:
        """If a required value is missing or a drafted one would be lost, go there and say so."""
        document = self._document
        again = f"Press {self._shortcut_hint('finish')} again to finish without it"
        for event in document.events:
            missing = self._missing_text(event)
            if missing:
                self._navigation.go_to_event(event.id)
                self._announce(f"Not finished. This event needs {missing}. {again}")
                return True
            if self._has_waiting_values(event):
                self._navigation.go_to_event(event.id)
                self._announce(f"Not finished. This event's drafted value is undecided. {again}")
                return True
        used_tracks = {event.track for event in without_rejected(document.events)}
        for track in document.schema.tracks:
            if track.whole_video and track.name not in used_tracks:
                document.select_track(track.name, self._player.time_us)
                self._announce(f'Not finished. The track "{track.label}" has no event. {again}')
                return True
        return False

    def _edit_each(
        self, label: str, make: Callable[[Event], Revision], events: Sequence[Event]
    ) -> bool:
        """Revise any number of events as one edit, and return False if that was refused."""
        if not events:
            return self._document.selected is not None
        if len(events) > 1:
            label += f" ({pluralize(len(events), 'event')})"
        return self._document.edit_events(label, [make(event) for event in events], select=False)

    def _decide_rest(self, label: str, make: Callable[[Event], Revision]) -> None:
        """Give every undecided event of the current track the same decision."""
        document = self._document
        if not document.save_typing():
            return
        undecided = [event for event in document.events if event.status is EventStatus.DRAFT]
        events = [event for event in undecided if event.track == document.track.name]
        finish_hint = f"Press {self._shortcut_hint('finish')} to finish the video"
        if len(events) < len(undecided):
            finish_hint = f"Press {self._shortcut_hint('track_down')} for the other tracks' drafts"
        if not events:
            scope = " on this track" if undecided else ""
            self._announce(f"Every event{scope} is decided. {finish_hint}")
        elif self._edit_each(label, make, events) and not document.pending:
            self._announce(f"{label}ed {pluralize(len(events), 'event')}. {finish_hint}")

    def _merge_revisions(self, events: Sequence[Event]) -> list[Revision]:
        """Merge events one by one, since each step needs the event that the last one made."""
        annotations, annotator = self._document.annotations, self._document.annotator
        schema = self._document.schema
        revisions = edits.merge(events[0], events[1], schema)
        step = revisions
        for event in events[2:]:
            assert annotations is not None
            annotations = annotations.with_revisions(annotator, step)
            merged_id = step[0].event_id
            merged = next(e for e in annotations.events_of(annotator) if e.id == merged_id)
            step = edits.merge(merged, event, schema)
            revisions = [*revisions, *step]
        return revisions

    def _last_edit(self) -> object:
        """Return a value that identifies the edit that an undo would revert."""
        edit = self._document.next_undo
        return (edit.label, tuple(edit.event_ids)) if edit else None

    def _decide_and_move_on(self, label: str, decision: VideoDecision) -> None:
        video = self._document.video
        if video is None or not self._document.decide_video(label, decision):
            return
        message = f"{decision.state.capitalize()} {video.name}"
        upcoming = next(self._video_queue.upcoming(), None)
        if upcoming is None:
            self._announce(f"{message}. No video in the list is left to review")
            return
        self._document.show_video(upcoming)
        if self._document.video != video:  # otherwise the document has said why it must wait
            self._announce(message)

    def _go_to_next_draft(self) -> None:
        """Go to the next undecided event, wrapping round to any that were passed over.

        The other tracks come after the current one. An event that lacks a required value stays.
        A kept event with drafted values counts as undecided.
        """
        events, selected = self._document.track_events, self._document.selected
        missing = self._missing_text(selected) if selected else ""
        if missing:
            self._announce(f"This event still needs {missing}")
            return
        index = events.index(selected) if selected else 0
        has_fields = any(track.fields for track in self._document.schema.tracks)
        for event in (*events[index:], *events[:index], *self._document.events):
            if event.status is EventStatus.DRAFT or (
                has_fields and self._has_waiting_values(event)
            ):
                self._navigation.go_to_event(event.id)
                return
        self._navigation.step_event(1)
        self._navigation.select_only_current()
        video = self._document.video
        is_concluded = video is not None and self._document.summaries[video.id].is_concluded
        # While edits are pending, the status bar says what waits to be saved.
        if not self._document.pending and not is_concluded:
            key = self._shortcut_hint("finish")
            self._announce(f"Saved. Every event is decided. Press {key} to finish the video")

    def _span_from_playhead(self) -> Span:
        """Return the rest of the gap between events that the playhead is in, or a few seconds."""
        document, frame = self._document, self._player.frame_span
        frame_end_us = max(frame.end_us, frame.start_us + 1)
        if document.track_events:
            for gap in find_gaps(document.track_events, document.duration_us):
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
