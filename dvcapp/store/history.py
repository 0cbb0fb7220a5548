"""What people have done. Undo and redo are added to the record too, so they survive restarts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, insert, select

from dvcapp.core.records import Revision, new_id
from dvcapp.core.time import Span
from dvcapp.store.database import Database, now
from dvcapp.store.schema import annotator, edit, revision


@dataclass(frozen=True)
class Change:
    """An edit that can be undone or redone."""

    id: str
    video_id: str
    label: str
    event_id: str  # of its first revision


_marker = edit.alias("marker")
# A change's markers alternate between undo and redo, so it stands when their number is even.
_markers = select(func.count()).where(_marker.c.target_id == edit.c.id).scalar_subquery()
_stands = _markers % 2 == 0


def _by(name: str) -> ColumnElement[bool]:
    identity = select(annotator.c.id).where(annotator.c.name == name).scalar_subquery()
    return edit.c.annotator_id == identity


def _changes(name: str) -> Select[Any, Any, Any, Any]:
    columns = edit.c.id, edit.c.video_id, edit.c.label, revision.c.event_id
    return select(*columns).join(revision, revision.c.edit_id == edit.c.id).where(_by(name))


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def annotators(self) -> list[str]:
        """Return everyone who has made an edit, the most recent first."""
        query = select(annotator.c.name).join(edit).group_by(annotator.c.id)
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(func.max(edit.c.time).desc())))

    def revisions(self, video_id: str, name: str) -> list[Revision]:
        """Return an annotator's revisions of a video that are not undone, oldest first."""
        query = (
            select(revision)
            .join(edit, revision.c.edit_id == edit.c.id)
            .where(revision.c.video_id == video_id, _by(name), _stands)
            .order_by(edit.c.counter)
        )
        with self._database.reading() as connection:
            return [
                Revision(r.event_id, Span(r.start_us, r.end_us), r.text, r.draft_id, r.removed)
                for r in connection.execute(query)
            ]

    def record(self, name: str, video_id: str, label: str, revisions: Sequence[Revision]) -> None:
        """Save one action, all or nothing."""
        with self._database.writing() as connection:
            edit_id = _append(connection, name, video_id, "change", label, None)
            for each in revisions:
                fields = asdict(each)
                fields.update(fields.pop("span"), id=new_id(), edit_id=edit_id, video_id=video_id)
                connection.execute(insert(revision), fields)

    def next_undo(self, name: str) -> Change | None:
        with self._database.reading() as connection:
            return _next_undo(connection, name)

    def next_redo(self, name: str) -> Change | None:
        with self._database.reading() as connection:
            return _next_redo(connection, name)

    def undo(self, name: str) -> Change | None:
        """Take back the annotator's last change, in whichever video, and return it."""
        with self._database.writing() as connection:
            return _mark(connection, name, "undo", _next_undo(connection, name))

    def redo(self, name: str) -> Change | None:
        with self._database.writing() as connection:
            return _mark(connection, name, "redo", _next_redo(connection, name))


def _next_undo(connection: Connection, name: str) -> Change | None:
    query = _changes(name).where(_stands).order_by(edit.c.counter.desc())
    row = connection.execute(query.limit(1)).first()
    return Change(*row) if row else None


def _next_redo(connection: Connection, name: str) -> Change | None:
    """Return the change undone last, unless a new one has been made since."""
    changes = select(edit.c.counter).where(_by(name), edit.c.kind == "change")
    last_change = connection.scalar(changes.order_by(edit.c.counter.desc()).limit(1)) or 0
    undoing = edit.alias("undoing")
    query = (
        _changes(name)
        .join(undoing, undoing.c.target_id == edit.c.id)
        .where(undoing.c.annotator_id == edit.c.annotator_id, undoing.c.counter > last_change)
        .where(~_stands)
        .order_by(undoing.c.counter.desc())
    )
    row = connection.execute(query.limit(1)).first()
    return Change(*row) if row else None


def _mark(connection: Connection, name: str, kind: str, change: Change | None) -> Change | None:
    if change is not None:
        _append(connection, name, change.video_id, kind, change.label, change.id)
    return change


def _append(
    connection: Connection, name: str, video_id: str, kind: str, label: str, target_id: str | None
) -> str:
    annotator_id = connection.scalar(select(annotator.c.id).where(annotator.c.name == name))
    if annotator_id is None:
        annotator_id = new_id()
        connection.execute(insert(annotator).values(id=annotator_id, name=name))
    counter = (connection.scalar(select(func.max(edit.c.counter)).where(_by(name))) or 0) + 1
    edit_id = new_id()
    connection.execute(
        insert(edit).values(
            id=edit_id,
            annotator_id=annotator_id,
            video_id=video_id,
            counter=counter,
            time=now(),
            kind=kind,
            label=label,
            target_id=target_id,
        )
    )
    return edit_id
