"""The dialog that searches the transcripts of the project's videos."""

from collections.abc import Sequence
from itertools import islice

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QVBoxLayout, QWidget

from dvcapp.core.annotation.records import Video, normalize_whitespace
from dvcapp.core.speech import Transcript, Utterance
from dvcapp.core.text import fold_for_search, pluralize
from dvcapp.core.time import format_timestamp
from dvcapp.ui.widgets import factory

_MAX_MATCHES = 500


class SpeechSearchDialog(QDialog):
    """Lists the utterances that contain the typed text, ignoring case."""

    def __init__(self, parent: QWidget, transcripts: Sequence[tuple[Video, Transcript]]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Search the transcripts")
        self._utterances = [
            (video, utterance)
            for video, transcript in transcripts
            for utterance in transcript.utterances
        ]
        self._matches: list[tuple[Video, Utterance]] = []

        self.search_field = factory.with_accessible_name(
            QLineEdit(placeholderText="Spoken words to find"), "Spoken words"
        )
        self.search_field.textChanged.connect(self._search)
        self.search_field.returnPressed.connect(self.accept)
        self.list = factory.with_accessible_name(QListWidget(), "Matches")
        self.list.setWordWrap(True)
        self.list.itemActivated.connect(self.accept)
        video_count = pluralize(len(transcripts), "video")
        note = f"Searching the {video_count} transcribed so far. Press Enter to go to a match."

        layout = QVBoxLayout(self)
        layout.addWidget(self.search_field)
        layout.addWidget(self.list)
        layout.addWidget(factory.plain_label(note, role="muted"))
        self.resize(720, 420)
        self._search("")

    @property
    def selected_match(self) -> tuple[Video, Utterance] | None:
        if not self._matches:
            return None
        return self._matches[self.list.currentRow()]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Let Up and Down move through the matches while the search field has the focus."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.list.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _search(self, text: str) -> None:
        query = fold_for_search(normalize_whitespace(text))
        matches = (
            (video, utterance)
            for video, utterance in self._utterances
            if query in fold_for_search(utterance.text)
        )
        self._matches = list(islice(matches, _MAX_MATCHES))
        rows = [
            f"{video.name}  {format_timestamp(utterance.span.start_us)}   {utterance.text}"
            for video, utterance in self._matches
        ]
        self.list.clear()
        self.list.addItems(rows)
        self.list.setCurrentRow(0)
