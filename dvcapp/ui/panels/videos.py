"""The panel that lists the project's videos, with a filter, a search field and review totals."""

from collections.abc import Callable

from PySide6.QtCore import QRect, QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QComboBox, QLineEdit, QProgressBar, QPushButton, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import Video
from dvcapp.core.quality.review_progress import PROGRESS_NOT_LOADED, ReviewProgress, ReviewStage
from dvcapp.core.text import pluralize
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import FILTERS, VideoQueue
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.factory import Key
from dvcapp.ui.widgets.list_view import ModelIndex, TwoLineListView, draw_line

_ROWS_READ_AHEAD = 60  # more than a screen holds


class VideoPanel(QWidget):
    """Shows the videos of a `VideoQueue`, and how far the review of the project has come."""

    video_selected = Signal(object)  # Video
    filter_selected = Signal(str)  # a key of FILTERS
    search_edited = Signal(str)
    search_confirmed = Signal()
    dismissed = Signal()  # the focus should go back to the list of events

    def __init__(self, document: Document, video_queue: VideoQueue) -> None:
        super().__init__()
        self._document = document
        self._video_queue = video_queue
        self._highlighted_video: Video | None = None
        self.filter = QComboBox(minimumContentsLength=12)
        self.filter.setAccessibleName("Filter videos")
        self.filter.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        for key, video_filter in FILTERS.items():
            self.filter.addItem(video_filter.title, key)
        factory.set_tab_focus(self.filter, Key.Key_Space, *factory.VERTICAL_KEYS)
        self.search = QLineEdit(placeholderText="Search names, captions")
        self.search.setAccessibleName("Search videos")
        self.search.setClearButtonEnabled(True)
        factory.reserve_keys(self.search, *factory.ENTER_KEYS)
        self.find_button = QPushButton("Find it in the picture")
        factory.set_tab_focus(self.find_button, Key.Key_Space)
        self.find_button.hide()
        self.list = _VideoList(document, video_queue)
        self.totals = factory.plain_label(role="muted", wrap=True)
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setAccessibleName("Videos finished or skipped")
        self._progress_bar.setFixedHeight(5)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 5)
        layout.setSpacing(5)
        controls = self.filter, self.search, self.find_button
        for widget in (*controls, self.list, self._progress_bar, self.totals):
            layout.addWidget(widget)
        self._connect_signals()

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

    def _connect_signals(self) -> None:
        self.filter.activated.connect(self._on_filter_activated)
        self.search.textEdited.connect(self.search_edited)
        self.search.returnPressed.connect(self.search_confirmed)
        self.search.returnPressed.connect(self.dismissed)
        self.list.row_picked.connect(self._on_row_picked)
        self._video_queue.changed.connect(self._refresh)
        self._document.summary_loader.loaded.connect(self.list.repaint_if_incomplete)

    def _on_filter_activated(self, index: int) -> None:
        self.filter_selected.emit(self.filter.itemData(index))
        self.dismissed.emit()

    def _on_row_picked(self, row: int) -> None:
        video_id = self._video_queue.ids[row]
        self.video_selected.emit(self._document.videos[video_id])

    def _refresh(self) -> None:
        queue = self._video_queue
        self.filter.setCurrentIndex(self.filter.findData(queue.filter))
        if self.search.text() != queue.search:
            self.search.setText(queue.search)
        self.find_button.setVisible(bool(queue.search.strip()))
        if self._document.videos:
            self.list.set_empty_text("No video matches this filter and search.")
        else:
            self.list.set_empty_text("Drop videos here to add them.")
        self.list.refresh()
        self._highlight_current_video()
        self._show_totals()

    def _highlight_current_video(self) -> None:
        video = self._document.video
        row = self._video_queue.row_of(video.id) if video else None
        self.list.set_current_row(row, reveal=video != self._highlighted_video)
        self._highlighted_video = video

    def _show_totals(self) -> None:
        summaries = self._document.summaries
        stage_counts = summaries.stage_counts
        finished = stage_counts[ReviewStage.FINISHED]
        skipped = stage_counts[ReviewStage.SKIPPED]
        self._progress_bar.setRange(0, max(len(summaries), 1))
        self._progress_bar.setValue(finished + skipped)
        if not summaries.is_complete:
            self.totals.setText("Counting…")
            return
        remaining = len(summaries) - finished - skipped
        counts = {"done": finished, "flagged": summaries.flagged_count, "remaining": remaining}
        if skipped:
            counts["skipped"] = skipped
        # A no-break space keeps each number on the same line as its word.
        self.totals.setText(", ".join(f"{count}\N{NBSP}{word}" for word, count in counts.items()))


