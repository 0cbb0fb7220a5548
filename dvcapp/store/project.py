"""A project: one SQLite file that holds videos, models' drafts and people's edits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from sqlalchemy import func, select

from dvcapp.core import splits
from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Event, Video
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.dataset import name_variants
from dvcapp.core.errors import UserError
from dvcapp.core.quality.review_progress import ReviewProgress, summarise_review
from dvcapp.core.sequences import batched
from dvcapp.store import schema
from dvcapp.store.database import Database
from dvcapp.store.history import EditHistory
from dvcapp.store.runs import RunRepository
from dvcapp.store.settings import read_settings, write_settings
from dvcapp.store.videos import VideoRepository

PROJECT_SUFFIX = ".dvcproj"
_SQLITE_HEADER = b"SQLite format 3\0"
_MAX_NAMES_IN_ERROR = 5
_VIDEOS_PER_BATCH = 200

_T = TypeVar("_T")


def is_project(path: Path) -> bool:
    """Return whether a file has a project's suffix or, failing that, is an SQLite database."""
    # The suffix is tested first, because closing a file drops this process's POSIX locks on it.
    if path.suffix.lower() == PROJECT_SUFFIX:
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    return False


class Project:
    """An open project file, with its videos, runs, edit history and settings.

    Every write is on disk before its method returns. A file that cannot be read or written
    raises `ProjectError`. Each thread needs its own instance.
    """

    def __init__(
        self, path: Path, *, create: bool = False, lock_wait_s: float | None = None
    ) -> None:
        self.database = Database(path, create=create, lock_wait_s=lock_wait_s)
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
        """The project's settings. Each access reads the file, and assigning writes to it."""
        if self.database.is_blank:
            return ProjectSettings()
        return read_settings(self.database)

    @settings.setter
    def settings(self, settings: ProjectSettings) -> None:
        write_settings(self.database, settings)

    def content_version(self) -> int | None:
        """Return a value that changes with the videos, runs or edits, or None if it has none.

        Unlike `Database.data_version`, it can be compared between two connections.
        """
        if self.database.is_blank:
            return None
        with self.database.begin_read() as connection:
            # Runs and edits are only ever added, so their numbers tell whether they have changed.
            counts = tuple(
                connection.scalar(select(func.count()).select_from(table))
                for table in (schema.run, schema.edit)
            )
            videos = connection.exec_driver_sql("SELECT * FROM video")
            video_hashes = tuple(hash(tuple(row)) for row in videos)
        return hash((counts, video_hashes)) if video_hashes else None

    def require_video(self, name: str) -> Video:
        """Return the video with this name, with or without "v_". Raises `UserError` if absent."""
        for variant in name_variants(name):
            video = self.videos.find_by_name(variant)
            if video is not None:
                return video

        names = [video.name for video in self.videos.all()]
        if len(names) > _MAX_NAMES_IN_ERROR:
            names = [*names[:_MAX_NAMES_IN_ERROR], "…"]
        remedy = f"Choose one of: {', '.join(names)}" if names else "Add one with `dvcapp analyze`."
        raise UserError(self.path, f'it has no video "{name}"', remedy)

    def require_annotator(self, name: str) -> str:
        """Return `name`. Raises `UserError` if nobody of that name has worked on a video."""
        names = sorted(self.history.annotators())
        if name not in names:
            remedy = f"Choose one of: {', '.join(names)}" if names else "Review some drafts first."
            raise UserError(self.path, f'"{name}" has made no edits in it', remedy)
        return name

    def load_annotations(
        self, video: Video | None = None, annotators: Sequence[str] | None = None
    ) -> list[VideoAnnotations]:
        """Return the runs, revisions and decisions of each video, in order of name.

        `video` limits the result to one video, and `annotators` to the work of those people.
        """
        if self.database.is_blank:
            return []
        if annotators is None:
            annotators = self.history.annotators()
        videos = None if video is None else [video]
        return self._read_annotations(videos, annotators, self.settings.schema)

    def iter_annotations(
        self,
        videos: Iterable[Video],
        annotators: Sequence[str] | None = None,
        *,
        traces: bool = True,
    ) -> Iterator[VideoAnnotations]:
        """Yield the annotations of these videos in turn, with only a few in memory at a time.

        `annotators` limits them to the work of those people. Without `traces`, each draft's has
        only `cut_off`. No lock is held between two videos.
        """
        project_schema = None
        for batch in batched(videos, _VIDEOS_PER_BATCH):
            project_schema = project_schema or self.settings.schema
            if annotators is None:
                annotators = self.history.annotators()
            yield from self._read_annotations(batch, annotators, project_schema, traces=traces)

    def load_split_annotations(
        self, split: str | None, video: Video | None = None
    ) -> list[VideoAnnotations]:
        """Return the annotations of the videos in a dataset split, or of all if it is None.

        Raises `UserError` if the split has no videos.
        """
        annotations = self.load_annotations(video)
        if split is None:
            return annotations
        ids = {each.id for each in self.require_split(split, [each.video for each in annotations])}
        return [each for each in annotations if each.video.id in ids]

    def require_split(self, split: str, videos: Sequence[Video]) -> list[Video]:
        """Return those of the videos that are in a split. Raises `UserError` if none is."""
        in_split = [each for each in videos if splits.contains_split(split, each.splits)]
        if in_split:
            return in_split

        names = splits.distinct_splits(name for each in videos for name in each.splits)
        remedy = f"Choose one of: {', '.join(names)}" if names else "Set some with `dvcapp split`."
        raise UserError(self.path, f'it has no video in the split "{split}"', remedy)

    def load_events(self, video_id: str, annotator: str) -> list[Event]:
        """Return a video's current events, as one annotator sees them."""
        runs = self.runs.for_video(video_id)
        revisions = self.history.revisions(video_id, annotator)
        return current_events(runs, revisions)

    def load_events_by_video(self, annotator: str) -> dict[str, list[Event]]:
        """Return an annotator's current events by video id, for videos with runs or revisions."""
        runs = self.runs.by_video()
        revisions = self.history.revisions_by_video(annotator)
        return {
            video_id: current_events(runs[video_id], revisions[video_id])
            for video_id in {*runs, *revisions}
        }

    def load_review_progress(
        self, videos: Sequence[Video], annotator: str
    ) -> dict[str, ReviewProgress]:
        """Return how far an annotator has reviewed each of these videos, by video id."""
        blind_ids = set(self.settings.blind)
        return {
            each.video.id: summarise_review(
                each.video,
                each.runs,
                each.events_of(annotator),
                each.decisions.get(annotator),
                blind=each.video.id in blind_ids,
            )
            for each in self.iter_annotations(videos, [annotator], traces=False)
        }

    def _read_annotations(
        self,
        videos: Sequence[Video] | None,
        annotators: Sequence[str],
        project_schema: Schema,
        *,
        traces: bool = True,
    ) -> list[VideoAnnotations]:
        """Return the annotations of a few videos or, with None, of all."""
        ids = None if videos is None else [video.id for video in videos]
        runs = self.runs.by_video(among=ids, traces=traces)
        revisions = {name: self.history.revisions_by_video(name, among=ids) for name in annotators}
        decisions = {name: self.history.decisions_by_video(name, among=ids) for name in annotators}
        return [
            VideoAnnotations(
                video=video,
                runs=runs.get(video.id, ()),
                revisions=_select_video(revisions, video.id),
                decisions=_select_video(decisions, video.id),
                schema=project_schema,
            )
            for video in (self.videos.all() if videos is None else videos)
        ]


def _select_video(by_annotator: Mapping[str, Mapping[str, _T]], video_id: str) -> dict[str, _T]:
    """Return each annotator's entry for one video, leaving out annotators who have none."""
    return {
        annotator: by_video[video_id]
        for annotator, by_video in by_annotator.items()
        if video_id in by_video
    }
