"""The list of the events on the current track."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter

from dvcapp.core.annotation.fields import caption_with_values, describe_content
from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.support import CaptionSupport, SupportByCaption
from dvcapp.core.time import Span
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import selection_command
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

    event_selected = Signal(str, str)  # the event's id, and a SelectionCommand

    def __init__(self) -> None:
        super().__init__("Events")
        self._events: Sequence[Event] = ()
        self._row_texts = RowTexts(_accessible_text)
        self._selected: Event | None = None
        self._selected_ids: set[str] = set()
        self._command = "replace"  # that of the click being handled
        self._supports: SupportByCaption = {}
        self.ids_at_playhead: set[str] = set()
        self.row_picked.connect(self._on_row_picked)

    def show_events(self, events: Sequence[Event], selected_events: Sequence[Event]) -> None:
        """Show these events and, if it has changed, scroll to the first of the selected ones."""
        if events is not self._events:
            self._events = events
            self.show_rows(self._row_texts.of(events))
        selected = selected_events[0] if selected_events else None
        selected_row = next((row for row, event in enumerate(events) if event is selected), None)
        self.set_current_row(selected_row, reveal=selected != self._selected)
        self._selected = selected
        self._selected_ids = {event.id for event in selected_events}
        self.viewport().update()

    def show_supports(self, supports: SupportByCaption) -> None:
        """Show the support of each verified caption, beside its status."""
        self._supports = supports
        self.viewport().update()

    def is_also_selected(self, row: int) -> bool:
        return self._events[row].id in self._selected_ids

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Pass on Ctrl and Shift. A right click in the selection keeps it, for the context menu."""
        index = self.indexAt(event.position().toPoint())
        is_right_click = event.button() == Qt.MouseButton.RightButton
        if not index.isValid() or (is_right_click and self.is_also_selected(index.row())):
            return
        self._command = selection_command(event.modifiers())
        super().mousePressEvent(event)
        self._command = "replace"

    def mark_at_playhead(self, events: Sequence[Event]) -> None:
        """Put an arrow before the captions of the events that contain the playhead."""
        self.ids_at_playhead = {event.id for event in events}
        self.viewport().update()

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        event = self._events[row]
        symbol, status_colour = theme.symbol_and_colour(event.status)
        status = f"{symbol} {event.status.capitalize()}"
        draw_line(painter, rect, 0, status, status_colour)
        if event.flag is not None:
            flag_rect = rect.adjusted(column_width(self.fontMetrics(), status), 0, 0, 0)
            draw_line(painter, flag_rect, 0, theme.FLAG_SYMBOL, theme.current.flag)
        draw_line(painter, rect, 1, str(event.span), theme.current.muted)
        left_width = self._left_column_width()
        support = self._supports.get((event.span, event.text))
        if support is not None and event.status is not EventStatus.REJECTED:
            _draw_support(painter, rect, left_width, support)
        if event.id in self.ids_at_playhead:
            marker_rect = rect.adjusted(left_width - 2, 0, 0, 0)
            draw_line(painter, marker_rect, 0, _PLAYHEAD_MARKER, theme.current.red)
        _draw_caption(painter, rect.adjusted(left_width + _PLAYHEAD_MARKER_PX, 0, 0, 0), event)

    def _left_column_width(self) -> int:
        latest_us = self._events[-1].span.end_us
        return column_width(self.fontMetrics(), _WIDEST_STATUS, str(Span(latest_us, latest_us)))

    def _on_row_picked(self, row: int) -> None:
        self.event_selected.emit(self._events[row].id, self._command)


def _draw_support(painter: QPainter, rect: QRect, right: int, support: CaptionSupport) -> None:
    """Draw the score at the right of the first column, with a question mark if it is doubtful."""
    text, colour = f"{support.support:.2f}", theme.current.muted
    if support.doubt is not None:
        text, colour = f"? {text}", theme.current.amber
    left = right - column_width(painter.fontMetrics(), text)
    draw_line(painter, rect.adjusted(left, 0, 0, 0), 0, text, colour)


def _draw_caption(painter: QPainter, rect: QRect, event: Event) -> None:
    is_rejected = event.status is EventStatus.REJECTED
    font = painter.font()
    font.setStrikeOut(is_rejected)
    painter.setFont(font)
    text = caption_with_values(event.text, event.fields)
    if not text:
        draw_wrapped(painter, rect, "(no caption)", theme.current.muted)
    elif is_rejected:
        draw_wrapped(painter, rect, text, theme.current.muted)
    else:
        draw_wrapped(painter, rect, text, theme.current.text)


def _accessible_text(event: Event) -> str:
    content = describe_content(event.text, "", event.fields)
    text = f"{event.status.capitalize()}, {event.span}: {content}"
    if event.flag is not None:
        text += f" Flagged. {event.flag}"
    return text
