"""The videos of a project, and where their files are."""

import json
import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Text, bindparam, delete, insert, select, type_coerce
from sqlalchemy.dialects.sqlite import insert as sqlite_insert

from dvcapp.core.annotation.records import Video
from dvcapp.core.excerpts import file_of
from dvcapp.core.sequences import batched
from dvcapp.store.database import Database
from dvcapp.store.edit_log import ROWS_PER_BATCH
from dvcapp.store.schema import location, not_withdrawn, video, withdrawn

_SELECT_VIDEOS = select(
    video.c.id,
    video.c.name,
    video.c.duration_us,
    video.c.fingerprint,
    type_coerce(video.c.splits, Text),  # `_video_from_row` parses it
    video.c.category,
    location.c.relative,
    location.c.absolute,
).outerjoin(location)
# A batch runs these for every file, and building a statement takes longer than running it.
_SELECT_BY_NAME = _SELECT_VIDEOS.where(video.c.name == bindparam("name"))
_SELECT_BY_NAMES = _SELECT_VIDEOS.where(video.c.name.in_(bindparam("names")))
_SELECT_BY_FINGERPRINT = _SELECT_VIDEOS.where(
    video.c.fingerprint == bindparam("fingerprint")
).order_by(video.c.name)
_UPDATABLE_COLUMNS = ("name", "duration_us", "fingerprint", "splits", "category")
_INSERT_VIDEO = sqlite_insert(video)
_UPSERT_VIDEO = _INSERT_VIDEO.on_conflict_do_update(
    index_elements=[video.c.id],
    set_={column: _INSERT_VIDEO.excluded[column] for column in _UPDATABLE_COLUMNS},
)


class VideoCatalog(Mapping[str, Video]):
    """A project's videos by id, in order of name. Those that `put` adds come last.

    Making a `Video` looks for its file on the disk, which would take seconds for all the videos of
    a large project. So each is made when it is first asked for, by any thread, from a row that has
    been read already. That raises `ProjectError` if the row is damaged.
    """

    def __init__(self, database: Database | None = None) -> None:
        """Read a project's rows. Without a database, it is empty."""
        self._database = database
        self._rows: dict[str, tuple[Any, ...]] = {}
        self._videos: dict[str, Video] = {}
        if database is not None:
            query = _SELECT_VIDEOS.where(not_withdrawn(video.c.id)).order_by(video.c.name)
            with database.begin_read() as connection:
                self._rows = {row[0]: tuple(row) for row in connection.execute(query)}

    def __getitem__(self, video_id: str) -> Video:
        if video_id not in self._videos and self._database is not None:
            record = _video_from_row(self._database, self._rows[video_id])
            return self._videos.setdefault(video_id, record)  # `put` may have come first
        return self._videos[video_id]

    def __contains__(self, video_id: object) -> bool:
        return video_id in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def values_for_thread(self) -> Iterator[Video]:
        """Return an iterator that another thread can go through, even while videos are added."""
        return map(self.__getitem__, list(self._rows))

    def name_of(self, video_id: str) -> str:
        record = self._videos.get(video_id)
        return str(self._rows[video_id][1]) if record is None else record.name

    def split_names(self) -> set[str]:
        """Return the splits that any video is in, in each of their spellings."""
        # Any one row can stand for all those that have the same text in that column.
        records = dict(self._videos)
        ids_by_text = {row[4]: key for key, row in self._rows.items() if key not in records}
        samples = [*records.values(), *(self[key] for key in ids_by_text.values())]
        return {name for record in samples for name in record.splits}

    def put(self, record: Video) -> None:
        """Add or replace a video here. This does not write to the project."""
        self._videos[record.id] = record
        self._rows.setdefault(record.id, ())


