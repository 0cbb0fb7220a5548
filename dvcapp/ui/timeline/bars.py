"""Rows of events, and drawing them as bars.

A row is drawn as one image, so the cost grows with the lane's width and not with the event count.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from dvcapp.core.annotation.fields import caption_with_values, format_value
from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.time import format_timestamp
from dvcapp.ui.timeline.lane import LaneViewport, draw_indexed_image
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.factory import plain_tooltip

BAR_OPACITY = 64
OUTLINE_OVERHANG_PX = 4  # a bar that runs out of the lane must not show an edge there
# Where `status_palette` holds each status's fill. Its solid colour comes next.
FILL_INDICES = {status: 1 + 2 * position for position, status in enumerate(EventStatus)}
BAR_FIELDS = np.dtype(
    [
        ("event", object),
        ("start_us", np.int64),
        ("end_us", np.int64),
        ("reach_us", np.int64),  # as in `assign_lanes`, even an empty span takes up some room
        ("flagged", bool),
        ("fill_index", np.uint8),
    ]
)
_MIN_WIDTH_FOR_SYMBOL_PX = 18
_MIN_WIDTH_FOR_CAPTION_PX = 48
_LABEL_MARGIN_PX = 5
_MIN_CHARACTER_PX = 4


class EventRow:
    """Events that do not overlap, in the order of their starts."""

    def __init__(self, bars: NDArray[np.void]) -> None:
        """`bars` has an element with the `BAR_FIELDS` for each event, in any order."""
        order = bars["start_us"].argsort(kind="stable")
        self.events: list[Event] = bars["event"][order].tolist()
        self.starts_us = bars["start_us"][order]
        self.ends_us = bars["end_us"][order]
        self.flagged = bars["flagged"][order]
        self._fill_indices = bars["fill_index"][order]

    @cached_property
    def events_by_id(self) -> dict[str, Event]:
        return {event.id: event for event in self.events}

    def overlapping(self, start_us: float, end_us: float) -> slice:
        """Return the slice of `events` that overlap or touch a time range."""
        first = int(self.ends_us.searchsorted(start_us))
        stop = int(self.starts_us.searchsorted(end_us, "right"))
        return slice(first, stop)

    def events_between(self, start_us: float, end_us: float) -> list[Event]:
        """Return the events that overlap or touch a time range."""
        return self.events[self.overlapping(start_us, end_us)]

    def colour_indices(self, edges_us: NDArray[np.float64]) -> NDArray[np.uint8]:
        """Return an index into `status_palette` for each pixel column between `edges_us`.

        A bar's first columns are solid, so that even the shortest event shows. Its last column is
        left empty, so that neighbouring bars stay apart.
        """
        lefts_us = edges_us[:-1]
        rights_us = edges_us[1:]
        us_per_pixel = edges_us[1] - edges_us[0]
        last_started = (self.starts_us.searchsorted(rights_us) - 1).clip(min=0)
        starts_us = self.starts_us[last_started]
        ends_us = self.ends_us[last_started]
        overlaps = (starts_us < rights_us) & (ends_us >= lefts_us)
        is_at_start = lefts_us < starts_us + us_per_pixel
        is_before_end = ends_us > rights_us + us_per_pixel
        fills = self._fill_indices[last_started]
        indices = np.where(is_at_start, fills + 1, fills)
        return np.where(overlaps & (is_at_start | is_before_end), indices, 0).astype(np.uint8)


EMPTY_ROW = EventRow(np.zeros(0, BAR_FIELDS))


def status_palette(opacity: int) -> list[QColor]:
    """Return a transparent colour, and then each status's translucent fill and solid colour."""
    palette = [QColor(0, 0, 0, 0)]
    for status in EventStatus:
        _, colour = theme.symbol_and_colour(status)
        palette += [theme.with_opacity(colour, opacity), colour]
    return palette


def draw_rows(
    painter: QPainter, viewport: LaneViewport, rows: Sequence[tuple[EventRow, QRectF]]
) -> None:
    """Draw each row's bars and labels in its rectangle, which spans the whole lane."""
    edges_us = viewport.pixel_edges_us(painter.device().devicePixelRatioF())
    palette = status_palette(BAR_OPACITY)
    for row, rect in rows:
        if row.events:
            draw_indexed_image(painter, rect, row.colour_indices(edges_us)[np.newaxis], palette)
            _draw_labels(painter, viewport, row, rect)


def event_tooltip(event: Event) -> str:
    """Return a tooltip with an event's status, times, caption and flag note."""
    duration = format_timestamp(max(0, event.span.rounded.length_us))
    lines = [f"{event.status.capitalize()}, {event.span}, lasts {duration}", event.text]
    lines += [f"{name}: {format_value(value)}" for name, value in event.fields.items()]
    if event.flag is not None:
        lines.append(f"{theme.FLAG_SYMBOL} {event.flag}")
    return plain_tooltip(*lines)


def _draw_labels(painter: QPainter, viewport: LaneViewport, row: EventRow, rect: QRectF) -> None:
    """Write a symbol on each bar that is wide enough, and its note or caption on wider ones."""
    visible = row.overlapping(viewport.start_us, viewport.end_us)
    lefts = viewport.x(row.starts_us[visible]).clip(min=0)
    widths = viewport.x(row.ends_us[visible]).clip(max=viewport.width) - lefts
    metrics = painter.fontMetrics()
    baseline = rect.center().y() + (metrics.ascent() - metrics.descent()) / 2
    for index in np.flatnonzero(widths >= _MIN_WIDTH_FOR_SYMBOL_PX).tolist():
        event = row.events[visible.start + index]
        width = int(widths[index])
        left = lefts[index] + _LABEL_MARGIN_PX
        symbol, colour = theme.symbol_and_colour(event.status)
        if event.flag is not None:
            symbol, colour = theme.FLAG_SYMBOL, theme.current.flag
        painter.setPen(colour)
        painter.drawText(QPointF(left, baseline), symbol)
        if width >= _MIN_WIDTH_FOR_CAPTION_PX:
            symbol_px = metrics.horizontalAdvance(f"{symbol} ")
            text = event.flag or caption_with_values(event.text, event.fields)
            text = text[: width // _MIN_CHARACTER_PX]  # eliding is slow
            text_px = width - symbol_px - 2 * _LABEL_MARGIN_PX
            painter.setPen(theme.current.text)
            painter.drawText(
                QPointF(left + symbol_px, baseline),
                metrics.elidedText(text, Qt.TextElideMode.ElideRight, text_px),
            )
