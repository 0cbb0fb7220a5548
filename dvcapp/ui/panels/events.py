"""The list of the shown video's events."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from dvcapp.core.records import Event, Status
from dvcapp.core.time import clock_text
from dvcapp.ui import theme

_COLUMNS = "Status", "Time", "Caption"


class EventList(QTableWidget):
    chosen = Signal(str)  # event id

    def __init__(self) -> None:
        super().__init__(0, len(_COLUMNS))
        self.setAccessibleName("Events")
        self.setHorizontalHeaderLabels(_COLUMNS)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(2 * self.fontMetrics().height() + 10)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(2, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionsClickable(False)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self._events: Sequence[Event] = ()
        self._empty = ""
        self.cellPressed.connect(lambda row, _: self.chosen.emit(self._events[row].id))
        self.currentCellChanged.connect(self._moved)

    def show_events(self, events: Sequence[Event], selected: Event | None) -> None:
        self.blockSignals(True)
        self.setRowCount(len(events))
        for row, event in enumerate(events):
            if row >= len(self._events) or self._events[row] != event:
                self._fill(row, event)
        self._events = events
        if selected is not None:
            self.selectRow(events.index(selected))
        self.blockSignals(False)

    def show_when_empty(self, text: str) -> None:
        self._empty = text
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._events:
            with QPainter(self.viewport()) as painter:
                painter.setPen(theme.MUTED)
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, self._empty)

    def _moved(self, row: int, _column: int, previous_row: int, _previous_column: int) -> None:
        if row >= 0 and row != previous_row:
            self.chosen.emit(self._events[row].id)

    def _fill(self, row: int, event: Event) -> None:
        mark, colour = theme.STATUS_LOOKS[event.status]
        status = QTableWidgetItem(f"{mark} {event.status.capitalize()}")
        status.setForeground(colour)
        times = QTableWidgetItem(
            f"{clock_text(event.span.start_us)}\n{clock_text(event.span.end_us)}"
        )
        times.setForeground(theme.MUTED)
        caption = QTableWidgetItem(event.text or "(no caption yet)")
        if event.status is Status.REJECTED or not event.text:
            font = self.font()
            font.setStrikeOut(event.status is Status.REJECTED)
            caption.setFont(font)
            caption.setForeground(theme.MUTED)
        for column, item in enumerate((status, times, caption)):
            self.setItem(row, column, item)