class VideoRepository:
    """Reads and writes a project's `Video` records."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self, *, include_withdrawn: bool = False) -> list[Video]:
        """Return the project's videos, in order of name.

        A withdrawn video is one that only an undone import or merge brought. It is hidden, but
        its name is still taken.
        """
        query = _SELECT_VIDEOS.order_by(video.c.name)
        if not include_withdrawn:
            query = query.where(not_withdrawn(video.c.id))
        with self._database.begin_read() as connection:
            rows = connection.execute(query).all()
        return [_video_from_row(self._database, row) for row in rows]

    def withdrawn_ids(self) -> set[str]:
        query = select(video.c.id).where(~not_withdrawn(video.c.id))
        with self._database.begin_read() as connection:
            return set(connection.scalars(query))

    def find_by_name(self, name: str) -> Video | None:
        """Return the video with exactly this name, even if it is withdrawn."""
        with self._database.begin_read() as connection:
            row = connection.execute(_SELECT_BY_NAME, {"name": name}).first()
        return _video_from_row(self._database, row) if row else None

    def find_by_names(self, names: Sequence[str]) -> list[Video]:
        """Return the videos that have these names, in the same order, even if withdrawn."""
        with self._database.begin_read() as connection:
            rows = connection.execute(_SELECT_BY_NAMES, {"names": names}).all()
        found = [_video_from_row(self._database, row) for row in rows]
        return sorted(found, key=lambda record: names.index(record.name))

    def find_by_fingerprint(self, fingerprint: str) -> list[Video]:
        """Return the videos whose files have this content, even if they are withdrawn."""
        with self._database.begin_read() as connection:
            rows = connection.execute(_SELECT_BY_FINGERPRINT, {"fingerprint": fingerprint}).all()
        return [_video_from_row(self._database, row) for row in rows]

    def save(self, *videos: Video) -> None:
        """Add videos, or update those that the project already has."""
        with self._database.begin_write() as connection:
            self.save_in_transaction(connection, videos)

    def save_in_transaction(self, connection: Connection, videos: Iterable[Video]) -> None:
        """Add or update videos as part of the caller's transaction.

        A video without a path keeps any location that is already stored for it.
        """
        project_folder = self._database.path.parent.resolve()
        for batch in batched(videos, ROWS_PER_BATCH):
            connection.execute(_UPSERT_VIDEO, [_video_row(record) for record in batch])
            location_rows = [
                _location_row(record.id, record.path.resolve(), project_folder)
                for record in batch
                if record.path is not None
            ]
            if location_rows:
                connection.execute(insert(location).prefix_with("OR REPLACE"), location_rows)
                # A video that has a file is in use, so it is no longer withdrawn.
                reinstate = delete(withdrawn).where(withdrawn.c.item_id == bindparam("video_id"))
                connection.execute(reinstate, location_rows)


def _locate_file(project: Path, relative: bytes | None, absolute: bytes | None) -> Path | None:
    """Return the relative location if a file is there, and otherwise the absolute one."""
    path = None
    for stored in (relative, absolute):
        if stored:
            path = Path(os.path.realpath(project.parent / os.fsdecode(stored)))
            if os.path.exists(file_of(path)):  # noqa: PTH110, because Path.exists can raise
                break
    return path


def _video_from_row(database: Database, row: Sequence[Any]) -> Video:
    video_id, name, duration_us, fingerprint, splits, category, relative, absolute = row
    with database.report_corrupt_values():
        return Video(
            id=video_id,
            name=name,
            duration_us=operator.index(duration_us),  # raises TypeError unless an integer
            fingerprint=fingerprint,
            path=_locate_file(database.path, relative, absolute),
            splits=tuple(json.loads(splits)),
            category=category,
        )


def _location_row(video_id: str, path: Path, project_folder: Path) -> dict[str, Any]:
    try:
        relative = os.fsencode(Path(os.path.relpath(path, project_folder)).as_posix())
    except ValueError:  # on Windows, the video is on another drive
        relative = None
    return {"video_id": video_id, "relative": relative, "absolute": os.fsencode(path)}


def _video_row(record: Video) -> dict[str, Any]:
    return {
        "id": record.id,
        "name": record.name,
        "duration_us": record.duration_us,
        "fingerprint": record.fingerprint,
        "splits": record.splits,
        "category": record.category,
    }
