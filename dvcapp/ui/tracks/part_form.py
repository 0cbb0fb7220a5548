"""The form for one track, field or choice in the schema dialog."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QWidget,
)

from dvcapp.core import limits
from dvcapp.core.annotation.fields import Field, FieldType
from dvcapp.core.annotation.schema import Track
from dvcapp.ui.tracks.schema_edits import Part
from dvcapp.ui.tracks.tabs import colour_icon

TYPE_TITLES = {
    FieldType.CHOICE: "One choice",
    FieldType.CHOICES: "Several choices",
    FieldType.YES_NO: "Yes or no",
    FieldType.NUMBER: "Number",
    FieldType.TEXT: "Text",
}
_PROMPT_LINES = 4


@dataclass(frozen=True)
class _Line:
    label: str
    placeholder: str


# Each of these is keyed by the attribute that it edits, and is shown for the parts that have it.
_LINES = {
    "key": _Line("&Key", "Such as 4 or Shift+G"),
    "description": _Line("D&escription", "What it means, for annotators and the model"),
    "language": _Line("Lan&guage", "A tag such as de, if it is not the project's"),
}
_CHECKBOXES = {
    "forbid_overlap": "Its events must not overlap",
    "whole_video": "It has one event, which spans the whole video",
    "captioned": "Its events have a caption",
    "required": "Every event must have a value",
    "drafted": "The model drafts it",
}


class PartForm(QWidget):
    """Shows the rows that fit the part, and reports each change as it is made."""

    changed = Signal(object)  # the Part, under its old name

    def __init__(self) -> None:
        super().__init__()
        self._part: Part = Track("")
        self._colour = ""
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self.name = QLineEdit(maxLength=limits.MAX_NAME_CHARS)
        self._form.addRow("&Name", self.name)
        self.inputs: dict[str, Any] = {}  # by attribute

        types = QComboBox()
        types.addItems(list(TYPE_TITLES.values()))
        types.activated.connect(lambda index: self._set("type", list(TYPE_TITLES)[index]))
        self._add_row("type", "T&ype", types)
        colour = QPushButton("Choose…", autoDefault=False)
        colour.clicked.connect(self._choose_colour)
        self._add_row("colour", "Colour", colour)
        for attribute, row in _LINES.items():
            line = QLineEdit(placeholderText=row.placeholder)
            line.textEdited.connect(partial(self._set_text, attribute))
            self._add_row(attribute, row.label, line)
        for attribute, label in _CHECKBOXES.items():
            checkbox = QCheckBox(label)
            checkbox.toggled.connect(partial(self._set, attribute))
            self._add_row(attribute, "", checkbox)
        prompt = QPlainTextEdit(tabChangesFocus=True, placeholderText="What the model is asked")
        prompt.setMaximumHeight((_PROMPT_LINES + 1) * self.fontMetrics().lineSpacing())
        prompt.textChanged.connect(lambda: self._set_text("prompt", prompt.toPlainText()))
        self._add_row("prompt", "&Prompt", prompt)

    def show_part(self, part: Part, colour: str) -> None:
        """Show a part. `colour` is that of its track."""
        self.blockSignals(True)
        self._part = part
        self._colour = colour
        self.name.setText(part.label if isinstance(part, Track) else part.name)
        attributes = {each.name for each in fields(part)}
        for attribute, widget in self.inputs.items():
            self._form.setRowVisible(widget, attribute in attributes)
            if attribute not in attributes:
                continue
            value = getattr(part, attribute)
            if isinstance(widget, QCheckBox):
                widget.setChecked(value)
            elif isinstance(widget, QLineEdit):
                widget.setText(value)
            elif isinstance(widget, QPlainTextEdit):
                widget.setPlainText(value)
        if isinstance(part, Field):
            self.inputs["type"].setCurrentText(TYPE_TITLES[part.type])
        self.inputs["colour"].setIcon(colour_icon(colour))
        self._part = part
        self._show_language_row()
        self.blockSignals(False)

    def _add_row(self, attribute: str, label: str, widget: QWidget) -> None:
        self.inputs[attribute] = widget
        self._form.addRow(label, widget)

    def _set_text(self, attribute: str, text: str) -> None:
        self._set(attribute, text.strip())

    def _set(self, attribute: str, value: Any) -> None:
        self._part = replace(self._part, **{attribute: value})
        self._show_language_row()
        self.changed.emit(self._part)

    def _show_language_row(self) -> None:
        if isinstance(self._part, Field):
            self._form.setRowVisible(self.inputs["language"], self._part.type is FieldType.TEXT)

    def _choose_colour(self) -> None:
        colour = QColorDialog.getColor(QColor(self._colour), self, "The track's colour")
        if colour.isValid():
            self._colour = colour.name()
            self.inputs["colour"].setIcon(colour_icon(self._colour))
            self._set("colour", self._colour)
