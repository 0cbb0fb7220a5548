"""Half-typed text, noted in the user's settings so that it outlasts a crash."""

from PySide6.QtCore import QObject, QTimer, Signal

from dvcapp.store.backups import project_key
from dvcapp.ui.project.document import Document
from dvcapp.ui.settings import UserSettings

_NOTE_MS = 250


class TypingRecovery(QObject):
    recovered = Signal(object, object)  # the caption and the note, each or None
    noticed = Signal(str)

    def __init__(self, document: Document, settings: UserSettings) -> None:
        super().__init__(document)
        self._document = document
        self._settings = settings
        self._noted: str | None = None  # the key under which this window has text
        self._timer = QTimer(self, interval=_NOTE_MS, singleShot=True)
        self._timer.timeout.connect(self._note)
        document.typing_changed.connect(self._follow)

    def recover(self) -> None:
        """Put back what was being typed in the project that has just opened."""
        document = self._document
        if not (kept := self._settings.get(self._key, dict[str, object]())):
            return
        self._settings.remove(self._key)
        typed = [
            text if isinstance(text := kept.get(k), str) else None for k in ("caption", "note")
        ]
        if video := document.videos.get(str(kept.get("video"))):
            document.show_video(video, [str(kept.get("event"))])
        if all(kept.get(key) == value for key, value in self._context().items()):
            self.recovered.emit(*typed)
            self._note()
            self.noticed.emit("What you were typing when dvcapp stopped is back. Enter saves it.")
        elif document.selected is None or document.selected.text not in typed:
            text = " / ".join(filter(None, typed))
            self.noticed.emit(
                f"When dvcapp stopped you were typing “{text}”. Its event has changed."
            )

    @property
    def _key(self) -> str:
        project = self._document.project
        return f"typing/{project_key(project.path) if project else ''}"

    def _context(self) -> dict[str, object]:
        """What must still hold, or the text would overwrite a later edit."""
        video, event = self._document.video, self._document.selected
        return {
            "annotator": self._document.annotator,
            "video": video and video.id,
            "event": event and event.id,
            "was": event and [event.text, event.flag],
        }

    def _follow(self) -> None:
        if not self._document.is_typing:
            self._timer.stop()
            if self._noted is not None:
                self._settings.remove(self._noted)
                self._noted = None
        elif not self._timer.isActive():
            self._timer.start()

    def _note(self) -> None:
        if (document := self._document).is_typing:
            typed = {"caption": document.typed_caption, "note": document.typed_note}
            self._noted = self._key
            self._settings.set(self._key, self._context() | typed)
