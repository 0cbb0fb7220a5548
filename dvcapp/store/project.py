"""A project: one SQLite file of videos, drafts and edits."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from dvcapp.core import splits
from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.project_settings import Terms
from dvcapp.core.annotation.records import Event, Video
from dvcapp.core.annotation.video_annotations import Work
from dvcapp.core.dataset import spellings
from dvcapp.core.errors import UserError
from dvcapp.core.quality.review_progress import Summary, summarise
from dvcapp.store.database import Database
from dvcapp.store.history import History
from dvcapp.store.runs import Runs
from dvcapp.store.settings import read_terms, write_terms
from dvcapp.store.videos import Videos

SUFFIX = ".dvcproj"
_NAMES_SHOWN = 5


def is_project(path: Path) -> bool:
    """Whether a file is named like a project, or is a database; it need not have the suffix."""
    if path.suffix.lower() == SUFFIX:  # closing it here would drop this process's locks on it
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
        self.videos = Videos(self.database)
        self.runs = Runs(self.database)
        self.history = History(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @property
    def terms(self) -> Terms:
        return Terms() if self.database.is_blank else read_terms(self.database)

    @terms.setter
    def terms(self, terms: Terms) -> None:
        write_terms(self.database, terms)

    def video(self, name: str) -> Video:
        """Return the video with that name. Raises `UserError` if there is none."""
        found = next(filter(None, map(self.videos.named, spellings(name))), None)
        if found is None:
            names = [video.name for video in self.videos.all()]
            listed = ", ".join(names[:_NAMES_SHOWN]) + (", …" if len(names) > _NAMES_SHOWN else "")
            remedy = f"Choose one of: {listed}" if names else "Add one with `dvcapp analyze`."
            raise UserError(self.path, f'it has no video "{name}"', remedy)
        return found

    def annotator(self, name: str) -> str:
        """Return `name`. Raises `UserError` if nobody of that name has worked on a video."""
        if name not in (names := sorted(self.history.annotators())):
            remedy = f"Choose one of: {', '.join(names)}" if names else "Review some drafts first."
            raise UserError(self.path, f'"{name}" has made no edits in it', remedy)
        return name

    def works(self, only: Video | None = None, names: Sequence[str] | None = None) -> list[Work]:
        """Return what has been done on every video or on one, by everyone or by `names`."""
        if self.database.is_blank:
            return []
        key, names = (
            only.id if only else None,
            self.history.annotators() if names is None else names,
        )
        runs = self.runs.by_video(key)
        revisions = {name: self.history.by_video(name, key) for name in names}
        verdicts = {name: self.history.verdicts(name, key) for name in names}
        return [
            Work(
                video,
                runs.get(video.id, ()),
                {name: found[video.id] for name, found in revisions.items() if video.id in found},
                {name: found[video.id] for name, found in verdicts.items() if video.id in found},
            )
            for video in ([only] if only else self.videos.all())
        ]

    def works_in(self, split: str | None, only: Video | None = None) -> list[Work]:
        """Raises `UserError` if that split has no video. None stands for all."""
        works = self.works(only)
        if split is None:
            return works
        found = [w for w in works if splits.among(split, w.video.splits)]
        if not found:
            known = ", ".join(splits.distinct(name for work in works for name in work.video.splits))
            remedy = f"Choose one of: {known}" if known else "Set some with `dvcapp split`."
            raise UserError(self.path, f'it has no video in the split "{split}"', remedy)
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
        verdicts, blind = self.history.verdicts(annotator, only), set(self.terms.blind)
        return {
            v.id: summarise(
                v,
                runs[v.id],
                current_events(runs[v.id], revisions[v.id]),
                verdicts.get(v.id),
                blind=v.id in blind,
            )
            for v in videos
        }
