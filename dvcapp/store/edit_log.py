"""Adding edits, and the rules for which of them stand."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, func, insert, select, union

from dvcapp.core.annotation.records import Revision, VideoDecision, new_id, stable_id
from dvcapp.store import schema
from dvcapp.store.database import next_counter, utc_now_iso
from dvcapp.store.schema import (
    annotator,
    delivery,
    edit,
    not_withdrawn,
    revision,
    verdict,
    withdrawn,
)

_marker = edit.alias("marker")
_last_marker = (
    select(_marker.c.kind)
    .where(_marker.c.target_id == edit.c.id, not_withdrawn(_marker.c.id))
    .order_by(_marker.c.counter.desc(), _marker.c.id.desc())
    .limit(1)
    .correlate(edit)
    .scalar_subquery()
)
# The last marker decides, and not their number: two copies of a project may undo the same edit.
IS_UNDONE = func.coalesce(_last_marker, "redo") == "undo"
IS_IN_EFFECT = ~IS_UNDONE & not_withdrawn(edit.c.id)
EDIT_ORDER = edit.c.counter, edit.c.id


def made_by(name: str) -> ColumnElement[bool]:
    return edit.c.annotator_id == annotator_id(name)


def annotator_id(name: str) -> str:
    return stable_id("annotator", name)


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(insert(table), rows)


def ensure_annotators(connection: Connection, names: Iterable[str]) -> None:
    fresh = set(names) - set(connection.scalars(select(annotator.c.name)))
    insert_rows(connection, annotator, [{"id": annotator_id(n), "name": n} for n in sorted(fresh)])


def append_edit(
    connection: Connection,
    name: str,
    kind: str,
    label: str,
    revisions: Sequence[tuple[str, Revision]] = (),
    verdicts: Sequence[tuple[str, VideoDecision]] = (),
    *,
    target_id: str | None = None,
) -> str:
    """Add an edit and return its id. Each revision and verdict comes with its video's id."""
    ensure_annotators(connection, [name])
    edit_id = new_id()
    connection.execute(
        insert(edit).values(
            id=edit_id,
            annotator_id=annotator_id(name),
            counter=next_counter(connection.scalar(select(func.max(edit.c.counter)))),
            time=utc_now_iso(),
            kind=kind,
            label=label,
            target_id=target_id,
        )
    )
    for table, records in ((revision, revisions), (verdict, verdicts)):
        rows = [
            {"edit_id": edit_id, "position": position, "video_id": video_id, **vars(record)}
            | (vars(record.span) if isinstance(record, Revision) else {})
            for position, (video_id, record) in enumerate(records)
        ]
        insert_rows(connection, table, rows)
    return edit_id


def record_intake(connection: Connection, actor: str, label: str, item_ids: Iterable[str]) -> None:
    """Record that these videos, runs and edits came in together, as one step of `actor`."""
    edit_id = append_edit(connection, actor, "intake", label)
    insert_rows(
        connection, delivery, [{"edit_id": edit_id, "item_id": i} for i in sorted(item_ids)]
    )
    if connection.scalar(select(withdrawn.c.item_id).limit(1)):
        refresh_withdrawn(connection)


def refresh_withdrawn(connection: Connection) -> None:
    """Work out again what only undone intakes brought. A video that is in use stays."""
    connection.execute(delete(withdrawn))
    brought = select(delivery.c.item_id).join(edit)
    gone = brought.where(IS_UNDONE).except_(brought.where(~IS_UNDONE))
    connection.execute(insert(withdrawn).from_select(["item_id"], gone))
    in_use = union(
        select(schema.location.c.video_id),
        select(schema.run.c.video_id).where(not_withdrawn(schema.run.c.id)),
        *(select(t.c.video_id).where(not_withdrawn(t.c.edit_id)) for t in (revision, verdict)),
    )
    connection.execute(delete(withdrawn).where(withdrawn.c.item_id.in_(in_use)))
