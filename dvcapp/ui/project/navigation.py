"""What the commands that only move about do to the selection and the player."""

from collections.abc import Callable

from dvcapp.core.annotation.intervals import find_gaps, without_rejected
from dvcapp.core.time import SECOND_US, Span, format_timestamp
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.ui.timeline.media_previews import MediaPreviews

_AUDITION_US = 3 * SECOND_US // 2


class NavigationController:
    def __init__(
        self, document: Document, worklist: VideoQueue, player: Player, survey: MediaPreviews
    ) -> None:
        self._document = document
        self._worklist = worklist
        self._player = player
        self._survey = survey
        self._say: Callable[[str], None] = document.announced.emit
        document.undo_target_selected.connect(self.go_to_selected)

    def go_to_event(self, event_id: str) -> None:
        self._document.select(event_id)
        if (event := self._document.selected) is not None and event.id == event_id:
            self.go_to_selected()

    def go_to_selected(self) -> None:
        """Go to the selected event's start. If an event was playing, this one plays instead."""
        if self._player.playing_event:
            self.play_event()
        elif self._document.selected is not None:
            self.seek(self._document.selected.span.start_us)

    def seek(self, time_us: int) -> None:
        if self._document.video is not None:
            self._player.seek(max(0, min(time_us, self._document.duration_us - 1)))

    def jump(self, seconds: int) -> None:
        self.seek(self._player.time_us + seconds * SECOND_US)

    def go_to_end(self) -> None:
        if self._document.video is not None:
            self._player.pause()
            self._player.scrub(max(0, self._document.duration_us - 1))

    def go_to_span(self, video_id: str, span: Span, draft_id: str = "") -> bool:
        """Show a span of any video, and select the event that has it, if there is one."""
        document = self._document
        if document.video is None or document.video.id != video_id:
            document.show_video(document.videos.get(video_id))
        if document.video is None or document.video.id != video_id:
            return False
        here = [event for event in document.events if event.span.rounded == span.rounded]
        here.sort(key=lambda e: (not (e.draft and e.draft.id == draft_id), not e.is_label))
        if here:
            document.select(here[0].id)
        self.seek(span.start_us)
        return True

    def step_event(self, offset: int) -> None:
        ids, selected = [event.id for event in self._document.events], self._document.selected
        if selected is not None and 0 <= (index := ids.index(selected.id) + offset) < len(ids):
            self.go_to_event(ids[index])

    def select_at_playhead(self) -> None:
        """Select the shortest event under the playhead or, when repeated, the next longer one."""
        time_us, selected = self._player.time_us, self._document.selected
        under = [
            event
            for event in without_rejected(self._document.events)
            if event.span.contains(time_us)
        ]
        under.sort(key=lambda event: event.span.length_us)
        if under:
            index = under.index(selected) + 1 if selected in under else 0
            self._document.select(under[index % len(under)].id)
        else:
            self._say("No event is under the playhead")

    def step_video(self, offset: int) -> None:
        if (video := self._worklist.neighbour(offset)) is not None:
            self._document.show_video(video)
        else:
            self._say(f"This is the {'last' if offset > 0 else 'first'} video in the list")

    def choose_filter(self, name: str) -> None:
        """List other videos, and go to the top if the order or the shown video calls for it."""
        worklist, shown = self._worklist, self._document.video
        worklist.set_filter(name, worklist.search)
        if name == "doubtful" or shown is None or shown.id not in worklist.ids:
            self.go_to_first_video()

    def go_to_first_video(self) -> None:
        document, ids = self._document, self._worklist.ids
        if ids and document.videos[ids[0]] != document.video:
            document.show_video(document.videos[ids[0]])

    def play_event(self) -> None:
        if self._document.selected is not None:
            self._player.play_event(self._document.selected.span)

    def audition(self, *, end: bool) -> None:
        """Play the event's first or last moments, and rest on the frame at that boundary."""
        if self._document.selected is not None:
            span = self._document.selected.span
            length_us = min(_AUDITION_US, span.length_us)
            start_us = span.end_us - length_us if end else span.start_us
            self._player.preview_span(Span(start_us, start_us + length_us), rest_at_start=not end)

    def go_to_next_gap(self) -> None:
        if self._document.video is None:
            return
        found = find_gaps(self._document.events, self._document.duration_us)
        later = (gap for gap in found if gap.start_us >= self._player.frame_span.end_us)
        if gap := next(later, found[0] if found else None):
            self.seek(gap.start_us)
            self._say(f"No event covers {gap}")
        else:
            self._say("Events cover the whole video")

    def go_to_cut(self, direction: int) -> None:
        """Go to the next cut, the previous one or, with a direction of 0, the nearest."""
        here_us, survey = self._player.frame_span.start_us, self._survey
        cuts_us = [t for t in survey.cuts_us if not direction or direction * (t - here_us) > 0]
        searched = self._player.media is not None and survey.scanned_us >= (
            here_us if direction < 0 or cuts_us else self._player.media.duration_us
        )
        if not searched:
            self._say(f"Still finding cuts, now at {format_timestamp(survey.scanned_us)}")
        elif cuts_us:
            self._player.pause()
            self.seek(min(cuts_us, key=lambda cut_us: abs(cut_us - here_us)))
        else:
            self._say("There is no cut that way" if direction else "This video has no cuts")
