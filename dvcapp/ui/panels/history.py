"""The selected event's past."""

from collections.abc import Sequence
from datetime import datetime

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter

from dvcapp.core.annotation.records import Draft
from dvcapp.store.history import Step
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.list_view import RowList, draw_line


class HistoryList(RowList):
    def __init__(self) -> None:
        super().__init__("History of the event")
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.show_when_empty("Select an event to see what was done to it.")

    def show_history(self, draft: Draft | None, steps: Sequence[Step]) -> None:
        """List the newest step first, and last the draft that it all began with."""
        rows = [_step(step) for step in reversed(steps)]
        self.show_rows(
            rows + ([f"Drafted by the model, {draft.span}\n{draft.text}"] if draft else [])
        )

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        what, _, text = self.texts[row].partition("\n")
        draw_line(painter, area, 0, what, theme.now.muted)
        draw_line(painter, area, 1, text, theme.now.text)


def _step(step: Step) -> str:
    revision, when = step.revision, datetime.fromisoformat(step.time).astimezone()
    note = "" if revision.flag is None else f"{theme.FLAG} {revision.flag}  "
    undone = " (undone)" * step.undone
    return f"{step.label}{undone}, {revision.span}, {when:%d %b %H:%M}\n{note}{revision.text}"
