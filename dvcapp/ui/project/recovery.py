"""Keeping unsaved text in the user's settings, so that it survives a crash."""

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.core.annotation.fields import describe_content, fields_key
from dvcapp.store.backups import project_key
from dvcapp.ui.project.document import Document
from dvcapp.ui.settings import UserSettings

_AUTOSAVE_MS = 250


class TypingRecovery(QObject):
    """Autosaves what is being typed, and captions that wait for a locked or unwritable project."""

    recovered = Signal(object, object)  # the caption and the note, each a str or None
    fields_recovered = Signal(object)  # the text of each field, by its name
    noticed = Signal(str)

    def __init__(self, document: Document, settings: UserSettings) -> None:
        super().__init__(document)
        self._document = document
        self._settings = settings
        self._typing_key: str | None = None  # where this window has stored typed text
        self._unsaved_key: str | None = None  # and where it has stored waiting captions
        self._timer = QTimer(self, interval=_AUTOSAVE_MS, singleShot=True)
        self._timer.timeout.connect(self._store_typing)
        document.typed.changed.connect(self._on_typing_changed)
        document.events_changed.connect(self._store_unsaved_captions)

    def recover(self) -> None:
        """Bring back the text that was unsaved in the project that has just opened."""
        self._report_unsaved_captions()
        document = self._document
        stored = self._settings.get(self._key("typing"), dict[str, object]())
        if not stored:
            return
        self._settings.remove(self._key("typing"))
        caption = _text_or_none(stored.get("caption"))
        note = _text_or_none(stored.get("note"))
        stored_fields = stored.get("fields")
        fields = dict(stored_fields) if isinstance(stored_fields, dict) else {}
        fields = {name: text for name, text in fields.items() if isinstance(text, str)}
        video = document.videos.get(str(stored.get("video")))
        if video is not None:
            document.show_video(video, [str(stored.get("event"))])
        is_unchanged = all(stored.get(key) == value for key, value in self._context().items())
        if is_unchanged and all(map(document.track.field, fields)):
            if caption is not None or note is not None:
                self.recovered.emit(caption, note)
            self.fields_recovered.emit(fields)
            self._store_typing()
            self.noticed.emit("The text that you were typing was restored. Press Enter to save it.")
        elif fields or document.selected is None or document.selected.text not in (caption, note):
            text = " / ".join(filter(None, (caption, note, *fields.values())))
            self.noticed.emit(
                f"When dvcapp stopped you were typing “{text}”. Its event has changed."
            )

    def _key(self, group: str) -> str:
        project = self._document.project
        return f"{group}/{project_key(project.path) if project else ''}"

    def _context(self) -> dict[str, object]:
        """Return what must be unchanged on recovery, or the text would overwrite a later edit."""
        video, event = self._document.video, self._document.selected
        return {
            "annotator": self._document.annotator,
            "video": video.id if video else None,
            "event": event.id if event else None,
            "was": [event.text, event.flag] if event else None,
            "fields_were": fields_key(event.fields) if event and event.fields else None,
        }

    def _on_typing_changed(self) -> None:
        if self._document.is_typing:
            if not self._timer.isActive():
                self._timer.start()
            return
        self._timer.stop()
        if self._typing_key is not None:
            self._settings.remove(self._typing_key)
            self._typing_key = None

    def _store_typing(self) -> None:
        document = self._document
        if document.is_typing:
            typed: dict[str, object] = {
                "caption": document.typed.caption,
                "note": document.typed.note,
            }
            if document.typed.fields:
                typed["fields"] = {
                    field.name: text for field, text in document.typed.fields.items()
                }
            self._typing_key = self._key("typing")
            self._settings.set(self._typing_key, self._context() | typed)

    def _store_unsaved_captions(self) -> None:
        in_effect, _ = self._document.pending.replay()
        captions = []
        for edit in in_effect:
            if len(edit.revisions) == 1:  # bulk edits hold no typing, and are easily repeated
                [(video_id, revision)] = edit.revisions
                name = self._document.videos[video_id].name
                content = describe_content(revision.text, revision.track, revision.fields)
                captions.append(f"{name} at {revision.span}: “{content}”")
        if captions:
            self._unsaved_key = self._key("unsaved")
            self._settings.set(self._unsaved_key, list(dict.fromkeys(captions)))
        elif self._unsaved_key is not None:
            self._settings.remove(self._unsaved_key)
            self._unsaved_key = None

    def _report_unsaved_captions(self) -> None:
        captions = self._settings.get_strings(self._key("unsaved"))
        if captions:
            self._settings.remove(self._key("unsaved"))
            listed = "; ".join(captions)
            self.noticed.emit(
                f"When dvcapp stopped, these edits were waiting to be saved. {listed}"
            )


def _text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) else None
