"""The lane of the user's own events, where dragging moves, resizes or adds an event."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen

from dvcapp.core.annotation.neighbours import SharedBoundaries, shared_boundaries
from dvcapp.core.annotation.records import DEFAULT_TRACK, Event, EventStatus
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema, Track
from dvcapp.core.annotation.track_rules import free_room
from dvcapp.core.time import Span
from dvcapp.ui.timeline.bars import (
    EMPTY_ROW,
    OUTLINE_OVERHANG_PX,
    EventRow,
    draw_rows,
    event_tooltip,
)
from dvcapp.ui.timeline.dragging import DragHandle, EventDrag
from dvcapp.ui.timeline.event_rows import EventArrangement
from dvcapp.ui.timeline.lane import Lane, LaneViewport
from dvcapp.ui.timeline.media_previews import MediaPreviews
from dvcapp.ui.widgets import factory, theme

_HANDLE_PX = 6  # how near to a boundary the mouse must be to drag it
_SNAP_DISTANCE_PX = 8
_MIN_ROW_PX = 17
_PREFERRED_ROW_PX = 28
_MAX_ROW_PX = 44
_MIN_BAR_PX = 2
_OUTLINE_FILL_OPACITY = 40
_TRACK_OPACITY = 16
_CURRENT_TRACK_OPACITY = 38


class _Hit(NamedTuple):
    """The event under the mouse, and the part of it that a drag would move."""

    event: Event
    handle: DragHandle


class EventLane(Lane):
    """Shows events as bars, in as many rows as their overlaps need, with one spare row below.

    Each track has its own rows, in its colour. The spare row belongs to the current track.

    A drag is reported once, when it ends, so that it makes one edit. While Ctrl is held, it
    leaves the neighbours that share a boundary where they are.
    """

    event_selected = Signal(str, str)  # the event's id, and a SelectionCommand
    event_retimed = Signal(object, bool)  # the selected event's new Span, and if it moves alone
    event_menu_requested = Signal(object)  # a QPoint on the screen
    track_picked = Signal(str)  # the name of a track that was clicked, or is drawn on
    span_drawn = Signal(object)  # the Span of a new event

    def __init__(self, previews: MediaPreviews) -> None:
        super().__init__()
        self._previews = previews
        self.duration_us = 0
        self.playhead_us = 0
        self.snapping = True
        self.links_boundaries = True
        self.rows: list[EventRow] = []
        self.first_row = 0  # the scroll position, when there are more rows than fit
        self.selected: Event | None = None
        self.drag: EventDrag | None = None
        self._events: Sequence[Event] = ()
        self._shared = SharedBoundaries()  # of the event that is being dragged
        self._also_selected: Sequence[Event] = ()
        self.schema = DEFAULT_SCHEMA
        self.tracks: Sequence[Track] = DEFAULT_SCHEMA.tracks
        self.current_track = DEFAULT_TRACK
        self._arrangements: dict[str, EventArrangement] = {}  # by track
        self._row_tracks: list[str] = []  # the track of each of `rows`
        self._drawing_row = 0  # where a new event is being drawn
        self._selected_row: int | None = None

    @property
    def visible_row_count(self) -> int:
        """How many rows are on screen, counting the spare one in which to draw new events."""
        fitting = int(self.height() // _MIN_ROW_PX)
        return max(1, min(len(self.rows) + 1, fitting))

    @property
    def hidden_row_count(self) -> int:
        """How many rows do not fit, which is also the largest value of `first_row`."""
        return len(self.rows) + 1 - self.visible_row_count

    @property
    def row_height(self) -> int:
        return max(1, min(int(self.height() // self.visible_row_count), _MAX_ROW_PX))

    @property
    def preferred_height(self) -> int:
        """The height at which every row, and the spare one, is comfortable to work in."""
        return (max(len(self.rows), 1) + 1) * _PREFERRED_ROW_PX

    @property
    def overview_rows(self) -> list[EventRow]:
        """The rows that have events, without those of whole-video tracks, which would fill it."""
        return [
            row
            for row, track in zip(self.rows, self._row_tracks, strict=True)
            if row.events and not self.schema.track(track).whole_video
        ]

    def track_bands(self) -> list[tuple[Track, float, float]]:
        """Return each track that is in view, with the top and the height of its rows."""
        shown = self._row_tracks[self.first_row : self.first_row + self.visible_row_count]
        return [
            (
                track,
                shown.index(track.name) * self.row_height,
                shown.count(track.name) * self.row_height,
            )
            for track in self.tracks
            if track.name in shown
        ]

    def set_tracks(self, schema: Schema, tracks: Sequence[Track], current: str) -> None:
        """Say which tracks there are. `show_events` must follow."""
        self.schema = schema
        self.tracks = tracks
        self.current_track = current

    def show_events(self, events: Sequence[Event], selected_events: Sequence[Event]) -> None:
        """Show these events and, if it has changed, scroll to the first of the selected ones."""
        selected = selected_events[0] if selected_events else None
        self._events = events
        self._also_selected = selected_events[1:]
        self._arrange_rows(events)
        self._selected_row = self._row_of(selected)
        if selected != self.selected:
            self.selected = selected
            self.scroll_to_selected()
        else:
            self.scroll_to(self.first_row)

    def scroll_to_selected(self) -> None:
        first_row = self.first_row
        row = self._selected_row
        if row is None and len(self.tracks) > 1:
            row = self._row_tracks.index(self.current_track)
        if row is not None:
            first_row = max(min(first_row, row), row + 1 - self.visible_row_count)
        self.scroll_to(first_row)

    def cancel_drag(self) -> None:
        """Abandon a drag, so that releasing the button changes nothing."""
        self.drag = None
        self.redraw()

    def scroll_to(self, row: int) -> None:
        self.first_row = max(0, min(row, self.hidden_row_count))
        self.redraw()

    def events_at(self, time_us: int) -> list[Event]:
        """Return the events that contain a time, from the top row down."""
        return [
            event
            for row in self.rows
            for event in row.events_between(time_us, time_us)
            if event.span.contains(time_us)
        ]

    def bar_rect(self, viewport: LaneViewport, span: Span, row: int) -> QRectF:
        left, right = viewport.clipped_x_range(span, OUTLINE_OVERHANG_PX)
        width = max(round(right - left) - 1, _MIN_BAR_PX)
        rect = self._row_rect(viewport, row)
        return QRectF(round(left), rect.top(), width, rect.height())

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        stop_row = self.first_row + self.visible_row_count
        if len(self.tracks) > 1:
            self._draw_track_colours(painter, viewport)
        visible_rows = [
            (self.rows[number], self._row_rect(viewport, number))
            for number in range(self.first_row, min(stop_row, len(self.rows)))
        ]
        draw_rows(painter, viewport, visible_rows)
        for event, span in self._outlined_others(viewport):
            row = self._row_of(event)
            if row is not None:
                _draw_outline(painter, self.bar_rect(viewport, span, row), event.status, width=1)
        if self.drag is not None and self.drag.event is None:
            rect = self.bar_rect(viewport, self.drag.span, row=self._drawing_row)
            _draw_outline(painter, rect, EventStatus.WRITTEN)
        elif self.selected is not None and self._selected_row is not None:
            span = self.selected.span if self.drag is None else self.drag.span
            rect = self.bar_rect(viewport, span, row=self._selected_row)
            _draw_outline(painter, rect, self.selected.status)

    def hoverEvent(self, event: Any) -> None:
        hit = None if event.isExit() else self._hit_test(event.pos())
        if hit is not None and hit.handle != "body":
            self.setCursor(Qt.CursorShape.SizeHorCursor)
        else:
            self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setToolTip("Drag here to add an event." if hit is None else event_tooltip(hit.event))

    def mouseClickEvent(self, event: Any) -> None:
        hit = self._hit_test(event.pos())
        if hit is not None and event.button() == Qt.MouseButton.RightButton:
            event.accept()
            if hit.event != self.selected and hit.event not in self._also_selected:
                self.event_selected.emit(hit.event.id, "replace")
            self.event_menu_requested.emit(event.screenPos().toPoint())
            return
        if hit is not None:
            self.event_selected.emit(hit.event.id, factory.selection_command(event.modifiers()))
        else:
            self.track_picked.emit(self._track_at(event.pos()))
        super().mouseClickEvent(event)

    def handle_left_drag(self, event: Any) -> None:
        """Move, resize or draw an event, while the video shows the boundary that is moving."""
        if event.isStart():
            self._start_drag(event.buttonDownPos())
        drag = self.drag
        if drag is None:
            return
        viewport = self.viewport
        snap_distance_us = 0.0
        if self.snapping and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            snap_distance_us = _SNAP_DISTANCE_PX * viewport.us_per_pixel
        is_alone = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        drag.shared = SharedBoundaries() if is_alone else self._shared
        drag.move(self.time_at(event.pos()), snap_distance_us)
        draws_rightwards = drag.event is None and event.pos().x() > viewport.x(drag.origin_us)
        if drag.handle == "end" or draws_rightwards:
            self.scrubbed.emit(drag.span.end_us - 1)
        else:
            self.scrubbed.emit(drag.span.start_us)
        if event.isFinish():
            self._finish_drag(drag)
        self.redraw()

    def _arrange_rows(self, events: Sequence[Event]) -> None:
        """Give each track its rows. With several tracks, even one without events has a row."""
        has_one_track = len(self.tracks) == 1
        self._arrangements = {
            track.name: self._arrangements.get(track.name) or EventArrangement()
            for track in self.tracks
        }
        events_by_track: dict[str, list[Event]] = {name: [] for name in self._arrangements}
        for event in () if has_one_track else events:
            events_by_track[event.track].append(event)
        self.rows = []
        self._row_tracks = []
        for name, arrangement in self._arrangements.items():
            arrangement.update(events if has_one_track else events_by_track[name])
            rows = arrangement.rows if arrangement.rows or has_one_track else [EMPTY_ROW]
            self.rows += rows
            self._row_tracks += [name] * len(rows)

    def _draw_track_colours(self, painter: QPainter, viewport: LaneViewport) -> None:
        for track, top, height in self.track_bands():
            colour = QColor(self.schema.colour_of(track.name))
            opacity = _CURRENT_TRACK_OPACITY if track.name == self.current_track else _TRACK_OPACITY
            band = QRectF(0, top + 1, viewport.width, height - 2)
            painter.fillRect(band, theme.with_opacity(colour, opacity))
            painter.fillRect(QRectF(0, band.bottom(), viewport.width, 1), colour)

    def _row_at(self, position: QPointF) -> int:
        return self.first_row + int(position.y() // self.row_height)

    def _track_at(self, position: QPointF) -> str:
        row = self._row_at(position)
        return self._row_tracks[row] if 0 <= row < len(self.rows) else self.current_track

    def _free_room(self, track: str, span: Span) -> Span | None:
        """Return how far a drag may take a span, if its track forbids overlaps."""
        if not self.schema.track(track).forbid_overlap:
            return None
        others = [event for event in self._events if event.track == track and event.span != span]
        return free_room(span.start_us, span.end_us, others, self.duration_us)

    def _outlined_others(self, viewport: LaneViewport) -> list[tuple[Event, Span]]:
        """Return the neighbours that a drag moves, or else the other selected events in view."""
        drag = self.drag
        if drag is not None and drag.event is not None:
            return drag.shared.moved_spans(drag.event.span, drag.span)
        visible = Span(viewport.start_us, viewport.end_us)
        return [(each, each.span) for each in self._also_selected if each.span.overlap_us(visible)]

    def _row_of(self, event: Event | None) -> int | None:
        """Return the number of an event's row. A rejected event has none."""
        if event is None:
            return None
        time_us = event.span.start_us
        for number, row in enumerate(self.rows):
            if any(other.id == event.id for other in row.events_between(time_us, time_us)):
                return number
        return None

    def _row_rect(self, viewport: LaneViewport, row: int) -> QRectF:
        row_height = self.row_height
        top = (row - self.first_row) * row_height
        return QRectF(0, top + 1, viewport.width, row_height - 2)

    def _start_drag(self, position: QPointF) -> None:
        origin_us = self.time_at(position)
        hit = self._hit_test(position)
        dragged = None if hit is None else hit.event
        track = self._track_at(position)
        span = Span(origin_us, origin_us) if dragged is None else dragged.span
        self._drawing_row = self.first_row + self.visible_row_count - 1
        if len(self.tracks) > 1:
            self._drawing_row = min(self._row_at(position), self._drawing_row)
        self._shared = SharedBoundaries()
        if dragged is not None and self.links_boundaries:
            self._shared = shared_boundaries(dragged, self._events)
        self.drag = EventDrag(
            event=dragged,
            handle="body" if hit is None else hit.handle,
            origin_us=origin_us,
            duration_us=self.duration_us,
            media=self._previews.media,
            snap_points_us=self._snap_points_us(dragged),
            span=span,
            room=self._free_room(track, span),
        )
        if dragged is not None:
            self.event_selected.emit(dragged.id, "replace")
        else:
            self.track_picked.emit(track)

    def _finish_drag(self, drag: EventDrag) -> None:
        self.drag = None
        if drag.event is None:
            self.span_drawn.emit(drag.span)
        elif self.selected is not None and drag.event.id == self.selected.id:
            self.event_retimed.emit(drag.span, drag.shared == SharedBoundaries())

    def _snap_points_us(self, dragged: Event | None) -> list[int]:
        """Return the playhead, the cuts, and the boundaries of the other events in view."""
        viewport = self.viewport
        points_us = [self.playhead_us, *self._previews.cuts_us]
        for row in self.rows:
            for event in row.events_between(viewport.start_us, viewport.end_us):
                if event != dragged:
                    points_us += [event.span.start_us, event.span.end_us]
        return points_us

    def _hit_test(self, position: QPointF) -> _Hit | None:
        """Return what is under the mouse. At a shared boundary, the selected event wins."""
        row = self._row_at(position)
        if not 0 <= row < len(self.rows):
            return None
        time_us = self.time_at(position)
        handle_us = _HANDLE_PX * self.viewport.us_per_pixel
        nearby = self.rows[row].events_between(time_us - handle_us, time_us + handle_us)
        if not nearby:
            return None
        event = max(nearby, key=lambda near: (near == self.selected, near.span.contains(time_us)))
        # However short the event is, its middle third moves it as a whole.
        inner_handle_us = min(handle_us, event.span.length_us / 3)
        if time_us <= event.span.start_us + inner_handle_us:
            return _Hit(event, "start")
        if time_us >= event.span.end_us - inner_handle_us:
            return _Hit(event, "end")
        return _Hit(event, "body")


def _draw_outline(painter: QPainter, rect: QRectF, status: EventStatus, width: int = 2) -> None:
    _, colour = theme.symbol_and_colour(status)
    painter.setBrush(theme.with_opacity(colour, _OUTLINE_FILL_OPACITY))
    painter.setPen(QPen(theme.current.text, width, j=Qt.PenJoinStyle.MiterJoin))
    painter.drawRect(rect.adjusted(1, 1, -1, -1))
