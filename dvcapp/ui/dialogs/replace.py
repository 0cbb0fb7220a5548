"""The dialog for search and replace in the captions of every video."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import Event, Revision, Video
from dvcapp.core.text import Replacement, pluralize
from dvcapp.core.time import format_timestamp
from dvcapp.ui.widgets import factory

_MAX_PREVIEW_ROWS = 2000
_COLUMN_WIDTHS_PX = 150, 84, 330  # the last column takes the rest
_CHECKBOX_COLUMN = 0
_CHECKBOX_GAP_PX = 10
_EXPLANATION = (
    "Untick a row to leave it unchanged. Drafts stay undecided, and one undo reverts it all."
)


@dataclass(frozen=True)
class _Match:
    video: Video
    event: Event
    new_text: str


class ReplaceDialog(QDialog):
    """Previews a replacement in the given events. Once it is accepted, save its `revisions`."""

    def __init__(
        self, parent: QWidget, events: Sequence[tuple[Video, Event]], search_text: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Search and replace in every video")
        self._events = events
        self._matches: list[_Match] = []
        self._unticked_event_ids: set[str] = set()

        self.find_field = factory.with_accessible_name(QLineEdit(search_text), "Find")
        self.replacement_field = factory.with_accessible_name(QLineEdit(), "Replace with")
        self.whole_words = QCheckBox("&Whole words")
        self.whole_words.setChecked(True)
        self.match_case = QCheckBox("Match &case")
        self.preview = _create_preview_table()
        self.message = factory.plain_label(role="muted", wrap=True)
        self.replace_button = QPushButton(default=True)
        cancel_button = QPushButton("Cancel", autoDefault=False)

        form = QFormLayout()
        form.addRow("&Find", self.find_field)
        form.addRow("&Replace with", self.replacement_field)
        form.addRow(
            "", factory.hbox(self.whole_words, _CHECKBOX_GAP_PX, self.match_case, factory.STRETCH)
        )
        layout = QVBoxLayout(self)
        layout.addLayout(form)
        layout.addWidget(self.preview)
        layout.addWidget(self.message)
        layout.addLayout(factory.hbox(factory.STRETCH, cancel_button, self.replace_button))
        self.resize(940, 520)
        factory.fit_to_screen(self)

        self.find_field.textChanged.connect(self._search)
        self.replacement_field.textChanged.connect(self._search)
        self.whole_words.toggled.connect(self._search)
        self.match_case.toggled.connect(self._search)
        self.preview.itemChanged.connect(self._record_tick)
        self.replace_button.clicked.connect(self._confirm)
        cancel_button.clicked.connect(self.reject)
        self._search()

    @property
    def revisions(self) -> list[tuple[str, Revision]]:
        """A video id and a revision for each ticked caption that the replacement changes."""
        return [
            (match.video.id, edits.reword_without_accepting(match.event, match.new_text))
            for match in self._matches
            if match.event.id not in self._unticked_event_ids and match.new_text != match.event.text
        ]

    def _confirm(self) -> None:
        # Enter in the first field means "search". It must not delete the word everywhere.
        if self.find_field.hasFocus() and not self.replacement_field.text():
            self.replacement_field.setFocus()
        else:
            self.accept()

    def _search(self) -> None:
        replacement = Replacement(
            self.find_field.text(),
            self.replacement_field.text(),
            whole_words=self.whole_words.isChecked(),
            match_case=self.match_case.isChecked(),
        )
        self._matches = []
        for video, event in self._events:
            new_text = replacement.apply(event.text)
            if new_text is not None:
                self._matches.append(_Match(video, event, new_text))
        rows = [self._create_row(match) for match in self._matches[:_MAX_PREVIEW_ROWS]]
        self.preview.clear()
        self.preview.addTopLevelItems(rows)
        self._show_count()

    def _create_row(self, match: _Match) -> QTreeWidgetItem:
        start = format_timestamp(match.event.span.start_us)
        row = QTreeWidgetItem([match.video.name, start, match.event.text, match.new_text])
        if match.event.id in self._unticked_event_ids:
            row.setCheckState(_CHECKBOX_COLUMN, Qt.CheckState.Unchecked)
        else:
            row.setCheckState(_CHECKBOX_COLUMN, Qt.CheckState.Checked)
        return row

    def _record_tick(self, row: QTreeWidgetItem) -> None:
        event_id = self._matches[self.preview.indexOfTopLevelItem(row)].event.id
        if row.checkState(_CHECKBOX_COLUMN) == Qt.CheckState.Checked:
            self._unticked_event_ids.discard(event_id)
        else:
            self._unticked_event_ids.add(event_id)
        self._show_count()

    def _show_count(self) -> None:
        count = len(self.revisions)
        self.replace_button.setText(f"Replace in {pluralize(count, 'caption')}")
        self.replace_button.setEnabled(count > 0)
        if self.find_field.text().strip() and not self._matches:
            self.message.setText("No caption contains that text.")
        elif len(self._matches) > _MAX_PREVIEW_ROWS:
            self.message.setText(f"{_EXPLANATION} The first {_MAX_PREVIEW_ROWS:,} are shown.")
        else:
            self.message.setText(_EXPLANATION)


def _create_preview_table() -> QTreeWidget:
    table = factory.with_accessible_name(QTreeWidget(), "Preview")
    table.setRootIsDecorated(False)
    table.setWordWrap(True)
    table.setHeaderLabels(["Video", "Start", "Before", "After"])
    for column, width in enumerate(_COLUMN_WIDTHS_PX):
        table.setColumnWidth(column, width)
    return table
