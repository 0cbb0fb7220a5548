"""A project: one SQLite file of videos, drafts and edits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from dvcapp.core.errors import UserError
from dvcapp.core.events import current_events
from dvcapp.core.records import Event, Video
from dvcapp.core.summary import Summary, summarise
from dvcapp.store.database import Database
from dvcapp.store.history import History
from dvcapp.store.runs import Runs
from dvcapp.store.videos import Videos

SUFFIX = ".dvcproj"
_NAMES_SHOWN = 5


class Project:
    """Every write is on the disk before its method returns. Failures are `ProjectError`s."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self._database = Database(path, create=create)
        self.path = self._database.path
        self.videos = Videos(self._database)
        self.runs = Runs(self._database)
        self.history = History(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def video(self, name: str) -> Video:
        """Return the video with that name. Raises `UserError` if there is none."""
        found = self.videos.named(name)
        if found is None:
            names = [video.name for video in self.videos.all()]
            listed = ", ".join(names[:_NAMES_SHOWN]) + (", …" if len(names) > _NAMES_SHOWN else "")
            remedy = f"Choose one of: {listed}" if names else "Add one with `dvcapp analyze`."
            raise UserError(self.path, f'it has no video "{name}"', remedy)
        return found

    def events(self, video_id: str, annotator: str) -> list[Event]:
        return current_events(self.runs.of(video_id), self.history.revisions(video_id, annotator))

    def all_events(self, annotator: str) -> dict[str, list[Event]]:
        """Return the events of each video that has any."""
        runs, revisions = self.runs.by_video(), self.history.by_video(annotator)
        return {key: current_events(runs[key], revisions[key]) for key in {*runs, *revisions}}

    def summaries(self, videos: Sequence[Video], annotator: str) -> dict[str, Summary]:
        only = videos[0].id if len(videos) == 1 else None
        runs, revisions = self.runs.by_video(only), self.history.by_video(annotator, only)
        verdicts = self.history.verdicts(annotator, only)
        return {
            v.id: summarise(
                v, runs[v.id], current_events(runs[v.id], revisions[v.id]), verdicts.get(v.id)
            )
            for v in videos
        }
