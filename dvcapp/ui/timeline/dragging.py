"""Working out the span of an event that is being dragged, with snapping."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from dvcapp.core.annotation.edits import MIN_LENGTH_US
from dvcapp.core.annotation.neighbours import SharedBoundaries
from dvcapp.core.annotation.records import Event
from dvcapp.core.time import Span
from dvcapp.media.probe import MediaInfo

DragHandle = Literal["start", "end", "body"]


@dataclass
class EventDrag:
    """A drag in progress, which moves an event, resizes it, or draws a new one.

    Each boundary goes to a snap point if one is near enough, or else to the nearest frame edge.
    """

    event: Event | None  # None while a new event is being drawn
    handle: DragHandle
    origin_us: int  # where the mouse button was pressed
    duration_us: int  # of the video
    media: MediaInfo | None  # None if the video's file is not available
    snap_points_us: Sequence[int]
    span: Span  # the result so far
    shared: SharedBoundaries = field(default_factory=SharedBoundaries)  # which move with the event
    room: Span | None = None  # on a track that forbids overlaps, what the other events leave free

    @property
    def _earliest_us(self) -> int:
        return self.shared.earliest_start_us or (self.room.start_us if self.room else 0)

    @property
    def _latest_us(self) -> int:
        return self.shared.latest_end_us or (self.room.end_us if self.room else self.duration_us)

    def move(self, mouse_us: int, snap_distance_us: float) -> None:
        """Update `span` for the time under the mouse."""
        if self.event is None:
            first_us = self._snap(self.origin_us, snap_distance_us)
            second_us = self._snap(mouse_us, snap_distance_us)
            self.span = Span(min(first_us, second_us), max(first_us, second_us))
            return
        original = self.event.span
        shift_us = mouse_us - self.origin_us
        if self.handle == "start":
            start_us = self._snap(original.start_us + shift_us, snap_distance_us)
            self.span = Span(min(start_us, original.end_us - MIN_LENGTH_US), original.end_us)
        elif self.handle == "end":
            end_us = self._snap(original.end_us + shift_us, snap_distance_us)
            self.span = Span(original.start_us, max(end_us, original.start_us + MIN_LENGTH_US))
        else:
            self.span = self._shifted(original, shift_us, snap_distance_us)

    def _shifted(self, span: Span, shift_us: int, snap_distance_us: float) -> Span:
        """Move a whole span within the video. The boundary nearest to a snap point decides."""
        corrections_us = []
        for boundary_us in (span.start_us + shift_us, span.end_us + shift_us):
            snap_point_us = self._nearest_snap_point(boundary_us, snap_distance_us)
            if snap_point_us is not None:
                corrections_us.append(snap_point_us - boundary_us)
        shift_us += min(corrections_us, key=abs, default=0)
        shift_us = max(
            self._earliest_us - span.start_us, min(shift_us, self._latest_us - span.end_us)
        )
        return Span(
            self._snap(span.start_us + shift_us, snap_distance_us=0),
            self._snap(span.end_us + shift_us, snap_distance_us=0),
        )

    def _nearest_snap_point(self, time_us: int, snap_distance_us: float) -> int | None:
        if not self.snap_points_us:
            return None
        nearest_us = min(self.snap_points_us, key=lambda point_us: abs(point_us - time_us))
        return nearest_us if abs(nearest_us - time_us) <= snap_distance_us else None

    def _snap(self, time_us: int, snap_distance_us: float) -> int:
        time_us = max(self._earliest_us, min(time_us, self._latest_us))
        snap_point_us = self._nearest_snap_point(time_us, snap_distance_us)
        if snap_point_us is not None and self._earliest_us <= snap_point_us <= self._latest_us:
            return snap_point_us
        if self.media is None:
            return round(time_us, -3)  # to the millisecond, since the frames are not known
        frame = self.media.frame_span(self.media.frame_index_at(time_us))
        edges_us = [
            edge_us
            for edge_us in (frame.start_us, frame.end_us)
            if self._earliest_us <= edge_us <= self._latest_us
        ]
        return min(edges_us, key=lambda edge_us: abs(edge_us - time_us), default=time_us)
