"""Where a dragged event ends up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dvcapp.core.annotation.edits import MIN_LENGTH_US
from dvcapp.core.annotation.records import Event
from dvcapp.core.time import Span
from dvcapp.media.probe import MediaInfo

DragHandle = Literal["start", "end", "body"]


@dataclass
class EventDrag:
    """Boundaries go to a landmark within reach, or else to the nearest frame's edge."""

    event: Event | None  # None when drawing a new one
    handle: DragHandle
    origin_us: int
    duration_us: int
    media: MediaInfo | None
    snap_points_us: Sequence[int]
    span: Span

    def move(self, to_us: int, reach_us: float) -> None:
        if self.event is None:
            ends = (self._snapped(time_us, reach_us) for time_us in (self.origin_us, to_us))
            self.span = Span(*sorted(ends))
            return
        start_us, end_us = self.event.span.start_us, self.event.span.end_us
        shift_us = to_us - self.origin_us
        if self.handle == "start":
            start_us = min(self._snapped(start_us + shift_us, reach_us), end_us - MIN_LENGTH_US)
        elif self.handle == "end":
            end_us = max(self._snapped(end_us + shift_us, reach_us), start_us + MIN_LENGTH_US)
        else:
            edges_us = start_us + shift_us, end_us + shift_us
            pulls = [m - t for t in edges_us if (m := self._landmark(t, reach_us)) is not None]
            shift_us += min(pulls, key=abs, default=0)
            shift_us = max(-start_us, min(shift_us, self.duration_us - end_us))
            start_us, end_us = (self._snapped(t + shift_us, 0) for t in (start_us, end_us))
        self.span = Span(start_us, end_us)

    def _landmark(self, time_us: int, reach_us: float) -> int | None:
        if not self.snap_points_us:
            return None
        nearest_us = min(self.snap_points_us, key=lambda landmark_us: abs(landmark_us - time_us))
        return nearest_us if abs(nearest_us - time_us) <= reach_us else None

    def _snapped(self, time_us: int, reach_us: float) -> int:
        time_us = max(0, min(time_us, self.duration_us))
        if (landmark_us := self._landmark(time_us, reach_us)) is not None:
            return landmark_us
        if self.media is None:
            return round(time_us, -3)
        frame = self.media.frame_span(self.media.frame_index_at(time_us))
        return min(frame.start_us, frame.end_us, key=lambda edge_us: abs(edge_us - time_us))
