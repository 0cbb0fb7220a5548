"""The append-only log of edits: adding to it, and the SQL conditions for which edits count.

Nothing in the log is changed or deleted. An undo or a redo is a further edit that names its
target. An *intake* is the single undoable step that stands for an import, a merge or a sending
back. The `delivery` table lists the videos, runs and edits that each intake brought, and they
are *withdrawn*, which hides them from every query, while that intake is undone.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete, func, insert, select, union

from dvcapp.core.annotation.records import Revision, VideoDecision, new_id, stable_id
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.sequences import batched
from dvcapp.store.database import next_counter, utc_now_iso
from dvcapp.store.schema import (
    annotator,
    delivery,
    edit,
    location,
    not_withdrawn,
    revision,
    run,
    verdict,
    withdrawn,
)
from dvcapp.store.settings import read_schema
from dvcapp.store.track_columns import encode_track_columns

ROWS_PER_BATCH = 2000


class EditKind(StrEnum):
    """The stored values of the column `edit.kind`."""

    CHANGE = "change"  # an annotator's own edit
    INTAKE = "intake"  # an import, a merge or a sending back, as one undoable step
    DELIVERED = "delivered"  # revisions that an intake wrote in an annotator's name
    UNDO = "undo"
    REDO = "redo"


class Change(NamedTuple):
    """An annotator's own edit. Each revision and decision is paired with its video's id."""

    annotator: str
    label: str
    revisions: Sequence[tuple[str, Revision]]
    decisions: Sequence[tuple[str, VideoDecision]]


_undo_or_redo = edit.alias("marker")
_LAST_UNDO_OR_REDO_KIND = (
    select(_undo_or_redo.c.kind)
    .where(_undo_or_redo.c.target_id == edit.c.id, not_withdrawn(_undo_or_redo.c.id))
    .order_by(_undo_or_redo.c.counter.desc(), _undo_or_redo.c.id.desc())
    .limit(1)
    .correlate(edit)
    .scalar_subquery()
)
# The last undo or redo decides. Counting them would fail after a merge, because two copies of a
# project may both have undone the same edit.
IS_UNDONE = func.coalesce(_LAST_UNDO_OR_REDO_KIND, EditKind.REDO.value) == EditKind.UNDO.value
IS_IN_EFFECT = ~IS_UNDONE & not_withdrawn(edit.c.id)
EDIT_ORDER = (edit.c.counter, edit.c.id)  # oldest first, the same in every copy of a project


def annotator_id(name: str) -> str:
    """Return an annotator's id, which is the same in every project."""
    return stable_id("annotator", name)


def made_by(name: str) -> ColumnElement[bool]:
    """Return the SQL condition that an edit belongs to this annotator."""
    return edit.c.annotator_id == annotator_id(name)


def made_by_unindexed(name: str) -> ColumnElement[bool]:
    """Return `made_by` for a query about a few videos, which must start from those videos.

    An expression has no index. With one, SQLite would go through all the annotator's edits.
    """
    return edit.c.annotator_id.concat("") == annotator_id(name)


