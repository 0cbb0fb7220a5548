"""Search and replace across the project, with a preview."""

from collections.abc import Sequence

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
from dvcapp.core.text import Replacement
from dvcapp.core.time import format_timestamp
from dvcapp.ui.widgets import factory

_MOST_SHOWN = 2000
_INTRO = "Untick a row to leave it alone. Drafts stay undecided, and one undo takes it all back."


class ReplaceDialog(QDialog):
    def __init__(self, parent: QWidget, events: Sequence[tuple[Video, Event]], word: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Search and replace in every video")
        self._events = events
        self._found: list[tuple[Video, Event, str]] = []
        self._spared: set[str] = set()  # event ids
        self.find_field = factory.with_accessible_name(QLineEdit(word), "Find")
        self.replacement_field = factory.with_accessible_name(QLineEdit(), "Replace with")
        self.whole_words, self.match_case = QCheckBox("&Whole words"), QCheckBox("Match &case")
        self.whole_words.setChecked(True)
        self.preview = factory.with_accessible_name(QTreeWidget(), "Preview")
        self.preview.setRootIsDecorated(False)
        self.preview.setWordWrap(True)
        self.preview.setHeaderLabels(["Video", "At", "Now", "Becomes"])
        for column, width in enumerate((150, 56, 330)):
            self.preview.setColumnWidth(column, width)
        self.message = factory.plain_label(role="muted", wrap=True)
        self.replace_button, cancel = (
            QPushButton(default=True),
            QPushButton("Cancel", autoDefault=False),
        )
        form = QFormLayout()
        form.addRow("&Find", self.find_field)
        form.addRow("&Replace with", self.replacement_field)
        form.addRow("", factory.hbox(self.whole_words, 10, self.match_case, 0))
        layout = QVBoxLayout(self)
        layout.addLayout(form)
        layout.addWidget(self.preview)
        layout.addWidget(self.message)
        layout.addLayout(factory.hbox(0, cancel, self.replace_button))
        self.resize(940, 520)
        for signal in (
            self.find_field.textChanged,
            self.replacement_field.textChanged,
            self.whole_words.toggled,
            self.match_case.toggled,
        ):
            signal.connect(self._search)
        self.preview.itemChanged.connect(self._ticked)
        self.replace_button.clicked.connect(self._confirm)
        cancel.clicked.connect(self.reject)
        self._search()

    @property
    def revisions(self) -> list[tuple[str, Revision]]:
        return [
            (video.id, edits.reword_without_accepting(event, text))
            for video, event, text in self._found
            if event.id not in self._spared and text != event.text
        ]

    def _confirm(self) -> None:
        """Enter in the first field is a search, and must not delete the word everywhere."""
        if self.find_field.hasFocus() and not self.replacement_field.text():
            self.replacement_field.setFocus()
        else:
            self.accept()

    def _search(self) -> None:
        options = self.whole_words.isChecked(), self.match_case.isChecked()
        replacement = Replacement(self.find_field.text(), self.replacement_field.text(), *options)
        changed = ((video, event, replacement.apply(event.text)) for video, event in self._events)
        self._found = [(video, event, text) for video, event, text in changed if text is not None]
        items = []
        for video, event, text in self._found[:_MOST_SHOWN]:
            item = QTreeWidgetItem(
                [video.name, format_timestamp(event.span.start_us)[:-4], event.text, text]
            )
            spared = event.id in self._spared
            item.setCheckState(0, Qt.CheckState.Unchecked if spared else Qt.CheckState.Checked)
            items.append(item)
        self.preview.clear()
        self.preview.addTopLevelItems(items)
        self._show_count()

    def _ticked(self, item: QTreeWidgetItem) -> None:
        _, event, _ = self._found[self.preview.indexOfTopLevelItem(item)]
        ticked = item.checkState(0) == Qt.CheckState.Checked
        (self._spared.discard if ticked else self._spared.add)(event.id)
        self._show_count()

    def _show_count(self) -> None:
        count = len(self.revisions)
        self.replace_button.setText(f"Replace in {count} caption{'s' * (count != 1)}")
        self.replace_button.setEnabled(count > 0)
        more = f" The first {_MOST_SHOWN:,} are shown." * (len(self._found) > _MOST_SHOWN)
        nothing = self.find_field.text().strip() and not self._found
        self.message.setText("No caption holds that." if nothing else _INTRO + more)
