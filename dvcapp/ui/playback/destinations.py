"""Telling the player where the user is likely to go next, so that it can read ahead."""

from PySide6.QtCore import QObject, QTimer

from dvcapp.core.annotation.records import Event, EventStatus, Video
from dvcapp.core.quality.review_progress import PROGRESS_NOT_LOADED
from dvcapp.store.project import Project
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document
from dvcapp.ui.project.media_loader import MediaLoader
from dvcapp.ui.project.selection import EventSelection

_DELAY_MS = 100  # the frame that was asked for is painted first, and a held key starts no work
_MAX_EVENTS_TO_READ = 200  # of another video; more would hold up the window


class Destinations(QObject):
    """Follows the selection, and names the starts of the events and videos around it."""

    def __init__(self, document: Document, media_loader: MediaLoader, player: Player) -> None:
        super().__init__(document)
        self._document = document
        self._media_loader = media_loader
        self._player = player
        self._opening_times_us: dict[str, int] = {}  # by video id
        self._timer = QTimer(self, interval=_DELAY_MS, singleShot=True)
        self._timer.timeout.connect(self._read_ahead)
        document.video_changed.connect(self._forget_opening_times)
        document.events_changed.connect(self._restart_timer)
        media_loader.media_changed.connect(self._restart_timer)
        media_loader.preloaded_changed.connect(self._restart_timer)

    def _forget_opening_times(self) -> None:
        self._opening_times_us = {}

    def _restart_timer(self) -> None:
        self._timer.start()

    def _read_ahead(self) -> None:
        media = self._player.media
        if media is None:
            self._player.read_ahead_at([])
            return
        later, earlier = self._events_around_selected()
        self._player.read_ahead_at(
            [
                *((media, event.span.start_us) for event in later),
                *(
                    (loaded.media, self._opening_time_us(video))
                    for video, loaded in self._media_loader.preloaded.items()
                ),
                *((media, event.span.start_us) for event in earlier),
            ]
        )

    def _events_around_selected(self) -> tuple[list[Event], list[Event]]:
        """Return the next event and the next draft, and then the previous and the selected one.

        The selected one is about to be the previous, so its frame is worth keeping.
        """
        events, selected = self._document.track_events, self._document.selected
        if selected is None:
            return [], []
        index = [event.id for event in events].index(selected.id)
        later = events[index + 1 :]
        drafts = [event for event in later if event.status is EventStatus.DRAFT]
        return later[:1] + drafts[:1], events[max(0, index - 1) : index + 1]

    def _opening_time_us(self, video: Video) -> int:
        """Return the start of the event on which a video would open, or else 0."""
        document = self._document
        progress = document.summaries.get(video.id, PROGRESS_NOT_LOADED)
        if video.id not in self._opening_times_us and 0 < progress.events <= _MAX_EVENTS_TO_READ:

            def read_events(project: Project) -> list[Event]:
                [annotations] = project.iter_annotations(
                    [video], [document.annotator], traces=False
                )
                return annotations.events_of(document.annotator)

            selection = EventSelection()
            selection.follow(document.read(read_events) or [], wanted_ids=())
            if selection.current is not None:
                self._opening_times_us[video.id] = selection.current.span.start_us
        return self._opening_times_us.get(video.id, 0)
