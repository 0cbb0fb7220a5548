"""The read-only lane of other annotators' events, and of the drafts that they started from."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPen

from dvcapp.core.annotation.records import Event
from dvcapp.ui.timeline.bars import (
    OUTLINE_OVERHANG_PX,
    EventRow,
    draw_rows,
    event_tooltip,
)
from dvcapp.ui.timeline.event_rows import EventArrangement
from dvcapp.ui.timeline.lane import LaneViewport
from dvcapp.ui.timeline.titled_rows import TitledRowsLane
from dvcapp.ui.widgets import theme

_MAX_ROWS = 7  # for all annotators together, though each gets at least one


class AnnotatorsLane(TitledRowsLane):
    """Shows each annotator's events in one or more rows, the first of which bears their name.

    If there are too many rows, those with highlighted events are kept first. A "+N" before the
    annotator's name counts the events that are left out.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[str, EventRow | None]] = []  # the title, and None for an empty row
        self.highlighted_ids: Collection[str] = ()
        self._arrangements: dict[str, EventArrangement] = {}  # by annotator

    def show_annotators(
        self, events_by_annotator: Mapping[str, Sequence[Event]], highlighted_ids: Collection[str]
    ) -> None:
        """Show the events that are not rejected."""
        self.highlighted_ids = highlighted_ids
        self._arrangements = {
            name: self._arrangements.get(name, EventArrangement()) for name in events_by_annotator
        }
        for name, events in events_by_annotator.items():
            self._arrangements[name].update(events)
        limit = _row_limit([max(len(each.rows), 1) for each in self._arrangements.values()])
        self.rows = []
        for name, arrangement in self._arrangements.items():
            rows = sorted(arrangement.rows, key=self._has_highlight, reverse=True)
            hidden_count = sum(len(row.events) for row in rows[limit:])
            title = f"+{hidden_count} {name}" if hidden_count else name
            self.rows.append((title, rows[0] if rows else None))
            self.rows += [("", row) for row in rows[1:limit]]
        self.show_titles([title for title, _ in self.rows])

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        filled_rows = []
        for number, (title, row) in enumerate(self.rows):
            top = number * self.row_px
            if title:
                painter.fillRect(QRectF(0, top, viewport.width, 1), theme.current.line)
            if row is not None:
                filled_rows.append((row, QRectF(0, top + 1, viewport.width, self.row_px - 1)))
        draw_rows(painter, viewport, filled_rows)
        painter.setPen(QPen(theme.current.text, 1.5))
        for row, rect in filled_rows:
            for event_id in self.highlighted_ids:
                event = row.events_by_id.get(event_id)
                if event is not None:
                    left, right = viewport.clipped_x_range(event.span, OUTLINE_OVERHANG_PX)
                    outline = QRectF(left, rect.top() + 1, right - left - 1, rect.height() - 2)
                    painter.drawRect(outline)

    def hoverEvent(self, event: Any) -> None:
        hovered = self._hovered_events(event)
        self.setToolTip("".join(event_tooltip(hovered_event) for hovered_event in hovered))

    def _has_highlight(self, row: EventRow) -> bool:
        return any(event_id in row.events_by_id for event_id in self.highlighted_ids)

    def _hovered_events(self, hover_event: Any) -> list[Event]:
        number = self.hovered_row(hover_event, len(self.rows))
        if number is None:
            return []
        _, row = self.rows[number]
        if row is None:
            return []
        time_us = self.time_at(hover_event.pos())
        return row.events_between(time_us, time_us)


def _row_limit(row_counts: Sequence[int]) -> int:
    """Return how many rows each annotator may have, given how many each of them needs."""
    limit = max(row_counts, default=1)
    while limit > 1 and sum(min(limit, count) for count in row_counts) > _MAX_ROWS:
        limit -= 1
    return limit
