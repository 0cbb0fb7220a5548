"""When annotators did their work, as the log of edits records it."""

from collections import defaultdict
from datetime import UTC, datetime

from sqlalchemy import func, select

from dvcapp.core.annotation.records import RevisionKind
from dvcapp.core.quality.overview import Activity
from dvcapp.store.database import Database
from dvcapp.store.edit_log import IS_IN_EFFECT, EditKind
from dvcapp.store.schema import annotator, edit, not_withdrawn, revision, verdict

_OWN_KINDS = EditKind.CHANGE, EditKind.UNDO, EditKind.REDO  # unlike imports and merges
_DECIDING_FATES = RevisionKind.KEPT, RevisionKind.REJECTED


def read_activity(database: Database) -> dict[str, Activity]:
    """Return the times of each annotator's own edits, by name. Imported labels have none."""
    edits = select(annotator.c.name, edit.c.time).join_from(edit, annotator)
    edits = edits.where(edit.c.kind.in_(_OWN_KINDS), not_withdrawn(edit.c.id))
    changes = edits.with_only_columns(annotator.c.name).where(IS_IN_EFFECT)
    decided = (
        changes.add_columns(revision.c.video_id, revision.c.event_id, func.min(edit.c.time))
        .join(revision, revision.c.edit_id == edit.c.id)
        .where(revision.c.fate.in_(_DECIDING_FATES))
        .group_by(annotator.c.name, revision.c.video_id, revision.c.event_id)
    )
    concluded = (
        changes.add_columns(verdict.c.video_id, func.max(edit.c.time))
        .join(verdict, verdict.c.edit_id == edit.c.id)
        .group_by(annotator.c.name, verdict.c.video_id)
    )
    activities: defaultdict[str, Activity] = defaultdict(Activity)
    with database.begin_read() as connection:
        for name, time in connection.execute(edits.order_by(edit.c.time)):
            activities[name].edit_times.append(_parse_time(time))
        for name, video_id, event_id, time in connection.execute(decided):
            activities[name].decided_at[video_id, event_id] = _parse_time(time)
        for name, video_id, time in connection.execute(concluded):
            activities[name].concluded_at[video_id] = _parse_time(time)
    return dict(activities)


def _parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)
