"""Searching what is said."""

from collections.abc import Sequence
from itertools import islice

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import Video, tidy
from dvcapp.core.speech import Transcript, Utterance
from dvcapp.core.text import counted
from dvcapp.core.time import clock_text
from dvcapp.ui.widgets import factory

_MOST_ROWS = 500


class SpeechDialog(QDialog):
    def __init__(self, parent: QWidget, heard: Sequence[tuple[Video, Transcript]]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Find in the speech")
        self._said = [(video, each) for video, own in heard for each in own.utterances]
        self._found: list[tuple[Video, Utterance]] = []
        self.words = factory.named(QLineEdit(placeholderText="Words that are said"), "Words")
        self.list = factory.named(QListWidget(), "Where they are said")
        self.list.setWordWrap(True)
        self.words.textChanged.connect(self._search)
        self.words.returnPressed.connect(self.accept)
        self.list.itemActivated.connect(self.accept)
        note = f"In {counted(len(heard), 'video')} listened to so far. Enter goes there."
        layout = QVBoxLayout(self)
        for widget in (self.words, self.list, factory.plain_label(note, "muted")):
            layout.addWidget(widget)
        self.resize(720, 420)
        self._search("")

    @property
    def chosen(self) -> tuple[Video, Utterance] | None:
        return self._found[self.list.currentRow()] if self._found else None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.list.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _search(self, text: str) -> None:
        wanted = tidy(text).casefold()
        matches = (pair for pair in self._said if wanted in pair[1].text.casefold())
        self._found = list(islice(matches, _MOST_ROWS))
        self.list.clear()
        self.list.addItems(
            [f"{v.name}  {clock_text(said.span.start_us)}   {said.text}" for v, said in self._found]
        )
        self.list.setCurrentRow(0)
