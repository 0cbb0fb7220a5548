"""The project's videos: which are listed, how far each has come, and the totals."""

from collections import Counter

from PySide6.QtCore import QRect, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QComboBox, QLineEdit, QProgressBar, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import Video
from dvcapp.core.quality.review_progress import PROGRESS_NOT_LOADED, ReviewProgress, ReviewStage
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import FILTERS, VideoQueue
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.factory import Key
from dvcapp.ui.widgets.list_view import TwoLineListView, draw_line


class VideoPanel(QWidget):
    video_selected = Signal(object)  # Video
    filter_selected = Signal(str)
    search_edited = Signal(str)
    search_confirmed = Signal()
    dismissed = Signal()  # the focus should go back to the events

    def __init__(self, document: Document, worklist: VideoQueue) -> None:
        super().__init__()
        self._document = document
        self._worklist = worklist
        self._shown: Video | None = None
        self.filter = factory.with_accessible_name(
            QComboBox(minimumContentsLength=12), "Which videos to list"
        )
        self.filter.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.filter.addItems([each.title for each in FILTERS.values()])
        factory.set_tab_focus(self.filter, Key.Key_Space, *factory.VERTICAL_KEYS)
        self.search = QLineEdit(placeholderText="Search names and captions")
        self.search.setAccessibleName("Search videos")
        self.search.setClearButtonEnabled(True)
        factory.reserve_keys(self.search, *factory.ENTER_KEYS)
        self.list = _Videos(document, worklist)
        self.totals = factory.plain_label(role="muted", wrap=True)
        self._bar = factory.with_accessible_name(QProgressBar(textVisible=False), "Videos done")
        self._bar.setFixedHeight(5)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 5)
        layout.setSpacing(5)
        for widget in (self.filter, self.search, self.list, self._bar, self.totals):
            layout.addWidget(widget)
        self.filter.activated.connect(lambda n: self.filter_selected.emit(list(FILTERS)[n]))
        self.filter.activated.connect(self.dismissed)
        self.search.textEdited.connect(self.search_edited)
        self.search.returnPressed.connect(self.search_confirmed)
        self.search.returnPressed.connect(self.dismissed)
        self.list.row_picked.connect(
            lambda row: self.video_selected.emit(document.videos[worklist.ids[row]])
        )
        worklist.changed.connect(self._refresh)

    def open_filter_menu(self) -> None:
        self.filter.setFocus()
        self.filter.showPopup()

    def start_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Key.Key_Escape:
            self.search.clear()
            self.search_edited.emit("")
            self.dismissed.emit()
        else:
            super().keyPressEvent(event)

    def _refresh(self) -> None:
        document, worklist = self._document, self._worklist
        self.filter.setCurrentIndex(list(FILTERS).index(worklist.filter))
        if self.search.text() != worklist.search:
            self.search.setText(worklist.search)
        self.list.set_empty_text(
            "No video fits this filter and search." if document.videos else "Drop videos here."
        )
        self.list.refresh()
        shown = document.video
        row = worklist.ids.index(shown.id) if shown and shown.id in worklist.ids else None
        self.list.set_current_row(row, reveal=shown != self._shown)
        self._shown = shown
        stages = Counter(summary.stage for summary in document.summaries.values())
        done, skipped, total = (
            stages[ReviewStage.FINISHED],
            stages[ReviewStage.SKIPPED],
            stages.total(),
        )
        flagged = sum(bool(summary.flagged) for summary in document.summaries.values())
        counts = [f"{done} done", f"{flagged} flagged", f"{total - done - skipped} remaining"]
        counts += [f"{skipped} skipped"] * bool(skipped)
        if any(summary is PROGRESS_NOT_LOADED for summary in document.summaries.values()):
            counts = ["Counting…"]
        self.totals.setText(", ".join(count.replace(" ", "\N{NBSP}") for count in counts))
        self._bar.setRange(0, max(total, 1))
        self._bar.setValue(done + skipped)


class _Videos(TwoLineListView):
    def __init__(self, document: Document, worklist: VideoQueue) -> None:
        super().__init__("Videos")
        self._document = document
        self._worklist = worklist

    def refresh(self) -> None:
        videos = self._document.videos
        self.show_rows([f"{videos[key].name}: {self._state(key)}" for key in self._worklist.ids])

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        key = self._worklist.ids[row]
        summary = self._document.summaries[key]
        draw_line(painter, area, 0, *theme.symbol_and_colour(summary.stage))
        if summary.flagged:
            draw_line(painter, area, 1, theme.FLAG_SYMBOL, theme.current.red)
        area = area.adjusted(self.fontMetrics().height() + 2, 0, 0, 0)
        draw_line(painter, area, 0, self._document.videos[key].name, theme.current.text)
        draw_line(painter, area, 1, self._state(key), theme.current.muted)

    def _state(self, key: str) -> str:
        summary = self._document.summaries[key]
        if summary is PROGRESS_NOT_LOADED:
            return "Reading…"
        parts = ["file missing"] * (key in self._document.missing_ids)
        if self._worklist.filter == "doubtful":
            parts.append(str(summary.uncertainty))
        parts += [_progress(summary), f"{summary.flagged} flagged" * bool(summary.flagged)]
        text = "; ".join(filter(None, parts))
        return text[0].upper() + text[1:]


def _progress(summary: ReviewProgress) -> str:
    events = f"{summary.events or 'no'} event{'s' * (summary.events != 1)}"
    match summary.stage:
        case ReviewStage.SKIPPED:
            return f"skipped: {summary.skip_reason}" if summary.skip_reason else "skipped"
        case ReviewStage.FINISHED if summary.undecided:
            return f"finished, {summary.undecided} undecided"
        case ReviewStage.FINISHED:
            return f"finished, {events}"
        case ReviewStage.STARTED:
            return f"in progress, {summary.undecided} undecided"
        case ReviewStage.DRAFTED:
            return f"{events} to review"
    return summary.stage