def insert_rows(connection: Connection, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Insert any number of rows, of which only a batch is in memory at a time."""
    for batch in batched(rows, ROWS_PER_BATCH):
        connection.execute(insert(table), batch)


def ensure_annotators(connection: Connection, names: Iterable[str]) -> None:
    """Add those of the annotators that the project does not have yet."""
    new_names = set(names) - set(connection.scalars(select(annotator.c.name)))
    rows = [{"id": annotator_id(name), "name": name} for name in sorted(new_names)]
    insert_rows(connection, annotator, rows)


def append_edit(
    connection: Connection,
    author: str,
    kind: EditKind,
    label: str,
    revisions: Iterable[tuple[str, Revision]] = (),
    decisions: Iterable[tuple[str, VideoDecision]] = (),
    *,
    target_id: str | None = None,
) -> str:
    """Add an edit to the log and return its id.

    Each revision and decision is paired with its video's id. `target_id` is the edit that an undo
    or a redo applies to.
    """
    ensure_annotators(connection, [author])
    edit_id = new_id()
    last_counter = connection.scalar(select(func.max(edit.c.counter)))
    connection.execute(
        insert(edit).values(
            id=edit_id,
            annotator_id=annotator_id(author),
            counter=next_counter(last_counter),
            time=utc_now_iso(),
            kind=kind,
            label=label,
            target_id=target_id,
        )
    )
    insert_rows(connection, revision, _revision_rows(edit_id, revisions, read_schema(connection)))
    insert_rows(connection, verdict, _decision_rows(edit_id, decisions))
    return edit_id


def append_changes(connection: Connection, changes: Sequence[Change]) -> None:
    """Add annotators' own edits in order, with a few statements for all of them."""
    ensure_annotators(connection, {change.annotator for change in changes})
    ids_by_name = {name: annotator_id(name) for name in {change.annotator for change in changes}}
    first_counter = next_counter(connection.scalar(select(func.max(edit.c.counter))))
    time = utc_now_iso()
    schema = read_schema(connection)
    edit_rows = []
    revision_rows: list[dict[str, Any]] = []
    decision_rows: list[dict[str, Any]] = []
    for counter, change in enumerate(changes, start=first_counter):
        edit_id = new_id()
        edit_rows.append(
            {
                "id": edit_id,
                "annotator_id": ids_by_name[change.annotator],
                "counter": counter,
                "time": time,
                "kind": EditKind.CHANGE,
                "label": change.label,
            }
        )
        revision_rows += _revision_rows(edit_id, change.revisions, schema)
        decision_rows += _decision_rows(edit_id, change.decisions)
    insert_rows(connection, edit, edit_rows)
    insert_rows(connection, revision, revision_rows)
    insert_rows(connection, verdict, decision_rows)


def record_intake(connection: Connection, actor: str, label: str, item_ids: Iterable[str]) -> None:
    """Record that these videos, runs and edits arrived together, as one step `actor` can undo.

    The ids must be distinct. They are written fastest if they are sorted.
    """
    edit_id = append_edit(connection, actor, EditKind.INTAKE, label)
    rows = ({"edit_id": edit_id, "item_id": item_id} for item_id in item_ids)
    insert_rows(connection, delivery, rows)
    # This intake may bring back items that an undone one had brought before.
    if connection.scalar(select(withdrawn.c.item_id).limit(1)) is not None:
        refresh_withdrawn(connection)


def refresh_withdrawn(connection: Connection) -> None:
    """Recompute the `withdrawn` table: the items that only undone intakes brought.

    A video is not withdrawn while it has a file, or runs or edits that are not withdrawn.
    """
    connection.execute(delete(withdrawn))
    delivered = select(delivery.c.item_id).join(edit)
    only_by_undone = delivered.where(IS_UNDONE).except_(delivered.where(~IS_UNDONE))
    connection.execute(insert(withdrawn).from_select(["item_id"], only_by_undone))

    videos_in_use = union(
        select(location.c.video_id),
        select(run.c.video_id).where(not_withdrawn(run.c.id)),
        select(revision.c.video_id).where(not_withdrawn(revision.c.edit_id)),
        select(verdict.c.video_id).where(not_withdrawn(verdict.c.edit_id)),
    )
    connection.execute(delete(withdrawn).where(withdrawn.c.item_id.in_(videos_in_use)))


def _revision_rows(
    edit_id: str, revisions: Iterable[tuple[str, Revision]], schema: Schema
) -> Iterator[dict[str, Any]]:
    return (
        {
            "edit_id": edit_id,
            "position": position,
            "video_id": video_id,
            "event_id": record.event_id,
            "start_us": record.span.start_us,
            "end_us": record.span.end_us,
            "text": record.text,
            "draft_id": record.draft_id,
            "fate": record.fate,
            "flag": record.flag,
            "origins": record.origins,
            **encode_track_columns(record, schema),
        }
        for position, (video_id, record) in enumerate(revisions)
    )


def _decision_rows(
    edit_id: str, decisions: Iterable[tuple[str, VideoDecision]]
) -> Iterator[dict[str, Any]]:
    return (
        {
            "edit_id": edit_id,
            "position": position,
            "video_id": video_id,
            "state": decision.state,
            "reason": decision.reason,
        }
        for position, (video_id, decision) in enumerate(decisions)
    )
