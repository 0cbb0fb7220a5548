"""The text that has been typed for the selected event, and is not yet an edit."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import Event, Revision, normalize_whitespace
from dvcapp.ui.project.selection import EventSelection


class TypedText(QObject):
    """Holds the caption and the flag's note while they differ from the selected event's."""

    changed = Signal()

    def __init__(self, parent: QObject, selection: EventSelection) -> None:
        super().__init__(parent)
        self._selection = selection
        self.caption: str | None = None
        self.note: str | None = None

    @property
    def is_empty(self) -> bool:
        return self.caption is None and self.note is None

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

    def clear(self) -> None:
        """Forget the text. The caller emits `changed` once the text is safe, or is unwanted."""
        self.caption = self.note = None

    def to_revision(self, event: Event) -> tuple[str, Revision]:
        """Return the label and the revision of the edit that saves the text."""
        if self.note is not None:
            event = replace(event, flag=normalize_whitespace(self.note))
        if self.caption is None:
            return "Edit note", edits.flag(event, event.flag)
        return "Edit caption", edits.reword(event, self.caption)
