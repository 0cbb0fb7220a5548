"""A project's videos, and where their files are."""

import os
from collections.abc import Sequence
from operator import index
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, true
from sqlalchemy.dialects.sqlite import insert as upsert

from dvcapp.core.annotation.records import Video
from dvcapp.store.database import Database
from dvcapp.store.schema import location, not_withdrawn, video, withdrawn

_WITH_LOCATION = select(video, location.c.relative, location.c.absolute).outerjoin(location)
_FACTS = "name", "duration_us", "fingerprint", "splits", "category"


class VideoRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self, *, include_withdrawn: bool = False) -> list[Video]:
        """Return every video, by name. Those that an undone import brought keep their names."""
        query = _WITH_LOCATION.where(true() if include_withdrawn else not_withdrawn(video.c.id))
        with self._database.begin_read() as connection:
            rows = connection.execute(query.order_by(video.c.name)).all()
        return [self._video(row) for row in rows]

    def find_by_name(self, name: str) -> Video | None:
        with self._database.begin_read() as connection:
            row = connection.execute(_WITH_LOCATION.where(video.c.name == name)).first()
        return self._video(row) if row else None

    def find_by_fingerprint(self, fingerprint: str) -> list[Video]:
        query = _WITH_LOCATION.where(video.c.fingerprint == fingerprint).order_by(video.c.name)
        with self._database.begin_read() as connection:
            rows = connection.execute(query).all()
        return [self._video(row) for row in rows]

    def save(self, *records: Video) -> None:
        """Add videos, or bring what is known about them up to date."""
        with self._database.begin_write() as connection:
            self.save_in_transaction(connection, records)

    def save_in_transaction(self, connection: Connection, records: Sequence[Video]) -> None:
        if not records:
            return
        adding = upsert(video)
        connection.execute(
            adding.on_conflict_do_update(
                [video.c.id], set_={f: adding.excluded[f] for f in _FACTS}
            ),
            [vars(record) for record in records],
        )
        places = [
            {"video_id": r.id, "relative": self._relative(r.path), "absolute": _absolute(r.path)}
            for r in records
            if r.path is not None
        ]
        if places:
            connection.execute(insert(location).prefix_with("OR REPLACE"), places)
            in_use = delete(withdrawn).where(withdrawn.c.item_id == bindparam("video_id"))
            connection.execute(in_use, places)

    def _relative(self, path: Path) -> bytes | None:
        try:
            relative = os.path.relpath(path.resolve(), self._database.path.parent.resolve())
        except ValueError:  # on another drive
            return None
        return os.fsencode(Path(relative).as_posix())

    def _video(self, row: Sequence[Any]) -> Video:
        key, name, duration_us, fingerprint, splits, category, *places = row
        path = None
        with self._database.report_corrupt_values():
            folder = self._database.path.parent
            if paths := [Path(os.path.realpath(folder / os.fsdecode(p))) for p in places if p]:
                path = next(filter(os.path.exists, paths), paths[-1])
            return Video(key, name, index(duration_us), fingerprint, path, tuple(splits), category)


def _absolute(path: Path) -> bytes:
    return os.fsencode(path.resolve())
