"""Other people's events, and the drafts that they began with, in rows under one's own."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPen

from dvcapp.core.annotation.intervals import assign_lanes
from dvcapp.core.annotation.records import Event
from dvcapp.ui.timeline.bars import EventRow, status_palette
from dvcapp.ui.timeline.events import draw_labels, event_tooltip
from dvcapp.ui.timeline.lane import LaneViewport, draw_indexed_image
from dvcapp.ui.timeline.titled_rows import TitledRowsLane
from dvcapp.ui.widgets import theme

_ROW_PX = TitledRowsLane.row_px
_MOST_ROWS = 7


class AnnotatorsLane(TitledRowsLane):
    """Where rows run short, the marked events get them first, and a count stands for the rest."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[
            tuple[str, EventRow | None]
        ] = []  # each person's first row bears their name
        self.highlighted_ids: Collection[str] = ()

    def show_annotators(
        self, people: Mapping[str, Sequence[Event]], marked: Collection[str]
    ) -> None:
        self.rows, self.highlighted_ids = [], marked
        arranged = {name: _arranged(events, marked) for name, events in people.items()}
        most = max(map(len, arranged.values()), default=1)
        while most > 1 and sum(min(most, len(rows)) for rows in arranged.values()) > _MOST_ROWS:
            most -= 1
        for name, rows in arranged.items():
            hidden = sum(map(len, rows[most:]))
            titles = [f"+{hidden} {name}" if hidden else name, *[""] * most]
            self.rows += zip(
                titles, (EventRow(row) if row else None for row in rows[:most]), strict=False
            )
        self.show_titles([name for name, _ in self.rows])

    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        edges_us, colours = (
            view.pixel_edges_us(painter.device().devicePixelRatioF()),
            status_palette(64),
        )
        for number, (name, row) in enumerate(self.rows):
            area = QRectF(0, number * _ROW_PX + 1, view.width, _ROW_PX - 1)
            painter.fillRect(
                QRectF(0, area.top() - 1, view.width * bool(name), 1), theme.current.line
            )
            if row is not None:
                draw_indexed_image(painter, area, row.colour_indices(edges_us)[None], colours)
                draw_labels(painter, view, row, area)
                painter.setPen(QPen(theme.current.text, 1.5))
                for event in (event for event in row.events if event.id in self.highlighted_ids):
                    left, right = (
                        min(max(view.x(t), -4), view.width + 4) for t in vars(event.span).values()
                    )
                    painter.drawRect(
                        QRectF(left, area.top() + 1, right - left - 1, area.height() - 2)
                    )

    def hoverEvent(self, event: Any) -> None:
        number = -1 if event.isExit() else int(event.pos().y() // _ROW_PX)
        row = self.rows[number][1] if 0 <= number < len(self.rows) else None
        time_us = self.time_at(event.pos()) if row else 0
        near = row.events[row.overlapping(time_us, time_us)] if row else []
        self.setToolTip("".join(map(event_tooltip, near)))


def _arranged(events: Sequence[Event], marked: Collection[str]) -> list[list[Event]]:
    numbers = assign_lanes([event.span for event in events])
    rows = [
        [e for e, n in zip(events, numbers, strict=True) if n == row]
        for row in sorted(set(numbers))
    ]
    return sorted(rows, key=lambda row: not any(event.id in marked for event in row)) or [[]]
