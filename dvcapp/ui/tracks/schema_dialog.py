"""The dialog in which a project's tracks, fields and guidelines are set up."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QGridLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from dvcapp.core.annotation.fields import Field
from dvcapp.core.annotation.records import DEFAULT_TRACK
from dvcapp.core.annotation.schema import Schema, SchemaPath, Track
from dvcapp.core.annotation.schema_data import SchemaError
from dvcapp.core.annotation.templates import TEMPLATES
from dvcapp.core.errors import UserError
from dvcapp.formats.schema_file import read_schema_file, schema_to_toml
from dvcapp.system.files import write_files_atomically
from dvcapp.ui.dialogs import questions
from dvcapp.ui.tracks.guidelines import GuidelinesView
from dvcapp.ui.tracks.keys import keys_of
from dvcapp.ui.tracks.part_form import TYPE_TITLES, PartForm
from dvcapp.ui.tracks.schema_edits import Part, SchemaEdits
from dvcapp.ui.tracks.tabs import colour_icon
from dvcapp.ui.widgets import factory

TITLE = "Tracks, fields and guidelines"

_FILE_FILTERS = "Schemas (*.toml *.json);;All files (*)"
_USUAL_NOTICE = "Renaming and removing lose nothing: events keep their values."
_NAME_COLUMN_PX = 190
_KIND_COLUMN_PX = 150


class SchemaDialog(QDialog):
    """Edits a copy of a schema. Once the dialog is accepted, `edits.result()` is the new one."""

    def __init__(
        self,
        parent: QWidget,
        schema: Schema,
        commands_by_key: Mapping[str, str],
        confirm_saving: Callable[[QWidget, Schema], bool],
    ) -> None:
        """`commands_by_key` names the commands whose keys a schema should not take unnoticed."""
        super().__init__(parent)
        self.setWindowTitle(TITLE)
        self.edits = SchemaEdits(schema)
        self._original = schema
        self._commands_by_key = commands_by_key
        self._confirm_saving = confirm_saving
        self._path: SchemaPath = (schema.tracks[0].name,)  # of the part in the form
        self._items: dict[SchemaPath, QTreeWidgetItem] = {}
        self.templates = factory.with_accessible_name(QComboBox(), "Template")
        self.tree = factory.with_accessible_name(QTreeWidget(), "Tracks, fields and choices")
        self.form = PartForm()
        self.language = QLineEdit(placeholderText="A tag such as de or pt-BR")
        self.guidelines = QPlainTextEdit(tabChangesFocus=True)
        self.preview = GuidelinesView()
        self.notice = factory.plain_label(role="muted", wrap=True)
        self.buttons: dict[str, QPushButton] = {}  # by their text
        standard = QDialogButtonBox.StandardButton
        self._button_box = QDialogButtonBox(standard.Save | standard.Cancel)
        self._build_layout()
        self._connect_signals()
        self._show_schema()
        self.resize(900, 600)
        factory.fit_to_screen(self)

    def accept(self) -> None:
        if not self._apply_name():
            return
        schema = self._checked_schema()
        if schema is not None and self._confirm_saving(self, schema):
            super().accept()

    def reject(self) -> None:
        question = "Close this dialog, and lose the changes that you made in it?"
        is_unchanged = self.edits.schema == self._original
        if is_unchanged or not self.isVisible() or questions.confirm(self, TITLE, question):
            super().reject()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keep an Enter that ends a name from closing the dialog."""
        if event.key() not in factory.ENTER_KEYS or not self.form.name.hasFocus():
            super().keyPressEvent(event)

    def load_file(self, path: Path) -> None:
        try:
            self._replace_all(read_schema_file(path))
        except UserError as error:
            self._show_notice(str(error), role="problem")

    def save_file(self, path: Path) -> None:
        schema = self._checked_schema()
        if schema is None:
            return
        try:
            write_files_atomically({path: schema_to_toml(schema).encode()})
        except UserError as error:
            self._show_notice(str(error), role="problem")
        else:
            self._show_notice(f"Wrote {path.name}.")

    def _build_layout(self) -> None:
        self.templates.setPlaceholderText("Start from a template")
        for name in TEMPLATES:
            self.templates.addItem(name.replace("-", " ").capitalize(), name)
        self.tree.setHeaderLabels(["Name", "Kind", "Key"])
        self.tree.setColumnWidth(0, _NAME_COLUMN_PX)
        self.tree.setColumnWidth(1, _KIND_COLUMN_PX)
        self.tree.resizeColumnToContents(2)
        self.language.setAccessibleName("The captions' language")
        self.guidelines.setAccessibleName("Guidelines in Markdown")
        self.guidelines.setPlaceholderText("Instructions for annotators, in Markdown")
        top_row = factory.hbox(
            self.templates,
            self._button("&Load a file…", self._ask_to_load),
            self._button("Save to a f&ile…", self._ask_to_save),
            factory.STRETCH,
        )
        part_buttons = factory.hbox(
            self._button("Add a &track", partial(self._add, depth=0)),
            self._button("Add a &field", partial(self._add, depth=1)),
            self._button("Add a c&hoice", partial(self._add, depth=2)),
            self._button("&Remove", self._remove),
            self._button("&Up", partial(self._move, -1)),
            self._button("&Down", partial(self._move, 1)),
            factory.STRETCH,
        )
        parts_page = QWidget()
        parts = QGridLayout(parts_page)
        parts.addWidget(self.tree, 0, 0)
        parts.addWidget(self.form, 0, 1, Qt.AlignmentFlag.AlignTop)
        parts.addLayout(part_buttons, 1, 0, 1, 2)
        guidelines_page = QWidget()
        guidelines = QGridLayout(guidelines_page)
        language_row = factory.hbox(factory.plain_label("The captions' language"), self.language)
        guidelines.addLayout(language_row, 0, 0)
        guidelines.addWidget(self.guidelines, 1, 0)
        guidelines.addWidget(self.preview, 1, 1)
        for grid in (parts, guidelines):
            grid.setColumnStretch(0, 1)
            grid.setColumnStretch(1, 1)
        self.pages = QTabWidget(documentMode=True)
        self.pages.tabBar().setAccessibleName("Pages")
        self.pages.addTab(parts_page, "Tracks and fields")
        self.pages.addTab(guidelines_page, "Guidelines and language")
        layout = QVBoxLayout(self)
        layout.addLayout(top_row)
        layout.addWidget(self.pages, stretch=1)
        layout.addWidget(self.notice)
        layout.addWidget(self._button_box)

    def _button(self, text: str, on_clicked: Callable[[], None]) -> QPushButton:
        button = QPushButton(text, autoDefault=False)
        button.clicked.connect(lambda: on_clicked())  # the lambda drops the signal's `checked`
        self.buttons[text.replace("&", "")] = button
        return button

    def _connect_signals(self) -> None:
        self.templates.activated.connect(self._use_template)
        self.tree.currentItemChanged.connect(self._on_item_picked)
        self.form.changed.connect(self._change_part)
        self.form.name.editingFinished.connect(self._apply_name)
        self.language.textEdited.connect(self._change_texts)
        self.guidelines.textChanged.connect(self._change_texts)
        self._button_box.accepted.connect(self.accept)
        self._button_box.rejected.connect(self.reject)

    # Showing

    def _show_schema(self) -> None:
        schema = self.edits.schema
        self.language.setText(schema.language)
        self.guidelines.setPlainText(schema.guidelines)
        self._fill_tree()
        self._show_part(self._path)

    def _fill_tree(self) -> None:
        self.tree.blockSignals(True)
        self.tree.clear()
        self._items = {}
        for track in self.edits.schema.tracks:
            self._add_item((track.name,), track)
            for field in track.fields:
                self._add_item((track.name, field.name), field)
                for choice in field.choices if field.has_choices else ():
                    self._add_item((track.name, field.name, choice.name), choice)
        self.tree.expandAll()
        if self._path in self._items:
            self.tree.setCurrentItem(self._items[self._path])
        self.tree.blockSignals(False)

    def _add_item(self, path: SchemaPath, part: Part) -> None:
        if isinstance(part, Track):
            item = QTreeWidgetItem(self.tree, [part.label, _track_kind(part)])
            item.setIcon(0, colour_icon(self.edits.schema.colour_of(part.name)))
        else:
            item = QTreeWidgetItem(self._items[path[:-1]], [part.name, _kind(part), part.key])
        self._items[path] = item

    def _show_part(self, path: SchemaPath) -> None:
        self._path = path
        self.tree.blockSignals(True)
        self.tree.setCurrentItem(self._items[path])
        self.tree.blockSignals(False)
        self.form.show_part(self.edits.part(path), self.edits.schema.colour_of(path[0]))
        self._show_state()

    def _show_state(self) -> None:
        """Enable the buttons that apply, and say what is wrong with the schema, if anything."""
        field = self.edits.part(self._path[:2])
        self.buttons["Add a choice"].setEnabled(isinstance(field, Field) and field.has_choices)
        self.buttons["Remove"].setEnabled(self._path != (DEFAULT_TRACK,))
        schema = self._checked_schema()
        if schema is None:
            return
        for track in schema.tracks:
            taken = [key for key in keys_of(track) if key in self._commands_by_key]
            if taken:
                listed = ", ".join(f"{key} ({self._commands_by_key[key]})" for key in taken)
                text = f'On the track "{track.label}", these keys no longer run commands: {listed}'
                self._show_notice(text, role="drafted")
                return
        self._show_notice(_USUAL_NOTICE)

    def _show_notice(self, text: str, role: str = "muted") -> None:
        self.notice.setText(text)
        factory.set_style_property(self.notice, "role", role)

    def _show_error(self, error: SchemaError) -> None:
        cause = str(error)
        self._show_notice(f"{cause[0].upper()}{cause[1:]}.", role="problem")

    def _checked_schema(self) -> Schema | None:
        try:
            return self.edits.result()
        except SchemaError as error:
            self._show_error(error)
            return None

    # Changing

    def _on_item_picked(self, item: QTreeWidgetItem | None) -> None:
        path = next((path for path, each in self._items.items() if each is item), None)
        if path is not None:
            self._show_part(path)

    def _change_part(self, part: Part) -> None:
        self.edits.change(self._path, part)
        self._fill_tree()
        self._show_state()

    def _change_texts(self) -> None:
        guidelines, language = self.guidelines.toPlainText(), self.language.text().strip()
        self.edits.schema = replace(self.edits.schema, guidelines=guidelines, language=language)
        self.preview.show_markdown(guidelines)
        if self._path in self._items:
            self._show_state()

    def _apply_name(self) -> bool:
        """Give the shown part the name that is typed, and return False if that was refused."""
        part, name = self.edits.part(self._path), self.form.name.text()
        old_name = part.label if isinstance(part, Track) else part.name
        if name == old_name:
            return True
        self.form.name.setText(old_name)  # a question takes the focus, which calls this again
        question = f'Make "{old_name}" and "{name}" one choice? Once saved, this cannot be undone.'
        is_combined = self.edits.would_combine(self._path, name)
        if is_combined and not questions.confirm(self, TITLE, question):
            return False
        try:
            self._path = self.edits.rename(self._path, name)
        except SchemaError as error:
            self._show_error(error)
            return False
        self._fill_tree()
        self._show_part(self._path)
        return True

    def _add(self, depth: int) -> None:
        if self._apply_name():
            self._path = self.edits.add(self._path[:depth])
            self._fill_tree()
            self._show_part(self._path)
            self.form.name.setFocus()
            self.form.name.selectAll()

    def _remove(self) -> None:
        self.edits.remove(self._path)
        self._path = self._path[:-1] or (DEFAULT_TRACK,)
        self._fill_tree()
        self._show_part(self._path)

    def _move(self, offset: int) -> None:
        if self._apply_name():
            self.edits.move(self._path, offset)
            self._fill_tree()

    def _replace_all(self, schema: Schema) -> None:
        self.edits.replace_all(schema)
        self._items = {}
        self._path = (schema.tracks[0].name,)
        self._show_schema()

    def _use_template(self, index: int) -> None:
        self._replace_all(TEMPLATES[self.templates.itemData(index)])

    def _ask_to_load(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Load a schema", "", _FILE_FILTERS)
        if name:
            self.load_file(Path(name))

    def _ask_to_save(self) -> None:
        if self._apply_name():
            name, _ = QFileDialog.getSaveFileName(self, "Save the schema", "schema.toml", "*.toml")
            if name:
                self.save_file(Path(name))


def _track_kind(track: Track) -> str:
    if track.whole_video:
        return "Whole-video track"
    return "Default track" if track.name == DEFAULT_TRACK else "Track"


def _kind(part: Part) -> str:
    if not isinstance(part, Field):
        return ""
    return TYPE_TITLES[part.type] + (", required" if part.required else "")
