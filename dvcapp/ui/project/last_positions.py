"""Remembering where the work on each project stands, and going back there."""

from PySide6.QtCore import QObject, QTimer

from dvcapp.store.backups import project_key
from dvcapp.ui.playback.player import SPEEDS, Player
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import FILTERS, VideoQueue
from dvcapp.ui.settings import UserSettings

_SAVE_MS = 2000


class LastPositions(QObject):
    """A place is kept in the user's settings, so that looking at a project never changes it."""

    def __init__(
        self, document: Document, worklist: VideoQueue, player: Player, settings: UserSettings
    ) -> None:
        super().__init__(document)
        self._document = document
        self._worklist = worklist
        self._player = player
        self._settings = settings
        timer = QTimer(self, interval=_SAVE_MS)
        timer.timeout.connect(self.save)
        timer.start()

    def save(self) -> None:
        document = self._document
        if document.project is not None and document.video is not None:
            place = {
                "video": document.video.id,
                "event": document.selected.id if document.selected else "",
                "time_us": self._player.time_us,
                "speed": self._player.speed,
                "filter": self._worklist.filter,
            }
            self._settings.set(f"places/{project_key(document.project.path)}", place)

    def restore(self) -> None:
        """Go to the saved place or, in a project from elsewhere, to where it was last edited."""
        document = self._document
        if document.project is None:
            return
        self._settings.add_recent_project(document.project.path)
        place = self._settings.get(
            f"places/{project_key(document.project.path)}", dict[str, object]()
        )
        if str(place.get("filter")) in FILTERS:
            self._worklist.set_filter(str(place["filter"]), "")
        if isinstance(speed := place.get("speed"), float) and speed in SPEEDS:
            self._player.set_speed(speed)
        if video := document.videos.get(str(place.get("video"))):
            document.show_video(video, [str(place.get("event"))])
            if isinstance(time_us := place.get("time_us"), int):
                self._player.seek(max(0, min(time_us, document.duration_us - 1)))
        elif (
            change := document.project.history.next_undo(document.annotator)
        ) and change.video_ids:
            document.show_video(document.videos[change.video_ids[0]], change.event_ids)
        else:
            document.show_video(next(iter(document.videos.values()), None))
