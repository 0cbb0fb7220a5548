"""What people have done. Undo and redo are added to the record too, so they survive restarts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, insert, select, true

from dvcapp.core.records import Event, Fate, Revision, Verdict, new_id
from dvcapp.core.time import Span
from dvcapp.store.database import Database, now
from dvcapp.store.schema import annotator, edit, revision, verdict


@dataclass(frozen=True)
class Change:
    """An edit that can be undone or redone."""

    id: str
    label: str
    video_ids: tuple[str, ...]
    event_ids: tuple[str, ...]


@dataclass(frozen=True)
class Step:
    """One entry in an event's history."""

    time: str  # ISO 8601
    label: str
    revision: Revision
    undone: bool


_marker = edit.alias("marker")
# A change's markers alternate between undo and redo, so it stands when their number is even.
_markers = select(func.count()).where(_marker.c.target_id == edit.c.id).scalar_subquery()
_stands = _markers % 2 == 0


def _by(name: str) -> ColumnElement[bool]:
    identity = select(annotator.c.id).where(annotator.c.name == name).scalar_subquery()
    return edit.c.annotator_id == identity


def _changes(name: str) -> Select[Any, Any, Any]:
    return select(edit.c.id, edit.c.video_id, edit.c.label).where(
        _by(name), edit.c.kind == "change"
    )


def _first_change(connection: Connection, query: Select[Any, Any, Any]) -> Change | None:
    row = connection.execute(query.limit(1)).first()
    if row is None:
        return None
    mine = select(revision.c.event_id, revision.c.video_id).where(revision.c.edit_id == row.id)
    touched = connection.execute(mine.order_by(revision.c.position)).all()
    video_ids = dict.fromkeys([row.video_id, *(each.video_id for each in touched)])
    return Change(row.id, row.label, tuple(video_ids), tuple(each.event_id for each in touched))


def _revision(row: Row[Any]) -> Revision:
    span = Span(row.start_us, row.end_us)
    return Revision(
        row.event_id, span, row.text, row.draft_id, Fate(row.fate), row.flag, tuple(row.origins)
    )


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
        return self.by_video(name, video_id)[video_id]

    def by_video(self, name: str, only: str | None = None) -> defaultdict[str, list[Revision]]:
        """Return what `revisions` does, for every video or for one."""
        query = (
            select(revision)
            .join(edit, revision.c.edit_id == edit.c.id)
            .where(true() if only is None else revision.c.video_id == only, _by(name), _stands)
            .order_by(edit.c.counter)
        )
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        found = defaultdict[str, list[Revision]](list)
        for row in rows:
            found[row.video_id].append(_revision(row))
        return found

    def verdicts(self, name: str, only: str | None = None) -> dict[str, Verdict]:
        """Return an annotator's last standing verdict on each video that has one."""
        query = (
            select(edit.c.video_id, verdict.c.state, verdict.c.reason)
            .join(verdict)
            .where(true() if only is None else edit.c.video_id == only, _by(name), _stands)
            .order_by(edit.c.counter)
        )
        with self._database.reading() as connection:
            return {r.video_id: Verdict(r.state, r.reason) for r in connection.execute(query)}

    def steps(self, video_id: str, name: str, event: Event) -> list[Step]:
        """Return an event's past and that of its origins, undone steps too, oldest first."""
        query = (
            select(revision, edit.c.time, edit.c.label, _stands.label("stands"))
            .join(edit, revision.c.edit_id == edit.c.id)
            .where(revision.c.video_id == video_id, _by(name), revision.c.fate != Fate.REPLACED)
        )
        rows: list[Row[Any]] = []
        wanted, known = {event.id}, set[str]()
        with self._database.reading() as connection:
            while wanted:
                found = query.add_columns(edit.c.counter).where(revision.c.event_id.in_(wanted))
                rows += connection.execute(found)
                known |= wanted
                wanted = {origin for row in rows for origin in row.origins} - known
        rows.sort(key=lambda row: (row.counter, row.start_us))
        return [Step(row.time, row.label, _revision(row), not row.stands) for row in rows]

    def record(self, name: str, video_id: str, label: str, revisions: Sequence[Revision]) -> None:
        """Save one action, all or nothing."""
        self.record_across(name, label, [(video_id, each) for each in revisions])

    def record_across(
        self, name: str, label: str, revisions: Sequence[tuple[str, Revision]]
    ) -> None:
        """Save one action on any number of videos; each revision comes with its video's id."""
        with self._database.writing() as connection:
            edit_id = _append(connection, name, revisions[0][0], "change", label, None)
            rows = [
                {**asdict(each), **asdict(each.span)}
                | {"id": new_id(), "edit_id": edit_id, "video_id": video_id, "position": position}
                for position, (video_id, each) in enumerate(revisions)
            ]
            connection.execute(insert(revision), rows)

    def conclude(self, name: str, video_id: str, label: str, conclusion: Verdict) -> None:
        with self._database.writing() as connection:
            edit_id = _append(connection, name, video_id, "change", label, None)
            connection.execute(insert(verdict).values(edit_id=edit_id, **asdict(conclusion)))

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
    return _first_change(connection, query)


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
    return _first_change(connection, query)


def _mark(connection: Connection, name: str, kind: str, change: Change | None) -> Change | None:
    if change is not None:
        _append(connection, name, change.video_ids[0], kind, change.label, change.id)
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
