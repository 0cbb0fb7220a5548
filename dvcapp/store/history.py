"""People's edits: recording them, reading them back, and undo and redo.

An undo or a redo is itself recorded as an edit, so both still work after a restart.
"""

import operator
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, select

from dvcapp.core import limits
from dvcapp.core.annotation.records import Event, Revision, RevisionKind, VideoDecision
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.store import edit_log
from dvcapp.store.database import Database
from dvcapp.store.edit_log import EDIT_ORDER, IS_IN_EFFECT, IS_UNDONE, EditKind, made_by
from dvcapp.store.schema import annotator, edit, not_withdrawn, revision, verdict
from dvcapp.store.settings import read_leads, read_schema
from dvcapp.store.track_columns import decode_track_columns

# The first release stored no list of leads. Its merges are known only by labels that start so.
_LEGACY_MERGE_LABEL_PREFIX = "Merge "

# `_revision_from_row` unpacks these columns by position, which is much faster than by name.
_SELECT_REVISIONS = select(
    revision.c.event_id,
    revision.c.start_us,
    revision.c.end_us,
    revision.c.text,
    revision.c.draft_id,
    revision.c.fate,
    revision.c.flag,
    revision.c.origins,
    revision.c.track,
    revision.c.fields,
).join_from(revision, edit)
_SELECT_UNDOABLE_EDITS = (
    select(edit.c.id, edit.c.label, annotator.c.name)
    .join_from(edit, annotator)
    .where(edit.c.kind.in_([EditKind.CHANGE, EditKind.INTAKE]), not_withdrawn(edit.c.id))
)
_REVISION_KINDS = {kind.value: kind for kind in RevisionKind}  # faster than calling the enum


@dataclass(frozen=True)
class UndoableEdit:
    """An edit that can be undone or redone, and what it touched."""

    id: str
    label: str
    annotator: str
    video_ids: tuple[str, ...]  # empty for an import or a merge, which may affect any video
    event_ids: tuple[str, ...]


@dataclass(frozen=True)
class HistoryEntry:
    """One entry in an event's history."""

    time: str  # ISO 8601
    label: str
    revision: Revision
    undone: bool


