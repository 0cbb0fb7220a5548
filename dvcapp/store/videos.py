"""A project's videos, and where their files are."""

import os
from pathlib import Path
from typing import Any

from sqlalchemy import Row, insert, select
from sqlalchemy.dialects.sqlite import insert as upsert

from dvcapp.core.records import Video
from dvcapp.store.database import Database
from dvcapp.store.schema import location, video

_WITH_LOCATION = select(video, location.c.relative, location.c.absolute).outerjoin(location)


class Videos:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Video]:
        """Return every video, by name."""
        with self._database.reading() as connection:
            rows = connection.execute(_WITH_LOCATION.order_by(video.c.name)).all()
        return [self._video(row) for row in rows]

    def named(self, name: str) -> Video | None:
        with self._database.reading() as connection:
            row = connection.execute(_WITH_LOCATION.where(video.c.name == name)).first()
        return self._video(row) if row else None

    def with_fingerprint(self, fingerprint: str) -> list[Video]:
        query = _WITH_LOCATION.where(video.c.fingerprint == fingerprint).order_by(video.c.name)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return [self._video(row) for row in rows]

    def save(self, record: Video) -> None:
        """Add a video, or bring its length, fingerprint and location up to date."""
        facts = {"duration_us": record.duration_us, "fingerprint": record.fingerprint}
        with self._database.writing() as connection:
            adding = upsert(video).values(id=record.id, name=record.name, **facts)
            connection.execute(adding.on_conflict_do_update([video.c.id], set_=facts))
            if record.path is not None:
                connection.execute(
                    insert(location).prefix_with("OR REPLACE"),
                    {
                        "video_id": record.id,
                        "relative": self._relative(record.path),
                        "absolute": os.fsencode(record.path.resolve()),
                    },
                )

    def _relative(self, path: Path) -> bytes | None:
        try:
            relative = os.path.relpath(path.resolve(), self._database.path.parent.resolve())
        except ValueError:  # on another drive
            return None
        return os.fsencode(Path(relative).as_posix())

    def _video(self, row: Row[Any]) -> Video:
        folder = self._database.path.parent
        paths = [(folder / os.fsdecode(p)).resolve() for p in (row.relative, row.absolute) if p]
        path = next((path for path in paths if path.exists()), paths[-1] if paths else None)
        return Video(row.id, row.name, row.duration_us, row.fingerprint, path)
