"""Actions that move the selection and the playhead, and change nothing in the project."""

from collections.abc import Callable

from dvcapp.core.annotation.intervals import find_gaps, without_rejected
from dvcapp.core.annotation.records import Event, Video
from dvcapp.core.time import SECOND_US, Span, format_timestamp
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.selection import SelectionCommand
from dvcapp.ui.project.video_queue import VideoQueue
from dvcapp.ui.timeline.media_previews import MediaPreviews

_BOUNDARY_PREVIEW_US = 3 * SECOND_US // 2


class NavigationController:
    """Moves between videos, events, gaps and cuts."""

    def __init__(
        self, document: Document, video_queue: VideoQueue, player: Player, previews: MediaPreviews
    ) -> None:
        self._document = document
        self._video_queue = video_queue
        self._player = player
        self._previews = previews
        self._announce: Callable[[str], None] = document.announced.emit
        document.undo_target_selected.connect(self.go_to_selected)

    def go_to_event(self, event_id: str, command: SelectionCommand = "replace") -> None:
        self._document.select(event_id, command)
        selected = self._document.selected
        if selected is not None and selected.id == event_id:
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
        """Show a span of any video, select the event that has it, and return whether it is shown.

        Among several such events, the one that came from `draft_id` goes first, and then labels.
        """
        document = self._document
        if document.video is None or document.video.id != video_id:
            document.show_video(document.videos.get(video_id))
        if document.video is None or document.video.id != video_id:
            return False

        def preference(event: Event) -> tuple[bool, bool]:
            return event.draft is not None and event.draft.id == draft_id, event.is_label

        matching = [event for event in document.events if event.span.rounded == span.rounded]
        if matching:
            document.select(max(matching, key=preference).id)
        self.seek(span.start_us)
        return True

    def step_event(self, offset: int, command: SelectionCommand = "replace") -> None:
        selected = self._document.selected
        if selected is None:
            return
        event_ids = [event.id for event in self._document.track_events]
        index = event_ids.index(selected.id) + offset
        if 0 <= index < len(event_ids):
            self.go_to_event(event_ids[index], command)

    def select_only_current(self) -> None:
        """Reduce a selection of several events to the one that the editor shows."""
        selection = self._document.selection
        if selection.current is not None and selection.others:
            self._document.select(selection.current.id)

    def select_at_playhead(self) -> None:
        """Select the shortest event under the playhead or, when repeated, the next longer one."""
        time_us, selected = self._player.time_us, self._document.selected
        events = without_rejected(self._document.track_events)
        events = [event for event in events if event.span.contains(time_us)]
        if not events:
            self._announce("No event is under the playhead")
            return
        events.sort(key=lambda event: event.span.length_us)
        index = events.index(selected) + 1 if selected in events else 0
        self._document.select(events[index % len(events)].id)

    def go_to_video(self, video: Video) -> None:
        """Show a video of the list and, during a search, go to the event that matches best."""
        document = self._document
        if document.video != video:
            document.show_video(video)
        if document.video == video:
            match = self._video_queue.best_match(document.events)
            if match is not None:
                self.go_to_event(match.id)

    def step_video(self, offset: int) -> None:
        video = self._video_queue.neighbour(offset)
        if video is not None:
            self.go_to_video(video)
        elif offset > 0:
            self._announce("This is the last video in the list")
        else:
            self._announce("This is the first video in the list")

    def choose_filter(self, name: str) -> None:
        """Filter the list, and go to its top if it is reordered or lacks the shown video."""
        video_queue, shown = self._video_queue, self._document.video
        video_queue.set_filter(name, video_queue.search)
        if name == "doubtful" or shown is None or video_queue.row_of(shown.id) is None:
            self.go_to_first_video()

    def go_to_first_video(self) -> None:
        if self._video_queue.ids:
            self.go_to_video(self._document.videos[self._video_queue.ids[0]])

    def play_event(self) -> None:
        if self._document.selected is not None:
            self._player.play_event(self._document.selected.span)

    def audition(self, *, end: bool) -> None:
        """Play the event's first or last moments, and stop on the frame at that boundary."""
        if self._document.selected is None:
            return
        span = self._document.selected.span
        length_us = min(_BOUNDARY_PREVIEW_US, span.length_us)
        start_us = span.end_us - length_us if end else span.start_us
        self._player.preview_span(Span(start_us, start_us + length_us), rest_at_start=not end)

    def go_to_next_gap(self) -> None:
        """Go to the next stretch that no event covers, wrapping round at the end."""
        if self._document.video is None:
            return
        gaps = find_gaps(self._document.track_events, self._document.duration_us)
        if not gaps:
            self._announce("Events cover the whole video")
            return
        later_gaps = (gap for gap in gaps if gap.start_us >= self._player.frame_span.end_us)
        gap = next(later_gaps, gaps[0])
        self.seek(gap.start_us)
        self._announce(f"No event covers {gap}")

    def go_to_cut(self, direction: int) -> None:
        """Go to the next cut (1), the previous cut (-1) or the nearest cut (0)."""
        now_us, previews, media = (
            self._player.frame_span.start_us,
            self._previews,
            self._player.media,
        )
        cuts_us = previews.cuts_us
        if direction:
            cuts_us = [cut_us for cut_us in cuts_us if direction * (cut_us - now_us) > 0]
        # To know that no cut follows, the whole video must have been scanned.
        needed_us = now_us
        if media is not None and direction >= 0 and not cuts_us:
            needed_us = media.duration_us
        if media is None or previews.scanned_us < needed_us:
            self._announce(
                f"Still finding scene cuts, now at {format_timestamp(previews.scanned_us)}"
            )
        elif cuts_us:
            self._player.pause()
            self.seek(min(cuts_us, key=lambda cut_us: abs(cut_us - now_us)))
        elif direction > 0:
            self._announce("There is no scene cut after the playhead")
        elif direction < 0:
            self._announce("There is no scene cut before the playhead")
        else:
            self._announce("This video has no scene cuts")
