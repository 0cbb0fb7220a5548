"""The videos of a project, and where their files are."""

import operator
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select
from sqlalchemy.dialects.sqlite import insert as sqlite_insert

from dvcapp.core.annotation.records import Video
from dvcapp.core.excerpts import file_of
from dvcapp.store.database import Database
from dvcapp.store.schema import location, not_withdrawn, video, withdrawn

_SELECT_VIDEOS = select(video, location.c.relative, location.c.absolute).outerjoin(location)
_UPDATABLE_COLUMNS = ("name", "duration_us", "fingerprint", "splits", "category")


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
        return [self._video_from_row(row) for row in rows]

    def find_by_name(self, name: str) -> Video | None:
        """Return the video with exactly this name, even if it is withdrawn."""
        with self._database.begin_read() as connection:
            row = connection.execute(_SELECT_VIDEOS.where(video.c.name == name)).first()
        return self._video_from_row(row) if row else None

    def find_by_fingerprint(self, fingerprint: str) -> list[Video]:
        """Return the videos whose files have this content, even if they are withdrawn."""
        query = _SELECT_VIDEOS.where(video.c.fingerprint == fingerprint).order_by(video.c.name)
        with self._database.begin_read() as connection:
            rows = connection.execute(query).all()
        return [self._video_from_row(row) for row in rows]

    def save(self, *videos: Video) -> None:
        """Add videos, or update those that the project already has."""
        with self._database.begin_write() as connection:
            self.save_in_transaction(connection, videos)

    def save_in_transaction(self, connection: Connection, videos: Sequence[Video]) -> None:
        """Add or update videos as part of the caller's transaction.

        A video without a path keeps any location that is already stored for it.
        """
        if not videos:
            return
        statement = sqlite_insert(video)
        new_values = {column: statement.excluded[column] for column in _UPDATABLE_COLUMNS}
        upsert = statement.on_conflict_do_update(index_elements=[video.c.id], set_=new_values)
        connection.execute(upsert, [_video_row(record) for record in videos])

        location_rows = [
            {
                "video_id": record.id,
                "relative": self._encode_relative_path(record.path),
                "absolute": os.fsencode(record.path.resolve()),
            }
            for record in videos
            if record.path is not None
        ]
        if location_rows:
            connection.execute(insert(location).prefix_with("OR REPLACE"), location_rows)
            # A video that has a file is in use, so it is no longer withdrawn.
            reinstate = delete(withdrawn).where(withdrawn.c.item_id == bindparam("video_id"))
            connection.execute(reinstate, location_rows)

    def _encode_relative_path(self, path: Path) -> bytes | None:
        try:
            relative = os.path.relpath(path.resolve(), self._database.path.parent.resolve())
        except ValueError:  # on Windows, the video is on another drive
            return None
        return os.fsencode(Path(relative).as_posix())

    def _locate_file(self, relative: bytes | None, absolute: bytes | None) -> Path | None:
        """Return the relative location if a file is there, and otherwise the absolute one."""
        project_folder = self._database.path.parent
        path = None
        for stored in (relative, absolute):
            if stored:
                path = Path(os.path.realpath(project_folder / os.fsdecode(stored)))
                if os.path.exists(file_of(path)):  # noqa: PTH110, because Path.exists can raise
                    break
        return path

    def _video_from_row(self, row: Sequence[Any]) -> Video:
        video_id, name, duration_us, fingerprint, splits, category, relative, absolute = row
        with self._database.report_corrupt_values():
            return Video(
                id=video_id,
                name=name,
                duration_us=operator.index(duration_us),  # raises TypeError unless an integer
                fingerprint=fingerprint,
                path=self._locate_file(relative, absolute),
                splits=tuple(splits),
                category=category,
            )


def _video_row(record: Video) -> dict[str, Any]:
    return {
        "id": record.id,
        "name": record.name,
        "duration_us": record.duration_us,
        "fingerprint": record.fingerprint,
        "splits": record.splits,
        "category": record.category,
    }
