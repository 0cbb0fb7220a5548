"""What people have done. Undo and redo are added to the record too, so they survive restarts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import index
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, func, select, true

from dvcapp.core import limits
from dvcapp.core.annotation.records import Event, Revision, RevisionKind, VideoDecision
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.store import edit_log
from dvcapp.store.database import Database
from dvcapp.store.edit_log import EDIT_ORDER, IS_IN_EFFECT, IS_UNDONE, made_by
from dvcapp.store.schema import annotator, edit, not_withdrawn, revision, verdict


@dataclass(frozen=True)
class UndoableEdit:
    """An edit that can be undone or redone."""

    id: str
    label: str
    annotator: str
    video_ids: tuple[str, ...]  # none for an import or a merge, which may concern any
    event_ids: tuple[str, ...]


@dataclass(frozen=True)
class HistoryEntry:
    """One entry in an event's history."""

    time: str  # ISO 8601
    label: str
    revision: Revision
    undone: bool


MERGE_LABEL_PREFIX = "Merge "  # how the label of a merge begins
_FIELDS = "event_id", "start_us", "end_us", "text", "draft_id", "fate", "flag", "origins"
_REVISIONS = select(*(revision.c[name] for name in _FIELDS)).join_from(revision, edit)
_FATES = {fate.value: fate for fate in RevisionKind}
_CHANGES = (
    select(edit.c.id, edit.c.label, annotator.c.name)
    .join_from(edit, annotator)
    .where(edit.c.kind.in_(["change", "intake"]), not_withdrawn(edit.c.id))
)


class EditHistory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def annotators(self) -> list[str]:
        """Return everyone who has worked on a video, the most recent first."""
        worked = [exists().where(table.c.edit_id == edit.c.id) for table in (revision, verdict)]
        query = (
            select(annotator.c.name)
            .join(edit)
            .where(worked[0] | worked[1], not_withdrawn(edit.c.id))
        )
        query = query.group_by(annotator.c.id).order_by(func.max(edit.c.counter).desc())
        with self._database.begin_read() as connection:
            return list(connection.scalars(query))

    def leads(self) -> list[str]:
        """Return those who have merged others' work, whether or not it stands."""
        query = _CHANGES.with_only_columns(annotator.c.name).where(edit.c.kind == "intake")
        with self._database.begin_read() as connection:
            return list(
                connection.scalars(
                    query.where(edit.c.label.startswith(MERGE_LABEL_PREFIX)).distinct()
                )
            )

    def revisions(self, video_id: str, name: str) -> list[Revision]:
        """Return an annotator's revisions of a video that are not undone, oldest first."""
        return self.revisions_by_video(name, video_id)[video_id]

    def revisions_by_video(
        self, name: str, only: str | None = None
    ) -> defaultdict[str, list[Revision]]:
        """Return what `revisions` does, for every video or for one."""
        query = (
            _REVISIONS.add_columns(revision.c.video_id)
            .where(
                true() if only is None else revision.c.video_id == only, made_by(name), IS_IN_EFFECT
            )
            .order_by(*EDIT_ORDER, revision.c.position)
        )
        with self._database.begin_read() as connection:
            rows = connection.execute(query).all()
        found = defaultdict[str, list[Revision]](list)
        with self._database.report_corrupt_values():
            for row in rows:
                found[row[-1]].append(_revision(row))
        return found

    def decisions_by_video(self, name: str, only: str | None = None) -> dict[str, VideoDecision]:
        """Return an annotator's last standing verdict on each video that has one."""
        query = (
            select(verdict.c.video_id, verdict.c.state, verdict.c.reason)
            .join(edit)
            .where(
                true() if only is None else verdict.c.video_id == only, made_by(name), IS_IN_EFFECT
            )
            .order_by(*EDIT_ORDER)
        )
        with self._database.begin_read() as connection:
            return {key: VideoDecision(state, why) for key, state, why in connection.execute(query)}

    def imported_video_ids(self, name: str | None) -> list[str]:
        """Return the ids of the videos whose labels were imported, in the order of their files."""
        query = (
            select(verdict.c.video_id)
            .join(edit)
            .where(edit.c.kind == "delivered", verdict.c.state == "finished", IS_IN_EFFECT)
            .where(true() if name is None else made_by(name))
            .order_by(*EDIT_ORDER, verdict.c.position)
        )
        with self._database.begin_read() as connection:
            return list(dict.fromkeys(connection.scalars(query)))

    def event_history(self, video_id: str, name: str, event: Event) -> list[HistoryEntry]:
        """Return an event's past and that of its origins, undone steps too, oldest first."""
        query = (
            _REVISIONS.add_columns(
                edit.c.time, edit.c.label, edit.c.counter, IS_UNDONE.label("undone")
            )
            .where(revision.c.video_id == video_id, made_by(name), not_withdrawn(edit.c.id))
            .where(revision.c.fate != RevisionKind.REPLACED)
        )
        rows: list[Row[Any]] = []
        wanted, known = {event.id}, set[str]()
        with self._database.begin_read() as connection:
            while wanted:
                rows += connection.execute(query.where(revision.c.event_id.in_(wanted)))
                known |= wanted
                wanted = {origin for row in rows for origin in row.origins} - known
        rows.sort(key=lambda row: (row.counter, row.start_us))
        return [HistoryEntry(row.time, row.label, _revision(row), bool(row.undone)) for row in rows]

    def record(
        self,
        name: str,
        label: str,
        revisions: Sequence[tuple[str, Revision]],
        verdicts: Sequence[tuple[str, VideoDecision]] = (),
    ) -> None:
        """Save one action on any number of videos; each record comes with its video's id."""
        if cause := limits.caption_length_error(
            *(text for _, r in revisions for text in (r.text, r.flag))
        ):
            raise UserError(self._database.path, cause, "Shorten it.")
        with self._database.begin_write() as connection:
            edit_log.append_edit(connection, name, "change", label, revisions, verdicts)

    def next_undo(self, name: str) -> UndoableEdit | None:
        with self._database.begin_read() as connection:
            return _last_standing(connection, made_by(name))

    def next_redo(self, name: str) -> UndoableEdit | None:
        with self._database.begin_read() as connection:
            return _next_redo(connection, name)

    def undo(self, name: str) -> UndoableEdit | None:
        """Take back the annotator's last change, in whichever video, and return it."""
        with self._database.begin_write() as connection:
            return _mark(connection, "undo", _last_standing(connection, made_by(name)))

    def redo(self, name: str) -> UndoableEdit | None:
        with self._database.begin_write() as connection:
            return _mark(connection, "redo", _next_redo(connection, name))

    def undo_lead_action(self) -> UndoableEdit | None:
        """Take back the last import, merge, sending back or settling, whoever did it."""
        with self._database.begin_write() as connection:
            leading = (edit.c.kind == "intake") | made_by(CONSENSUS)
            return _mark(connection, "undo", _last_standing(connection, leading))


