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
    group_into_rows,
)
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

    def show_annotators(
        self, events_by_annotator: Mapping[str, Sequence[Event]], highlighted_ids: Collection[str]
    ) -> None:
        self.highlighted_ids = highlighted_ids
        groups_by_annotator = {
            name: _rows_with_highlighted_first(events, highlighted_ids)
            for name, events in events_by_annotator.items()
        }
        limit = _row_limit([len(groups) for groups in groups_by_annotator.values()])
        self.rows = []
        for name, groups in groups_by_annotator.items():
            hidden_count = sum(len(group) for group in groups[limit:])
            title = f"+{hidden_count} {name}" if hidden_count else name
            for group in groups[:limit]:
                self.rows.append((title, EventRow(group) if group else None))
                title = ""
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
            for event in row.events:
                if event.id in self.highlighted_ids:
                    left, right = viewport.clipped_x_range(event.span, OUTLINE_OVERHANG_PX)
                    outline = QRectF(left, rect.top() + 1, right - left - 1, rect.height() - 2)
                    painter.drawRect(outline)

    def hoverEvent(self, event: Any) -> None:
        hovered = self._hovered_events(event)
        self.setToolTip("".join(event_tooltip(hovered_event) for hovered_event in hovered))

    def _hovered_events(self, hover_event: Any) -> list[Event]:
        number = self.hovered_row(hover_event, len(self.rows))
        if number is None:
            return []
        _, row = self.rows[number]
        if row is None:
            return []
        time_us = self.time_at(hover_event.pos())
        return row.events_between(time_us, time_us)


def _rows_with_highlighted_first(
    events: Sequence[Event], highlighted_ids: Collection[str]
) -> list[list[Event]]:
    """Group an annotator's events into rows. An annotator without events gets one empty row."""
    if not events:
        return [[]]

    def has_highlighted_event(group: list[Event]) -> bool:
        return any(event.id in highlighted_ids for event in group)

    return sorted(group_into_rows(events), key=has_highlighted_event, reverse=True)


def _row_limit(row_counts: Sequence[int]) -> int:
    """Return how many rows each annotator may have, given how many each of them needs."""
    limit = max(row_counts, default=1)
    while limit > 1 and sum(min(limit, count) for count in row_counts) > _MAX_ROWS:
        limit -= 1
    return limit
