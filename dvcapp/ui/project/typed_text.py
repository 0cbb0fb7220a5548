"""The text that has been typed for the selected event, and is not yet an edit."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.fields import Field, FieldType, format_value
from dvcapp.core.annotation.records import Event, Fields, FieldValue, Revision, normalize_whitespace
from dvcapp.ui.project.selection import EventSelection


class TypedText(QObject):
    """Holds the caption, the flag's note and the fields while they differ from the event's."""

    changed = Signal()

    def __init__(self, parent: QObject, selection: EventSelection) -> None:
        super().__init__(parent)
        self._selection = selection
        self.caption: str | None = None
        self.note: str | None = None
        self.fields: dict[Field, str] = {}

    @property
    def is_empty(self) -> bool:
        return self.caption is None and self.note is None and not self.fields

    def set_caption(self, text: str) -> None:
        event = self._selection.current
        self.caption = None
        if event is not None and normalize_whitespace(text) != event.text:
            self.caption = text
        self.changed.emit()

    def set_note(self, text: str) -> None:
        event = self._selection.current
        self.note = None
        if event is not None and event.flag not in (None, normalize_whitespace(text)):
            self.note = text
        self.changed.emit()

    def set_field(self, field: Field, text: str, suggested: FieldValue | None) -> None:
        """Take note of a field's text. `suggested` is the drafted value that it showed, if any."""
        event = self._selection.current
        self.fields.pop(field, None)
        if event is not None:
            shown = event.fields.get(field.name, suggested)
            if text.strip() != ("" if shown is None else format_value(shown).strip()):
                self.fields[field] = text
        self.changed.emit()

    def clear(self) -> None:
        """Forget the text. The caller emits `changed` once the text is safe, or is unwanted."""
        self.caption = self.note = None
        self.fields = {}

    def to_revisions(self, event: Event, suggested: Fields) -> tuple[str, list[Revision]]:
        """Return the label and the revisions of the edit that saves the text.

        Raises `ValueError`, with a clause that gives the cause, if a text does not fit its field.
        """
        declining: list[Revision] = []
        if self.fields:
            values = {field.name: _parse(field, text) for field, text in self.fields.items()}
            *declining, with_values = edits.set_or_decline(event, values, suggested)
            event = replace(event, fields=with_values.fields)
        if self.note is not None:
            event = replace(event, flag=normalize_whitespace(self.note))
        if self.caption is None:
            edited = ", ".join(field.name for field in self.fields) or "note"
            return f"Edit {edited}", [*declining, edits.flag(event, event.flag)]
        return "Edit caption", [*declining, edits.reword(event, self.caption)]


def _parse(field: Field, text: str) -> FieldValue | None:
    value = field.parse(text.strip())
    if value is not None and field.type is not FieldType.TEXT:
        problem = field.problem(value)
        if problem is not None:
            raise ValueError(problem)
    return value