def _revision(row: Sequence[Any]) -> Revision:
    event_id, start_us, end_us, text, draft_id, fate, flag, origins, *_ = row
    span = Span(index(start_us), index(end_us))
    return Revision(event_id, span, text, draft_id, _FATES[fate], flag, tuple(origins))


def _first_change(connection: Connection, query: Select[Any, Any, Any]) -> UndoableEdit | None:
    row = connection.execute(query.limit(1)).first()
    if row is None:
        return None
    mine = select(revision.c.event_id, revision.c.video_id).where(revision.c.edit_id == row.id)
    touched = connection.execute(mine.order_by(revision.c.position)).all()
    concluded = connection.scalars(select(verdict.c.video_id).where(verdict.c.edit_id == row.id))
    video_ids = tuple(dict.fromkeys([*(video_id for _, video_id in touched), *concluded]))
    return UndoableEdit(row.id, row.label, row.name, video_ids, tuple(key for key, _ in touched))


def _last_standing(connection: Connection, among: ColumnElement[bool]) -> UndoableEdit | None:
    query = _CHANGES.where(among, ~IS_UNDONE).order_by(edit.c.counter.desc())
    return _first_change(connection, query)


def _next_redo(connection: Connection, name: str) -> UndoableEdit | None:
    """Return the change undone last, unless a new one has been made since."""
    changes = _CHANGES.with_only_columns(edit.c.counter).where(made_by(name))
    last_change = connection.scalar(changes.order_by(edit.c.counter.desc()).limit(1)) or 0
    undoing = edit.alias("undoing")
    query = (
        _CHANGES.join_from(edit, undoing, undoing.c.target_id == edit.c.id)
        .where(undoing.c.annotator_id == edit_log.annotator_id(name))
        .where(undoing.c.counter > last_change, IS_UNDONE)
        .order_by(undoing.c.counter.desc())
    )
    return _first_change(connection, query)


def _mark(connection: Connection, kind: str, change: UndoableEdit | None) -> UndoableEdit | None:
    if change is not None:
        edit_log.append_edit(connection, change.annotator, kind, change.label, target_id=change.id)
        if not change.video_ids:
            edit_log.refresh_withdrawn(connection)
    return change
