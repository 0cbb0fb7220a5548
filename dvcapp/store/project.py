"""A project: one SQLite file of videos, drafts and edits."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from dvcapp.core import splits
from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Event, Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.dataset import name_variants
from dvcapp.core.errors import UserError
from dvcapp.core.quality.review_progress import ReviewProgress, summarise_review
from dvcapp.store.database import Database
from dvcapp.store.history import EditHistory
from dvcapp.store.runs import RunRepository
from dvcapp.store.settings import read_settings, write_settings
from dvcapp.store.videos import VideoRepository

PROJECT_SUFFIX = ".dvcproj"
_NAMES_SHOWN = 5


def is_project(path: Path) -> bool:
    """Whether a file is named like a project, or is a database; it need not have the suffix."""
    if (
        path.suffix.lower() == PROJECT_SUFFIX
    ):  # closing it here would drop this process's locks on it
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(16) == b"SQLite format 3\0"
    return False


class Project:
    """Every write is on the disk before its method returns. Failures are `ProjectError`s."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.database = Database(path, create=create)
        self.path = self.database.path
        self.videos = VideoRepository(self.database)
        self.runs = RunRepository(self.database)
        self.history = EditHistory(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @property
    def settings(self) -> ProjectSettings:
        return ProjectSettings() if self.database.is_blank else read_settings(self.database)

    @settings.setter
    def settings(self, terms: ProjectSettings) -> None:
        write_settings(self.database, terms)

    def require_video(self, name: str) -> Video:
        """Return the video with that name. Raises `UserError` if there is none."""
        found = next(filter(None, map(self.videos.find_by_name, name_variants(name))), None)
        if found is None:
            names = [video.name for video in self.videos.all()]
            listed = ", ".join(names[:_NAMES_SHOWN]) + (", …" if len(names) > _NAMES_SHOWN else "")
            remedy = f"Choose one of: {listed}" if names else "Add one with `dvcapp analyze`."
            raise UserError(self.path, f'it has no video "{name}"', remedy)
        return found

    def require_annotator(self, name: str) -> str:
        """Return `name`. Raises `UserError` if nobody of that name has worked on a video."""
        if name not in (names := sorted(self.history.annotators())):
            remedy = f"Choose one of: {', '.join(names)}" if names else "Review some drafts first."
            raise UserError(self.path, f'"{name}" has made no edits in it', remedy)
        return name

    def load_annotations(
        self, only: Video | None = None, names: Sequence[str] | None = None
    ) -> list[VideoAnnotations]:
        """Return what has been done on every video or on one, by everyone or by `names`."""
        if self.database.is_blank:
            return []
        key, names = (
            only.id if only else None,
            self.history.annotators() if names is None else names,
        )
        runs = self.runs.by_video(key)
        revisions = {name: self.history.revisions_by_video(name, key) for name in names}
        verdicts = {name: self.history.decisions_by_video(name, key) for name in names}
        return [
            VideoAnnotations(
                video,
                runs.get(video.id, ()),
                {name: found[video.id] for name, found in revisions.items() if video.id in found},
                {name: found[video.id] for name, found in verdicts.items() if video.id in found},
            )
            for video in ([only] if only else self.videos.all())
        ]

    def load_split_annotations(
        self, split: str | None, only: Video | None = None
    ) -> list[VideoAnnotations]:
        """Raises `UserError` if that split has no video. None stands for all."""
        works = self.load_annotations(only)
        if split is None:
            return works
        found = [w for w in works if splits.contains_split(split, w.video.splits)]
        if not found:
            known = ", ".join(
                splits.distinct_splits(name for work in works for name in work.video.splits)
            )
            remedy = f"Choose one of: {known}" if known else "Set some with `dvcapp split`."
            raise UserError(self.path, f'it has no video in the split "{split}"', remedy)
        return found

    def load_events(self, video_id: str, annotator: str) -> list[Event]:
        return current_events(
            self.runs.for_video(video_id), self.history.revisions(video_id, annotator)
        )

    def load_events_by_video(self, annotator: str) -> dict[str, list[Event]]:
        """Return the events of each video that has any."""
        runs, revisions = self.runs.by_video(), self.history.revisions_by_video(annotator)
        return {key: current_events(runs[key], revisions[key]) for key in {*runs, *revisions}}

    def load_review_progress(
        self, videos: Sequence[Video], annotator: str
    ) -> dict[str, ReviewProgress]:
        only = videos[0].id if len(videos) == 1 else None
        runs, revisions = self.runs.by_video(only), self.history.revisions_by_video(annotator, only)
        verdicts, blind = self.history.decisions_by_video(annotator, only), set(self.settings.blind)
        return {
            v.id: summarise_review(
                v,
                runs[v.id],
                current_events(runs[v.id], revisions[v.id]),
                verdicts.get(v.id),
                blind=v.id in blind,
            )
            for v in videos
        }
