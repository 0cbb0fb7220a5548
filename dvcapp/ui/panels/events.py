"""The list of the shown video's events."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, Signal
from PySide6.QtGui import QPainter

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.time import format_timestamp
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.list_view import TwoLineListView, column_width, draw_line, draw_wrapped


class EventList(TwoLineListView):
    event_selected = Signal(str)  # event id

    def __init__(self) -> None:
        super().__init__("Events")
        self._events: Sequence[Event] = ()
        self._selected: Event | None = None
        self.ids_at_playhead: set[str] = set()  # the ids of the events under the playhead
        self.row_picked.connect(lambda row: self.event_selected.emit(self._events[row].id))

    def show_events(self, events: Sequence[Event], selected: Event | None) -> None:
        if events is not self._events:
            self._events = events
            self.show_rows([_spoken(event) for event in events])
        row = next((n for n, event in enumerate(events) if event is selected), None)
        self.set_current_row(row, reveal=selected != self._selected)
        self._selected = selected

    def mark_at_playhead(self, events: Sequence[Event]) -> None:
        self.ids_at_playhead = {event.id for event in events}
        self.viewport().update()

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        event, colours = self._events[row], theme.current
        mark, colour = theme.symbol_and_colour(event.status)
        latest = _short(self._events[-1].span.end_us)
        left = column_width(
            self.fontMetrics(), f"✓ Imported {theme.FLAG_SYMBOL}", f"{latest}–{latest}"
        )
        flag = "" if event.flag is None else f" {theme.FLAG_SYMBOL}"
        draw_line(painter, area, 0, f"{mark} {event.status.capitalize()}{flag}", colour)
        times = f"{_short(event.span.start_us)}–{_short(event.span.end_us)}"
        draw_line(painter, area, 1, times, colours.muted)
        if event.id in self.ids_at_playhead:
            draw_line(painter, area.adjusted(left - 2, 0, 0, 0), 0, "▸", colours.red)
        font = painter.font()
        font.setStrikeOut(event.status is EventStatus.REJECTED)
        painter.setFont(font)
        dim = event.status is EventStatus.REJECTED or not event.text
        ink = colours.muted if dim else colours.text
        draw_wrapped(painter, area.adjusted(left + 10, 0, 0, 0), event.text or "(no caption)", ink)


def _short(time_us: int) -> str:
    return format_timestamp(time_us)[:-2]


def _spoken(event: Event) -> str:
    flag = "" if event.flag is None else f" Flagged. {event.flag}"
    return f"{event.status.capitalize()}, {event.span}: {event.text}{flag}"
