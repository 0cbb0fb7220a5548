"""Events on the timeline: drawn in rows, and dragged to move, resize or add."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPen

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.time import Span
from dvcapp.ui.timeline.bars import EventRow, arrange_in_rows, status_palette
from dvcapp.ui.timeline.dragging import DragHandle, EventDrag
from dvcapp.ui.timeline.lane import Lane, LaneViewport, draw_indexed_image
from dvcapp.ui.timeline.media_previews import MediaPreviews
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import plain_tooltip

_GRIP_PX, _SNAP_PX = 6, 8
_LOWEST_ROW_PX, _HIGHEST_ROW_PX = 17, 30
_MARK_PX, _LABEL_PX = 18, 48  # the narrowest bars that get a mark, and a caption


class EventLane(Lane):
    event_selected = Signal(str)  # event id
    event_retimed = Signal(object)  # the chosen event's new Span; one drag makes one edit
    span_drawn = Signal(object)  # Span

    def __init__(self, survey: MediaPreviews) -> None:
        super().__init__()
        self._survey = survey
        self.duration_us = 0
        self.playhead_us = 0
        self.snapping = True
        self.rows: list[EventRow] = []
        self.first_row = 0  # when there are more than fit
        self.selected: Event | None = None
        self.drag: EventDrag | None = None
        self._events: Sequence[Event] = ()
        self._row_of: dict[str, int] = {}

    @property
    def visible_row_count(self) -> int:
        """One more than the events need, if it fits, so that there is room to draw."""
        return max(1, min(len(self.rows) + 1, int(self.height() // _LOWEST_ROW_PX)))

    @property
    def row_height(self) -> int:
        return max(1, min(int(self.height() // self.visible_row_count), _HIGHEST_ROW_PX))

    def show_events(self, events: Sequence[Event], selected: Event | None) -> None:
        if events is not self._events:
            self._events, self.rows = events, arrange_in_rows(events)
            self._row_of = {e.id: n for n, row in enumerate(self.rows) for e in row.events}
        first = self.first_row
        if selected != self.selected and selected and selected.id in self._row_of:
            row = self._row_of[selected.id]
            first = max(min(first, row), row + 1 - self.visible_row_count)
        self.selected = selected
        self.scroll_to(first)

    def scroll_to(self, row: int) -> None:
        self.first_row = max(0, min(row, len(self.rows) + 1 - self.visible_row_count))
        self.redraw()

    def events_at(self, time_us: int) -> list[Event]:
        """Return the events that are going on at a time, the top row's first."""
        near = (
            event for row in self.rows for event in row.events[row.overlapping(time_us, time_us)]
        )
        return [event for event in near if event.span.contains(time_us)]

    def bar_rect(self, view: LaneViewport, span: Span, row: int) -> QRectF:
        left, right = (
            min(max(view.x(t), -4), view.width + 4) for t in (span.start_us, span.end_us)
        )
        top = (row - self.first_row) * self.row_height
        return QRectF(round(left), top + 1, max(round(right - left) - 1, 2), self.row_height - 2)

    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        edges_us, colours = (
            view.pixel_edges_us(painter.device().devicePixelRatioF()),
            status_palette(64),
        )
        whole = Span(view.start_us, view.end_us)
        for number in range(self.first_row, len(self.rows))[: self.visible_row_count]:
            row, area = self.rows[number], self.bar_rect(view, whole, number)
            area.setWidth(view.width)
            draw_indexed_image(painter, area, row.colour_indices(edges_us)[None], colours)
            draw_labels(painter, view, row, area)
        drag, selected = self.drag, self.selected
        if drag is not None and drag.event is None:
            row_at = self.first_row + self.visible_row_count - 1
            _outline(painter, self.bar_rect(view, drag.span, row_at), EventStatus.WRITTEN)
        elif selected is not None and selected.id in self._row_of:
            box = self.bar_rect(
                view, drag.span if drag else selected.span, self._row_of[selected.id]
            )
            _outline(painter, box, selected.status)

    def hoverEvent(self, event: Any) -> None:
        hit = None if event.isExit() else self._hit(event.pos())
        on_edge = hit is not None and hit[1] != "body"
        self.setCursor(Qt.CursorShape.SizeHorCursor if on_edge else Qt.CursorShape.ArrowCursor)
        self.setToolTip(event_tooltip(hit[0]) if hit else "Drag here to add an event")

    def mouseClickEvent(self, event: Any) -> None:
        if hit := self._hit(event.pos()):
            self.event_selected.emit(hit[0].id)
        super().mouseClickEvent(event)

    def handle_left_drag(self, event: Any) -> None:
        if event.isStart():
            self._pick_up(event.buttonDownPos())
        if (drag := self.drag) is None:
            return
        free = event.modifiers() & Qt.KeyboardModifier.ShiftModifier or not self.snapping
        drag.move(self.time_at(event.pos()), 0 if free else _SNAP_PX * self.viewport.us_per_pixel)
        at_end = drag.handle == "end" or (
            drag.event is None and event.pos().x() > self.viewport.x(drag.origin_us)
        )
        self.scrubbed.emit(drag.span.end_us - 1 if at_end else drag.span.start_us)
        if event.isFinish():
            self.drag = None
            if drag.event is None:
                self.span_drawn.emit(drag.span)
            elif self.selected is not None and drag.event.id == self.selected.id:
                self.event_retimed.emit(drag.span)
        self.redraw()

    def _pick_up(self, position: QPointF) -> None:
        from_us, view = self.time_at(position), self.viewport
        held, part = self._hit(position) or (None, "body")
        near = (
            e for row in self.rows for e in row.events[row.overlapping(view.start_us, view.end_us)]
        )
        edges_us = (t for e in near if e != held for t in (e.span.start_us, e.span.end_us))
        landmarks_us = [self.playhead_us, *self._survey.cuts_us, *edges_us]
        span = held.span if held else Span(from_us, from_us)
        self.drag = EventDrag(
            held, part, from_us, self.duration_us, self._survey.media, landmarks_us, span
        )
        if held is not None:
            self.event_selected.emit(held.id)

    def _hit(self, position: QPointF) -> tuple[Event, DragHandle] | None:
        """Return what is under the mouse. At a shared boundary, the selected event wins."""
        number = self.first_row + int(position.y() // self.row_height)
        if not 0 <= number < len(self.rows):
            return None
        row, time_us = self.rows[number], self.time_at(position)
        grip_us = _GRIP_PX * self.viewport.us_per_pixel
        near = row.events[row.overlapping(time_us - grip_us, time_us + grip_us)]
        if not near:
            return None
        event = min(near, key=lambda e: (e != self.selected, not e.span.contains(time_us)))
        inner_us = min(grip_us, event.span.length_us / 3)
        if time_us <= event.span.start_us + inner_us:
            return event, "start"
        return event, "end" if time_us >= event.span.end_us - inner_us else "body"


def draw_labels(painter: QPainter, view: LaneViewport, row: EventRow, area: QRectF) -> None:
    shown = row.overlapping(view.start_us, view.end_us)
    lefts = view.x(row.starts_us[shown]).clip(min=0)
    widths = view.x(row.ends_us[shown]).clip(max=view.width) - lefts
    metrics = painter.fontMetrics()
    baseline = area.center().y() + (metrics.ascent() - metrics.descent()) / 2
    painter.setPen(theme.current.text)
    for n in np.flatnonzero(widths >= _MARK_PX).tolist():
        event, width = row.events[shown.start + n], int(widths[n])
        label = (
            theme.symbol_and_colour(event.status)[0] if event.flag is None else theme.FLAG_SYMBOL
        )
        if width >= _LABEL_PX:
            text = f"{label} {event.flag or event.text}"[: width // 4]
            label = metrics.elidedText(text, Qt.TextElideMode.ElideRight, width - 10)
        painter.drawText(QPointF(lefts[n] + 5, baseline), label)


def _outline(painter: QPainter, box: QRectF, status: EventStatus) -> None:
    painter.setBrush(theme.with_opacity(theme.symbol_and_colour(status)[1], 40))
    painter.setPen(QPen(theme.current.text, 2, j=Qt.PenJoinStyle.MiterJoin))
    painter.drawRect(box.adjusted(1, 1, -1, -1))


def event_tooltip(event: Event) -> str:
    lines = [f"{event.status.capitalize()}, {event.span}", event.text]
    lines += [] if event.flag is None else [f"{theme.FLAG_SYMBOL} {event.flag}"]
    return plain_tooltip(*lines)
