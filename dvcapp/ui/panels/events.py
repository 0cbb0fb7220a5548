"""The list of the shown video's events."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, Signal
from PySide6.QtGui import QPainter

from dvcapp.core.annotation.records import Event, Status
from dvcapp.core.time import clock_text
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.list_view import RowList, draw_line, draw_wrapped, width_of


class EventList(RowList):
    chosen = Signal(str)  # event id

    def __init__(self) -> None:
        super().__init__("Events")
        self._events: Sequence[Event] = ()
        self._selected: Event | None = None
        self.lit: set[str] = set()  # the ids of the events under the playhead
        self.picked.connect(lambda row: self.chosen.emit(self._events[row].id))

    def show_events(self, events: Sequence[Event], selected: Event | None) -> None:
        if events is not self._events:
            self._events = events
            self.show_rows([_spoken(event) for event in events])
        row = next((n for n, event in enumerate(events) if event is selected), None)
        self.show_current(row, reveal=selected != self._selected)
        self._selected = selected

    def light(self, events: Sequence[Event]) -> None:
        self.lit = {event.id for event in events}
        self.viewport().update()

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        event, colours = self._events[row], theme.now
        mark, colour = theme.look(event.status)
        latest = _short(self._events[-1].span.end_us)
        left = width_of(self.fontMetrics(), f"✓ Imported {theme.FLAG}", f"{latest}–{latest}")
        flag = "" if event.flag is None else f" {theme.FLAG}"
        draw_line(painter, area, 0, f"{mark} {event.status.capitalize()}{flag}", colour)
        times = f"{_short(event.span.start_us)}–{_short(event.span.end_us)}"
        draw_line(painter, area, 1, times, colours.muted)
        if event.id in self.lit:
            draw_line(painter, area.adjusted(left - 2, 0, 0, 0), 0, "▸", colours.red)
        font = painter.font()
        font.setStrikeOut(event.status is Status.REJECTED)
        painter.setFont(font)
        dim = event.status is Status.REJECTED or not event.text
        ink = colours.muted if dim else colours.text
        draw_wrapped(painter, area.adjusted(left + 10, 0, 0, 0), event.text or "(no caption)", ink)


def _short(time_us: int) -> str:
    return clock_text(time_us)[:-2]


def _spoken(event: Event) -> str:
    flag = "" if event.flag is None else f" Flagged. {event.flag}"
    return f"{event.status.capitalize()}, {event.span}: {event.text}{flag}"
