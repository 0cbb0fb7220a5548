"""The editor of the selected event's fields, which stands below its caption."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QVBoxLayout, QWidget

from dvcapp.core.annotation.events import undecided_fields
from dvcapp.core.annotation.fields import Field, FieldType, describe_content, format_value
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Event, EventStatus, FieldValue
from dvcapp.core.annotation.schema import Track
from dvcapp.ui.panels.caption import CaptionField
from dvcapp.ui.project.document import Document
from dvcapp.ui.settings import UserSettings
from dvcapp.ui.tracks.field_inputs import MAX_CHOICE_BUTTONS, ChoiceButtons, ValueLine
from dvcapp.ui.widgets import factory, theme
from dvcapp.workflows.spelling import dictionary_language

_MAX_LABEL_PX = 110

FieldInput = ChoiceButtons | CaptionField | ValueLine


class FieldEditor(QWidget):
    """Has a row for each field of the current track. It changes nothing itself, but emits signals.

    A value that the model drafted has a dashed outline until a person has decided on it.
    """

    picked = Signal(object, object)  # the Field, and its new value or None
    edited = Signal(object, str)  # the Field, and the text that is typed for it
    editing_finished = Signal()  # a text has lost the focus
    confirmed = Signal()  # Enter was pressed in a text
    cancelled = Signal()
    rebuilt = Signal()  # `inputs` has other widgets

    def __init__(self, settings: UserSettings) -> None:
        super().__init__()
        self._settings = settings
        self._fields: tuple[Field, ...] = ()
        self._event_id: str | None = None
        self.inputs: dict[str, FieldInput] = {}  # by the field's name, as are the labels
        self.labels: dict[str, QLabel] = {}
        self.notice = factory.plain_label(role="muted", wrap=True)
        self._rows = QWidget()
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(3)
        self._layout.addWidget(self._rows)
        self._layout.addWidget(self.notice)
        self.hide()

    @property
    def text_inputs(self) -> list[CaptionField | ValueLine]:
        return [each for each in self.inputs.values() if not isinstance(each, ChoiceButtons)]

    @property
    def buttons(self) -> list[QWidget]:
        groups = [each for each in self.inputs.values() if isinstance(each, ChoiceButtons)]
        return [button for group in groups for button in group.buttons.values()]

    def rows_height(self, width: int) -> int:
        """Return the height of the fields, which is the same for every event of a track."""
        if not self._fields:
            return 0
        return max(self._rows.heightForWidth(width), self._rows.minimumSizeHint().height())

    def next_required_text(self, event: Event) -> QWidget | None:
        """Return the first text or number that the event must have, and lacks."""
        for field in self._fields:
            is_missing = field.required and field.name not in event.fields
            if is_missing and self.inputs[field.name] in self.text_inputs:
                return self.inputs[field.name]
        return None

    def show_event(self, document: Document, accept_key: str, decline_key: str) -> None:
        """Show the selected event's values, without disturbing what is being typed."""
        track, event = document.track, document.selected
        if track.fields != self._fields:
            self._build_rows(track.fields)
        is_another_event = (event.id if event else None) != self._event_id
        self._event_id = event.id if event else None
        suggested = document.suggested_fields
        values = {**suggested, **event.fields} if event else {}
        undecided = undecided_fields(event) if event else {}
        drafted_names = {*suggested, *undecided} & self.inputs.keys()
        self.blockSignals(True)
        for field in self._fields:
            widget, value = self.inputs[field.name], values.get(field.name)
            is_drafted = field.name in drafted_names
            self._show_label(field, is_drafted, is_missing=event is not None and value is None)
            if isinstance(widget, ChoiceButtons):
                widget.setEnabled(event is not None or track.whole_video)
                is_suggested = field.name in suggested
                widget.show_value(value, is_drafted=is_drafted, is_suggested=is_suggested)
                continue
            widget.setEnabled(event is not None)
            factory.set_style_property(widget, "drafted", is_drafted)
            if is_another_event or field not in document.typed.fields:
                _show_text(widget, "" if value is None else format_value(value), is_another_event)
        self.blockSignals(False)
        notices = _problems(track, event)
        if drafted_names:
            symbol, _ = theme.symbol_and_colour(EventStatus.DRAFT)
            keys = f"{accept_key} accepts, {decline_key} declines"
            notices.append(f"{symbol}\N{NBSP}Drafted by the model. {keys}.")
        self.notice.setText(" ".join(notices))
        self.notice.setVisible(bool(notices))
        self.setVisible(bool(self._fields or notices))

    def show_spelling(self, settings: ProjectSettings, track: str, *, is_on: bool) -> None:
        """Check each text in its own language."""
        for name, widget in self.inputs.items():
            if isinstance(widget, CaptionField):
                language = dictionary_language(settings, track, name) if is_on else None
                widget.spelling.set_language(language, settings)

    def restore_typing(self, texts: Mapping[str, str]) -> QWidget | None:
        """Fill in recovered texts as if they had been typed, and return the last one's widget."""
        restored = None
        for name, text in texts.items():
            widget = self.inputs.get(name)
            if widget is not None and not isinstance(widget, ChoiceButtons):
                _show_text(widget, text, is_another_event=True)
                restored = widget
        return restored

    def close_spelling(self) -> None:
        """Stop the threads that load dictionaries."""
        for widget in self.inputs.values():
            if isinstance(widget, CaptionField):
                widget.spelling.close()

    def _show_label(self, field: Field, is_drafted: bool, *, is_missing: bool) -> None:
        text = f"{field.key} {field.name}".strip()
        role = "muted"
        if is_drafted:
            symbol, _ = theme.symbol_and_colour(EventStatus.DRAFT)
            text, role = f"{text}\N{NBSP}{symbol}", "drafted"
        elif field.required:
            text = f"{text}\N{NBSP}*"
            role = "problem" if is_missing else role
        self.labels[field.name].setText(text)
        factory.set_style_property(self.labels[field.name], "role", role)

    def _build_rows(self, fields: tuple[Field, ...]) -> None:
        old_rows = self._rows
        self.close_spelling()
        for widget in self.inputs.values():
            widget.blockSignals(True)  # losing the focus must not save anything
        self._fields = fields
        self._event_id = None
        self._rows = QWidget()
        grid = QGridLayout(self._rows)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        grid.setColumnStretch(1, 1)
        self.inputs = {field.name: self._create_input(field) for field in fields}
        self.labels = {field.name: factory.plain_label(wrap=True) for field in fields}
        for row, field in enumerate(fields):
            label = self.labels[field.name]
            widest_px = label.fontMetrics().horizontalAdvance(f"{field.key} {field.name} MM")
            label.setFixedWidth(min(widest_px, _MAX_LABEL_PX))
            label.setContentsMargins(0, 3, 0, 0)
            label.setToolTip("This field is required." if field.required else "")
            self.inputs[field.name].setAccessibleName(field.name)
            grid.addWidget(label, row, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(self.inputs[field.name], row, 1)
        self._layout.replaceWidget(old_rows, self._rows)
        self._rows.show()
        self.rebuilt.emit()
        old_rows.hide()
        old_rows.deleteLater()

    def _create_input(self, field: Field) -> FieldInput:
        if field.type is FieldType.TEXT:
            text = CaptionField(self._settings, min_lines=1)
            text.textChanged.connect(lambda: self.edited.emit(field, text.toPlainText()))
            text.focus_lost.connect(self.editing_finished)
            text.confirmed.connect(self.confirmed)
            text.cancelled.connect(self.cancelled)
            return text
        if field.type is FieldType.NUMBER or len(field.choices) > MAX_CHOICE_BUTTONS:
            line = ValueLine(field)
            line.textChanged.connect(partial(self.edited.emit, field))
            line.editingFinished.connect(self.editing_finished)
            return line
        buttons = ChoiceButtons(field)
        buttons.picked.connect(partial(self.picked.emit, field))
        return buttons


def _show_text(widget: CaptionField | ValueLine, text: str, is_another_event: bool) -> None:
    if isinstance(widget, ValueLine):
        if widget.text().strip() != text:
            widget.setText(text)
    elif is_another_event:
        widget.show_text(text)
    elif not widget.is_composing and widget.toPlainText().strip() != text:
        widget.update_text(text)


def _problems(track: Track, event: Event | None) -> list[str]:
    """Return a sentence about each value that no row can show as it is."""
    values: Mapping[str, FieldValue] = event.fields if event else {}
    sentences = []
    for name, value in values.items():
        field = track.field(name)
        problem = None if field is None else field.problem(value)
        if problem is not None:
            sentences.append(f"{problem}.")
    others = {name: value for name, value in values.items() if track.field(name) is None}
    if others:
        sentences.append(f"Kept, but not fields of this track {describe_content('', '', others)}.")
    return sentences
