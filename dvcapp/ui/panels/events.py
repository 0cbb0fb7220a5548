"""The list of the current video's events."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, Signal
from PySide6.QtGui import QPainter

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.time import format_timestamp
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.list_view import (
    RowTexts,
    TwoLineListView,
    column_width,
    draw_line,
    draw_wrapped,
)

_WIDEST_STATUS = f"✓ Imported {theme.FLAG_SYMBOL}"
_PLAYHEAD_MARKER = "▸"
_PLAYHEAD_MARKER_PX = 10


class EventList(TwoLineListView):
    """Lists each event's status and times on the left, and its caption on the right."""

    event_selected = Signal(str)  # the event's id

    def __init__(self) -> None:
        super().__init__("Events")
        self._events: Sequence[Event] = ()
        self._row_texts = RowTexts(_accessible_text)
        self._selected: Event | None = None
        self.ids_at_playhead: set[str] = set()
        self.row_picked.connect(lambda row: self.event_selected.emit(self._events[row].id))

    def show_events(self, events: Sequence[Event], selected: Event | None) -> None:
        """Show these events and, if the selection has changed, scroll to the selected one."""
        if events is not self._events:
            self._events = events
            self.show_rows(self._row_texts.of(events))
        selected_row = next((row for row, event in enumerate(events) if event is selected), None)
        self.set_current_row(selected_row, reveal=selected != self._selected)
        self._selected = selected

    def mark_at_playhead(self, events: Sequence[Event]) -> None:
        """Put an arrow before the captions of the events that contain the playhead."""
        self.ids_at_playhead = {event.id for event in events}
        self.viewport().update()

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        event = self._events[row]
        symbol, status_colour = theme.symbol_and_colour(event.status)
        status = f"{symbol} {event.status.capitalize()}"
        if event.flag is not None:
            status += f" {theme.FLAG_SYMBOL}"
        times = _format_range(event.span.start_us, event.span.end_us)
        draw_line(painter, rect, 0, status, status_colour)
        draw_line(painter, rect, 1, times, theme.current.muted)
        left_width = self._left_column_width()
        if event.id in self.ids_at_playhead:
            marker_rect = rect.adjusted(left_width - 2, 0, 0, 0)
            draw_line(painter, marker_rect, 0, _PLAYHEAD_MARKER, theme.current.red)
        _draw_caption(painter, rect.adjusted(left_width + _PLAYHEAD_MARKER_PX, 0, 0, 0), event)

    def _left_column_width(self) -> int:
        latest_us = self._events[-1].span.end_us
        return column_width(self.fontMetrics(), _WIDEST_STATUS, _format_range(latest_us, latest_us))


def _draw_caption(painter: QPainter, rect: QRect, event: Event) -> None:
    is_rejected = event.status is EventStatus.REJECTED
    font = painter.font()
    font.setStrikeOut(is_rejected)
    painter.setFont(font)
    if not event.text:
        draw_wrapped(painter, rect, "(no caption)", theme.current.muted)
    elif is_rejected:
        draw_wrapped(painter, rect, event.text, theme.current.muted)
    else:
        draw_wrapped(painter, rect, event.text, theme.current.text)


def _format_range(start_us: int, end_us: int) -> str:
    """Format two times to a tenth of a second, by dropping the last two digits of each."""
    return f"{format_timestamp(start_us)[:-2]}–{format_timestamp(end_us)[:-2]}"


def _accessible_text(event: Event) -> str:
    text = f"{event.status.capitalize()}, {event.span}: {event.text}"
    if event.flag is not None:
        text += f" Flagged. {event.flag}"
    return text
