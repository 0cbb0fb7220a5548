"""The selected event's past."""

from collections.abc import Sequence
from datetime import datetime

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter

from dvcapp.core.annotation.records import Draft
from dvcapp.store.history import HistoryEntry
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.list_view import TwoLineListView, draw_line


class HistoryList(TwoLineListView):
    def __init__(self) -> None:
        super().__init__("History of the event")
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.set_empty_text("Select an event to see what was done to it.")

    def show_history(self, draft: Draft | None, steps: Sequence[HistoryEntry]) -> None:
        """List the newest step first, and last the draft that it all began with."""
        rows = [_step(step) for step in reversed(steps)]
        self.show_rows(
            rows + ([f"Drafted by the model, {draft.span}\n{draft.text}"] if draft else [])
        )

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        what, _, text = self.texts[row].partition("\n")
        draw_line(painter, area, 0, what, theme.current.muted)
        draw_line(painter, area, 1, text, theme.current.text)


def _step(step: HistoryEntry) -> str:
    revision, when = step.revision, datetime.fromisoformat(step.time).astimezone()
    note = "" if revision.flag is None else f"{theme.FLAG_SYMBOL} {revision.flag}  "
    undone = " (undone)" * step.undone
    return f"{step.label}{undone}, {revision.span}, {when:%d %b %H:%M}\n{note}{revision.text}"
