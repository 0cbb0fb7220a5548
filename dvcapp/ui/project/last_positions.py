"""Remembering the video, event and time at which each project was left, and returning there."""

from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from dvcapp.store.backups import project_key
from dvcapp.ui.playback.player import SPEEDS, Player
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.video_queue import FILTERS, VideoQueue
from dvcapp.ui.settings import UserSettings

_SAVE_MS = 2000


class LastPositions(QObject):
    """Keeps positions in the user's settings, so that looking at a project never changes it."""

    def __init__(
        self, document: Document, video_queue: VideoQueue, player: Player, settings: UserSettings
    ) -> None:
        super().__init__(document)
        self._document = document
        self._video_queue = video_queue
        self._player = player
        self._settings = settings
        timer = QTimer(self, interval=_SAVE_MS)
        timer.timeout.connect(self.save)
        timer.start()

    def save(self) -> None:
        document = self._document
        if document.project is None or document.video is None:
            return
        position = {
            "video": document.video.id,
            "event": document.selected.id if document.selected else "",
            "time_us": self._player.time_us,
            "speed": self._player.speed,
            "filter": self._video_queue.filter,
        }
        self._settings.set(_settings_key(document.project.path), position)

    def restore(self) -> None:
        """Go to the saved position or, in a project from elsewhere, to the last edit."""
        document = self._document
        if document.project is None:
            return
        self._settings.add_recent_project(document.project.path)
        position = self._settings.get(_settings_key(document.project.path), dict[str, object]())
        filter_name = str(position.get("filter"))
        if filter_name in FILTERS:
            self._video_queue.set_filter(filter_name, search="")
        speed = position.get("speed")
        if isinstance(speed, float) and speed in SPEEDS:
            self._player.set_speed(speed)
        video = document.videos.get(str(position.get("video")))
        if video is None:
            self._go_to_last_edit()
            return
        document.show_video(video, [str(position.get("event"))])
        time_us = position.get("time_us")
        if isinstance(time_us, int):
            self._player.seek(max(0, min(time_us, document.duration_us - 1)))

    def _go_to_last_edit(self) -> None:
        document = self._document
        edit = document.read(lambda project: project.history.next_undo(document.annotator))
        if edit is not None and edit.video_ids:
            document.show_video(document.videos[edit.video_ids[0]], edit.event_ids)
        else:
            document.show_video(next(iter(document.videos.values()), None))


def _settings_key(project_path: Path) -> str:
    return f"places/{project_key(project_path)}"
