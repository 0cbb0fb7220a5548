"""The Find panel: a sentence, the moments that show it, and the progress of indexing."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QComboBox, QLineEdit, QProgressBar, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.text import pluralize
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.grounding.finder import FindController
from dvcapp.ui.grounding.hit_list import HitList
from dvcapp.ui.grounding.scheduler import GroundingScheduler
from dvcapp.ui.widgets import factory
from dvcapp.ui.widgets.factory import Key
from dvcapp.workflows.grounding.missing import describe_missing

_SCOPES = "In this video", "In all videos"
_ALL_VIDEOS = 1
_INTRODUCTION = (
    "Describe a moment, such as “a dog jumps”, and press Enter.\n\n"
    "The first search downloads SigLIP 2 (1.5 GB), and indexes the videos in the background."
)


class FindPanel(QWidget):
    """Shows a `FindController`. The field keeps the focus, so that typing never runs an action."""

    dismissed = Signal()  # the focus should go back to the list of events

    def __init__(
        self, finder: FindController, scheduler: GroundingScheduler, actions: ActionCollection
    ) -> None:
        super().__init__()
        self._finder = finder
        self._scheduler = scheduler
        self._actions = actions
        self.field = QLineEdit(placeholderText="What does the moment show?")
        self.field.setAccessibleName("Find moments")
        self.field.setClearButtonEnabled(True)
        self.scope = factory.with_accessible_name(QComboBox(), "Where to search")
        self.scope.addItems(_SCOPES)
        factory.set_tab_focus(self.scope, Key.Key_Space, *factory.VERTICAL_KEYS)
        self.list = HitList()
        for widget in (self.field, self.list):
            factory.reserve_keys(widget, *factory.ENTER_KEYS, *factory.VERTICAL_KEYS)
        self.status = factory.plain_label(role="muted", wrap=True)
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setAccessibleName("Progress of indexing")
        self._progress_bar.setFixedHeight(5)
        add_button = factory.action_button(actions["add_hit"], "solid")

        layout = QVBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 5)
        layout.setSpacing(5)
        layout.addWidget(self.field)
        layout.addLayout(factory.hbox(self.scope, add_button))
        layout.addWidget(self.list, stretch=1)
        layout.addWidget(self._progress_bar)
        layout.addWidget(self.status)

        self.field.textChanged.connect(self._clear_if_empty)
        self.scope.activated.connect(self._search)
        self.list.row_picked.connect(lambda row: self._keeping_focus(lambda: finder.go_to(row)))
        finder.answered.connect(self._show_best_hit)
        finder.closed.connect(self.list.worker.close)
        finder.changed.connect(self._refresh)
        scheduler.changed.connect(self._show_status)
        scheduler.jobs.changed.connect(self._show_status)
        self._refresh()

    def start(self, text: str = "") -> None:
        """Take the focus. With a `text`, search all videos for it."""
        if text.strip():
            self.field.setText(text)
            self.scope.setCurrentIndex(_ALL_VIDEOS)
            self._search()
        self.field.setFocus()
        self.field.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Act on the keys that the field and the list pass on."""
        if event.key() in factory.ENTER_KEYS:
            if self.list.hasFocus():
                self._actions["add_hit"].trigger()
            elif self._shows_typed_text() and self._is_complete():
                self._step(1)
            else:
                self._search()
        elif event.key() in factory.VERTICAL_KEYS:
            if self.field.hasFocus():
                self._step(1 if event.key() == Key.Key_Down else -1)
        elif event.key() == Key.Key_Escape:
            self.dismissed.emit()
        else:
            super().keyPressEvent(event)

    def _search(self) -> None:
        self._finder.find(self.field.text(), in_all_videos=self.scope.currentIndex() == _ALL_VIDEOS)

    def _clear_if_empty(self, text: str) -> None:
        if not text:
            self._finder.clear()

    def _shows_typed_text(self) -> bool:
        return self._finder.text == normalize_whitespace(self.field.text())

    def _is_complete(self) -> bool:
        return self._finder.result is not None and not self._finder.result.to_index

    def _show_best_hit(self) -> None:
        """Go to the best hit, unless the user has turned to something else meanwhile."""
        if self.field.hasFocus() and self._shows_typed_text() and self._finder.current is None:
            self._step(1)

    def _step(self, offset: int) -> None:
        self._keeping_focus(lambda: self._finder.step(offset))

    def _keeping_focus(self, move: Callable[[], None]) -> None:
        """Showing another video gives the focus to the list of events, so take it back."""
        focused = QApplication.focusWidget()
        move()
        if focused is not None and self.isAncestorOf(focused):
            focused.setFocus()

    def _refresh(self) -> None:
        finder = self._finder
        if not finder.text:
            self.list.set_empty_text(_INTRODUCTION)
        elif finder.result is None:
            self.list.set_empty_text("Searching…")
        elif finder.result.to_index:
            self.list.set_empty_text("Moments appear here as the frames are indexed.")
        else:
            self.list.set_empty_text("There is no video to search.")
        self.list.show_hits(finder.hits, finder.current_row)
        self._show_status()

    def _show_status(self) -> None:
        result = self._finder.result
        waiting_count = self._scheduler.pending_count("index")
        progress = self._scheduler.jobs.progress
        sentences = []
        if waiting_count:
            videos = pluralize(waiting_count, "video")
            sentences.append(f"{progress.stage or 'Indexing'}… {videos} to go.")
            self._progress_bar.setRange(0, progress.total)
            self._progress_bar.setValue(progress.done)
        elif result is not None and result.to_index:
            videos = pluralize(len(result.to_index), "video")
            sentences.append(f"Not fully indexed: {videos}. Press Enter to go on.")
        elif self._finder.hits:
            shortcut = self._actions.shortcut_hint("add_hit")
            sentences.append(f"Up and Down show the hits, and {shortcut} adds one as an event.")
        if result is not None and result.without_file:
            sentences.append(f"Not searched: {describe_missing(result.without_file)}.")
        self.status.setText(" ".join(sentences))
        self._progress_bar.setVisible(waiting_count > 0)
