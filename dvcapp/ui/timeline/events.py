"""Events on the timeline: drawn in rows, and dragged to move, resize or add."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from dvcapp.core.edits import MIN_LENGTH_US
from dvcapp.core.records import Event, Status
from dvcapp.core.time import Span, to_seconds, to_us
from dvcapp.ui import theme
from dvcapp.ui.timeline.lane import Lane, Painted

_GRIP_PX = 6
Part = Literal["start", "end", "body"]


def stack(spans: Sequence[Span]) -> list[int]:
    """Give each span a row in which it overlaps nothing. Spans that contain others go lower."""
    rows: list[list[Span]] = []
    placed = [0] * len(spans)
    for index in sorted(range(len(spans)), key=lambda n: spans[n].length_us):
        span = spans[index]
        free = (n for n, row in enumerate(rows) if not any(map(span.overlap_us, row)))
        placed[index] = next(free, len(rows))
        if placed[index] == len(rows):
            rows.append([])
        rows[placed[index]].append(span)
    return placed


@dataclass
class _Drag:
    event: Event | None  # None when drawing a new one
    part: Part
    from_us: int
    span: Span


class EventLane(Lane):
    chosen = Signal(str)  # event id
    retimed = Signal(object)  # the chosen event's new Span; one drag makes one edit
    drawn = Signal(object)  # Span

    def __init__(self) -> None:
        super().__init__()
        self.duration_us = 0
        self.selected_id: str | None = None
        self.drag: _Drag | None = None
        self.rows: list[tuple[Event, int]] = []
        self._row_count = 1
        self._bars = _Bars(self)

    def show_events(self, events: Sequence[Event], selected: Event | None) -> None:
        self.selected_id = selected.id if selected else None
        kept = [event for event in events if event.status is not Status.REJECTED]
        self.rows = list(zip(kept, stack([event.span for event in kept]), strict=True))
        self._row_count = 2 + max((row for _, row in self.rows), default=1)  # one free to draw in
        self._bars.update()

    def box(self, span: Span, row: int | None) -> QRectF:
        """Return a bar's place in seconds and lane heights; by default in the free row."""
        top = (self._row_count - 1 if row is None else row) / self._row_count
        return QRectF(
            to_seconds(span.start_us), top, to_seconds(span.length_us), 1 / self._row_count
        )

    def hoverEvent(self, event: Any) -> None:
        hit = None if event.isExit() else self._hit(event.pos())
        on_edge = hit is not None and hit[1] != "body"
        self.setCursor(Qt.CursorShape.SizeHorCursor if on_edge else Qt.CursorShape.ArrowCursor)

    def mouseClickEvent(self, event: Any) -> None:
        if hit := self._hit(event.pos()):
            self.chosen.emit(hit[0].id)
        super().mouseClickEvent(event)

    def left_drag(self, event: Any) -> None:
        if event.isStart():
            from_us = self.time_at(event.buttonDownPos())
            held, part = self._hit(event.buttonDownPos()) or (None, "body")
            self.drag = _Drag(held, part, from_us, Span(from_us, from_us))
            if held is not None:
                self.chosen.emit(held.id)
        if (drag := self.drag) is None:
            return
        drag.span = self._dragged(drag, self.time_at(event.pos()))
        self.sought.emit(drag.span.end_us - 1 if drag.part == "end" else drag.span.start_us)
        if event.isFinish():
            self.drag = None
            if drag.event is None:
                self.drawn.emit(drag.span)
            elif drag.event.id == self.selected_id:
                self.retimed.emit(drag.span)
        self._bars.update()

    def _dragged(self, drag: _Drag, to_time_us: int) -> Span:
        if drag.event is None:
            return Span(*sorted((drag.from_us, to_time_us)))
        span, shift_us = drag.event.span, to_time_us - drag.from_us
        if drag.part == "start":
            return Span(
                max(0, min(span.start_us + shift_us, span.end_us - MIN_LENGTH_US)), span.end_us
            )
        if drag.part == "end":
            end_us = max(span.end_us + shift_us, span.start_us + MIN_LENGTH_US)
            return Span(span.start_us, min(end_us, self.duration_us))
        shift_us = max(-span.start_us, min(shift_us, self.duration_us - span.end_us))
        return Span(span.start_us + shift_us, span.end_us + shift_us)

    def _hit(self, position: QPointF) -> tuple[Event, Part] | None:
        """Return what is under the mouse. At a shared boundary, the selected event wins."""
        row = int(self.mapToView(position).y() * self._row_count)
        time_us, grip_us = self.time_at(position), to_us(_GRIP_PX * self.viewPixelSize()[0])
        in_row = [event for event, its_row in self.rows if its_row == row]
        for event in sorted(
            in_row, key=lambda e: (e.id != self.selected_id, not e.span.holds(time_us))
        ):
            span = event.span
            if span.start_us - grip_us <= time_us <= span.end_us + grip_us:
                inner_us = min(grip_us, span.length_us // 3)
                if time_us <= span.start_us + inner_us:
                    return event, "start"
                return event, "end" if time_us >= span.end_us - inner_us else "body"
        return None


class _Bars(Painted):
    def __init__(self, lane: EventLane) -> None:
        super().__init__(lane)
        self._events = lane

    def paint_pixels(self, painter: QPainter, to_pixels: QTransform, area: QRectF) -> None:
        lane, drag = self._events, self._events.drag
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for event, row in lane.rows:
            span = drag.span if drag and drag.event and drag.event.id == event.id else event.span
            box = to_pixels.mapRect(lane.box(span, row))
            if box.intersects(area):
                _bar(painter, box, area, event.status, event.text, event.id == lane.selected_id)
        if drag is not None and drag.event is None:
            _bar(
                painter,
                to_pixels.mapRect(lane.box(drag.span, None)),
                area,
                Status.WRITTEN,
                "",
                True,
            )


def _bar(
    painter: QPainter, box: QRectF, area: QRectF, status: Status, text: str, selected: bool
) -> None:
    mark, colour = theme.STATUS_LOOKS[status]
    fill = QColor(colour)
    fill.setAlpha(130 if selected else 60)
    box = box.intersected(area.adjusted(-10, 0, 10, 0)).adjusted(1, 1.5, -1, -1.5)
    painter.setBrush(fill)
    painter.setPen(QPen(theme.TEXT, 2) if selected else QPen(colour, 1))
    painter.drawRoundedRect(box, 3, 3)
    inside = box.intersected(area).adjusted(5, 0, -3, 0)
    label = painter.fontMetrics().elidedText(
        f"{mark} {text}", Qt.TextElideMode.ElideRight, int(inside.width())
    )
    painter.setPen(theme.TEXT)
    painter.drawText(inside, Qt.AlignmentFlag.AlignVCenter, label)
