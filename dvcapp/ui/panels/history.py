"""The list of the edits that were made to the selected event."""

from collections.abc import Sequence
from datetime import datetime

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter

from dvcapp.core.annotation.fields import caption_with_values
from dvcapp.core.annotation.records import Draft
from dvcapp.store.history import HistoryEntry
from dvcapp.ui.widgets import theme
from dvcapp.ui.widgets.list_view import TwoLineListView, draw_line


class HistoryList(TwoLineListView):
    """Lists each edit on one line, with the caption that it left on the next."""

    def __init__(self) -> None:
        super().__init__("History of the event")
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.set_empty_text("Select an event to see its edit history.")

    def show_history(self, draft: Draft | None, entries: Sequence[HistoryEntry]) -> None:
        """List `entries` with the newest on top, and below them the draft that they began with."""
        rows = [_entry_text(entry) for entry in reversed(entries)]
        if draft is not None:
            caption = caption_with_values(draft.text, draft.fields)
            rows.append(f"Drafted by the model, {draft.span}\n{caption}")
        self.show_rows(rows)

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        heading, _, caption = self.texts[row].partition("\n")
        draw_line(painter, rect, 0, heading, theme.current.muted)
        if caption.startswith(theme.FLAG_SYMBOL):
            draw_line(painter, rect, 1, theme.FLAG_SYMBOL, theme.current.flag)
            rect = rect.adjusted(self.fontMetrics().horizontalAdvance(theme.FLAG_SYMBOL), 0, 0, 0)
        draw_line(painter, rect, 1, caption.removeprefix(theme.FLAG_SYMBOL), theme.current.text)


def _entry_text(entry: HistoryEntry) -> str:
    revision = entry.revision
    label = f"{entry.label} (undone)" if entry.undone else entry.label
    local_time = datetime.fromisoformat(entry.time).astimezone()
    caption = caption_with_values(revision.text, revision.fields)
    if revision.flag is not None:
        caption = f"{theme.FLAG_SYMBOL} {revision.flag}  {caption}"
    return f"{label}, {revision.span}, {local_time:%d %b %H:%M}\n{caption}"
