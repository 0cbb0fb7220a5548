"""Searching what is said."""

from collections.abc import Sequence
from itertools import islice

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import Video, normalize_whitespace
from dvcapp.core.speech import Transcript, Utterance
from dvcapp.core.text import pluralize
from dvcapp.core.time import format_timestamp
from dvcapp.ui.widgets import factory

_MOST_ROWS = 500


class SpeechSearchDialog(QDialog):
    def __init__(self, parent: QWidget, heard: Sequence[tuple[Video, Transcript]]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Find in the speech")
        self._said = [(video, each) for video, own in heard for each in own.utterances]
        self._found: list[tuple[Video, Utterance]] = []
        self.search_field = factory.with_accessible_name(
            QLineEdit(placeholderText="Words that are said"), "Words"
        )
        self.list = factory.with_accessible_name(QListWidget(), "Where they are said")
        self.list.setWordWrap(True)
        self.search_field.textChanged.connect(self._search)
        self.search_field.returnPressed.connect(self.accept)
        self.list.itemActivated.connect(self.accept)
        note = f"In {pluralize(len(heard), 'video')} listened to so far. Enter goes there."
        layout = QVBoxLayout(self)
        for widget in (self.search_field, self.list, factory.plain_label(note, "muted")):
            layout.addWidget(widget)
        self.resize(720, 420)
        self._search("")

    @property
    def selected_match(self) -> tuple[Video, Utterance] | None:
        return self._found[self.list.currentRow()] if self._found else None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.list.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _search(self, text: str) -> None:
        wanted = normalize_whitespace(text).casefold()
        matches = (pair for pair in self._said if wanted in pair[1].text.casefold())
        self._found = list(islice(matches, _MOST_ROWS))
        self.list.clear()
        self.list.addItems(
            [
                f"{v.name}  {format_timestamp(said.span.start_us)}   {said.text}"
                for v, said in self._found
            ]
        )
        self.list.setCurrentRow(0)