class EditHistory:
    """The edits of a project's annotators. Each annotator has their own undo and redo order."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def has_revisions(self, video_id: str) -> bool:
        """Return whether anyone has ever revised an event of a video, even if that was undone."""
        with self._database.begin_read() as connection:
            return bool(connection.scalar(select(exists().where(revision.c.video_id == video_id))))

    def annotators(self) -> list[str]:
        """Return everyone who has worked on a video, the most recently active first."""
        has_revision = exists().where(revision.c.edit_id == edit.c.id)
        has_decision = exists().where(verdict.c.edit_id == edit.c.id)
        last_counter = (
            select(edit.c.counter)
            .where(edit.c.annotator_id == annotator.c.id)
            .where(has_revision | has_decision, not_withdrawn(edit.c.id))
            .order_by(edit.c.counter.desc())
            .limit(1)
            .scalar_subquery()
        )
        query = (
            select(annotator.c.name)
            .where(last_counter.is_not(None))
            .order_by(last_counter.desc(), annotator.c.id.desc())
        )
        with self._database.begin_read() as connection:
            return list(connection.scalars(query))

    def leads(self) -> list[str]:
        """Return the sorted names of all who have merged others' work, even if they undid it."""
        legacy_leads = (
            _SELECT_UNDOABLE_EDITS.with_only_columns(annotator.c.name)
            .where(edit.c.kind == EditKind.INTAKE)
            .where(edit.c.label.startswith(_LEGACY_MERGE_LABEL_PREFIX))
        )
        with self._database.begin_read() as connection:
            return sorted(read_leads(connection).union(connection.scalars(legacy_leads)))

    def revisions(self, video_id: str, author: str) -> list[Revision]:
        """Return an annotator's revisions of a video that are not undone, oldest first."""
        return self.revisions_by_video(author, among=[video_id])[video_id]

    def revisions_by_video(
        self, author: str, *, among: Collection[str] | None = None
    ) -> defaultdict[str, list[Revision]]:
        """Return an annotator's revisions that are not undone, by video id and oldest first.

        `among` limits the result to the videos with those ids.
        """
        query = _SELECT_REVISIONS.add_columns(revision.c.video_id)
        query = query.where(*_by_author_in_videos(author, revision.c.video_id, among))
        query = query.order_by(*EDIT_ORDER, revision.c.position)
        with self._database.begin_read() as connection:
            rows = connection.execute(query).all()
            schema = read_schema(connection)

        by_video: defaultdict[str, list[Revision]] = defaultdict(list)
        with self._database.report_corrupt_values():
            for row in rows:
                row_video_id = row[-1]
                by_video[row_video_id].append(_revision_from_row(row, schema))
        return by_video

    def decisions_by_video(
        self, author: str, *, among: Collection[str] | None = None
    ) -> dict[str, VideoDecision]:
        """Return an annotator's latest decision that is not undone, by video id.

        `among` limits the result to the videos with those ids.
        """
        query = select(verdict.c.video_id, verdict.c.state, verdict.c.reason).join(edit)
        query = query.where(*_by_author_in_videos(author, verdict.c.video_id, among))
        query = query.order_by(*EDIT_ORDER)
        with self._database.begin_read() as connection:
            # A later decision on a video overwrites an earlier one.
            return {
                row_video_id: VideoDecision(state, reason)
                for row_video_id, state, reason in connection.execute(query)
            }

    def imported_video_ids(self, author: str | None) -> list[str]:
        """Return the ids of the videos whose labels were imported, in the order of their files.

        `author` limits the result to the labels that were imported under that name.
        """
        query = (
            select(verdict.c.video_id)
            .join(edit)
            .where(edit.c.kind == EditKind.DELIVERED, verdict.c.state == "finished", IS_IN_EFFECT)
            .order_by(*EDIT_ORDER, verdict.c.position)
        )
        if author is not None:
            query = query.where(made_by(author))
        with self._database.begin_read() as connection:
            return list(dict.fromkeys(connection.scalars(query)))

    def event_history(self, video_id: str, author: str, event: Event) -> list[HistoryEntry]:
        """Return the revisions of an event and of those it was split or merged from, oldest first.

        Revisions that have been undone are included, and marked as such.
        """
        query = _SELECT_REVISIONS.add_columns(
            edit.c.time,
            edit.c.label,
            edit.c.counter,
            revision.c.position,
            IS_UNDONE.label("undone"),
        ).where(
            revision.c.video_id == video_id,
            edit_log.made_by_unindexed(author),
            not_withdrawn(edit.c.id),
            revision.c.fate != RevisionKind.REPLACED,
        )
        rows: list[Row[Any]] = []
        pending_ids = {event.id}
        visited_ids: set[str] = set()
        with self._database.begin_read() as connection:
            schema = read_schema(connection)
            while pending_ids:
                rows += connection.execute(query.where(revision.c.event_id.in_(pending_ids)))
                visited_ids |= pending_ids
                origin_ids = {origin for row in rows for origin in row.origins}
                pending_ids = origin_ids - visited_ids
        # An edit that passes on an import has two revisions of the event, and the last one counts.
        rows.sort(key=lambda row: row.position)
        rows = list({(row.counter, row.event_id): row for row in rows}.values())
        rows.sort(key=lambda row: (row.counter, row.start_us))
        return [
            HistoryEntry(
                time=row.time,
                label=row.label,
                revision=_revision_from_row(row, schema),
                undone=bool(row.undone),
            )
            for row in rows
        ]

    def record(
        self,
        author: str,
        label: str,
        revisions: Sequence[tuple[str, Revision]],
        decisions: Sequence[tuple[str, VideoDecision]] = (),
    ) -> None:
        """Save one undoable edit, which may affect any number of videos.

        Each revision and decision is paired with its video's id. Raises `UserError` if a caption
        or a flag's note is too long.
        """
        texts = [text for _, record in revisions for text in record.texts]
        cause = limits.caption_length_error(*texts)
        if cause:
            raise UserError(self._database.path, cause, "Shorten it.")
        with self._database.begin_write() as connection:
            edit_log.append_edit(connection, author, EditKind.CHANGE, label, revisions, decisions)

    def record_many(self, changes: Sequence[edit_log.Change]) -> None:
        """Save several edits in one transaction. Each is undone by itself."""
        with self._database.begin_write() as connection:
            edit_log.append_changes(connection, changes)

    def next_undo(self, author: str) -> UndoableEdit | None:
        """Return the edit that `undo` would undo, if there is one."""
        with self._database.begin_read() as connection:
            return _find_edit_to_undo(connection, made_by(author))

    def next_redo(self, author: str) -> UndoableEdit | None:
        """Return the edit that `redo` would redo, if there is one."""
        with self._database.begin_read() as connection:
            return _find_edit_to_redo(connection, author)

    def undo(self, author: str) -> UndoableEdit | None:
        """Undo an annotator's last edit, in whichever video it was made, and return it."""
        with self._database.begin_write() as connection:
            target = _find_edit_to_undo(connection, made_by(author))
            if target is not None:
                _append_undo_or_redo(connection, EditKind.UNDO, target)
            return target

    def redo(self, author: str) -> UndoableEdit | None:
        """Redo the edit that an annotator undid last, and return it."""
        with self._database.begin_write() as connection:
            target = _find_edit_to_redo(connection, author)
            if target is not None:
                _append_undo_or_redo(connection, EditKind.REDO, target)
            return target

    def undo_lead_action(self) -> UndoableEdit | None:
        """Undo and return the last import, merge, sending back or adjudication, whoever did it."""
        is_lead_action = (edit.c.kind == EditKind.INTAKE) | made_by(CONSENSUS)
        with self._database.begin_write() as connection:
            target = _find_edit_to_undo(connection, is_lead_action)
            if target is not None:
                _append_undo_or_redo(connection, EditKind.UNDO, target)
            return target