class _DescribedRows(QStringListModel):
    """Holds an id for each row, and describes a row only when a screen reader asks about it.

    Qt asks a model for its size once for each row that it lays out, so that part stays in C++.
    """

    def __init__(self, describe: Callable[[str], str | None]) -> None:
        super().__init__()
        self._describe = describe

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        video_id = super().data(index, role)
        return self._describe(video_id) if video_id else None


class _VideoList(TwoLineListView):
    """Lists each video's name, with the state of its review below."""

    def __init__(self, document: Document, video_queue: VideoQueue) -> None:
        super().__init__("Videos", _DescribedRows(self._describe))
        self._document = document
        self._video_queue = video_queue
        self._has_painted_placeholder = False

    def refresh(self) -> None:
        self.show_rows(self._video_queue.ids)

    def repaint_if_incomplete(self) -> None:
        """Call this when summaries have been read, most of which are not on the screen."""
        if self._has_painted_placeholder:
            self._has_painted_placeholder = False
            self.viewport().update()

    def paint_row(self, painter: QPainter, rect: QRect, row: int) -> None:
        video_id = self._video_queue.ids[row]
        summary = self._document.summaries[video_id]
        if summary is PROGRESS_NOT_LOADED:
            self._has_painted_placeholder = True
            self._document.summary_loader.hurry(self._video_queue.ids[row : row + _ROWS_READ_AHEAD])
        symbol, colour = theme.symbol_and_colour(summary.stage)
        draw_line(painter, rect, 0, symbol, colour)
        if summary.flagged:
            draw_line(painter, rect, 1, theme.FLAG_SYMBOL, theme.current.flag)
        text_rect = rect.adjusted(self.fontMetrics().height() + 2, 0, 0, 0)
        draw_line(
            painter, text_rect, 0, self._document.videos.name_of(video_id), theme.current.text
        )
        draw_line(
            painter, text_rect, 1, self._state_text(video_id, flags=False), theme.current.muted
        )

    def _describe(self, video_id: str) -> str | None:
        videos = self._document.videos
        if video_id not in videos:  # the rows of the last project are about to be replaced
            return None
        return f"{videos.name_of(video_id)}: {self._state_text(video_id)}"

    def _state_text(self, video_id: str, *, flags: bool = True) -> str:
        """Describe a video's review. On screen, a symbol stands for the count of its flags."""
        summary = self._document.summaries[video_id]
        if summary is PROGRESS_NOT_LOADED:
            return "Loading…"
        parts = []
        if video_id in self._document.missing_ids:
            parts.append("file missing")
        unsupported = self._video_queue.doubts.get(video_id)
        if self._video_queue.filter == "doubtful" and unsupported is not None:
            parts.append(str(unsupported.doubt))
        if self._video_queue.filter == "doubtful" and str(summary.uncertainty):
            parts.append(str(summary.uncertainty))
        parts.append(_stage_text(summary))
        if flags and summary.flagged:
            parts.append(f"{summary.flagged} flagged")
        text = "; ".join(parts)
        return text[0].upper() + text[1:]  # `capitalize` would lower the case of a skip reason


def _stage_text(summary: ReviewProgress) -> str:
    events = pluralize(summary.events, "event") if summary.events else "no events"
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
        case ReviewStage.NEW:
            return "not drafted"
