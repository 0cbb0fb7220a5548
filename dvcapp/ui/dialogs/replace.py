"""The dialog for search and replace in the captions and text fields of every video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
from dvcapp.core.annotation.fields import FieldType
from dvcapp.core.annotation.records import Event, Revision, Video
from dvcapp.core.annotation.schema import Schema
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
    field: str | None  # the name of a text field, or None for the caption
    old_text: str
    new_text: str

    @property
    def key(self) -> tuple[str, str | None]:
        return self.event.id, self.field


class ReplaceDialog(QDialog):
    """Previews a replacement in the given events. Once it is accepted, save its `revisions`."""

    def __init__(
        self,
        parent: QWidget,
        events: Sequence[tuple[Video, Event]],
        search_text: str,
        schema: Schema,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Search and replace in every video")
        self._events = events
        self._schema = schema
        self._matches: list[_Match] = []
        self._unticked_keys: set[tuple[str, str | None]] = set()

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
        """A video id and a revision for each event in which a ticked text changes."""
        revisions: dict[tuple[str, str], Revision] = {}  # by the ids of the video and the event
        for match in self._changes():
            ids = match.video.id, match.event.id
            event = match.event
            if ids in revisions:
                event = replace(event, text=revisions[ids].text, fields=revisions[ids].fields)
            if match.field is None:
                revisions[ids] = edits.reword_without_accepting(event, match.new_text)
            else:
                value = match.new_text.strip() or None
                revisions[ids] = edits.set_fields(event, {match.field: value})
        return [(video_id, revision) for (video_id, _), revision in revisions.items()]

    def _changes(self) -> list[_Match]:
        return [
            match
            for match in self._matches
            if match.key not in self._unticked_keys and match.new_text != match.old_text
        ]

    def _text_fields(self, event: Event) -> Iterator[tuple[str, str]]:
        """Yield the name and the text of each text field. A choice is renamed in the schema."""
        for name, value in event.fields.items():
            field = self._schema.track(event.track).field(name)
            if field is not None and field.type is FieldType.TEXT and isinstance(value, str):
                yield name, value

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
                self._matches.append(_Match(video, event, None, event.text, new_text))
            for name, text in self._text_fields(event):
                new_text = _replace_in_lines(replacement, text)
                if new_text is not None:
                    self._matches.append(_Match(video, event, name, text, new_text))
        rows = [self._create_row(match) for match in self._matches[:_MAX_PREVIEW_ROWS]]
        self.preview.clear()
        self.preview.addTopLevelItems(rows)
        self._show_count()

    def _create_row(self, match: _Match) -> QTreeWidgetItem:
        start = format_timestamp(match.event.span.start_us)
        prefix = "" if match.field is None else f"{match.field}: "
        texts = prefix + match.old_text, prefix + match.new_text
        row = QTreeWidgetItem([match.video.name, start, *texts])
        if match.key in self._unticked_keys:
            row.setCheckState(_CHECKBOX_COLUMN, Qt.CheckState.Unchecked)
        else:
            row.setCheckState(_CHECKBOX_COLUMN, Qt.CheckState.Checked)
        return row

    def _record_tick(self, row: QTreeWidgetItem) -> None:
        key = self._matches[self.preview.indexOfTopLevelItem(row)].key
        if row.checkState(_CHECKBOX_COLUMN) == Qt.CheckState.Checked:
            self._unticked_keys.discard(key)
        else:
            self._unticked_keys.add(key)
        self._show_count()

    def _show_count(self) -> None:
        changes = self._changes()
        noun = "caption" if all(match.field is None for match in changes) else "text"
        self.replace_button.setText(f"Replace in {pluralize(len(changes), noun)}")
        self.replace_button.setEnabled(bool(changes))
        if self.find_field.text().strip() and not self._matches:
            self.message.setText("No caption contains that text.")
        elif len(self._matches) > _MAX_PREVIEW_ROWS:
            self.message.setText(f"{_EXPLANATION} The first {_MAX_PREVIEW_ROWS:,} are shown.")
        else:
            self.message.setText(_EXPLANATION)


def _replace_in_lines(replacement: Replacement, text: str) -> str | None:
    """Like `Replacement.apply`, but keep the line breaks, which a field may have."""
    lines = text.split("\n")
    changed = [replacement.apply(line) for line in lines]
    if all(new is None for new in changed):
        return None
    return "\n".join(old if new is None else new for old, new in zip(lines, changed, strict=True))


def _create_preview_table() -> QTreeWidget:
    table = factory.with_accessible_name(QTreeWidget(), "Preview")
    table.setRootIsDecorated(False)
    table.setWordWrap(True)
    table.setHeaderLabels(["Video", "Start", "Before", "After"])
    for column, width in enumerate(_COLUMN_WIDTHS_PX):
        table.setColumnWidth(column, width)
    return table