def _by_author_in_videos(
    author: str, column: ColumnElement[str], among: Collection[str] | None
) -> list[ColumnElement[bool]]:
    """Return the conditions for an author's edits in effect, in the videos that `column` names."""
    if among is None:
        return [made_by(author), IS_IN_EFFECT]
    return [column.in_(among), edit_log.made_by_unindexed(author), IS_IN_EFFECT]


def _revision_from_row(row: Sequence[Any], schema: Schema) -> Revision:
    event_id, start_us, end_us, text, draft_id, fate, flag, origins, track, fields, *_ = row
    track, fields = decode_track_columns(track, fields, schema)
    return Revision(
        event_id=event_id,
        # `operator.index` raises TypeError if a damaged file holds anything but an integer.
        span=Span(operator.index(start_us), operator.index(end_us)),
        text=text,
        draft_id=draft_id,
        fate=_REVISION_KINDS[fate],
        flag=flag,
        origins=tuple(origins),
        track=track,
        fields=fields,
    )


def _find_edit_to_undo(
    connection: Connection, condition: ColumnElement[bool]
) -> UndoableEdit | None:
    """Return the latest edit that meets `condition` and is not undone."""
    query = _SELECT_UNDOABLE_EDITS.where(condition, ~IS_UNDONE).order_by(edit.c.counter.desc())
    return _load_first_edit(connection, query)


def _find_edit_to_redo(connection: Connection, author: str) -> UndoableEdit | None:
    """Return the edit that an annotator undid last, unless they have made a new one since."""
    counters = _SELECT_UNDOABLE_EDITS.with_only_columns(edit.c.counter).where(made_by(author))
    latest_counter = connection.scalar(counters.order_by(edit.c.counter.desc()).limit(1)) or 0
    undo = edit.alias("undoing")
    query = (
        _SELECT_UNDOABLE_EDITS.join_from(edit, undo, undo.c.target_id == edit.c.id)
        .where(undo.c.annotator_id == edit_log.annotator_id(author))
        .where(undo.c.counter > latest_counter, IS_UNDONE)
        .order_by(undo.c.counter.desc())
    )
    return _load_first_edit(connection, query)


def _load_first_edit(connection: Connection, query: Select[Any, Any, Any]) -> UndoableEdit | None:
    """Return the first result of a query built on `_SELECT_UNDOABLE_EDITS`."""
    row = connection.execute(query.limit(1)).first()
    if row is None:
        return None
    revised = connection.execute(
        select(revision.c.event_id, revision.c.video_id)
        .where(revision.c.edit_id == row.id)
        .order_by(revision.c.position)
    ).all()
    video_ids = [video_id for _, video_id in revised]
    video_ids += connection.scalars(select(verdict.c.video_id).where(verdict.c.edit_id == row.id))
    return UndoableEdit(
        id=row.id,
        label=row.label,
        annotator=row.name,
        video_ids=tuple(dict.fromkeys(video_ids)),
        event_ids=tuple(event_id for event_id, _ in revised),
    )


def _append_undo_or_redo(connection: Connection, kind: EditKind, target: UndoableEdit) -> None:
    edit_log.append_edit(connection, target.annotator, kind, target.label, target_id=target.id)
    if not target.video_ids:  # it is an intake, whose items disappear or come back with it
        edit_log.refresh_withdrawn(connection)
